// Waits for something that may never come.
#include "gallery.hpp"

namespace {

using namespace gallery;

template <bool Mended>
__global__ void chain(int* m) {
  const int me = Mended ? atomicAdd(&m[255], 1) : static_cast<int>(blockIdx.x);
  while (me > 0 && peek(&m[me - 1]) == 0) {
  }
  atomicExch(&m[me], 1);
}

TEST(Gallery, TrustInTheOrderOfBlockIdx) {
  exhibit([] { run(chain<false>, 12, 1); }, [] { run(chain<true>, 12, 1); }, kind::deadlock);
}

__global__ void meet(int* m) {
  if (threadIdx.x == 0) {
    atomicAdd(m, 1);
    while (peek(m) != static_cast<int>(gridDim.x)) {
    }
  }
  __syncthreads();
}

TEST(Gallery, ABarrierOverMoreBlocksThanFit) {
  const auto found = exhibit([] { run(meet, 5, 8); }, [] { run(meet, 4, 8); }, kind::deadlock);
  EXPECT_TRUE(test::mentions(found.text, {"4 resident blocks", "1 more cannot start", "7 threads at a barrier",
                                          "stays 4, at ", "gallery.hpp:"}));
}

/// Readies the counter for the next launch: as soon as one block is through, or when all are.
template <bool Mended>
__global__ void meet_and_reset(int* m) {
  const int blocks = static_cast<int>(gridDim.x);
  atomicAdd(&m[0], 1);
  while (peek(&m[0]) != blocks) {
  }
  if (Mended ? atomicAdd(&m[1], 1) == blocks - 1 : blockIdx.x == 0) atomicExch(&m[0], 0);
}

TEST(Gallery, ACounterResetWhileAPeerPolls) {
  exhibit([] { run(meet_and_reset<false>, 4, 1); }, [] { run(meet_and_reset<true>, 4, 1); }, kind::deadlock);
}

/// Waits for the count to be zero again, which a fast block's next arrival hides, or for the generation to change.
template <bool Mended>
__global__ void meet_repeatedly(int* m) {
  int* count = &m[0];
  int* generation = &m[1];
  for (int round = 0; round < 4; ++round) {
    if (atomicAdd(count, 1) == static_cast<int>(gridDim.x) - 1) {
      atomicExch(count, 0);
      __threadfence();
      atomicAdd(generation, 1);
    }
    while (Mended ? peek(generation) == round : peek(count) != 0) {
    }
    __threadfence();
  }
}

TEST(Gallery, ABarrierWithoutGenerations) {
  exhibit([] { run(meet_repeatedly<false>, 4, 1); }, [] { run(meet_repeatedly<true>, 4, 1); }, kind::deadlock);
}

template <bool Mended>
__global__ void take_two_locks(int* m) {
  const unsigned first = Mended ? 0 : blockIdx.x % 2;
  for (int round = 0; round < 4; ++round) {
    lock(&m[first]);
    lock(&m[1 - first]);
    m[2] += 1;
    unlock(&m[1 - first]);
    unlock(&m[first]);
  }
}

TEST(Gallery, TwoLocksTakenInOppositeOrders) {
  exhibit([] { run(take_two_locks<false>, 4, 1); }, [] { require(run(take_two_locks<true>, 4, 1)[2] == 16, "lost"); },
          kind::deadlock);
}

}  // namespace
