// Global edit distance as a graph of tiles, each after the one to its left and the one above.
#pragma once

#include <string>
#include <vector>

#include "tile.cuh"

namespace example {

namespace ib = interblock;

enum tile_neighbours : std::uint8_t { has_left = 1, has_above = 2 };

template <int Steps>
using tile_flow = ib::dataflow<tile_edges<Steps>, ib::message_only>;

template <int Steps>
__global__ void __launch_bounds__(lanes, 1) run_tiles(typename tile_flow<Steps>::ref_type flow, sequences_ref input) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    tile_solver<Steps> tile{input, static_cast<int>(task.word() >> 16), static_cast<int>(task.word() & 0xFFFF)};
    const auto* left = (task.kind() & has_left) != 0 ? &task.inputs().front() : nullptr;
    const auto* above = (task.kind() & has_above) != 0 ? &task.inputs().back() : nullptr;
    task.wait(block);
    tile.stage();
    tile.solve(left, above, task.output());
    task.finish(block);
  }
}

/// Two sequences of upper-case letters, `*` and `-`, on the device. Each has at most `max_letters`.
class sequences {
 public:
  static constexpr std::size_t max_letters = std::size_t{1} << 22;

  sequences(std::string rows, std::string columns, cudaStream_t stream) {
    // The same letters at the end of both change no distance. They make whole chunks, and at least one.
    const std::string padding(chunk_columns - columns.size() % chunk_columns, 'A');
    rows += padding;
    columns += padding;
    rows_ = static_cast<int>(rows.size());

    std::vector<std::uint32_t> matches(static_cast<std::size_t>(bands()) * symbols * lanes);
    for (int row = 0; row < rows_; ++row) {
      matches[(row / band_rows * symbols + symbol(rows[row])) * lanes + row % band_rows / 32] |= 1U << (row % 32);
    }
    std::vector<std::uint32_t> chunks(columns.size() / chunk_columns);
    for (std::size_t i = 0; i < columns.size(); ++i)
      chunks[i / chunk_columns] |= symbol(columns[i]) << (8 * (i % chunk_columns));
    matches_ = {matches, stream};
    columns_ = {chunks, stream};
  }

  [[nodiscard]] sequences_ref ref() const { return {matches_.data(), columns_.data(), chunks()}; }
  [[nodiscard]] int chunks() const { return static_cast<int>(columns_.size()); }
  [[nodiscard]] int bands() const { return (rows_ + band_rows - 1) / band_rows; }
  [[nodiscard]] static int first_tile(int band, int steps) { return band * band_lag / steps; }
  [[nodiscard]] int last_tile(int band, int steps) const { return ((band + 1) * band_lag + chunks() - 1) / steps; }

  /// Adds up the last column, from the edges of each band's last tile.
  template <int Steps>
  [[nodiscard]] long distance(const std::vector<tile_edges<Steps>>& ends) const {
    long total = long{chunks()} * chunk_columns;
    for (int row = 0; row < rows_; ++row) {
      const tile_edges<Steps>& end = ends[row / band_rows];
      const int lane = row % band_rows / 32;
      total +=
          static_cast<long>(end.rises[lane] >> (row % 32) & 1) - static_cast<long>(end.falls[lane] >> (row % 32) & 1);
    }
    return total;
  }

 private:
  static std::uint32_t symbol(char letter) { return letter == '*' ? 26 : letter == '-' ? 27 : letter - 'A'; }

  int rows_ = 0;
  ib::buffer<std::uint32_t> matches_;
  ib::buffer<std::uint32_t> columns_;
};

/// The last tile of each band is kept, so `results` gives what `sequences::distance` needs.
inline ib::graph make_wavefront(const sequences& input, int steps) {
  constexpr float step_nanoseconds = 120;
  ib::graph tiles;
  std::vector<ib::task_id> above;  // by tile
  for (int band = 0; band < input.bands(); ++band) {
    const int first = sequences::first_tile(band, steps);
    const int tiles_above = static_cast<int>(above.size());
    above.resize(input.last_tile(band, steps) + 1);
    for (int tile = first; tile < static_cast<int>(above.size()); ++tile) {
      const auto neighbours =
          static_cast<std::uint16_t>((tile > first ? has_left : 0) | (tile < tiles_above ? has_above : 0));
      const ib::task_id id = tiles.add({}, {neighbours, static_cast<std::uint32_t>(band << 16 | tile),
                                            step_nanoseconds * static_cast<float>(steps)});
      if ((neighbours & has_left) != 0) tiles.add_edge(id - 1, id);
      if ((neighbours & has_above) != 0) tiles.add_edge(above[tile], id);
      above[tile] = id;
    }
    tiles.keep(above.back());
  }
  return tiles;
}

/// Short tiles let the bands follow each other closely. Long ones keep the graph of long sequences small.
inline constexpr int short_tile = 32;
inline constexpr int long_tile = 512;

}  // namespace example
