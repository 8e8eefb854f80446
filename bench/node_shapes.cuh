// The graphs of nodes, level by level, and their data. Peers find a node's inputs by arithmetic wherever a shape
// allows.
#pragma once

#include <cstring>
#include <random>

#include "common/node.cuh"
#include "harness.hpp"

namespace bench {

namespace ib = interblock;
using example::node_word;
using example::record;
using example::record_words;

/// A node of level 0 has no inputs, and reads the two records at `2 * id` of the leaf data instead.
struct node {
  int id;
  int left;
  int right;
};

struct tree_shape {
  int depth;

  [[nodiscard]] __host__ __device__ int levels() const { return depth; }
  [[nodiscard]] __host__ __device__ int width(int level) const { return 1 << (depth - 1 - level); }
  [[nodiscard]] __host__ __device__ int first(int level) const { return (1 << depth) - 2 * width(level); }
  [[nodiscard]] __host__ __device__ node at(int level, int i) const {
    const int left = 2 * (first(level) + i - width(0));
    return {first(level) + i, left, left + 1};
  }
};

/// A node on the border has one neighbour, and takes it as both inputs.
struct wavefront_shape {
  int side;

  [[nodiscard]] __host__ __device__ int levels() const { return 2 * side - 1; }
  [[nodiscard]] __host__ __device__ int width(int level) const { return level < side ? level + 1 : levels() - level; }
  [[nodiscard]] __host__ __device__ node at(int level, int i) const {
    const int row = level < side ? i : level - side + 1 + i;
    const int id = row * side + level - row;
    return {id, row > 0 ? id - side : id - 1, level > row ? id - 1 : id - side};
  }
};

struct layers_shape {
  int count;
  int across;
  const int2* inputs;  // by node; in the memory of whoever calls `at`

  [[nodiscard]] __host__ __device__ int levels() const { return count; }
  [[nodiscard]] __host__ __device__ int width(int /*level*/) const { return across; }
  [[nodiscard]] __host__ __device__ node at(int level, int i) const {
    const int2 pair = inputs[level * across + i];
    return {level * across + i, pair.x, pair.y};
  }
};

struct node_data {
  const record* leaves;
  record* outputs;

  /// Word `i` of a node whose inputs are in memory.
  __host__ __device__ void compute(int level, node task, unsigned i) const {
    outputs[task.id].words[i] = level == 0 ? node_word(leaves + 2 * task.id, task.id, i)
                                           : node_word(outputs[task.left], outputs[task.right], task.id, i);
  }
};

template <class Shape>
class node_workload : public workload {
 public:
  explicit node_workload(Shape on_host) : shape(on_host) { prepare(on_host); }

  /// Random layers.
  node_workload(int count, int across) : shape{} {
    std::mt19937 random{7};
    std::vector<int2> inputs(static_cast<std::size_t>(count) * across, int2{0, 0});
    for (int id = across; id < count * across; ++id) {
      const auto pick = [&] { return (id / across - 1) * across + static_cast<int>(random() % across); };
      inputs[id] = {pick(), pick()};
    }
    table_ = {inputs, stream};
    shape = {count, across, table_.data()};
    prepare({count, across, inputs.data()});
  }

  void load_inputs(bool second_set) override {
    example::must(cudaMemcpyAsync(leaves_.data(), sets_[second_set ? 1 : 0].data(), leaves_.size() * sizeof(record),
                                  cudaMemcpyDeviceToDevice, stream));
    example::must(cudaMemsetAsync(outputs_.data(), 0xEE, outputs_.size() * sizeof(record), stream));
  }

  bool is_right() override {
    seen_.resize(expected_.size());
    example::must(
        cudaMemcpyAsync(seen_.data(), outputs_.data(), seen_.size() * sizeof(record), cudaMemcpyDeviceToHost, stream));
    example::must(cudaStreamSynchronize(stream));
    return std::memcmp(seen_.data(), expected_.data(), seen_.size() * sizeof(record)) == 0;
  }

  [[nodiscard]] node_data data() const { return {leaves_.data(), outputs_.data()}; }

  Shape shape;
  ib::graph graph;
  std::vector<node> nodes;  // level by level

 private:
  void prepare(Shape on_host) {
    std::vector<record> leaves(2 * on_host.width(0));
    std::minstd_rand random{1};
    for (ib::buffer<record>& set : sets_) {
      for (record& leaf : leaves) std::generate_n(leaf.words, record_words, std::ref(random));
      set = {leaves, stream};
    }
    for (int level = 0; level < on_host.levels(); ++level) {
      for (int i = 0; i < on_host.width(level); ++i) graph.add();
    }
    expected_.resize(graph.size());
    for (int level = 0; level < on_host.levels(); ++level) {
      for (int i = 0; i < on_host.width(level); ++i) {
        const node task = nodes.emplace_back(on_host.at(level, i));
        for (int word = 0; word < record_words; ++word)
          node_data{leaves.data(), expected_.data()}.compute(level, task, word);
        if (level == 0) continue;
        graph.add_edge(task.left, task.id);
        graph.add_edge(task.right, task.id);
      }
    }
    leaves_ = ib::buffer<record>(leaves.size(), stream);
    outputs_ = ib::buffer<record>(expected_.size(), stream);
  }

  ib::buffer<int2> table_;
  ib::buffer<record> sets_[2];
  ib::buffer<record> leaves_;
  ib::buffer<record> outputs_;
  std::vector<record> expected_;
  std::vector<record> seen_;
};

}  // namespace bench
