// Captures the selection once, and replays it on rows whose keys and lengths change.
#include <cstdio>
#include <random>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "select.cuh"

using namespace top_k;

namespace {

bool is_right(const unsigned* keys, int length, std::vector<int> chosen) {
  const int wanted = std::min(length, static_cast<int>(chosen.size()));
  if (std::any_of(chosen.begin() + wanted, chosen.end(), [](int column) { return column != -1; })) return false;
  chosen.resize(wanted);
  std::vector<unsigned> largest(wanted);
  std::partial_sort_copy(keys, keys + length, largest.begin(), largest.end(), std::greater<>{});
  std::vector<bool> seen(length);
  std::vector<unsigned> got;
  for (const int column : chosen) {
    if (column < 0 || column >= length || seen[column]) return false;
    seen[column] = true;
    got.push_back(keys[column]);
  }
  std::sort(got.rbegin(), got.rend());
  return got == largest;
}

void run(int rows, int columns, int k, int blocks_per_row, int replays) {
  const example::stream stream;
  if (const int fit = ib::resident_blocks(select_rows, threads, 0, stream); blocks_per_row > fit) {
    throw std::runtime_error(std::to_string(blocks_per_row) + " blocks a row, but only " + std::to_string(fit) +
                             " fit at once");
  }
  ib::layout layout;
  const auto barriers = layout.add<ib::barriers>({rows, blocks_per_row, bins * sizeof(int)}, "rows");
  const ib::workspace ws{layout, stream};
  ib::buffer<unsigned> keys(std::size_t{1} * rows * columns, stream);
  ib::buffer<int> lengths(rows, stream);
  const ib::buffer<int> chosen(std::size_t{1} * rows * k, stream);
  const selection job{keys.data(), lengths.data(), chosen.data(), columns, k, blocks_per_row};
  const example::captured replay{stream, [&] {
                                   ib::launch(select_rows, {rows * blocks_per_row, threads}, stream,
                                              ws.ref(ib::assume_resident), barriers, job);
                                 }};

  std::mt19937 random{1};
  std::vector<unsigned> host_keys(keys.size());
  std::vector<int> host_lengths(rows);
  for (int i = 0; i < replays; ++i) {
    const unsigned mask = i % 2 == 0 ? ~0U : 0x8003'0101U;  // every other time, with many ties
    for (unsigned& key : host_keys) key = random() & mask;
    for (int& length : host_lengths)
      length = static_cast<int>(random() % (1 + (random() % 4 == 0 ? std::min(k, columns) : columns)));
    keys.write(host_keys, stream);
    lengths.write(host_lengths, stream);
    replay();
    ws.check(stream);
    const std::vector<int> got = chosen.read(stream);
    for (std::size_t row = 0; row < host_lengths.size(); ++row) {
      if (!is_right(&host_keys[row * columns], host_lengths[row], {got.data() + row * k, got.data() + (row + 1) * k})) {
        throw std::runtime_error("row " + std::to_string(row) + " differs from the CPU's in replay " +
                                 std::to_string(i));
      }
    }
  }
  std::printf("the top %d of %d rows on %s: equal to the CPU's in %d replays\n", k, rows,
              example::device_name().c_str(), replays);
#if !defined(INTERBLOCK_SIMULATOR)
  std::printf("%.1f us a replay\n", example::median_microseconds(stream, replay));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Selects the k largest keys of each row, with several blocks and one barrier a row."};
  int rows = example::on_simulator ? 6 : 256;
  int columns = example::on_simulator ? 1000 : 65'536;
  int k = example::on_simulator ? 50 : 2048;
  int blocks = example::on_simulator ? 3 : 8;
  int replays = 4;
  program.option("--rows", rows, 1, 1 << 16, "Rows, each with a length of its own");
  program.option("--columns", columns, 1, 1 << 24, "The most keys in a row");
  program.option("--k", k, 1, 1 << 24, "Keys to select from each");
  program.option("--blocks", blocks, 1, bins / 2, "Blocks for each row");
  program.option("--replays", replays, 1, 1 << 20, "Replays of the captured launch, each on new rows");
  return program.run(argc, argv, [&] { run(rows, columns, k, blocks, replays); });
}
