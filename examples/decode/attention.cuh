// One head's attention to all positions so far.
//
// Each head keeps its own copy of its group's keys and values. So the cache is the state of a single task, which needs
// no declaration and may be loaded before the wait. It is made of *tiles* of 128 positions. A tile has its keys as a
// matrix with a row for each position, and then its values as one with a column for each.
#pragma once

#include "product.cuh"

namespace decode {

inline constexpr int tile_bits = 7;
inline constexpr int tile_positions = 1 << tile_bits;

/// The chunks of a tile's keys, and as many of its values.
__host__ __device__ inline int half_tile_chunks(int head_bits) { return (tile_positions / chunk_weights) << head_bits; }

class attention {
 public:
  /// Starts to load the first tile of a `cache` that has the positions before `position`.
  __device__ attention(uint4* cache, int head_bits, int position)
      : cache_(cache), head_bits_(head_bits), position_(position), keys_(keys_of(0)), values_(values_of(0)) {}

  /// The whole block calls it. It writes `out`, and adds the `key` and the `value` to the cache.
  __device__ void apply(const float* query, const float* key, const float* value, float scale, float* out) {
    __shared__ row_sums scores, sums;
    __shared__ float own_score;  // the present position is not in the cache yet
    const int i = static_cast<int>(threadIdx.x);
    if (i >= workers) {
      float score = 0;
      for (int d = i - workers; d < size(); d += lanes) score += query[d] * key[d];
      score = sum_of_lanes(score);
      if (i == workers) own_score = score * scale;
    }
    for (int tile = 0;;) {
      if (i < workers) scores.put(keys_.times(query), tile_bits);
      __syncthreads();
      if (i < workers) add_tile(scores, scale, own_score, position_ - tile * tile_positions);
      if (++tile * tile_positions >= position_) break;
      keys_ = keys_of(tile), values_ = values_of(tile);
      __syncthreads();
    }
    if (i < workers) total_ = sum_of_lanes(total_), sums.put(part_, head_bits_);
    __syncthreads();
    if (2 * i < size()) {
      const float own = expf(own_score - most_);
      const float2 sum = sums.pair(i, head_bits_);
      out[2 * i] = __fdividef(sum.x + own * value[2 * i], total_ + own);
      out[2 * i + 1] = __fdividef(sum.y + own * value[2 * i + 1], total_ + own);
    }
    if (const int d = threads - 1 - i; d < size()) append(d, key[d], value[d]);
  }

 private:
  using tile_product = product<const uint4*, 4>;

  [[nodiscard]] __device__ int size() const { return 1 << head_bits_; }
  [[nodiscard]] __device__ tile_product keys_of(int tile) const {
    return {cache_, 2U * tile * half_tile_chunks(head_bits_), tile_bits, size() / chunk_weights};
  }
  [[nodiscard]] __device__ tile_product values_of(int tile) const {
    return {cache_, (2U * tile + 1) * half_tile_chunks(head_bits_), head_bits_, tile_positions / chunk_weights};
  }

  /// A step of the running softmax, over the tile's first `positions`. Every warp works out all the shares for itself,
  /// four in a lane, which saves a barrier.
  __device__ void add_tile(const row_sums& scores, float scale, float own_score, int positions) {
    __shared__ float4 shares[workers / lanes][lanes];
    const int lane = static_cast<int>(threadIdx.x) % lanes;
    const float2 first = scores.pair(2 * lane, tile_bits);
    const float2 second = scores.pair(2 * lane + 1, tile_bits);
    float four[] = {first.x, first.y, second.x, second.y};
    float most = fmaxf(most_, own_score);
    for (int n = 0; n < 4; ++n) most = fmaxf(most, four[n] = 4 * lane + n < positions ? four[n] * scale : -INFINITY);
    most = most_of_lanes(most);
    for (float& one : four) one = expf(one - most);
    float4* own = shares[threadIdx.x / lanes];
    own[lane] = {four[0], four[1], four[2], four[3]};
    __syncwarp();
    const float fading = expf(most_ - most);
    part_ = part_ * fading + values_.times(reinterpret_cast<const float*>(own));
    total_ = total_ * fading + ((four[0] + four[1]) + (four[2] + four[3]));
    most_ = most;
  }

  __device__ void append(int d, float key, float value) const {
    const auto at = [](uint4* matrix, int rows, int row, int column) -> std::uint16_t& {
      return reinterpret_cast<std::uint16_t*>(matrix + column / chunk_weights * rows + row)[column % chunk_weights];
    };
    uint4* tile = cache_ + position_ / tile_positions * 2 * half_tile_chunks(head_bits_);
    at(tile, tile_positions, position_ % tile_positions, d) = narrowed(key);
    at(tile + half_tile_chunks(head_bits_), size(), d, position_ % tile_positions) = narrowed(value);
  }

  uint4* cache_;
  int head_bits_;
  int position_;
  tile_product keys_;
  tile_product values_;
  float most_ = -INFINITY;  // the highest score so far, by whose exponential the next two are divided
  float total_ = 0;         // the lane's share of the sum of the scores' exponentials
  float part_ = 0;          // the worker's share of an element of the result
};

}  // namespace decode
