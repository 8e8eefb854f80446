// The example's tasks without the library: on plain memory, behind a kernel boundary or a grid's barrier.
#pragma once

#include <cooperative_groups.h>

#include "decode/device_model.cuh"
#include "peer_launch.cuh"

namespace bench::decode_cases {

using decode::job;

template <class T>
struct plain_array {
  T* elements;
  int size;
};

template <class T>
struct plain_operand {
  T* elements;
  int start;
  int count;

  [[nodiscard]] __device__ T* data() const { return elements + start; }
  [[nodiscard]] __device__ int first() const { return start; }
  [[nodiscard]] __device__ int size() const { return count; }
  __device__ T& operator[](int i) const { return data()[i]; }
  __device__ T& operator*() const { return *data(); }
};

struct plain_block {
  [[nodiscard]] static __device__ int thread_rank() { return static_cast<int>(threadIdx.x); }
};

/// Each of its tasks writes a `slice` of so many elements.
struct stage : decode::stage {
  int slice;
};

template <class Wait>
struct plain_task {
  const decode::model_view& model;
  stage own;
  int index;
  int own_step;
  Wait await;

  [[nodiscard]] __device__ int step() const { return own_step; }
  [[nodiscard]] __device__ unsigned word() const { return own.layer; }
  __device__ void wait(plain_block /*block*/) const { await(); }

  template <class T>
  [[nodiscard]] __device__ plain_operand<const T> reads(plain_array<T> all) const {
    return {all.elements, 0, all.size};
  }
  /// The query, the key or the value of the task's head.
  template <class T>
  [[nodiscard]] __device__ plain_operand<const T> reads(plain_array<T> all, int operand) const {
    const int key = model.heads + index * model.kv_heads / model.heads;
    return {all.elements, (operand == 0 ? index : key + (operand - 1) * model.kv_heads) * own.slice, own.slice};
  }
  template <class T>
  [[nodiscard]] __device__ plain_operand<T> writes(plain_array<T> all) const {
    return {all.elements, index * own.slice, min(own.slice, all.size - index * own.slice)};
  }
  template <class T>
  [[nodiscard]] __device__ plain_operand<T> updates(plain_array<T> all) const {
    return writes(all);
  }
};

struct peer_view {
  decode::model_view model;
  decode::vectors<plain_array> vectors;
  int* tokens;

  template <class Wait>
  __device__ __forceinline__ void run(job kind, const stage& own, int index, int step, Wait wait) const {
    const int token = decode::run(kind, plain_task<Wait>{model, own, index, step, wait}, plain_block{}, model, vectors);
    if (token >= 0) tokens[step] = token;
  }
};

/// The next stages start wherever they fit, and load their weights while one runs.
template <job Kind>
__global__ void __launch_bounds__(decode::threads, 1)
    run_stage(const __grid_constant__ peer_view all, stage own, int step, chaining how) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (how == chaining::pdl_early) cudaTriggerProgrammaticLaunchCompletion();
#endif
  all.run(Kind, own, static_cast<int>(blockIdx.x), step, [how] { __syncthreads(), follow_previous_kernel(how); });
}

inline void launch_stage(const stage& one, const peer_view& all, int step, chaining how, std::size_t shared_bytes,
                         cudaStream_t stream) {
  static constexpr std::array kernels{run_stage<job::qkv>,   run_stage<job::out>,    run_stage<job::up>,
                                      run_stage<job::down>,  run_stage<job::logits>, run_stage<job::attend>,
                                      run_stage<job::embed>, run_stage<job::choose>};
  const auto kernel = kernels[static_cast<int>(one.kind)];
  if (shared_bytes != 0)
    example::must(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)));
  launch_peer(kernel, one.tasks, {decode::threads, shared_bytes}, how, stream, all, one, step, how);
}

/// A block arrives at the barrier when it has finished a stage, and waits there once it has started its next loads.
static __global__ void __launch_bounds__(decode::threads, 1)
    run_with_grid_sync(const __grid_constant__ peer_view all, const stage* __restrict__ stages, int count, int steps) {
  const auto grid = cooperative_groups::this_grid();
  for (int step = 0; step < steps; ++step) {
    stage next = stages[0];
    for (int s = 0; s < count; ++s) {
      const stage now = next;
      next = stages[min(s + 1, count - 1)];
      const auto wait = [&, arrival = grid.barrier_arrive()] {
        grid.barrier_wait(decltype(grid.barrier_arrive()){arrival});
      };
      const auto first = static_cast<int>(blockIdx.x);
      if (first >= now.tasks) wait();
      for (int i = first; i < now.tasks; i += static_cast<int>(gridDim.x)) {
        if (i != first) __syncthreads();
        all.run(now.kind, now, i, step, [&] { i == first ? wait() : __syncthreads(); });
      }
    }
  }
}

}  // namespace bench::decode_cases
