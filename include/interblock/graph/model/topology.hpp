// A graph in the form that the planner reads.
//
// The planner goes over a graph many times, and must stay linear in time and memory for millions of tasks. So nodes are
// numbered densely, with the tasks before the joins, which lets a plain vector hold any fact about them. All lists of
// nodes, such as the inputs of each node, lie end to end in one array, and a counting sort builds them.
#pragma once

#include <algorithm>

#include <interblock/graph/model/graph.hpp>

namespace interblock::detail {

/// A view of one list of a `node_lists`.
struct node_range {
  const u32* first;
  const u32* last;  // one past the end

  [[nodiscard]] const u32* begin() const { return first; }
  [[nodiscard]] const u32* end() const { return last; }
  [[nodiscard]] u32 size() const { return static_cast<u32>(last - first); }
};

/// Lists of nodes, or of other indices, end to end in one array.
struct node_lists {
  large_vector<u32> starts{0};  // where each list starts in `nodes`, and where the last one ends
  large_vector<u32> nodes;

  [[nodiscard]] u32 size() const { return static_cast<u32>(starts.size() - 1); }
  [[nodiscard]] node_range operator[](u32 list) const {
    return {nodes.data() + starts[list], nodes.data() + starts[list + 1]};
  }

  /// The length of the longest list.
  [[nodiscard]] u32 longest() const {
    u32 most = 0;
    for (u32 list = 0; list < size(); ++list) most = std::max(most, (*this)[list].size());
    return most;
  }
};

/// Puts `node_of(i)` into the list `list_of(i)` for each i below `items`, keeping their order. A counting sort.
template <class ListOf, class NodeOf>
node_lists sort_into_lists(usize lists, usize items, ListOf list_of, NodeOf node_of) {
  node_lists sorted;
  sorted.starts.assign(lists + 2, 0);
  sorted.nodes.resize(items);
  for (usize i = 0; i < items; ++i) ++sorted.starts[list_of(i) + 2];
  for (usize list = 1; list < sorted.starts.size(); ++list) sorted.starts[list] += sorted.starts[list - 1];
  for (usize i = 0; i < items; ++i) sorted.nodes[sorted.starts[list_of(i) + 1]++] = node_of(i);
  sorted.starts.pop_back();
  return sorted;
}

/// Puts each i below `items` into the list `list_of(i)`.
template <class ListOf>
node_lists sort_indices(usize lists, usize items, ListOf list_of) {
  return sort_into_lists(lists, items, list_of, [](usize i) { return static_cast<u32>(i); });
}

/// Puts each of the `nodes` into the list `list_of[node]`, keeping their order.
template <class = on_use>
node_lists sort_nodes(usize lists, const large_vector<u32>& nodes, const large_vector<u32>& list_of) {
  const auto node_at = [&](usize i) { return nodes[i]; };
  return sort_into_lists(lists, nodes.size(), [&](usize i) { return list_of[nodes[i]]; }, node_at);
}

template <class = on_use>
void require_no_delay(const graph_contents& source) {
  if (source.delays.empty()) return;
  const graph_edge& delayed = source.edges[source.delays.front().first];
  fail(errc::invalid_argument, "the edge from ", node_name(delayed.from), " to ", node_name(delayed.to),
       " has a delay, so the graph needs a streaming_dataflow");
}

template <class = on_use>
class basic_topology {
 public:
  /// The whole graph, for a dataflow that does not stream. Throws if an edge has a delay.
  explicit basic_topology(const graph& source) : basic_topology(access::view(source), access::view(source).edges) {
    require_no_delay(access::view(source));
  }

