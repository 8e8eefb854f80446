// Copies between global and shared memory that pass through no register, and the mbarriers that wait for them.
// Addresses and sizes are multiples of 16 bytes.
#pragma once

#include <interblock/platform/ptx_cluster.cuh>

namespace interblock::detail::platform {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool has_async_copies = true;
#else
inline constexpr bool has_async_copies = false;
#endif
inline constexpr bool has_bulk_copies = since_sm_90;

/// Whether the address lies in the caller's own block.
INTERBLOCK_DEVICE bool is_own_shared(const void* address) { return __isShared(address) != 0; }
INTERBLOCK_DEVICE bool is_global(const void* address) { return __isGlobal(address) != 0; }
INTERBLOCK_DEVICE bool is_local(const void* address) { return __isLocal(address) != 0; }

/// Starts to copy 16 bytes, past L1 (`cp.async`).
INTERBLOCK_DEVICE void start_copy_to_shared(void* own, const void* global) {
  if constexpr (has_async_copies) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(block_address_of(own)),
                 "l"(__cvta_generic_to_global(global))
                 : "memory");
  }
}

/// Waits for all such copies of the thread.
INTERBLOCK_DEVICE void complete_copies_to_shared() {
  if constexpr (has_async_copies) asm volatile("cp.async.wait_all;" ::: "memory");
}

/// Orders the ordinary accesses to global memory that the thread has seen before its later bulk copies, which use the
/// async proxy.
INTERBLOCK_DEVICE void fence_acquire_for_bulk_copies() {
  if constexpr (has_bulk_copies) asm volatile("fence.proxy.async.global;" ::: "memory");
}

/// Orders the accesses to shared memory that the thread has made or seen before later bulk copies.
INTERBLOCK_DEVICE void fence_release_shared_for_bulk_copies() {
  if constexpr (has_bulk_copies) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Starts a bulk copy (TMA), as a group of its own.
INTERBLOCK_DEVICE void start_bulk_store(void* global, const void* own, u32 bytes) {
  if constexpr (has_bulk_copies) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" ::"l"(
                     __cvta_generic_to_global(global)),
                 "r"(block_address_of(own)), "r"(bytes)
                 : "memory");
  }
}

/// Waits for all such copies of the thread but the `Pending` latest. PTX puts a proxy fence behind that wait, so a
/// release then publishes them. `wait_group.read` would not do: it waits only until the source has been read.
template <int Pending>
INTERBLOCK_DEVICE void complete_bulk_stores() {
  if constexpr (has_bulk_copies) asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}

/// A whole warp calls it, and it is true in one lane. Behind any other test, ptxas puts each bulk copy into a loop over
/// the lanes, which is slower.
INTERBLOCK_DEVICE bool is_elected() {
  u32 elected = 0;
  if constexpr (has_bulk_copies) {
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  }
  return elected != 0;
}

/// Starts a bulk copy that counts its bytes at an `mbarrier` of the block. With `shared::cluster`, ptxas would call the
/// driver on sm_120, which then sets gigabytes aside for the threads' stacks.
INTERBLOCK_DEVICE void start_bulk_load(void* own, const void* global, u32 bytes, shared_address mbarrier) {
  if constexpr (has_bulk_copies) {
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     block_address_of(own)),
                 "l"(__cvta_generic_to_global(global)), "r"(bytes), "r"(mbarrier)
                 : "memory");
  }
}

/// Arrives at an mbarrier of the block, with a release at the scope of the block that takes no fence. The phase then
/// also waits for `bytes` of bulk copies.
INTERBLOCK_DEVICE void release_at(shared_address own, u32 bytes) {
  if constexpr (has_bulk_copies) {
    asm volatile("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], %1;" ::"r"(own), "r"(bytes)
                 : "memory");
  }
}

/// Whether the phase of this parity is over, with the matching acquire. If it `suspends`, the thread sleeps until then,
/// for about 200 ns at most. So the polls that precede a wait's clock last less than the shortest wait limit.
INTERBLOCK_DEVICE bool acquire_phase(shared_address own, u32 parity, bool suspends) {
  u32 over = 1;
  if constexpr (has_bulk_copies) {
    if (suspends) {  // NOLINT(bugprone-branch-clone): it does not compare the instructions
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 p, [%1], %2, 200; selp.u32 %0, 1, 0, "
          "p; }"
          : "=r"(over)
          : "r"(own), "r"(parity)
          : "memory");
    } else {
      asm volatile(
          "{ .reg .pred p; mbarrier.test_wait.parity.acquire.cta.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(over)
          : "r"(own), "r"(parity)
          : "memory");
    }
  }
  return over != 0;
}

/// The same for a caller that only needs the phase's copies to be over.
INTERBLOCK_DEVICE bool have_copies_landed(shared_address own, u32 parity) { return acquire_phase(own, parity, false); }

}  // namespace interblock::detail::platform
