// Global edit distance as a graph of tiles, each after the one to its left and the one above. As in Hirschberg's
// method, two wavefronts start at opposite corners of the matrix and meet at its middle column.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tile.cuh"

namespace example {

namespace ib = interblock;

enum tile_neighbours : std::uint8_t { has_left = 1, has_above = 2 };

template <int Steps>
using tile_flow = ib::dataflow<tile_edges<Steps>, ib::message_only>;

/// The flow fetches inputs with a block's first threads and sends with its last, so the middle warp is free to solve.
inline constexpr int tile_threads = 5 * lanes;

template <int Steps>
__global__ void __launch_bounds__(tile_threads, 1)
    run_tiles(typename tile_flow<Steps>::ref_type flow, sequences_ref input) {
  auto block = ib::enter(flow);
  const bool solves = block.thread_rank() / lanes == tile_threads / lanes / 2;
  tile_solver<Steps> solver{input};
  for (auto task : flow.tasks(block)) {
    if (solves) solver.prepare(static_cast<int>(task.word() >> 16), static_cast<int>(task.word() & 0xFFFF));
    const auto* left = (task.kind() & has_left) != 0 ? &task.inputs().front() : nullptr;
    const auto* above = (task.kind() & has_above) != 0 ? &task.inputs().back() : nullptr;
    task.wait(block);
    if (solves) solver.solve(left, above, task.output());
    task.finish(block);
  }
}

/// Two sequences of upper-case letters, `*` and `-`, on the device. Each has at most `max_letters`.
class sequences {
 public:
  static constexpr std::size_t max_letters = std::size_t{1} << 22;

  sequences(std::string rows, std::string columns, cudaStream_t stream) {
    // The same letters at the end of both change no distance. They give each half whole words, and at least one.
    const std::string padding(8 - columns.size() % 8, 'A');
    rows += padding;
    columns += padding;
    rows_ = static_cast<int>(rows.size());
    columns_ = static_cast<int>(columns.size() / 2);

    std::vector<std::uint32_t> matches(static_cast<std::size_t>(bands()) * symbols * lanes);
    std::vector<std::uint32_t> letters(columns.size() / 4);
    for (int matrix = 0; matrix < 2; ++matrix) {
      for (int row = 0; row < rows_; ++row) {
        matches[(band_of(row, matrix) * symbols + symbol(rows[row])) * lanes + lane_of(row)] |= 1U << (row % 32);
      }
      for (int i = 0; i < columns_; ++i) letters[i / 4 * 2 + matrix] |= symbol(columns[i]) << (8 * (i % 4));
      std::reverse(rows.begin(), rows.end());
      std::reverse(columns.begin(), columns.end());
    }
    matches_ = {matches, stream};
    letters_ = {letters, stream};
  }

  [[nodiscard]] sequences_ref ref() const { return {matches_.data(), letters_.data(), columns_}; }
  [[nodiscard]] int bands() const { return band_of(rows_ - 1, 1) + 1; }
  [[nodiscard]] static int first_tile(int band, int steps) { return band / 2 * band_lag / steps; }
  [[nodiscard]] int last_tile(int band, int steps) const { return ((band / 2 + 1) * band_lag + columns_ - 1) / steps; }

  /// Finds the best row at which to cross the middle column, from the edges of each band's last tile.
  template <int Steps>
  [[nodiscard]] long distance(const std::vector<tile_edges<Steps>>& ends) const {
    const auto change = [&](int row, int matrix) {
      const tile_edges<Steps>& end = ends[band_of(row, matrix)];
      const auto bit = [&](const std::uint32_t* words) { return long{words[lane_of(row)] >> (row % 32) & 1}; };
      return bit(end.rises) - bit(end.falls);
    };
    long through_row = 2L * columns_;
    for (int row = 0; row < rows_; ++row) through_row += change(row, 1);
    long best = through_row;
    for (int row = 0; row < rows_; ++row) {
      through_row += change(row, 0) - change(rows_ - 1 - row, 1);
      best = std::min(best, through_row);
    }
    return best;
  }

 private:
  static std::uint32_t symbol(char letter) { return letter == '*' ? 26 : letter == '-' ? 27 : letter - 'A'; }
  static int band_of(int row, int matrix) { return row / band_rows * 2 + matrix; }
  static int lane_of(int row) { return row % band_rows / 32; }

  int rows_ = 0;
  int columns_ = 0;  // of each matrix
  ib::buffer<std::uint32_t> matches_;
  ib::buffer<std::uint32_t> letters_;
};

/// The last tile of each band is kept, so `results` gives what `sequences::distance` needs.
inline ib::graph make_wavefront(const sequences& input, int steps) {
  constexpr float step_nanoseconds = 15;
  ib::graph tiles;
  std::vector<ib::task_id> latest[2];  // by half and tile
  for (int band = 0; band < input.bands(); ++band) {
    std::vector<ib::task_id>& above = latest[band % 2];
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
inline constexpr int short_tile = 128;
inline constexpr int long_tile = 2048;

}  // namespace example
