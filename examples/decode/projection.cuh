// A task's rows of a weight matrix, times a vector.
#pragma once

#include "product.cuh"

namespace decode {

class projection {
 public:
  /// Starts to load the rows, whose first chunk is number `first` of the `weights`.
  __device__ projection(const read_once& weights, const matrix_cut& cut, unsigned first)
      : cut_(cut), rows_(weights, first, cut.row_bits, cut.chunks) {}

  /// The whole block calls it. It ends with a barrier.
  __device__ void apply(const float* vector) {
    if (threadIdx.x < workers) sums().put(rows_.times(vector), cut_.row_bits);
    __syncthreads();
  }

  /// The same for a `vector` of this `size` that is divided by its root mean square. The norm's gains are in the
  /// matrix.
  __device__ void apply_to_normed(const float* vector, int size, float epsilon) {
    __shared__ float scale;
    if (threadIdx.x >= workers) {
      float squares = 0;
#pragma unroll 6
      for (int i = static_cast<int>(threadIdx.x) - workers; i < 2 * cut_.chunks; i += lanes) {
        const float4 x = reinterpret_cast<const float4*>(vector)[i];
        squares += (x.x * x.x + x.y * x.y) + (x.z * x.z + x.w * x.w);
      }
      squares = sum_of_lanes(squares);
      if (threadIdx.x == workers) scale = rsqrtf(__fdividef(squares, static_cast<float>(size)) + epsilon);
    }
    apply(vector);
    scale_ = scale;
  }

  [[nodiscard]] __device__ int pairs() const { return cut_.rows() / 2; }

  /// The results for the rows 2 i and 2 i + 1.
  [[nodiscard]] __device__ float2 pair(int i) const {
    const float2 sum = sums().pair(i, cut_.row_bits);
    return {sum.x * scale_, sum.y * scale_};
  }

 private:
  static __device__ row_sums& sums() {
    __shared__ row_sums of_block;
    return of_block;
  }

  const matrix_cut& cut_;
  product<read_once, 3, 3> rows_;
  float scale_ = 1;
};

}  // namespace decode
