// A graph in the form that the planner reads: nodes numbered densely, tasks before joins, each with its inputs.
#pragma once

#include <algorithm>

#include <interblock/graph/model/graph.hpp>

namespace interblock::detail {

struct node_range {
  const u32* first;
  const u32* last;

  [[nodiscard]] const u32* begin() const { return first; }
  [[nodiscard]] const u32* end() const { return last; }
  [[nodiscard]] u32 size() const { return static_cast<u32>(last - first); }
};

/// Lists of nodes, end to end in one array.
struct node_lists {
  std::vector<u32> starts{0};
  std::vector<u32> nodes;

  [[nodiscard]] u32 size() const { return static_cast<u32>(starts.size() - 1); }
  [[nodiscard]] node_range operator[](u32 list) const {
    return {nodes.data() + starts[list], nodes.data() + starts[list + 1]};
  }

  [[nodiscard]] u32 longest() const {
    u32 most = 0;
    for (u32 list = 0; list < size(); ++list) most = std::max(most, (*this)[list].size());
    return most;
  }
};

/// Puts `node_of(i)` into the list `list_of(i)` for each i below `items`, keeping their order. A counting sort.
template <class ListOf, class NodeOf>
node_lists group_nodes(usize lists, usize items, ListOf list_of, NodeOf node_of) {
  node_lists grouped;
  grouped.starts.assign(lists + 2, 0);
  grouped.nodes.resize(items);
  for (usize i = 0; i < items; ++i) ++grouped.starts[list_of(i) + 2];
  for (usize list = 1; list < grouped.starts.size(); ++list) grouped.starts[list] += grouped.starts[list - 1];
  for (usize i = 0; i < items; ++i) grouped.nodes[grouped.starts[list_of(i) + 1]++] = node_of(i);
  grouped.starts.pop_back();
  return grouped;
}

template <class = on_use>
class basic_topology {
 public:
  explicit basic_topology(const graph& source)
      : infos_(source.tasks_),
        joins_(static_cast<u32>(source.joins_)),
        kept_(infos_.size(), true),
        consumers_(nodes(), 0) {
    const auto& edges = source.edges_;
    if (!source.delays_.empty()) {
      const auto& delayed = edges[source.delays_.front().first];
      fail(errc::invalid_argument, "the edge from ", node_name(delayed.from), " to ", node_name(delayed.to),
           " has a delay, so the graph needs a streaming_dataflow");
    }
    inputs_ = group_nodes(
        nodes(), edges.size(), [&](usize i) { return node_of(edges[i].to); },
        [&](usize i) { return node_of(edges[i].from); });
    for (const auto& edge : edges) {
      if (edge.from < first_join && edge.to < first_join) kept_[edge.from] = false;
      u8& count = consumers_[node_of(edge.from)];
      count = count == 0 ? 1 : 2;
    }
    for (const task_id task : source.kept_) kept_[task] = true;
  }

  [[nodiscard]] u32 tasks() const { return static_cast<u32>(infos_.size()); }
  [[nodiscard]] u32 joins() const { return joins_; }
  [[nodiscard]] u32 nodes() const { return tasks() + joins_; }
  [[nodiscard]] bool is_join(u32 node) const { return node >= tasks(); }
  [[nodiscard]] node_range inputs(u32 node) const { return inputs_[node]; }
  /// How many of a node's inputs are tasks.
  [[nodiscard]] u32 messages(u32 node) const {
    const node_range all = inputs(node);
    if (joins_ == 0) return all.size();
    return static_cast<u32>(std::count_if(all.begin(), all.end(), [&](u32 input) { return !is_join(input); }));
  }
  [[nodiscard]] const task_info& info(u32 task) const { return infos_[task]; }
  [[nodiscard]] float cost(u32 node) const { return is_join(node) ? 0 : infos_[node].cost; }
  [[nodiscard]] bool is_kept(u32 task) const { return kept_[task]; }
  [[nodiscard]] bool is_sink(u32 node) const { return consumers_[node] == 0; }
  [[nodiscard]] usize nodes_with_one_consumer() const { return std::count(consumers_.begin(), consumers_.end(), 1); }
  /// Whether both are tasks, and no other edge leaves the `input` of `node`.
  [[nodiscard]] bool is_only_consumer(u32 node, u32 input) const {
    return consumers_[input] == 1 && !is_join(node) && !is_join(input);
  }

  [[nodiscard]] u32 node_of(task_id id) const { return id < first_join ? id : tasks() + (id - first_join); }
  [[nodiscard]] task_id id_of(u32 node) const {
    return static_cast<task_id>(is_join(node) ? node - tasks() + first_join : node);
  }

 private:
  std::vector<task_info> infos_;
  u32 joins_;
  std::vector<bool> kept_;
  std::vector<u8> consumers_;  // by node: 0, 1, or 2 for more
  node_lists inputs_;
};

using topology = basic_topology<>;

}  // namespace interblock::detail
