// Block n hands five ints to block n - 1, however many blocks there are.
#include <cstdio>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/five.cuh"
#include "common/runtime.hpp"

namespace ib = interblock;
using example::five;

namespace {

// The five ints are all that the next block needs, so the hand-off need publish nothing else.
using links = ib::chain<five, ib::message_only>;

__global__ void relay(ib::standalone_ref<links> chain, five* result) {
  auto block = ib::enter(chain);
  const int n = static_cast<int>(gridDim.x) - 1 - block.rank();  // numbered in start order, never by blockIdx
  five value{};
  if (block.rank() > 0) value = block.receive();
  value = example::stirred(value, n);
  block.send(value);
  if (n == 0 && block.thread_rank() == 0) *result = value;
}

void run(int blocks) {
  const example::stream stream;
  const ib::standalone<links> chain{blocks, stream};
  const ib::buffer<five> result(1, stream);
  const auto enqueue = [&] { chain.launch(relay, {blocks, 128}, stream, result.data()); };
  enqueue();
  chain.check(stream);

  five expected{};
  for (int n = blocks - 1; n >= 0; --n) expected = example::stirred(expected, n);
  const five got = result.read(stream).front();
  if (!std::equal(got.v, got.v + 5, expected.v)) throw std::runtime_error("the result differs from the CPU's");
  std::printf("%d blocks on %s: block 0 has the CPU's result, %u %u %u %u %u\n", blocks, example::device_name().c_str(),
              got.v[0], got.v[1], got.v[2], got.v[3], got.v[4]);
#if !defined(INTERBLOCK_SIMULATOR)
  std::printf("%.3f us a link\n", example::microseconds(stream, enqueue) / blocks);
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Passes five ints down a chain of blocks in one launch."};
  int blocks = example::on_simulator ? 1000 : 1'000'000;
  program.option("--blocks", blocks, 1, std::numeric_limits<int>::max(), "Length of the chain");
  return program.run(argc, argv, [&] { run(blocks); });
}
