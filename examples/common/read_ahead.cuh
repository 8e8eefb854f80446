// Reads global memory ahead of its use, without holding a register for it.
#pragma once

#if !defined(INTERBLOCK_SIMULATOR)
#include <cuda_pipeline_primitives.h>

#include <cuda/annotated_ptr>
#endif

#include <interblock/interblock.cuh>

namespace example {

/// Starts a copy to shared memory. The simulator has no asynchronous copies, and makes it at once.
template <class T>
__device__ void start_copy(T* shared, const T* global) {
#if !defined(INTERBLOCK_SIMULATOR)
  if (sizeof(T) == 16 && alignof(T) == 16) return __pipeline_memcpy_async(shared, global, 16);
#endif
  *shared = *global;
}

/// The copies that this thread has started since the last call form a batch.
__device__ inline void end_batch() {
#if !defined(INTERBLOCK_SIMULATOR)
  __pipeline_commit();
#endif
}

/// Waits for this thread's batches, but for the `latest`.
__device__ inline void finish_batches_but([[maybe_unused]] int latest) {
#if !defined(INTERBLOCK_SIMULATOR)
  __pipeline_wait_prior(latest);
#endif
}

inline constexpr int line_bytes = 128;

/// A hint to bring the line of `global` into the L2 cache. It reads no value, so it races with nothing.
__device__ inline void prefetch_line([[maybe_unused]] const void* global) {
#if !defined(INTERBLOCK_SIMULATOR)
  cuda::apply_access_property(global, 1, cuda::access_property::normal{});
#endif
}

}  // namespace example
