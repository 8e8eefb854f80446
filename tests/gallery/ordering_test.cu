// Hand-offs that do not publish what they should.
#include <cuda/atomic>

#include "gallery.hpp"

namespace {

using namespace gallery;
using flag_ref = cuda::atomic_ref<int, cuda::thread_scope_device>;

constexpr int flag = 0;
constexpr int data = 64;
constexpr int copy = 128;

template <bool Mended>
__global__ void no_release(int* m) {
  if (blockIdx.x == 0) {
    m[data] = 42;
    flag_ref{m[flag]}.store(1, Mended ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else {
    while (flag_ref{m[flag]}.load(cuda::memory_order_acquire) == 0) {
    }
    m[copy] = m[data];
  }
}

TEST(Gallery, NoRelease) {
  exhibit([] { run(no_release<false>, 2, 1); }, [] { run(no_release<true>, 2, 1); }, kind::race);
}

template <bool Mended>
__global__ void no_acquire(int* m) {
  volatile int* ready = &m[flag];
  if (blockIdx.x == 0) {
    m[data] = 42;
    __threadfence();
    *ready = 1;
  } else {
    while (*ready == 0) {
    }
    if (Mended) __threadfence();
    m[copy] = m[data];
  }
}

TEST(Gallery, NoAcquire) {
  exhibit([] { run(no_acquire<false>, 2, 1); }, [] { run(no_acquire<true>, 2, 1); }, kind::race);
}

template <bool Mended>
__global__ void no_barrier_before_flag(int* m) {
  if (blockIdx.x == 0) {
    m[data + threadIdx.x] = 42;
    if (Mended) __syncthreads();
    if (threadIdx.x == 0) flag_ref{m[flag]}.store(1, cuda::memory_order_release);
  } else {
    while (threadIdx.x == 0 && flag_ref{m[flag]}.load(cuda::memory_order_acquire) == 0) {
    }
    __syncthreads();
    m[copy + threadIdx.x] = m[data + threadIdx.x];
  }
}

TEST(Gallery, NoSyncthreadsBeforeTheFlag) {
  exhibit([] { run(no_barrier_before_flag<false>, 2, 64); }, [] { run(no_barrier_before_flag<true>, 2, 64); },
          kind::race);
}

template <bool Mended>
__global__ void early_unlock(int* m) {
  if (threadIdx.x == 0) lock(&m[flag]);
  __syncthreads();
  m[data + threadIdx.x] += 1;
  if (Mended) __syncthreads();
  if (threadIdx.x == 0) unlock(&m[flag]);
}

TEST(Gallery, UnlockingWhileTheBlockStillWrites) {
  exhibit([] { run(early_unlock<false>, 6, 64); },
          [] { require(run(early_unlock<true>, 6, 64)[data + 63] == 6, "lost"); }, kind::race);
}

template <bool Mended>
__global__ void narrow_fence(int* m) {
  if (blockIdx.x == 0) {
    m[data] = 42;
    Mended ? __threadfence() : __threadfence_block();
    atomicExch(&m[flag], 1);
  } else {
    while (peek(&m[flag]) == 0) {
    }
    __threadfence();
    m[copy] = m[data];
  }
}

TEST(Gallery, AFenceOfTooNarrowAScope) {
  exhibit([] { run(narrow_fence<false>, 2, 1); }, [] { run(narrow_fence<true>, 2, 1); }, kind::race);
}

template <bool Mended>
__global__ void narrow_atomic(int* m) {
  Mended ? atomicAdd(m, 1) : atomicAdd_block(m, 1);
}

TEST(Gallery, AnAtomicOfTooNarrowAScope) {
  const auto found =
      exhibit([] { run(narrow_atomic<false>, 2, 4); }, [] { run(narrow_atomic<true>, 2, 4); }, kind::race);
  EXPECT_TRUE(test::mentions(found.text, {"block-scope atomic write", "does not reach another block"}));
}

template <class Ordering>
__global__ void behind_a_message(ib::dataflow_ref<int, Ordering> flow, int* m) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    task.output() = task.id();
    m[task.id()] = task.inputs().empty() ? 42 : m[task.inputs()[0]];
    task.finish(block);
  }
}

template <class Ordering>
void run_behind_a_message() {
  ib::graph fork;
  const ib::task_id source = fork.add();
  for (int i = 0; i < 2; ++i) fork.add({source}, {0, 0, 1e6});
  const ib::dataflow<int, Ordering> flow{fork, test::stream()};
  const ib::buffer<int> memory(3, test::stream());
  flow.launch(behind_a_message<Ordering>, 1, test::stream(), memory.data());
  flow.check(test::stream());
}

TEST(Gallery, AnOrdinaryWriteBehindAMessageOnlyHandOff) {
  exhibit(run_behind_a_message<ib::message_only>, run_behind_a_message<ib::ordered>, kind::race);
}

/// Every access is atomic, so there is no race: only a stale load can show this one.
template <bool Mended>
__global__ void relaxed_payload(int* m) {
  if (blockIdx.x == 0) {
    flag_ref{m[data]}.store(42, cuda::memory_order_relaxed);
    flag_ref{m[flag]}.store(1, cuda::memory_order_release);
  } else {
    while (flag_ref{m[flag]}.load(Mended ? cuda::memory_order_acquire : cuda::memory_order_relaxed) == 0) {
    }
    m[copy] = flag_ref{m[data]}.load(cuda::memory_order_relaxed);
  }
}

TEST(Gallery, ARelaxedFlagForAnAtomicPayload) {
  exhibit([] { require(run(relaxed_payload<false>, 2, 1)[copy] == 42, "stale"); },
          [] { require(run(relaxed_payload<true>, 2, 1)[copy] == 42, "stale"); }, kind::failure);
}

template <bool Mended>
__global__ void warp_in_lockstep(int* m) {
  __shared__ int values[32];
  values[threadIdx.x] = static_cast<int>(threadIdx.x);
  if (Mended) __syncwarp();
  m[threadIdx.x] = values[threadIdx.x ^ 1];
}

TEST(Gallery, TrustInAWarpsLockstep) {
  const auto found =
      exhibit([] { run(warp_in_lockstep<false>, 1, 32); }, [] { run(warp_in_lockstep<true>, 1, 32); }, kind::race);
  EXPECT_TRUE(test::mentions(found.text, {"shared memory"}));
}

/// The mended one counts launches in memory, where a replay does not freeze the count.
template <bool Mended>
__global__ void with_epoch(int* m, int host_epoch) {
  const int epoch = Mended ? ++m[1 + blockIdx.x] : host_epoch;
  if (blockIdx.x == 0) {
    m[data] += 1;
    flag_ref{m[flag]}.store(epoch, cuda::memory_order_release);
  } else {
    while (flag_ref{m[flag]}.load(cuda::memory_order_acquire) != epoch) {
    }
    m[copy] = m[data];
  }
}

template <bool Mended>
void replay_with_epoch() {
  const ib::buffer<int> memory(256, test::stream());
  int epoch = 0;
  const example::captured replay{
      test::stream(), [&] { ib::launch(with_epoch<Mended>, {2, 1}, test::stream(), memory.data(), ++epoch); }};
  for (int i = 0; i < 3; ++i) replay();
  require(memory.read(test::stream())[copy] == 3, "stale");
}

TEST(Gallery, AHostSideEpochRepeatedByReplay) {
  exhibit(replay_with_epoch<false>, replay_with_epoch<true>, kind::race);
}

}  // namespace
