// Grid-wide steps as CUDA itself offers them.
#pragma once

#include <cooperative_groups.h>

namespace bench {

/// The sum of the first threads' values, in every thread, with a full barrier. `scratch` starts as zeros.
template <class T, bool Atomically>
class grid_sum {
 public:
  static constexpr int most_blocks = 160;
  static constexpr int spacing = 256;
  static constexpr int scratch_size = 3 * spacing;

  __device__ explicit grid_sum(T* scratch) : scratch_(scratch) {}

  __device__ T operator()(T value) {
    T* now = scratch_ + turn_ * spacing;
    turn_ = turn_ == 2 ? 0 : turn_ + 1;
    if constexpr (Atomically) {
      if (threadIdx.x == 0) atomicAdd(now, value);
      if (threadIdx.x == 0 && blockIdx.x == 0) scratch_[turn_ * spacing] = 0;
      cooperative_groups::this_grid().sync();
      return *now;
    } else {
      __shared__ T total;
      if (threadIdx.x == 0) now[blockIdx.x] = value;
      cooperative_groups::this_grid().sync();
      if (threadIdx.x < 32) {
        T sum = 0;
#pragma unroll
        for (unsigned i = 0; i < most_blocks; i += 32) sum += i + threadIdx.x < gridDim.x ? now[i + threadIdx.x] : 0;
#pragma unroll
        for (int step = 16; step != 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
        if (threadIdx.x == 0) total = sum;
      }
      __syncthreads();
      return total;
    }
  }

 private:
  T* scratch_;
  int turn_ = 0;
};

}  // namespace bench
