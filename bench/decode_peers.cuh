// The example's tasks without the library: on plain memory, behind a kernel boundary or a grid's barrier.
#pragma once

#include <cooperative_groups.h>

#include "decode/device_model.cuh"
#include "peer_launch.cuh"

namespace bench::decode_cases {

using decode::job;

/// A vector, of which each task writes a `slice`.
template <class T>
struct plain_array {
  T* elements;
  int size;
  int slice;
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

/// A `decode::stage` with the word of its first task.
struct stage {
  job kind;
  int tasks;
  unsigned first_word;
};

template <class Wait>
struct plain_task {
  job kind;
  int index;
  unsigned own_word;
  int own_step;
  Wait await;

  [[nodiscard]] __device__ int step() const { return own_step; }
  [[nodiscard]] __device__ unsigned word() const { return own_word; }
  __device__ void wait(plain_block /*block*/) const { await(); }

  template <class T>
  [[nodiscard]] __device__ plain_operand<const T> reads(plain_array<T> all, int /*operand*/ = 0) const {
    return {all.elements, 0, all.size};
  }
  template <class T>
  [[nodiscard]] __device__ plain_operand<T> writes(plain_array<T> all) const {
    const int slice = kind == job::embed ? decode::workers : all.slice;
    return {all.elements, index * slice, min(slice, all.size - index * slice)};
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
  __device__ __forceinline__ void run(job kind, unsigned first_word, int index, int step, Wait wait) const {
    const decode::matrix_cut& cut = model.cuts[static_cast<int>(kind) % decode::matrix_jobs];
    const auto offset = static_cast<unsigned>(kind <= job::logits ? cut.start_of(index) : index);
    const int token = decode::run(kind, plain_task<Wait>{kind, index, first_word + offset, step, wait}, plain_block{},
                                  model, vectors);
    if (token >= 0) tokens[step] = token;
  }
};

/// Three blocks fit on an SM, so the next two stages load their weights while one runs.
template <job Kind>
__global__ void __launch_bounds__(decode::threads, 3)
    run_stage(const __grid_constant__ peer_view all, unsigned first_word, int step, chaining how) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (how == chaining::pdl_early) cudaTriggerProgrammaticLaunchCompletion();
#endif
  all.run(Kind, first_word, static_cast<int>(blockIdx.x), step, [how] { follow_previous_kernel(how); });
}

inline void launch_stage(const stage& one, const peer_view& all, int step, chaining how, cudaStream_t stream) {
  static constexpr std::array kernels{run_stage<job::qkv>,   run_stage<job::out>,    run_stage<job::up>,
                                      run_stage<job::down>,  run_stage<job::logits>, run_stage<job::attend>,
                                      run_stage<job::embed>, run_stage<job::choose>};
  launch_peer(kernels[static_cast<int>(one.kind)], one.tasks, decode::threads, how, stream, all, one.first_word, step,
              how);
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
      for (int i = first; i < now.tasks; i += static_cast<int>(gridDim.x))
        all.run(now.kind, now.first_word, i, step, [&] { i == first ? wait() : __syncthreads(); });
    }
  }
}

}  // namespace bench::decode_cases
