// How many blocks run at once, and in which order they start.
#include <cuda/std/chrono>

#include <interblock/interblock.cuh>

#include "answers.hpp"
#include "common/runtime.hpp"

namespace probe {
namespace {

namespace ib = interblock;

struct attendance {
  int present;
  int most;
};

/// Each block stays for much longer than it takes to start all that fit.
__global__ void attend(attendance* count) {
  using clock = cuda::std::chrono::system_clock;
  if (threadIdx.x == 0) {
    atomicMax(&count->most, atomicAdd(&count->present, 1) + 1);
    for (const auto until = clock::now() + cuda::std::chrono::milliseconds{2}; clock::now() < until;) __nanosleep(1000);
    atomicSub(&count->present, 1);
  }
  __syncthreads();
}

__global__ void draw_numbers(int* next, int* numbers) {
  if (threadIdx.x == 0) numbers[blockIdx.x] = atomicAdd(next, 1);
}

}  // namespace

answer blocks_that_fit() {
  answer found{"How many blocks run at once?",
               false,
               "Only a cooperative launch promises that its blocks run at once, and only a cluster that its own do.",
               {{"SMs", static_cast<double>(example::sm_count()), ""}}};
  const example::stream stream;
  for (const auto& [threads, kilobytes] : {std::pair{32, 0}, {128, 0}, {256, 0}, {1024, 0}, {128, 16}, {128, 48}}) {
    const std::size_t bytes = 1024 * kilobytes;
    const int expected = ib::resident_blocks(attend, threads, bytes, stream);
    const ib::buffer<attendance> count(1, stream);
    ib::launch(attend, {2 * expected, threads, bytes}, stream, count.data());
    const std::string shape =
        std::to_string(threads) + " threads, " + std::to_string(kilobytes) + " KB of shared memory: ";
    found.figures.push_back({shape + "CUDA's estimate", static_cast<double>(expected), "blocks"});
    found.figures.push_back({shape + "seen", static_cast<double>(count.read(stream).front().most), "blocks"});
  }
  return found;
}

answer start_order() {
  constexpr int blocks = 1'000'000;
  const example::stream stream;
  const ib::buffer<int> next(1, stream);
  const ib::buffer<int> numbers(blocks, stream);
  ib::launch(draw_numbers, {blocks, 128}, stream, next.data(), numbers.data());
  const std::vector<int> drawn = numbers.read(stream);
  double in_place = 0;
  double overtaking = 0;
  double furthest = 0;
  for (int block = 0; block < blocks; ++block) {
    in_place += drawn[block] == block ? 1 : 0;
    overtaking += block != 0 && drawn[block] < drawn[block - 1] ? 1 : 0;
    furthest = std::max<double>(furthest, std::abs(drawn[block] - block));
  }
  return {"Do blocks start in the order of blockIdx?",
          false,
          "CUDA promises no order. Number the blocks as they start, as rank() does.",
          {{"of a million blocks, those whose first atomic came in that order", 100 * in_place / blocks, "%"},
           {"those that came before the block below them", 100 * overtaking / blocks, "%"},
           {"the furthest that one was from its place", furthest, "blocks"}}};
}

}  // namespace probe
