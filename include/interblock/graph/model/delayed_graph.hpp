// The graph of a streaming dataflow, whose edges may have delays.
//
// A delayed edge may close a cycle, and the planner's walks need a graph without one. So this file finds the feedback
// loops, which are the strongly connected components. Leaving out the delayed edges within each loop then gives a graph
// that can be walked.
#pragma once

#include <interblock/graph/model/walks.hpp>

namespace interblock::detail {

/// An edge is named by its index in `edges`. The object refers to the user's graph, which must outlive it.
template <class = on_use>
class delayed_graph {
 public:
  explicit delayed_graph(const graph& tasks) : source(access::view(tasks)), delays(edges.size(), 0) {
    if (source.joins != 0) {
      fail(errc::invalid_argument,
           "a streaming dataflow has no joins; use direct edges, or a task that takes them all");
    }
    for (const auto& [edge, steps] : source.delays) delays[edge] = steps;
    inputs = sort_indices(source.tasks.size(), edges.size(), [&](usize i) { return edges[i].to; });
    find_loops(topology{source, source.edges});
  }

  [[nodiscard]] bool is_in_loop(u32 edge) const { return loop_of[edges[edge].from] == loop_of[edges[edge].to]; }

  /// The graph without the delayed edges within loops. The result has a cycle only if the user's graph has one with no
  /// delay.
  [[nodiscard]] topology without_feedback() const {
    large_vector<graph_edge> forward;
    for (u32 i = 0; i < edges.size(); ++i) {
      if (delays[i] == 0 || !is_in_loop(i)) forward.push_back(edges[i]);
    }
    return {source, forward};
  }

  const graph_contents& source;
  const large_vector<graph_edge>& edges = source.edges;
  large_vector<u32> delays;  // by edge, in steps
  node_lists inputs;         // by task: the edges into it, in rising order
  /// By task. Tasks that each lead to all the others form a *loop*, and any other task is a loop by itself. No edge
  /// leads into a loop of a lower number.
  large_vector<u32> loop_of;
  u32 loops = 0;

 private:
  /// The path-based algorithm for strongly connected components. `open` holds the tasks that the search has entered and
  /// that have no loop yet. `starts` divides `open` into ranges of tasks that are known to lead to each other. An edge
  /// back to an open task merges all ranges from that task's on. A range is a whole loop when the search leaves its
  /// first task.
  void find_loops(const topology& whole) {
    loop_of.assign(whole.tasks(), nobody);
    large_vector<u32> place(whole.tasks(), nobody);  // by task: its index in `open`
    large_vector<u32> open, starts;
    const auto meet = [&](u32 task) {
      if (place[task] != nobody) {
        while (loop_of[task] == nobody && starts.back() > place[task]) starts.pop_back();
        return false;
      }
      starts.push_back(place[task] = static_cast<u32>(open.size()));
      open.push_back(task);
      return true;
    };
    const auto leave = [&](u32 task) {
      if (starts.back() != place[task]) return;
      for (starts.pop_back(); open.size() > place[task]; open.pop_back()) loop_of[open.back()] = loops;
      ++loops;
    };
    std::vector<search_frame> path;
    for (u32 root = 0; root < whole.tasks(); ++root) search_inputs(whole, root, path, meet, leave);
  }
};

}  // namespace interblock::detail
