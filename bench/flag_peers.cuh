// A hand-written flag, as an expert would wait for it.
#pragma once

#include <cuda/atomic>

namespace bench {

using flag_ref = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

template <bool PollRelaxed, class IsSet>
__device__ void acquire_flag(unsigned& flag, IsSet is_set) {
  while (!is_set(flag_ref{flag}.load(PollRelaxed ? cuda::memory_order_relaxed : cuda::memory_order_acquire))) {
  }
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (PollRelaxed) asm volatile("fence.acquire.gpu;" ::: "memory");
#else
  if (PollRelaxed) cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
#endif
}

}  // namespace bench
