// The work of one node, shared by the hierarchy example and the benchmark: 64 threads turn two records into one.
#pragma once

#include <cstdint>
#include <vector>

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

/// The word of the inputs that word `i` of the output takes, besides its own pair.
__host__ __device__ inline unsigned far_word(unsigned i) { return (37 * i + 11) % (2 * record_words); }

/// Word `i` of the node's output. Its 128 words of input are `left` and then `right`.
__host__ __device__ inline std::uint32_t node_word(const record& left, const record& right, int node, unsigned i) {
  const std::uint32_t* pair = (i < record_words / 2 ? left : right).words + 2 * i % record_words;
  const unsigned far = far_word(i);
  return mix(mix(pair[0], pair[1]), (far < record_words ? left : right).words[far % record_words] + node);
}

/// The same, for inputs that lie side by side.
__host__ __device__ inline std::uint32_t node_word(const record* inputs, int node, unsigned i) {
  const auto* in = static_cast<const std::uint32_t*>(__builtin_assume_aligned(inputs, alignof(record)));
  return mix(mix(in[2 * i], in[2 * i + 1]), in[far_word(i)] + node);
}

/// Stands for the node in `node_word`, so that its output differs from step to step.
__host__ __device__ inline int salt(int node, int step) { return node ^ step; }

/// One step of a binary tree whose leaves come first. Parents read `before`, which may be `outputs` itself.
inline void step_tree(const std::vector<record>& leaf_inputs, const std::vector<record>& before,
                      std::vector<record>& outputs, int step) {
  const int leaves = static_cast<int>(leaf_inputs.size() / 2);
  for (int node = 0; node < 2 * leaves - 1; ++node) {
    const record* inputs = node < leaves ? &leaf_inputs[2 * node] : &before[2 * (node - leaves)];
    for (int i = 0; i < record_words; ++i) outputs[node].words[i] = node_word(inputs, salt(node, step), i);
  }
}

/// The last outputs of a tree whose parents are a step behind their children. Only the last `depth` steps bear on them.
inline std::vector<record> tree_after(const std::vector<record>& leaf_inputs, int depth, int steps) {
  std::vector<record> outputs(leaf_inputs.size() - 1);
  std::vector<record> before(outputs.size());
  for (int step = steps < depth ? 0 : steps - depth; step < steps; ++step) {
    before.swap(outputs);
    step_tree(leaf_inputs, before, outputs, step);
  }
  return outputs;
}

}  // namespace example
