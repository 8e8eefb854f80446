// The work of one node, shared by the hierarchy example and the benchmark: 64 threads turn two records into one.
#pragma once

#include <cstdint>

#include <interblock/interblock.cuh>

namespace example {

inline constexpr int record_words = 64;

struct alignas(8) record {
  std::uint32_t words[record_words];
};

__host__ __device__ inline std::uint32_t mix(std::uint32_t a, std::uint32_t b) {
  const std::uint32_t h = (a ^ (b << 13 | b >> 19)) * 0x9E3779B1U;
  return h ^ (h >> 15);
}

/// Word `i` of the node's output. Its 128 words of input are `left` and then `right`.
__host__ __device__ inline std::uint32_t node_word(const record& left, const record& right, int node, unsigned i) {
  const std::uint32_t* pair = (i < record_words / 2 ? left : right).words + 2 * i % record_words;
  const unsigned far = (37 * i + 11) % (2 * record_words);
  return mix(mix(pair[0], pair[1]), (far < record_words ? left : right).words[far % record_words] + node);
}

/// The same, for inputs that lie side by side.
__host__ __device__ inline std::uint32_t node_word(const record* inputs, int node, unsigned i) {
  const auto* in = static_cast<const std::uint32_t*>(__builtin_assume_aligned(inputs, alignof(record)));
  return mix(mix(in[2 * i], in[2 * i + 1]), in[(37 * i + 11) % (2 * record_words)] + node);
}

}  // namespace example
