// The simulator itself, without the checker.
#include <set>

#include "gallery/gallery.hpp"

namespace {

using namespace gallery;

__global__ void note_start_order(int* m) { m[1 + atomicAdd(m, 1)] = static_cast<int>(blockIdx.x); }

TEST(Simulator, ASeedDecidesTheRun) {
  std::set<std::vector<int>> orders;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    ib::sim::configure({3, seed});
    const std::vector<int> first = run(note_start_order, 20, 1);
    ib::sim::configure({3, seed});
    EXPECT_EQ(run(note_start_order, 20, 1), first);
    orders.insert(first);
  }
  EXPECT_GT(orders.size(), 12U);
}

__global__ void count_residents(int* m) {
  atomicMax(&m[1], atomicAdd(m, 1) + 1);
  __nanosleep(100);
  atomicSub(m, 1);
}

TEST(Simulator, KeepsTheChosenNumberOfBlocksResident) {
  for (const int blocks : {1, 2, 7}) {
    ib::sim::configure({blocks, 1});
    EXPECT_EQ(run(count_residents, 30, 1)[1], blocks);
  }
  EXPECT_THROW(ib::sim::configure({0, 1}), std::invalid_argument);
  EXPECT_THROW(ib::sim::configure({8, 1, 3}), std::invalid_argument);
}

__global__ void keep_shared(int* m) {
  __shared__ int fixed;
  int* dynamic = ib::dynamic_shared<int>();
  fixed = *dynamic = static_cast<int>(blockIdx.x);
  __nanosleep(100);
  m[blockIdx.x] = *static_cast<volatile int*>(&fixed) + *dynamic;
}

TEST(Simulator, GivesEachBlockItsOwnSharedMemory) {
  ib::sim::configure({});
  const ib::buffer<int> sums(4, nullptr);
  ib::launch(keep_shared, {4, 1, sizeof(int)}, nullptr, sums.data());
  EXPECT_EQ(sums.read(nullptr), (std::vector<int>{0, 2, 4, 6}));
}

__global__ void count_with_others(int* m) {
  if (threadIdx.x >= 5) return;  // barriers do not wait for threads that have left
  m[threadIdx.x] =
      100 * __syncthreads_count(static_cast<int>(threadIdx.x % 2)) + 10 * __syncthreads_and(1) + __syncthreads_or(0);
}

TEST(Simulator, CountsVotesAtABarrier) { EXPECT_EQ(run(count_with_others, 1, 40)[4], 210); }

TEST(Simulator, CastsKeepTheBits) {
  EXPECT_EQ(__float_as_int(-2.0F), -0x40000000);
  EXPECT_EQ(__int_as_float(0x3fc00000), 1.5F);
  EXPECT_EQ(__double_as_longlong(-2.0), -0x4000000000000000);
  EXPECT_EQ(__longlong_as_double(0x3ff8000000000000), 1.5);
}

__global__ void poll_a_while(int* m) {
  for (int i = 0; i < 10'000 && peek(m) == 0; ++i) {
  }
  m[1] = 1;
}

TEST(Simulator, ALoopThatEndsByItselfIsNoDeadlock) { EXPECT_EQ(run(poll_a_while, 2, 150)[1], 1); }

__global__ void count_until_told(int* m) {
  if (blockIdx.x == 0) {
    __nanosleep(100);
    atomicExch(m, 1);
  }
  while (peek(m) == 0) atomicAdd(&m[1], 1);
}

TEST(Simulator, ABusyThreadDoesNotStarveASleeper) { EXPECT_EQ(run(count_until_told, 2, 1)[0], 1); }

__global__ void count_naps(int* naps) {
  for (; *naps < 1000; ++*naps) __nanosleep(100'000);
}

TEST(Simulator, LetsLittleTimePassInAQuery) {
  const std::shared_ptr<int> naps = ib::detail::make_mapped<int>();
  ib::launch(count_naps, {1, 1}, nullptr, naps.get());
  EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
  EXPECT_LT(*naps, 10);
  EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  EXPECT_EQ(*naps, 1000);
}

__global__ void split_barriers(int* /*m*/) { threadIdx.x == 0 ? __syncwarp() : __syncthreads(); }

TEST(Simulator, FindsADeadlockInsideABlockAndGoesOn) {
  const auto found = ib::sim::explore([] { run(split_barriers, 2, 2); });
  EXPECT_EQ(found.at(0).kind, kind::deadlock);
  EXPECT_TRUE(test::mentions(found[0].text,
                             {"thread 1 at a barrier", "thread 0 in a warp's collective", "INTERBLOCK_SIM_SEED=1"}));
  EXPECT_EQ(run(count_residents, 1, 1)[1], 1);
}

TEST(Simulator, ExploreStopsAtTheFirstFailureAndNamesItsOptions) {
  int runs = 0;
  const auto found = ib::sim::explore([&] { require(++runs < 4, "the fourth"); }, {5, {1, 3}});
  EXPECT_EQ(runs, 4);
  EXPECT_EQ(found.at(0).replay.seed, 2U);
  EXPECT_EQ(found[0].replay.resident_blocks, 3);
  EXPECT_TRUE(test::mentions(found[0].text, {"the fourth"}));
}

}  // namespace
