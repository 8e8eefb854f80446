// A task's rows of a weight matrix, times a vector.
//
// A branch between a task's wait and its result costs as much as several fragments. So a warp always multiplies all
// that it can hold, of which some may be zeros, and always sums the vector's squares.
#pragma once

#include "product.cuh"

namespace decode {

/// A warp goes through its share in *rounds* of as many fragments as it holds. The first round has the remainder.
class projection {
 public:
  /// Starts to load the first round of the task's `weights`, and works out the addresses in the `vector`, which need
  /// not have come. A barrier must follow.
  __device__ projection(int thread, const uint4* weights, const matrix_cut& cut, const bfloat16* vector, bool is_normed)
      : thread_(thread), rounds_((cut.share - 1) / held_fragments) {
    const int part = thread / lanes >> cut.band_bits;
    const int first = cut.first_of(part);
    const int count = cut.share - rounds_ * held_fragments;
    const int lead = max(first + held_fragments - cut.fragments, 0);  // keeps the round within the vector
#pragma unroll
    for (int i = 0; i < held_fragments; ++i)
      held_[i] = i >= lead && i - lead < count ? __ldcs(weights + thread + (i - lead) * threads) : uint4{};
    next_chunks_ = weights + thread + count * threads;
    first_fours_ = made_now(group_sum::start(vector + (first - lead) * side, thread));
    next_fours_ = group_sum::start(vector + (first + count) * side, thread);

    eights_ = is_normed ? 2 * cut.fragments : 1;
    own_eight_ = made_now(reinterpret_cast<const uint4*>(vector) + min(thread, eights_ - 1));
    has_more_ = made_now(rounds_ | (eights_ - 1) / threads);

    __shared__ partial_sums of_block;
    sums_ = made_now(&of_block);
    own_sum_ = made_now(&of_block.pairs[part][thread / quad & (cut.rows() / 2 - 1)]);
    reinterpret_cast<float4*>(of_block.pairs)[thread] = {};
  }

  /// The whole block calls it once the vector has come. It ends with a barrier.
  __device__ void apply() {
    float squares = sum_of_lanes(squares_of(*own_eight_) * (thread_ < eights_ ? 1.0F : 0.0F));
    group_sum sum;
    add_round(sum, first_fours_);
    if (has_more_ != 0) add_further_rounds(sum), squares += further_squares();
    const float2 pair = sum.total(thread_);
    if ((thread_ & (quad - 1)) == 0) *own_sum_ = pair;
    if ((thread_ & (lanes - 1)) == 0) sums_->squares.of[warp_of(thread_)] = squares;
    __syncthreads();
  }

  /// The results for the rows 2 i and 2 i + 1.
  [[nodiscard]] __device__ float2 pair(int i) const {
    const auto two = [&](int part) { return plus(sums_->pairs[part][i], sums_->pairs[part + 1][i]); };
    return plus(plus(two(0), two(2)), plus(two(4), two(6)));
  }

  /// The sum of the squares of a vector that `is_normed`.
  [[nodiscard]] __device__ float squares() const {
    return across_warps(sums_->squares, [](float a, float b) { return a + b; });
  }

 private:
  struct partial_sums {
    float2 pairs[warps][warps * side / 2];  // by the part of the columns
    per_warp squares;
  };

  static __device__ float squares_of(uint4 x) {
    return (dot(x.x, x.x) + dot(x.y, x.y)) + (dot(x.z, x.z) + dot(x.w, x.w));
  }

  __device__ void add_round(group_sum& sum, const uint2* fours) const {
#pragma unroll
    for (int i = 0; i < held_fragments; i += group) sum.add(held_ + i, fours + i * quad);
  }

  __device__ void add_further_rounds(group_sum& sum) {
#pragma unroll 1
    for (; rounds_ != 0; --rounds_, next_chunks_ += held_fragments * threads, next_fours_ += held_fragments * quad) {
#pragma unroll
      for (int i = 0; i < held_fragments; ++i) held_[i] = __ldcs(next_chunks_ + i * threads);
      add_round(sum, next_fours_);
    }
  }

  [[nodiscard]] __device__ float further_squares() const {
    if (eights_ <= threads) return 0;
    float sum = 0;
#pragma unroll 1
    for (int i = threads; thread_ + i < eights_; i += threads) sum += squares_of(own_eight_[i]);
    return sum_of_lanes(sum);
  }

  int thread_;
  int rounds_;  // after the first
  int eights_;  // of the vector's elements, whose squares count
  int has_more_;
  const uint4* next_chunks_;
  const uint2* first_fours_;
  const uint2* next_fours_;
  const uint4* own_eight_;
  partial_sums* sums_;
  float2* own_sum_;
  uint4 held_[held_fragments];
};

}  // namespace decode
