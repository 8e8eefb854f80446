// Which hand-written loops are deadlocks. Built both with the checker and without. `m[0]` is a flag that nobody sets.
#include <cstdlib>

#include "gallery/gallery.hpp"

namespace {

using namespace gallery;

/// Lowers the bound on a loop's steps while it lives.
class step_bound {
 public:
  explicit step_bound(const char* steps) { setenv("INTERBLOCK_SIM_STEPS", steps, 1); }
  ~step_bound() {
    unsetenv("INTERBLOCK_SIM_STEPS");
    ib::sim::configure({});
  }
  step_bound(const step_bound&) = delete;
  step_bound& operator=(const step_bound&) = delete;
};

/// The first finding up to its colon, or "none".
std::string verdict_on(const std::function<void()>& program, int seeds = 1) {
  const auto found = ib::sim::explore(program, {seeds, {4}});
  return found.empty() ? "none" : found[0].text.substr(0, found[0].text.find(':'));
}

template <class Kernel, class... Args>
std::string verdict_on_kernel(Kernel kernel, int blocks, int threads, Args... args) {
  return verdict_on([&] { run(kernel, blocks, threads, args...); });
}

enum class looking { alone, with_naps, at_a_barrier, through_one_thread, by_vote };
constexpr looking ways_to_look[] = {looking::alone, looking::with_naps, looking::at_a_barrier,
                                    looking::through_one_thread, looking::by_vote};

__device__ bool is_set(int* stop, looking how) {
  if (how == looking::with_naps) __nanosleep(50);
  if (how == looking::at_a_barrier) return __syncthreads_or(peek(stop)) != 0;
  if (how == looking::through_one_thread) return __syncthreads_or(threadIdx.x == 0 ? peek(stop) : 0) != 0;
  return (how == looking::by_vote ? __any_sync(~0U, peek(stop)) : peek(stop)) != 0;
}

__global__ void step_unless_stopped(int* m, looking how, int steps) {
  int step = 0;
  while (step < steps && !is_set(m, how)) ++step;
  atomicMax(&m[1], step);
}

TEST(Spinning, ALoopWithAStopFlagRunsToItsEnd) {
  for (const looking how : ways_to_look) {
    EXPECT_EQ(verdict_on([&] { require(run(step_unless_stopped, 2, 32, how, 700)[1] == 700, "cut short"); }, 2),
              "none");
  }
  EXPECT_EQ(verdict_on_kernel(step_unless_stopped, 1, 1, looking::alone, 3'000'000), "none");
}

TEST(Spinning, ManyLoopsDoNotUseUpTheBoundTogether) {
  const step_bound bound{"50000"};
  EXPECT_EQ(verdict_on_kernel(step_unless_stopped, 4, 32, looking::alone, 2000), "none");
}

__device__ int steps_in_a_variable;

enum class counter_place { global, variable, static_shared, dynamic_shared };

/// Not inlined, so that the count is in no register while the caller polls.
[[gnu::noinline]] __device__ bool counts_up_to(int* counter, int end) { return ++*counter == end; }

__global__ void count_in_memory(int* m, counter_place where) {
  __shared__ int fixed;
  int* const places[] = {&m[1], &steps_in_a_variable, &fixed, ib::dynamic_shared<int>()};
  int* counter = places[static_cast<int>(where)];
  *counter = 0;
  while (peek(m) == 0 && !counts_up_to(counter, 5000)) {
  }
}

TEST(Spinning, ALoopMayCountInAnyMemory) {
  for (const counter_place where :
       {counter_place::global, counter_place::variable, counter_place::static_shared, counter_place::dynamic_shared}) {
    EXPECT_EQ(verdict_on([&] {
                const ib::buffer<int> m(2, nullptr);
                ib::launch(count_in_memory, {1, 1, sizeof(int)}, nullptr, m.data(), where);
                static_cast<void>(m.read(nullptr));
              }),
              "none");
  }
}

__global__ void poll_until_a_time(int* m, long long cycles) {
  const long long end = clock64() + cycles;
  while (peek(m) == 0 && clock64() < end) {
  }
}

TEST(Spinning, ALoopMayEndAtATimeBeyondTheBound) {
  const step_bound bound{"20000"};
  EXPECT_EQ(verdict_on_kernel(poll_until_a_time, 2, 8, 600'000'000'000LL), "none");
}

/// The last thread's loop ends by itself, and all others wait for that.
__global__ void wait_for_a_loop(int* m, bool busily) {
  if (threadIdx.x + 1 == blockDim.x) {
    for (int step = 0; step < (busily ? 200 : 10'000) && peek(m) == 0; ++step) {
    }
    atomicExch(&m[1], 1);
  }
  while (peek(&m[1]) == 0) {
    if (busily) atomicAdd(&m[2], 1);
  }
}

TEST(Spinning, ThoseWhoWaitForALoopDoNotStarveIt) {
  const step_bound bound{"100000"};
  EXPECT_EQ(verdict_on_kernel(wait_for_a_loop, 1, 64, false), "none");
  EXPECT_EQ(verdict_on_kernel(wait_for_a_loop, 1, 2, true), "none");
}

/// Thread 0 runs a loop, sleeps, and runs another loop on the same word. Meanwhile thread 2 is in a timed wait, as in a
/// wait of the library, during which the simulator judges thread 1's loop.
__global__ void loop_again_after_a_rest(int* m) {
  if (threadIdx.x == 0) {
    for (int step = 0; step < 50 && peek(m) == 0; ++step) {
    }
    __nanosleep(2000);
    for (int step = 0; step < 50 && peek(m) == 0; ++step) {
    }
    atomicExch(&m[1], 1);
  }
  if (threadIdx.x == 2) ib::sim::detail::timed_wait(1000, "in a timed wait");
  while (threadIdx.x == 1 && peek(&m[1]) == 0) {
  }
}

TEST(Spinning, AVerdictDoesNotCoverALoopThatBeginsLater) {
  EXPECT_EQ(verdict_on_kernel(loop_again_after_a_rest, 1, 3), "none");
}

__global__ void spin_in_vain(int* m, looking how) {
  while (!is_set(m, how)) {
  }
}

__global__ void back_off_in_vain(int* m) {
  for (unsigned nap = 1; peek(m) == 0; nap = min(nap + 1, 300U)) __nanosleep(nap);
}

#ifdef __x86_64__
TEST(Spinning, ALoopThatRepeatsIsNamedWithoutTheBound) {
  const step_bound bound{"1000000"};
  for (const looking how : ways_to_look)
    EXPECT_EQ(verdict_on_kernel(spin_in_vain, 3, 64, how), "deadlock") << static_cast<int>(how);
  EXPECT_EQ(verdict_on_kernel(spin_in_vain, 2, 1024, looking::through_one_thread), "deadlock");
  EXPECT_EQ(verdict_on_kernel(back_off_in_vain, 2, 4), "deadlock");
}
#endif

TEST(Spinning, ALoopThatCountsItsSpinsIsNamedAtTheBound) {
  const step_bound bound{"20000"};
  for (const looking how : ways_to_look) {
    const auto found = ib::sim::explore([&] { run(step_unless_stopped, 2, 32, how, 1 << 30); }, {1, {4}});
    EXPECT_EQ(found.at(0).kind, kind::deadlock);
    EXPECT_TRUE(test::mentions(found[0].text, {"probable deadlock", "20000 steps", "INTERBLOCK_SIM_STEPS"}));
  }
}

TEST(Spinning, TheBoundMustBePositive) {
  const step_bound bound{"0"};
  EXPECT_THROW(ib::sim::configure({}), std::invalid_argument);
}

TEST(Spinning, AHostThatOnlyAsksMayStillSetTheFlag) {
  EXPECT_EQ(verdict_on([] {
              const auto stop = ib::detail::make_mapped<int>();
              ib::launch(spin_in_vain, {1, 1}, nullptr, stop.get(), looking::alone);
              for (int query = 0; query < 100; ++query) require(cudaStreamQuery(nullptr) == cudaErrorNotReady, "ended");
              *stop = 1;
            }),
            "none");
}

}  // namespace
