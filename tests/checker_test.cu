// The checker against litmus tests of the PTX memory model, and what its findings say.
#include <cuda/atomic>
#include <random>
#include <set>

#include "../sim/checker/clock.hpp"
#include "gallery/gallery.hpp"

namespace {

using namespace gallery;
namespace platform = ib::detail::platform;
using word = cuda::atomic_ref<int, cuda::thread_scope_device>;
constexpr auto relaxed = cuda::memory_order_relaxed;

template <class Kernel, class... Args>
bool races(Kernel kernel, int blocks, int threads, Args... args) {
  const auto found = ib::sim::explore([&] { run(kernel, blocks, threads, args...); }, {30, {4}});
  if (!found.empty() && found[0].kind != kind::race) throw std::runtime_error(found[0].text);
  return !found.empty();
}

/// Every pair that ends up in `m[10]` and `m[11]`.
template <class Kernel, class... Args>
std::set<std::pair<int, int>> outcomes(Kernel kernel, int blocks, Args... args) {
  std::set<std::pair<int, int>> seen;
  const auto once = [&] {
    const std::vector<int> m = run(kernel, blocks, 1, args...);
    seen.emplace(m[10], m[11]);
  };
  EXPECT_TRUE(ib::sim::explore(once, {400, {4}}).empty());
  return seen;
}

constexpr int write_line = __LINE__ + 3;
__global__ void write_and_read(int* m) {
  if (blockIdx.x == 1 && threadIdx.x == 2) {
    m[0] = 1;
  } else if (blockIdx.x == 2 && threadIdx.x == 3) {
    m[1] = word{m[0]}.load(relaxed);
  }
}

TEST(Findings, GiveBothAccessesAndASeedThatReplaysThem) {
  const auto found = ib::sim::explore([] { run(write_and_read, 3, 4); });
  ASSERT_EQ(found.size(), 1U);
  ASSERT_EQ(found[0].accesses.size(), 2U);
  for (const ib::sim::access& side : found[0].accesses) {
    const bool writer = side.block == 1;
    EXPECT_EQ(side.what, writer ? "write" : "atomic read");
    EXPECT_EQ(side.thread, writer ? 2 : 3);
    EXPECT_EQ(side.line, writer ? write_line : write_line + 2);
    EXPECT_TRUE(test::mentions(side.file, {"checker_test.cu"}));
  }
  ib::sim::configure(found[0].replay);
  EXPECT_TRUE(test::refuses(ib::errc::cuda, {found[0].text}, [] { run(write_and_read, 3, 4); }));
  ib::sim::configure({});
}

__global__ void store_buffering(int* m, cuda::memory_order fence) {
  word{m[blockIdx.x]}.store(1, relaxed);
  cuda::atomic_thread_fence(fence, cuda::thread_scope_device);
  m[10 + blockIdx.x] = word{m[1 - blockIdx.x]}.load(relaxed);
}

TEST(Litmus, OnlySequentialFencesForbidStoreBuffering) {
  EXPECT_EQ(outcomes(store_buffering, 2, cuda::memory_order_acq_rel).count({0, 0}), 1U);
  EXPECT_EQ(outcomes(store_buffering, 2, cuda::memory_order_seq_cst),
            (std::set<std::pair<int, int>>{{0, 1}, {1, 0}, {1, 1}}));
}

/// The second read is another block's, and happens after the first.
__global__ void read_after_read(int* m) {
  if (blockIdx.x == 0) {
    for (int value = 1; value <= 2; ++value) word{m[0]}.store(value, relaxed);
  } else if (blockIdx.x == 1) {
    m[10] = word{m[0]}.load(relaxed);
    word{m[1]}.store(1, cuda::memory_order_release);
  } else {
    while (word{m[1]}.load(cuda::memory_order_acquire) == 0) {
    }
    m[11] = word{m[0]}.load(relaxed);
  }
}

TEST(Litmus, ReadsOfOneWordNeverGoBack) {
  EXPECT_EQ(outcomes(read_after_read, 3),
            (std::set<std::pair<int, int>>{{0, 0}, {0, 1}, {0, 2}, {1, 1}, {1, 2}, {2, 2}}));
}

/// Block 0 releases, block 1 passes the flag on without any fence, and block 2 acquires.
__global__ void through_a_third(int* m, bool by_addition) {
  while (word{m[0]}.load(blockIdx.x == 2 ? cuda::memory_order_acquire : relaxed) != static_cast<int>(blockIdx.x)) {
    if (blockIdx.x == 2) __nanosleep(100'000);  // so that it never sees, and acquires, block 0's own write
  }
  if (blockIdx.x == 1) by_addition ? static_cast<void>(word{m[0]}.fetch_add(1, relaxed)) : word{m[0]}.store(2, relaxed);
  if (blockIdx.x != 1) m[1] += 1;
  if (blockIdx.x == 0) word{m[0]}.store(1, cuda::memory_order_release);
}

TEST(Litmus, AReadModifyWriteCarriesAReleaseOnAndAStoreDoesNot) {
  EXPECT_FALSE(races(through_a_third, 3, 1, true));
  EXPECT_TRUE(races(through_a_third, 3, 1, false));
}

__global__ void acquire_by_adding(int* m, bool returns_value) {
  auto* count = reinterpret_cast<unsigned*>(m);
  if (blockIdx.x == 1) {
    __nanosleep(1000);
    returns_value ? static_cast<void>(platform::fetch_add_relaxed(count, 1)) : platform::add_relaxed(count, 1);
    platform::fence_acquire();
  }
  m[1] += 1;
  if (blockIdx.x == 0) word{m[0]}.store(1, cuda::memory_order_release);
}

TEST(Litmus, AReductionDoesNotAcquire) {
  EXPECT_FALSE(races(acquire_by_adding, 2, 1, true));
  EXPECT_TRUE(races(acquire_by_adding, 2, 1, false));
}

__global__ void block_scope_hand_off(int* m) {
  const unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
  while (peek(&m[0]) != static_cast<int>(me)) {
  }
  __threadfence_block();
  m[1] += 1;
  __threadfence_block();
  atomicAdd(&m[0], 1);
}

TEST(Litmus, BlockScopeServesWithinABlockOnly) {
  EXPECT_FALSE(races(block_scope_hand_off, 1, 3));
  EXPECT_TRUE(races(block_scope_hand_off, 3, 1));
}

__global__ void behind_a_named_barrier(int* m, int reader) {
  if (threadIdx.x == 0) m[0] = 1;
  if (threadIdx.x < 64) platform::sync_named<1, 64>();
  if (threadIdx.x >= 64) platform::sync_named<2, 32>();
  if (static_cast<int>(threadIdx.x) == reader) m[1] = m[0];
}

TEST(Litmus, ANamedBarrierOrdersItsMembersOnly) {
  EXPECT_FALSE(races(behind_a_named_barrier, 1, 96, 63));
  EXPECT_TRUE(races(behind_a_named_barrier, 1, 96, 64));
}

__global__ void behind_a_shuffle(int* m) {
  m[threadIdx.x] = 1;
  const unsigned other = __shfl_xor_sync(~0U, threadIdx.x, 1);
  m[32 + threadIdx.x] = m[other];
}

TEST(Litmus, AShuffleOrdersNoMemory) { EXPECT_TRUE(races(behind_a_shuffle, 1, 32)); }

__global__ void after_a_leaver(int* m) {
  if (threadIdx.x == 32) m[0] = 1;
  if (threadIdx.x >= 32) return;
  __syncthreads();
  m[1 + threadIdx.x] = m[0];
}

TEST(Litmus, ABarrierOrdersNothingForAThreadThatHasExited) { EXPECT_TRUE(races(after_a_leaver, 1, 64)); }

/// The last block has observed every addition, but a write after the fence is not published by it.
__global__ void last_block_resets(int* m, bool writes_late) {
  m[1 + blockIdx.x] = 1;
  __threadfence();
  if (writes_late) m[1 + blockIdx.x] = 2;
  if (atomicAdd(m, 1) != static_cast<int>(gridDim.x) - 1) return;
  __threadfence();
  m[0] = m[1] + m[2] + m[3];
}

TEST(Litmus, AnObservedWritePrecedesWhatTheObserverDoesNext) {
  EXPECT_FALSE(races(last_block_resets, 3, 1, false));
  EXPECT_TRUE(races(last_block_resets, 3, 1, true));
}

__global__ void release_then_store(int* m) {
  if (blockIdx.x == 1) {
    __nanosleep(100'000);
    while (word{m[0]}.load(cuda::memory_order_acquire) != 2) {
    }
  }
  m[1] += 1;
  if (blockIdx.x == 1) return;
  word{m[0]}.store(1, cuda::memory_order_release);
  word{m[0]}.store(2, relaxed);
}

TEST(Litmus, AThreadsLaterStoreCarriesItsRelease) { EXPECT_FALSE(races(release_then_store, 2, 1)); }

__global__ void mixed_sizes(int* m) {
  blockIdx.x == 0 ? platform::store_relaxed(reinterpret_cast<ib::detail::u64*>(m), 1) : word{m[0]}.store(1, relaxed);
}

TEST(Litmus, AtomicsOfDifferentSizesRace) { EXPECT_TRUE(races(mixed_sizes, 2, 1)); }

__global__ void fill_bytes(int* m, int stride, std::size_t bytes) {
  std::memset(reinterpret_cast<char*>(m) + std::size_t{blockIdx.x} * stride, 1, bytes);
}

TEST(Litmus, RacesAreExactToTheByte) {
  EXPECT_FALSE(races(fill_bytes, 4, 1, 13, 13));
  EXPECT_TRUE(races(fill_bytes, 4, 1, 13, 14));
}

__device__ int global_count;

__global__ void count_globally(int* m) { m[blockIdx.x] = ++global_count; }

TEST(Litmus, DeviceVariablesAreChecked) { EXPECT_TRUE(races(count_globally, 2, 1)); }

TEST(Litmus, LaunchesAreOrderedOnlyByTheirStream) {
  const auto launch_twice = [](bool one_stream) {
    return ib::sim::explore([&] {
      const example::stream other;
      const ib::buffer<int> memory{std::vector<int>(1), other};
      ib::launch(count_globally, {1, 1}, other, memory.data());
      ib::launch(count_globally, {1, 1}, one_stream ? other : test::stream(), memory.data());
    });
  };
  EXPECT_TRUE(launch_twice(true).empty());
  EXPECT_TRUE(test::mentions(launch_twice(false).at(0).text, {"between two launches"}));
}

__global__ void wait_with_plain_load(int* m) {
  if (blockIdx.x == 1) {
    __nanosleep(100);
    m[0] = 1;
  }
  while (m[0] == 0) __asm__ volatile("" ::: "memory");
}

TEST(Loops, AWaitWithAnOrdinaryLoadIsARace) { EXPECT_TRUE(races(wait_with_plain_load, 2, 1)); }

__global__ void wait_on_atomic_ref(int* m) { word{m[0]}.wait(0); }

TEST(Loops, AnAtomicRefThatNeverChangesIsADeadlock) {
  EXPECT_EQ(ib::sim::explore([] { run(wait_on_atomic_ref, 1, 1); }).at(0).kind, kind::deadlock);
}

TEST(VectorClock, AgreesWithAPlainMap) {
  std::mt19937 random{1};
  std::vector<ib::sim::detail::vector_clock> clocks(8);
  std::vector<std::map<unsigned, std::uint64_t>> maps(clocks.size());
  for (int step = 0; step < 1000; ++step) {
    const std::size_t a = random() % clocks.size();
    const std::size_t b = random() % clocks.size();
    if (step % 3 == 0) {
      clocks[a].join(clocks[b]);
      for (const auto& [component, time] : maps[b]) maps[a][component] = std::max(maps[a][component], time);
    } else {
      const unsigned component = static_cast<unsigned>(random()) >> (random() % 32);
      const std::uint64_t time = random() % 100;
      clocks[a].raise(component, time);
      maps[a][component] = std::max(maps[a][component], time);
    }
    for (const auto& [component, time] : maps[b]) {
      ASSERT_EQ(clocks[b][component], time);
      ASSERT_EQ(clocks[a][component], maps[a].count(component) != 0 ? maps[a][component] : 0);
    }
  }
}

/// Thread 0 answers thread 1 if `answers`. Thread 1 only tries, and never sleeps.
__global__ void try_for_an_answer(ib::workspace_ref ws, ib::counters counters, bool answers) {
  const auto me = ib::enter(ws).thread();
  if (threadIdx.x == 0) {
    if (counters.wait(me, 0, 1) && answers) counters.add(me, 1);
    return;
  }
  counters.add(me, 0);
  while (!counters.try_wait(me, 1, 1)) {
  }
}

TEST(TryLoop, EndsOrIsReported) {
  for (const bool answers : {true, false}) {
    const auto findings = ib::sim::explore([&] {
      ib::layout layout;
      const auto counters = layout.add<ib::counters>(2);
      const ib::workspace ws{layout, nullptr};
      ib::launch(try_for_an_answer, {1, 2}, nullptr, ws.ref(), counters, answers);
      ws.check(nullptr);
    });
    ASSERT_EQ(findings.empty(), answers);
    EXPECT_TRUE(answers || test::mentions(findings[0].text, {"thread 1 loops on a try_ call"}));
  }
}

}  // namespace
