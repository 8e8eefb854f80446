// Barriers, clocks, special registers and ways to leave a kernel.
#pragma once

#include <interblock/platform/base.cuh>

#define INTERBLOCK_COLD __device__ __noinline__ inline
#define INTERBLOCK_NO_UNROLL _Pragma("unroll 1")
#define INTERBLOCK_UNROLL _Pragma("unroll")

namespace interblock::detail::platform {

template <int Barrier, int Threads>
INTERBLOCK_DEVICE void sync_named() {
  asm volatile("barrier.sync %0, %1;" ::"n"(Barrier), "n"(Threads) : "memory");
}

template <int Barrier, int Threads>
INTERBLOCK_DEVICE bool sync_named_or(bool vote) {
  u32 any;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, %2, %3, p; selp.u32 %0, 1, 0, p; }"
               : "=r"(any)
               : "r"(u32{vote}), "n"(Barrier), "n"(Threads)
               : "memory");
  return any != 0;
}

[[noreturn]] INTERBLOCK_DEVICE void exit_thread() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
}

INTERBLOCK_DEVICE void trap() { asm volatile("trap;" ::: "memory"); }

/// Programmatic dependent launch. Both do nothing in a kernel that was launched the ordinary way.
INTERBLOCK_DEVICE void wait_for_previous_grid() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INTERBLOCK_DEVICE void let_next_grid_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The same in all blocks of a launch, and as a rule different between launches that run at once.
INTERBLOCK_DEVICE u32 grid_id() {
  u64 id;
  asm("mov.u64 %0, %%gridid;" : "=l"(id));
  return static_cast<u32>(id);
}

/// Whether another running launch uses `resource`. The hardware cannot tell; the simulator can.
INTERBLOCK_DEVICE bool known_to_be_in_use(const void* /*resource*/) { return false; }

INTERBLOCK_DEVICE u32 sm_id() {
  u32 id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

INTERBLOCK_DEVICE u8* dynamic_shared() {
  extern __shared__ u128 interblock_dynamic_shared[];
  return reinterpret_cast<u8*>(interblock_dynamic_shared);
}

INTERBLOCK_DEVICE u32 dynamic_shared_bytes() {
  u32 bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return bytes;
}

/// The same pointer, but the compiler keeps it in registers instead of deriving it again at each use.
template <class T>
INTERBLOCK_DEVICE T* pinned(T* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

/// This SM's cycle counter: cheap to read, and about a nanosecond a tick.
INTERBLOCK_DEVICE u32 cycles() {
  u32 now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
}

/// A clock that all SMs share.
INTERBLOCK_DEVICE u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

#if defined(NDEBUG)
inline constexpr bool checks_indices = false;
#else
inline constexpr bool checks_indices = true;
#endif

/// How often a wait polls at full speed before it starts to rest and to count time: about 70 microseconds.
inline constexpr int eager_polls = 256;

/// Rests between polls, and measures the time for which the thread really ran.
class stopwatch {
 public:
  /// Returns the nanoseconds since the last call. A long gap means that the context was switched out or stopped in a
  /// debugger, and then the thread that is waited for did not run either.
  INTERBLOCK_DEVICE u32 rest(u32 /*at_most*/) {
    constexpr u32 longest_gap = 50'000;
    __nanosleep(256);
    const u32 before = last_;
    last_ = static_cast<u32>(nanoseconds());
    return last_ - before < longest_gap ? last_ - before : longest_gap;
  }

 private:
  u32 last_ = static_cast<u32>(nanoseconds());
};

}  // namespace interblock::detail::platform
