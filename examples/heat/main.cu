// Heat spreads through a plate. Each block keeps a strip of rows in shared memory for all steps, and talks only to the
// blocks above and below it, so there is no step of the whole grid.
#include <cstdio>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "picture.hpp"

namespace ib = interblock;

namespace {

constexpr int width = 256;

struct alignas(16) row {
  float cells[width];
};

// A row is all that a neighbour needs, so the hand-off need publish nothing else.
using halos = ib::channels<row, ib::message_only>;

/// Two heaters stay at 1. Beyond the edges it is 0.
__host__ __device__ float next_temperature(const row* middle, int x, int y, int rows) {
  const auto heats = [&](int across, int down) { return 8 * x / width == across && 8 * y / rows == down; };
  if (heats(2, 2) || heats(5, 4)) return 1;
  const float left = x > 0 ? middle->cells[x - 1] : 0;
  const float right = x + 1 < width ? middle->cells[x + 1] : 0;
  return (left + right + middle[-1].cells[x] + middle[1].cells[x]) / 4;
}

/// Channel 2b carries block b's first row up, and 2b + 1 its last row down. Those at the plate's edges stay unused.
__global__ void diffuse(ib::workspace_ref ws, halos channels, int rows, int steps, row* plate) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  const int blocks = static_cast<int>(gridDim.x);
  const int first = me * rows / blocks;
  const int count = (me + 1) * rows / blocks - first;
  auto to_above = channels.sender(block, 2 * me);
  auto to_below = channels.sender(block, 2 * me + 1);
  auto from_above = channels.receiver(block, (2 * me - 1 + 2 * blocks) % (2 * blocks));
  auto from_below = channels.receiver(block, (2 * me + 2) % (2 * blocks));

  // Two strips, each with a neighbour's row on either side.
  row* now = ib::dynamic_shared<row>() + 1;
  row* next = now + count + 2;
  for (int i = block.thread_rank(); i < 2 * (count + 2) * width; i += block.size()) {
    now[i / width - 1].cells[i % width] = 0;
  }
  for (int step = 0; step < steps; ++step) {
    if (me > 0) to_above.send_from(&now[0]);
    if (me + 1 < blocks) to_below.send_from(&now[count - 1]);
    if (me > 0 && !from_above.receive_into(&now[-1])) return;
    if (me + 1 < blocks && !from_below.receive_into(&now[count])) return;
    if (blocks == 1) block.sync();  // each call above is a barrier too
    for (int i = block.thread_rank(); i < count * width; i += block.size()) {
      const float value = next_temperature(now + i / width, i % width, first + i / width, rows);
      (step + 1 < steps ? next : plate + first)[i / width].cells[i % width] = value;
    }
    row* const old = now;
    now = next;
    next = old;
  }
}

std::vector<row> diffuse_on_host(int rows, int steps) {
  std::vector<row> now(rows + 2);
  std::vector<row> next(rows + 2);
  for (int step = 0; step < steps; ++step, now.swap(next)) {
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < width; ++x) next[y + 1].cells[x] = next_temperature(&now[y + 1], x, y, rows);
    }
  }
  return {now.begin() + 1, now.end() - 1};
}

std::vector<float> flattened(const std::vector<row>& rows) {
  std::vector<float> cells;
  for (const row& one : rows) cells.insert(cells.end(), one.cells, one.cells + width);
  return cells;
}

void run(int rows, int steps, const std::string& path) {
  const example::stream stream;
  const int blocks = std::min(rows, example::sm_count());
  const std::size_t shared_bytes = 2 * ((rows + blocks - 1) / blocks + 2) * sizeof(row);
  ib::layout layout;
  const auto channels = layout.add<halos>({2 * blocks, 8}, "halos");
  const ib::workspace ws{layout, stream};
  const ib::buffer<row> plate(rows, stream);
  const auto enqueue = [&] {
    ib::launch(diffuse, {blocks, example::on_simulator ? 32 : width, shared_bytes}, stream, ws.ref(), channels, rows,
               steps, plate.data());
  };
  enqueue();
  ws.check(stream);

  const std::vector<float> cells = flattened(plate.read(stream));
  if (cells != flattened(diffuse_on_host(rows, steps))) throw std::runtime_error("the plate differs from the CPU's");
  example::write_picture(path, cells, width);
  std::printf("%d x %d cells for %d steps, by %d blocks on %s: %s has the CPU's result\n", width, rows, steps, blocks,
              example::device_name().c_str(), path.c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  std::printf("%.3f us a step\n", example::microseconds(stream, enqueue) / steps);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Spreads heat through a plate in one launch, and writes it as a picture."};
  int rows = example::on_simulator ? 32 : 256;
  int steps = example::on_simulator ? 50 : 10'000;
  std::string path = "heat.png";
  program.option("--rows", rows, 1, 8192, "Height of the plate, which must fit twice into the SMs' shared memory");
  program.option("--steps", steps, 1, 1'000'000, "Time steps");
  program.option("--out", path, "The PNG file to write");
  return program.run(argc, argv, [&] { run(rows, steps, path); });
}