  /// The nodes of `source` with only the given `edges`, whatever their delays. The kept tasks are still those of the
  /// whole graph. The edges may lead through `more_joins`, which follow those of the source.
  basic_topology(const graph_contents& source, const large_vector<graph_edge>& edges, u32 more_joins = 0)
      : infos_(source.tasks),
        joins_(static_cast<u32>(source.joins) + more_joins),
        total_cost_(source.total_cost),
        consumers_(nodes()) {
    const u32 task_count = tasks();
    u32 edges_back = 0;
    const auto input_of = [&](usize i) {
      const u32 input = node_among(task_count, edges[i].from);
      consumers_[input] = consumers_[input] == consumers::none ? consumers::one : consumers::more;
      edges_back += edges[i].from >= edges[i].to ? 1 : 0;
      return input;
    };
    inputs_ =
        sort_into_lists(nodes(), edges.size(), [&](usize i) { return node_among(task_count, edges[i].to); }, input_of);
    is_sorted_ = edges_back == 0;
    if (source.has_declarations()) return;  // its tasks have no outputs to keep

    large_vector<u8> is_kept(tasks(), 1);
    for (const auto& [from, to] : source.edges) {
      if (from < first_join && to < first_join && from != to) is_kept[from] = 0;
    }
    for (const task_id task : source.kept) is_kept[task] = 1;
    for (u32 task = 0; task < tasks(); ++task) {
      if (is_kept[task] != 0) kept_.push_back(task);
    }
  }

  [[nodiscard]] u32 tasks() const { return tasks_; }
  [[nodiscard]] u32 joins() const { return joins_; }
  [[nodiscard]] u32 nodes() const { return tasks() + joins_; }
  [[nodiscard]] bool is_join(u32 node) const { return node >= tasks(); }
  /// The nodes with an edge into `node`, in the order in which the edges were added.
  [[nodiscard]] node_range inputs(u32 node) const { return inputs_[node]; }

  /// Starts to bring what `inputs` and `info` first read of a task into the CPU's cache.
  [[gnu::always_inline]] void prefetch(u32 task) const {
    __builtin_prefetch(&inputs_.starts[task]), __builtin_prefetch(&infos_[task]);
  }

  /// How many messages a task gets. Only the inputs that are tasks send one.
  [[nodiscard]] u32 messages(u32 task) const {
    const node_range all = inputs(task);
    if (joins_ == 0) return all.size();
    return static_cast<u32>(std::count_if(all.begin(), all.end(), [&](u32 input) { return !is_join(input); }));
  }

  /// Calls `visit(producer, index)` for each message that `node` gets. The kernel finds that message at
  /// `task.inputs()[index]`. A join gets no messages.
  template <class Visit>
  void for_each_message(u32 node, Visit visit) const {
    if (is_join(node)) return;
    u32 index = 0;
    for (const u32 input : inputs(node)) {
      if (!is_join(input)) visit(input, index++);
    }
  }

  [[nodiscard]] const task_info& info(u32 task) const { return infos_[task]; }
  [[nodiscard]] float cost(u32 node) const { return is_join(node) ? 0 : infos_[node].cost; }
  [[nodiscard]] double total_cost() const { return total_cost_; }

  /// The tasks whose outputs the host can read, in rising order: those that the user asked for, and those that no other
  /// task takes as an input. Tasks that declare their data have no outputs.
  [[nodiscard]] const large_vector<u32>& kept() const { return kept_; }

  /// Whether every edge leads to a node with a higher number.
  [[nodiscard]] bool is_sorted() const { return is_sorted_; }

  /// Whether no edge leaves the node.
  [[nodiscard]] bool is_sink(u32 node) const { return consumers_[node] == consumers::none; }
  [[nodiscard]] usize nodes_with_one_consumer() const {
    return std::count(consumers_.begin(), consumers_.end(), consumers::one);
  }
  /// For an `input` of `node`: whether both are tasks, and no other edge leaves that input.
  [[nodiscard]] bool is_only_consumer(u32 node, u32 input) const {
    return consumers_[input] == consumers::one && !is_join(node) && !is_join(input);
  }

  /// These two convert between the user's ids and the dense numbers, which differ only for joins.
  [[nodiscard]] u32 node_of(task_id id) const { return node_among(tasks(), id); }
  [[nodiscard]] task_id id_of(u32 node) const {
    return static_cast<task_id>(is_join(node) ? node - tasks() + first_join : node);
  }

 private:
  enum class consumers : u8 { none, one, more };

  static u32 node_among(u32 tasks, task_id id) { return id < first_join ? id : tasks + (id - first_join); }

  append_list<task_info> infos_;
  u32 tasks_ = static_cast<u32>(infos_.size());
  u32 joins_;
  double total_cost_;
  bool is_sorted_ = false;
  large_vector<consumers> consumers_;  // by node: how many edges leave it
  large_vector<u32> kept_;
  node_lists inputs_;
};

using topology = basic_topology<>;

}  // namespace interblock::detail
