// A job in phases finishes while another stream's kernel holds half of the SMs, and will not let go until the job has
// ended. The job asks for as many blocks as the whole GPU holds. With a barrier over them it could not have finished.
#include <cstdio>
#include <numeric>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/runtime.hpp"

namespace ib = interblock;

namespace {

/// Each cell takes the next one's old value plus 1. The phases use the two halves of `cells` in turn.
__global__ void rotate(ib::workspace_ref ws, ib::phases phases, int count, int size, int* cells) {
  auto block = ib::enter(ws);
  for (const auto [phase, i] : phases.run(block, count, size)) {
    if (block.thread_rank() == 0) cells[(phase + 1) % 2 * size + i] = cells[phase % 2 * size + (i + 1) % size] + 1;
  }
}

/// How the two streams meet. It carries no data, so relaxed atomics do.
struct meeting {
  int holders;
  int released;
  int gave_up;
};

/// CUDA does not promise that two streams overlap, so no wait here is endless.
__device__ void wait_for(meeting* at, int* word, int value) {
  for (int naps = 0; atomicAdd(word, 0) < value; ++naps) {
    if (naps == 100'000) return (void)atomicExch(&at->gave_up, 1);
    __nanosleep(100'000);
  }
}

/// A block with all of an SM's shared memory has that SM to itself.
__global__ void hold(meeting* at) {
  atomicAdd(&at->holders, 1);
  wait_for(at, &at->released, 1);
}

__global__ void follow(meeting* at, int holders, int release) {
  wait_for(at, &at->holders, holders);
  atomicAdd(&at->released, release);
}

void run(int count, int size) {
  constexpr int threads = 128;
  const example::stream ours;
  const example::stream theirs;
  ib::layout layout;
  const auto phases = layout.add<ib::phases>(1, "rotation");
  const ib::workspace ws{layout, ours};
  std::vector<int> start(2 * size);
  std::iota(start.begin(), start.end(), 0);
  const ib::buffer<int> cells{start, ours};
  const ib::buffer<meeting> at(1, ours);
  const int blocks = ib::resident_blocks(rotate, threads, 0, ours);

  // Loading a kernel can wait for those that run, so this loads them first.
  ib::launch(follow, {1, 1}, ours, at.data(), 0, 0);
  ib::launch(rotate, {1, threads}, ours, ws.ref(), phases, 0, 0, cells.data());
  ws.check(ours);

  const int held = example::sm_count() / 2;
  if (held != 0) ib::launch(hold, {held, 1, example::most_shared_bytes()}, theirs, at.data());
  ib::launch(follow, {1, 1}, ours, at.data(), held, 0);
  ib::launch(rotate, {blocks, threads}, ours, ws.ref(), phases, count, size, cells.data());
  ib::launch(follow, {1, 1}, ours, at.data(), held, 1);
  ws.check(ours);
  example::must(cudaStreamSynchronize(theirs));

  if (at.read(ours).front().gave_up != 0) throw std::runtime_error("the two streams did not overlap for the whole job");
  const std::vector<int> got = cells.read(ours);
  for (int i = 0; i < size; ++i) {
    if (got[count % 2 * size + i] != (i + count) % size + count)
      throw std::runtime_error("the result differs from the CPU's");
  }
  std::printf(
      "%d phases of %d logical blocks on %s, while another stream held %d of %d SMs: equal to the CPU's result\n",
      count, size, example::device_name().c_str(), held, example::sm_count());
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Runs a job in phases while another stream holds half of the SMs."};
  int phases = 8;
  int size = example::on_simulator ? 100 : 100'000;
  program.option("--phases", phases, 0, 1000, "Steps, each of which needs all of the last");
  program.option("--blocks", size, 1, 1'000'000, "Logical blocks in each");
  return program.run(argc, argv, [&] { run(phases, size); });
}
