// One thread's bulk copies (TMA), as a user would write them. Each is complete when the call returns. Before sm_90 they
// are ordinary copies.
#pragma once

#include <cstring>

#include <interblock/platform/device.cuh>

namespace test {

inline __device__ void bulk_load(void* shared, const void* global, unsigned bytes) {
#if defined(INTERBLOCK_SIMULATOR)
  interblock::sim::detail::bulk_copy(shared, global, bytes);
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  __shared__ unsigned long long barrier;
  asm volatile(
      "{ .reg .pred done;"
      "  mbarrier.init.shared.b64 [%0], 1;"
      "  fence.proxy.async.shared::cta;"
      "  mbarrier.arrive.expect_tx.shared.b64 _, [%0], %3;"
      "  cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], %3, [%0];"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0;"
      "  @!done bra again;"
      "  mbarrier.inval.shared.b64 [%0]; }" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(&barrier))),
      "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global), "r"(bytes)
      : "memory");
#else
  memcpy(shared, global, bytes);
#endif
}

inline __device__ void bulk_store(void* global, const void* shared, unsigned bytes) {
#if defined(INTERBLOCK_SIMULATOR)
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
