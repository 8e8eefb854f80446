// A graph in the form that the planner reads.
//
// The planner goes over a graph many times, and must stay linear in time and memory for millions of tasks. So nodes are
// numbered densely, with the tasks before the joins, which lets a plain vector hold any fact about them. The inputs of
// all nodes lie end to end in one array.
#pragma once

#include <algorithm>

#include <interblock/graph/model/graph.hpp>
#include <interblock/graph/model/node_lists.hpp>

namespace interblock::detail {

/// The dense number of a task or a join, in a graph of so many `tasks`.
inline u32 node_among(u32 tasks, task_id id) { return id < first_join ? id : tasks + (id - first_join); }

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
  /// whole graph.
  basic_topology(const graph_contents& source, const large_vector<graph_edge>& edges)
      : basic_topology(source, sort_by_target(source, edges)) {}

  /// The same with a list of `inputs` for each node. Further joins may follow those of the source.
  basic_topology(const graph_contents& source, node_lists inputs)
      : infos_(source.tasks),
        joins_(inputs.size() - tasks_),
        total_cost_(source.total_cost),
        edges_out_(inputs.size()),
        inputs_(std::move(inputs)) {
    count_edges_out();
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
  [[nodiscard]] usize edges() const { return inputs_.nodes.size(); }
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

  [[nodiscard]] const stored_task& info(u32 task) const { return infos_[task]; }
  [[nodiscard]] float cost(u32 node) const { return is_join(node) ? 0 : infos_[node].cost; }
  [[nodiscard]] double total_cost() const { return total_cost_; }

  /// The tasks whose outputs the host can read, in rising order: those that the user asked for, and those that no other
  /// task takes as an input. Tasks that declare their data have no outputs.
  [[nodiscard]] const large_vector<u32>& kept() const { return kept_; }

  /// Whether every edge leads to a node with a higher number.
  [[nodiscard]] bool is_sorted() const { return is_sorted_; }

  /// How many edges leave the node.
  [[nodiscard]] u32 edges_out(u32 node) const { return edges_out_[node]; }
  [[nodiscard]] bool is_sink(u32 node) const { return edges_out_[node] == 0; }
  [[nodiscard]] usize nodes_with_one_consumer() const { return std::count(edges_out_.begin(), edges_out_.end(), 1U); }
  /// For an `input` of `node`: whether both are tasks, and no other edge leaves that input.
  [[nodiscard]] bool is_only_consumer(u32 node, u32 input) const {
    return edges_out_[input] == 1 && !is_join(node) && !is_join(input);
  }

  /// These two convert between the user's ids and the dense numbers, which differ only for joins.
  [[nodiscard]] u32 node_of(task_id id) const { return node_among(tasks(), id); }
  [[nodiscard]] task_id id_of(u32 node) const {
    return static_cast<task_id>(is_join(node) ? node - tasks() + first_join : node);
  }

 private:
  static node_lists sort_by_target(const graph_contents& source, const large_vector<graph_edge>& edges) {
    const auto tasks = static_cast<u32>(source.tasks.size());
    return sort_into_lists(
        tasks + source.joins, edges.size(), [&](usize i) { return node_among(tasks, edges[i].to); },
        [&](usize i) { return node_among(tasks, edges[i].from); });
  }

  void count_edges_out() {
    bool leads_back = false;
    for (u32 node = 0, end = nodes(); node != end; ++node) {
      for (const u32 input : inputs(node)) ++edges_out_[input], leads_back |= input >= node;
    }
    is_sorted_ = !leads_back;
  }

  append_list<stored_task> infos_;
  u32 tasks_ = static_cast<u32>(infos_.size());
  u32 joins_;
  double total_cost_;
  bool is_sorted_ = false;
  large_vector<u32> edges_out_;  // by node
  large_vector<u32> kept_;
  node_lists inputs_;
};

using topology = basic_topology<>;

}  // namespace interblock::detail
