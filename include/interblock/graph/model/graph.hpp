// The task graph as the user builds it: tasks, joins, and the edges between them.
//
// Building a graph must be cheap, and edges may come in any order. So a graph only checks each call and appends to
// plain lists. graph/model/topology.hpp sorts those lists into the form that the planner reads.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <interblock/platform/access.cuh>
#include <interblock/report/error.hpp>

namespace interblock {

/// Names a task or a join. Tasks are numbered 0, 1, 2, ... as they are added; joins take none of those numbers.
using task_id = int;

/// What a task carries. The kernel gets `kind` and `word` back, and the library gives them no meaning.
struct task_info {
  std::uint16_t kind = 0;  ///< what the task's `kind()` returns in the kernel
  std::uint32_t word = 0;  ///< what the task's `word()` returns in the kernel
  float cost = 100;        ///< a guess at the task's running time in nanoseconds, for the planner
};

/// How late an edge of a streaming dataflow is. In step s, the edge brings the output of step s - `steps`.
struct delay {
  int steps = 0;  ///< from 0 to 2^20
};

namespace detail {

/// The id of a graph's first join. Every task has a lower id.
inline constexpr task_id first_join = 1 << 30;

/// How errors and reports name a *node*, which is a task or a join.
template <class = on_use>
std::string node_name(task_id id) {
  return id < first_join ? concat("task ", id) : concat("join ", id - first_join);
}

struct graph_edge {
  task_id from;
  task_id to;
};

/// All that the user has added to a graph, in the order of adding.
struct graph_contents {
  std::vector<task_info> tasks;
  std::vector<graph_edge> edges;
  std::vector<std::pair<u32, u32>> delays;  // for each edge that has a delay: its index in `edges`, and the steps
  std::vector<task_id> kept;
  int joins = 0;
};

/// The members of `graph`.
template <class = on_use>
class basic_graph {
 public:
  static constexpr std::size_t max_nodes = std::size_t{1} << 28;  ///< the most tasks and joins in a graph
  static constexpr std::size_t max_edges = std::size_t{1} << 30;  ///< the most edges in a graph

  /// Adds a task that runs after `inputs`, and receives the outputs of the tasks among them in this order.
  task_id add(std::initializer_list<task_id> inputs = {}, task_info info = {}) { return add_task(inputs, info); }
  /// The same, for inputs in a vector.
  task_id add(const std::vector<task_id>& inputs, task_info info = {}) { return add_task(inputs, info); }

  /// Adds a point that is reached when all `members` have finished. A task after the join sees the members' ordinary
  /// writes, and gets no input from it. Between two stages of m and n tasks a join takes m + n edges, where direct
  /// edges would take m * n.
  task_id join(const std::vector<task_id>& members) {
    connect(members, first_join + view_.joins);
    return first_join + view_.joins++;
  }

  /// Makes `from` the next input of the task `to`, or a member of the join `to`. An edge may be repeated.
  void add_edge(task_id from, task_id to) {
    require_known(from);
    require_known(to);
    require_room(view_.edges.size() + 1, max_edges, "edges");
    view_.edges.push_back({from, to});
  }

  /// For a `streaming_dataflow`: in each step, `to` gets what `from` made that many steps earlier.
  void add_edge(task_id from, task_id to, delay late) {
    require_within("a delay of", {"steps", static_cast<u64>(late.steps), 0, 1 << 20});
    reserve_one_more(view_.delays);
    add_edge(from, to);
    if (late.steps != 0) view_.delays.emplace_back(view_.edges.size() - 1, late.steps);
  }

  /// Keeps the task's output for the host to read. Outputs that no task takes as an input are kept in any case.
  void keep(task_id task) {
    require_known(task);
    if (task >= first_join) fail(errc::invalid_argument, node_name(task), " has no output to keep");
    view_.kept.push_back(task);
  }

  /// The number of tasks.
  [[nodiscard]] int size() const noexcept { return static_cast<int>(view_.tasks.size()); }

 private:
  friend struct access;

  void require_known(task_id id) const {
    if (id >= 0 && (id < size() || (id >= first_join && id - first_join < view_.joins))) return;
    fail(errc::invalid_argument, "unknown ", node_name(id), " (tasks so far: ", size(), ", joins: ", view_.joins,
         "); an edge can be added only after both of its ends");
  }

  static void require_room(std::size_t wanted, std::size_t limit, const char* what) {
    if (wanted > limit) fail(errc::too_large, "a graph of ", wanted, " ", what, ", but the limit is ", limit);
  }

  /// A call that appends to two lists must not fail between them. So it first makes room in the second list.
  template <class List>
  static void reserve_one_more(List& list) {
    if (list.size() == list.capacity()) list.reserve(2 * list.size() + 1);
  }

  /// Adds the edges into the new node `id`: all of them, or none if it throws.
  template <class List>
  void connect(const List& inputs, task_id id) {
    require_room(view_.tasks.size() + view_.joins + 1, max_nodes, "tasks and joins");
    require_room(view_.edges.size() + inputs.size(), max_edges, "edges");
    for (const task_id input : inputs) require_known(input);
    std::size_t at = view_.edges.size();
    view_.edges.resize(at + inputs.size());
    for (const task_id input : inputs) view_.edges[at++] = {input, id};
  }

  template <class List>
  task_id add_task(const List& inputs, task_info info) {
    if (!std::isfinite(info.cost) || info.cost < 0) {
      fail(errc::invalid_argument, "task ", size(), " has the cost ", std::to_string(info.cost),
           ", but a cost is a finite number of nanoseconds, zero or more");
    }
    reserve_one_more(view_.tasks);
    connect(inputs, size());
    view_.tasks.push_back(info);
    return size() - 1;
  }

  graph_contents view_;
};

}  // namespace detail

/// Tasks and their dependencies. Holds at most `max_nodes` tasks and joins, and `max_edges` edges.
/// A call that throws leaves the graph as it was. Cycles are found when the graph is planned.
class graph : public detail::basic_graph<> {};

}  // namespace interblock
