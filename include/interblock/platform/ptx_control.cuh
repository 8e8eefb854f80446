// Barriers, clocks, special registers and ways to leave a kernel.
#pragma once

#include <interblock/platform/base.cuh>

#define INTERBLOCK_COLD __device__ __noinline__ inline
#define INTERBLOCK_NO_UNROLL _Pragma("unroll 1")
#define INTERBLOCK_UNROLL _Pragma("unroll")
#define INTERBLOCK_UNROLL_BY_4 _Pragma("unroll 4")

namespace interblock::detail::platform {

/// A named barrier, in the aligned form that `__syncthreads` has: a group's threads make each call together. Of the
/// unaligned form ptxas emits a second copy for diverged warps, and compute-sanitizer reports warps that meet at
/// different copies.
template <int Barrier, int Threads>
INTERBLOCK_DEVICE void sync_named() {
  asm volatile("barrier.sync.aligned %0, %1;" ::"n"(Barrier), "n"(Threads) : "memory");
}

template <int Barrier, int Threads>
INTERBLOCK_DEVICE u32 sync_named_count(bool vote) {
  u32 count;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.aligned.u32 %0, %2, %3, p; }"
               : "=r"(count)
               : "r"(u32{vote}), "n"(Barrier), "n"(Threads)
               : "memory");
  return count;
}

[[noreturn]] INTERBLOCK_DEVICE void exit_thread() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
}

[[noreturn]] INTERBLOCK_DEVICE void trap() {
  asm volatile("trap;" ::: "memory");
  __builtin_unreachable();
}

/// Traps as a failed `assert` does, but whatever NDEBUG says: CUDA prints both texts when the host next waits.
/// Code for sm_90a only traps, since ptxas serialises every `wgmma` of a kernel that calls one of CUDA's functions.
[[noreturn]] INTERBLOCK_DEVICE void trap_and_print([[maybe_unused]] const char* subject,
                                                   [[maybe_unused]] const char* message) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#elif defined(__CUDACC_RTC__)
  __assertfail(message, "interblock", 0, subject, sizeof(char));
#elif defined(__CUDA_ARCH__)
  __assert_fail(message, "interblock", 0, subject);
#endif
  trap();
}

/// The calling thread starts the call `name` on element `index`, for the group of so many `threads` from `first` on.
/// The simulator checks that all threads of the group do so.
INTERBLOCK_DEVICE void note_group_call(u32 /*first*/, u32 /*threads*/, const char* /*name*/, u64 /*index*/) {}

/// The same for a `hash` of that call's arguments.
INTERBLOCK_DEVICE void note_group_arguments(u32 /*first*/, u32 /*threads*/, u64 /*hash*/) {}

/// The simulator calls `tell(checker)`, through which the library says what the running task may access.
template <class Tell>
INTERBLOCK_DEVICE void for_checker(const Tell& /*tell*/) {}

/// Programmatic dependent launch. Both do nothing in a kernel that was launched the ordinary way.
INTERBLOCK_DEVICE void wait_for_previous_grid() {
  if constexpr (since_sm_90) asm volatile("griddepcontrol.wait;" ::: "memory");
}

INTERBLOCK_DEVICE void let_next_grid_start() {
  if constexpr (since_sm_90) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

/// The same in all blocks of a launch, and as a rule different between launches that run at once.
INTERBLOCK_DEVICE u32 grid_id() {
  u64 id;
  asm("mov.u64 %0, %%gridid;" : "=l"(id));
  return static_cast<u32>(id);
}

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

/// Left alone, the compiler derives addresses and thread numbers again at each use, from special registers that are
/// slow to read. This function returns `value` in a form that the compiler must compute here and keep in a register.
/// `zero` is a 0 that the compiler cannot see through.
INTERBLOCK_DEVICE u32 in_register(u32 value, u32 zero) { return value ^ zero; }

template <class T>
INTERBLOCK_DEVICE T* shared_in_register(T* address, u32 zero) {
  return static_cast<T*>(
      __cvta_shared_to_generic(in_register(static_cast<u32>(__cvta_generic_to_shared(address)), zero)));
}

template <class T>
INTERBLOCK_DEVICE T* pointer_in_register(T* address, u32 zero) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): hiding where the pointer came from is the purpose
  return reinterpret_cast<T*>(reinterpret_cast<u64>(address) ^ (u64{zero} << 32 | zero));
}

/// For a pointer into either kind of memory.
template <class T>
INTERBLOCK_DEVICE T* in_register_if_shared(T* address, u32 zero) {
  return __isShared(address) != 0 ? shared_in_register(address, zero) : address;
}

/// Returns a `value` that all threads of the warp hold, in a form of which ptxas knows that. They call it together, and
/// behind a barrier. A reduction serves where a shuffle would not, since any lane may have exited.
INTERBLOCK_DEVICE u32 same_in_warp(u32 value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __reduce_or_sync(all_lanes, value);
#else
  return value;
#endif
}

INTERBLOCK_DEVICE bool same_in_warp(bool value) { return __any_sync(all_lanes, static_cast<int>(value)) != 0; }

/// This SM's cycle counter: cheap to read, and about a nanosecond a tick.
INTERBLOCK_DEVICE u32 cycles() {
  u32 now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
}

INTERBLOCK_DEVICE void idle_for(u32 count) {
  for (const u32 start = cycles(); cycles() - start < count;) {
  }
}

/// A clock that all SMs share.
INTERBLOCK_DEVICE u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// How often a wait polls between looks at the clock: for about 50 microseconds.
inline constexpr int brief_polls = 256;

/// A single look found nothing. The simulator then lets other threads run, and time pass.
INTERBLOCK_DEVICE void missed() {}

/// Rests between polls, and measures the time for which the thread really ran.
class stopwatch {
 public:
  /// Sleeps for about `nap` nanoseconds, and returns those since the last call, or 0 at first. A long gap means that
  /// the context was switched out or stopped in a debugger, and then the thread that is waited for did not run either.
  /// `for_busy_block` tells the simulator that time alone will not end this wait.
  INTERBLOCK_DEVICE u32 rest(u32 /*at_most*/, u32 nap, bool /*for_busy_block*/ = false) {
    constexpr u32 longest_gap = 250'000;
    constexpr u32 longest_nap = 16'384;  // a sleep may last twice as long
    if (nap != 0) __nanosleep(nap < longest_nap ? nap : longest_nap);
    const u32 before = last_;
    last_ = static_cast<u32>(nanoseconds());
    return before == 0 ? 0 : last_ - before < longest_gap ? last_ - before : longest_gap;
  }

 private:
  u32 last_ = 0;
};

}  // namespace interblock::detail::platform
