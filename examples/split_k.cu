// A matrix product whose inner dimension is split among blocks. Their partial tiles are summed in a fixed order, so the
// result repeats bit for bit, which it would not with atomicAdd. Only two of each block's eight warps take part in
// that.
#include <cstdio>
#include <random>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/runtime.hpp"

namespace ib = interblock;

namespace {

constexpr int side = 16;   // of a tile of C, which has a thread for each element
constexpr int depth = 64;  // of a split

/// C += A B. A has `size` rows of `splits * depth` elements, and B as many columns.
struct product {
  const float* a;
  const float* b;
  float* c;
  int size;
  int splits;

  [[nodiscard]] __host__ __device__ float partial(int row, int column, int split) const {
    float sum = 0;
    for (int k = split * depth; k < (split + 1) * depth; ++k)
      sum = fmaf(a[row * splits * depth + k], b[k * size + column], sum);
    return sum;
  }
};

/// A is block-sparse: this part of it is zero.
__host__ __device__ bool is_empty(int row, int split) { return (row / side + split) % 3 == 1; }

__global__ void __launch_bounds__(side* side) multiply(ib::workspace_ref ws, ib::turns turns, product job) {
  __shared__ float partial[side * side];
  auto block = ib::enter(ws);
  // A tile's earlier splits have lower ranks, so they are running or done.
  const int tiles = static_cast<int>(turns.size());
  const int tile = block.rank() % tiles;
  const int split = block.rank() / tiles;
  const int top = tile / (job.size / side) * side;
  const int left = tile % (job.size / side) * side;
  if (is_empty(top, split)) return turns.skip(block, tile, split);

  const int me = block.thread_rank();
  partial[me] = job.partial(top + me / side, left + me % side, split);
  block.sync();

  const auto adders = block.warps<0, 2, 1>();
  if (!adders.is_member() || !turns.wait(adders, tile, split)) return;
  for (int i = adders.thread_rank(); i < side * side; i += adders.size()) {
    job.c[(top + i / side) * job.size + left + i % side] += partial[i];
  }
  turns.pass(adders, tile, split);
}

std::vector<float> multiply_on_host(const product& job) {
  std::vector<float> c(job.size * job.size);
  for (int i = 0; i < job.size * job.size; ++i) {
    for (int split = 0; split < job.splits; ++split) c[i] += job.partial(i / job.size, i % job.size, split);
  }
  return c;
}

void run(int tiles_across, int splits) {
  const int size = tiles_across * side;
  const int inner = splits * depth;
  std::mt19937 random{1};
  std::uniform_real_distribution<float> any{-1, 1};
  std::vector<float> a(size * inner);
  std::vector<float> b(size * inner);
  for (int i = 0; i < size * inner; ++i) {
    a[i] = is_empty(i / inner, i % inner / depth) ? 0 : any(random);
    b[i] = any(random);
  }

  const example::stream stream;
  ib::layout layout;
  const auto turns = layout.add<ib::turns>(tiles_across * tiles_across, "tiles of C");
  const ib::workspace ws{layout, stream};
  const ib::buffer<float> device_a{a, stream};
  const ib::buffer<float> device_b{b, stream};
  const ib::buffer<float> c(size * size, stream);
  ib::launch(multiply, {turns.size() * splits, side * side}, stream, ws.ref(), turns,
             product{device_a.data(), device_b.data(), c.data(), size, splits});
  ws.check(stream);

  if (c.read(stream) != multiply_on_host({a.data(), b.data(), nullptr, size, splits})) {
    throw std::runtime_error("the product differs from the CPU's");
  }
  std::printf("%d x %d x %d in %d splits on %s: equal to the CPU's product, bit for bit\n", size, size, inner, splits,
              example::device_name().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{
      "Multiplies matrices with the inner dimension split among blocks, summing in a fixed order."};
  int tiles = example::on_simulator ? 2 : 8;
  int splits = 64;
  program.option("--tiles", tiles, 1, 32, "Tiles of 16 x 16 along each side of the result");
  program.option("--splits", splits, 1, 1024, "Parts of the inner dimension, of 64 each");
  return program.run(argc, argv, [&] { run(tiles, splits); });
}
