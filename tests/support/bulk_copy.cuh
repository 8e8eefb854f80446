// One thread's bulk copies (TMA), as a user would write them. Each is complete when the call returns. Before sm_90 they
// are ordinary copies.
#pragma once

#include <cstring>

#include <interblock/platform/device.cuh>

namespace test {

/// The thread's load number `count`, from 0. Its mbarrier is set up once, since racecheck loses track of one that is
/// not.
inline __device__ void bulk_load(void* shared, const void* global, unsigned bytes, [[maybe_unused]] unsigned count) {
#if defined(INTERBLOCK_SIMULATOR)
  interblock::sim::detail::bulk_copy(shared, global, bytes);
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  __shared__ unsigned long long word;
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&word));
  if (count == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  asm volatile(
      "{ .reg .pred done;"
      "  fence.proxy.async.shared::cta;"
      "  mbarrier.arrive.expect_tx.shared.b64 _, [%0], %3;"
      "  cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %4;"
      "  @!done bra again; }" ::"r"(barrier),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global), "r"(bytes), "r"(count % 2)
      : "memory");
#else
  memcpy(shared, global, bytes);
#endif
}

inline __device__ void bulk_store(void* global, const void* shared, unsigned bytes) {
#if defined(INTERBLOCK_SIMULATOR)
  interblock::sim::detail::proxy_fence(/*for_shared=*/true);
  interblock::sim::detail::bulk_copy(global, shared, bytes);
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile(
      "fence.proxy.async.shared::cta;"
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
      "cp.async.bulk.commit_group;"
      "cp.async.bulk.wait_group 0;" ::"l"(global),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "r"(bytes)
      : "memory");
#else
  memcpy(global, shared, bytes);
#endif
}

}  // namespace test
