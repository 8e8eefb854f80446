// The host side of the seam. The simulator implements the CUDA runtime calls that the library makes, so only the start
// of a kernel differs: it needs the types of the arguments.
#pragma once

#include <cuda_runtime_api.h>

#include <interblock/platform/base.cuh>

namespace interblock::detail::platform {

#if defined(INTERBLOCK_SIMULATOR)
inline constexpr bool simulated = true;
#else
inline constexpr bool simulated = false;
#endif

template <class... Params>
const void* kernel_address(void (*kernel)(Params...)) {
  return reinterpret_cast<const void*>(kernel);
}

template <class... Params>
cudaError_t start_kernel(const cudaLaunchConfig_t& config, void (*kernel)(Params...), Params... args) {
#if defined(INTERBLOCK_SIMULATOR)
  return sim::detail::enqueue_kernel(config, kernel_address(kernel), [=] { kernel(args...); });
#else
  void* addresses[] = {static_cast<void*>(&args)..., nullptr};
  return cudaLaunchKernelExC(&config, kernel_address(kernel), addresses);
#endif
}

/// Reads a word of mapped memory that a running kernel may write, with acquire ordering.
inline u64 load_from_device(const u64* address) { return __atomic_load_n(address, __ATOMIC_ACQUIRE); }

inline void store_for_device(u64& word, u64 value) { __atomic_store_n(&word, value, __ATOMIC_RELEASE); }

}  // namespace interblock::detail::platform
