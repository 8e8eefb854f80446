// One head's attention to all positions so far.
//
// Each head keeps its own copy of its group's keys and values. So the cache is the state of a single task, which needs
// no declaration and may be loaded before the wait. It is made of *pages* of 16 positions, which the warps take in
// turn. A page has its keys as fragments with a row for each position, and then its values with a column for each.
#pragma once

#include <cfloat>

#include "product.cuh"

namespace decode {

/// The chunks of a page's keys, and as many of its values.
__host__ __device__ inline int half_page_chunks(int head_bits) { return lanes / side << head_bits; }

/// The present position, which is not in the cache yet.
struct present {
  const bfloat16* query;
  const bfloat16* key;
  const bfloat16* value;
};

class attention {
 public:
  /// Starts to load the first pages of a `cache` that has the positions before `position`. A position's share is 2 to
  /// the power of its *score*, which is the product of the query and its key, times `scale`.
  __device__ attention(int thread, uint4* cache, int head_bits, int position, float scale)
      : thread_(thread), cache_(cache), head_bits_(head_bits), position_(position), scale_(scale) {
    __shared__ partial_results of_block;
    parts_ = made_now(&of_block);
    load_page(warp());
  }

  /// The whole block calls it. It writes `out`, and adds the present position to the cache.
  __device__ void apply(const present& now, bfloat16* out) {
    head_bits_ == 6 ? attend<1>(now, out) : head_bits_ == 7 ? attend<2>(now, out) : attend<4>(now, out);
  }

 private:
  static constexpr int group_size = group * side;  // in elements of a head

  /// What each warp has found among its positions.
  struct partial_results {
    float2 mixed[warps][most_head_size / 2];  // the values, each times 2 to the power of its score less `most`
    per_warp most;                            // the highest score
    per_warp total;                           // the sum of those powers
  };

  [[nodiscard]] __device__ int warp() const { return warp_of(thread_); }
  [[nodiscard]] __device__ int lane() const { return thread_ & (lanes - 1); }
  [[nodiscard]] __device__ int in_quad() const { return thread_ & (quad - 1); }
  [[nodiscard]] __device__ bool has(int page) const { return page * side < position_; }
  [[nodiscard]] __device__ uint4* keys_at(int page) const { return cache_ + page * 2 * half_page_chunks(head_bits_); }
  [[nodiscard]] __device__ uint4* values_at(int page) const { return keys_at(page) + half_page_chunks(head_bits_); }

  __device__ void load(uint4 (&into)[group], const uint4* fragments, int page) const {
#pragma unroll
    for (int i = 0; i < group; ++i) into[i] = has(page) ? __ldcs(fragments + i * lanes + lane()) : uint4{};
  }
  __device__ void load_page(int page) { load(keys_, keys_at(page), page), load(values_, values_at(page), page); }

  /// For a head of so many `Groups` of fragments.
  template <int Groups>
  __device__ __forceinline__ void attend(const present& now, bfloat16* out) {
    float own_score = 0;
    for (int i = 0; i < Groups; ++i)
      own_score += dot(pair_at(now.query, i * lanes + lane()), pair_at(now.key, i * lanes + lane()));
    own_score = sum_of_lanes(own_score) * scale_;
    const unsigned own_value = pair_at(now.value, thread_ & (Groups * lanes - 1));

    float2 mixed[Groups] = {};           // each lane of a quad has those of one fragment in each group
    add_page(warp(), now.query, mixed);  // outside the loop, so that it overlaps the lines above
#pragma unroll 1
    for (int page = warp() + warps; has(page); page += warps) load_page(page), add_page(page, now.query, mixed);
    for (int i = 0; i < Groups; ++i)
      parts_->mixed[warp()][((i * group + in_quad()) * side >> 1) + (lane() >> 2)] = mixed[i];
    if (lane() == 0) parts_->most.of[warp()] = most_, parts_->total.of[warp()] = total_;
    __syncthreads();
    if (thread_ < Groups * lanes) return merge(thread_, own_score, own_value, out);
    constexpr int others = threads - Groups * lanes;
#pragma unroll
    for (int d = 0; d < Groups * group_size; d += others) {
      if (const int own = d + threads - 1 - thread_; own < Groups * group_size) append(own, now);
    }
  }

  /// A step of the running softmax. The scores come by rows, and each lane needs those of its four columns.
  template <int Groups>
  __device__ __forceinline__ void add_page(int page, const bfloat16* query, float2 (&mixed)[Groups]) {
    group_sum sum;
#pragma unroll
    for (int i = 0; i < Groups; ++i) {
      if (i != 0) load(keys_, keys_at(page) + i * group * lanes, page);
      sum.add(keys_, group_sum::start(query + i * group_size, thread_));
    }
    const float2 scores = sum.total(thread_);
    float four[4];
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const float score = __shfl_sync(~0U, n % 2 == 0 ? scores.x : scores.y, (2 * in_quad() + n / 2) * quad);
      four[n] = page * side + 4 * in_quad() + n < position_ ? score * scale_ : -INFINITY;
    }
    const float most = most_of_lanes<quad>(fmaxf(fmaxf(fmaxf(four[0], four[1]), fmaxf(four[2], four[3])), most_));
    const float fading = power_of_two(most_ - most);
    for (float& one : four) one = power_of_two(one - most);
    total_ = total_ * fading + sum_of_lanes<quad>((four[0] + four[1]) + (four[2] + four[3]));
    most_ = most;
#pragma unroll
    for (int i = 0; i < Groups; ++i) {
      if (i != 0) load(values_, values_at(page) + i * group * lanes, page);
      float2 own{};
#pragma unroll
      for (int n = 0; n < group; ++n) {
        const float2 more = product(values_[n], {paired(four[0], four[1]), paired(four[2], four[3])});
        own = n == in_quad() ? more : own;
      }
      mixed[i] = {mixed[i].x * fading + own.x, mixed[i].y * fading + own.y};
    }
  }

  /// Writes the elements 2 i and 2 i + 1, given the present position's score and its `value` there.
  __device__ __forceinline__ void merge(int i, float own_score, unsigned value, bfloat16* out) const {
    const per_warp mosts = parts_->most, totals = parts_->total;
    const float most = fmaxf(across_warps(mosts, [](float a, float b) { return fmaxf(a, b); }), own_score);
    float total = power_of_two(own_score - most);
    float2 sum{total * unpaired(value).x, total * unpaired(value).y};
#pragma unroll
    for (int w = 0; w < warps; ++w) {
      const float share = power_of_two(mosts.of[w] - most);
      const float2 part = parts_->mixed[w][i];
      sum = {sum.x + share * part.x, sum.y + share * part.y};
      total += share * totals.of[w];
    }
    pair_at(out, i) = paired(__fdividef(sum.x, total), __fdividef(sum.y, total));
  }

  __device__ void append(unsigned d, const present& now) const {
    const unsigned position = position_;
    element_of(keys_at(position / side) + d / side * lanes, position % side, d % side) = now.key[d];
    element_of(values_at(position / side) + d / side * lanes, d % side, position % side) = now.value[d];
  }

  int thread_;
  uint4* cache_;
  int head_bits_;
  int position_;
  float scale_;
  partial_results* parts_;
  uint4 keys_[group] = {};
  uint4 values_[group] = {};
  float most_ = -FLT_MAX;
  float total_ = 0;
};

}  // namespace decode
