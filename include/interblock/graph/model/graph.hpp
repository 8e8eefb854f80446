// What depends on what.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <interblock/report/error.hpp>

namespace interblock {

/// Names a task or a join. Tasks are numbered 0, 1, 2, ... as they are added; joins take none of those numbers.
using task_id = int;

/// What a task carries. The kernel gets `kind` and `word` back, and the library gives them no meaning.
struct task_info {
  std::uint16_t kind = 0;
  std::uint32_t word = 0;
  float cost = 100;  ///< a guess at its running time in nanoseconds, for the planner
};

/// By how many steps an edge of a streaming dataflow is late: from 0 to 2^20.
struct delay {
  int steps = 0;
};

namespace detail {

inline constexpr task_id first_join = 1 << 30;

template <class = on_use>
std::string node_name(task_id id) {
  return id < first_join ? concat("task ", id) : concat("join ", id - first_join);
}

template <class>
class delayed_graph;
template <class>
class basic_topology;

/// The members of `graph`.
template <class = on_use>
class basic_graph {
 public:
  static constexpr std::size_t max_nodes = std::size_t{1} << 28;
  static constexpr std::size_t max_edges = std::size_t{1} << 30;

  /// Adds a task that runs after `inputs`, and receives the outputs of the tasks among them in this order.
  task_id add(std::initializer_list<task_id> inputs = {}, task_info info = {}) { return add_task(inputs, info); }
  task_id add(const std::vector<task_id>& inputs, task_info info = {}) { return add_task(inputs, info); }

  /// Adds a point that is reached when all `members` have finished. A task after it sees their ordinary writes and gets
  /// no input from it. Between two stages of m and n tasks it takes m + n edges, where direct ones would take m * n.
  task_id join(const std::vector<task_id>& members) {
    const task_id id = first_join + joins_;
    connect(members, id);
    ++joins_;
    return id;
  }

  /// Makes `from` the next input of the task `to`, or a member of the join `to`. An edge may be repeated.
  void add_edge(task_id from, task_id to) {
    require_known(from);
    require_known(to);
    require_room(edges_.size() + 1, max_edges, "edges");
    edges_.push_back({from, to});
  }

  /// For a `streaming_dataflow`: in each step, `to` gets what `from` made that many steps earlier.
  void add_edge(task_id from, task_id to, delay late) {
    require_within("a delay of", {"steps", static_cast<u64>(late.steps), 0, 1 << 20});
    if (delays_.size() == delays_.capacity()) delays_.reserve(2 * delays_.size() + 1);  // so that nothing fails below
    add_edge(from, to);
    if (late.steps != 0) delays_.emplace_back(edges_.size() - 1, late.steps);
  }

  /// Keeps the task's output for the host to read. Outputs that no task takes as an input are kept in any case.
  void keep(task_id task) {
    require_known(task);
    if (task >= first_join) fail(errc::invalid_argument, node_name(task), " has no output to keep");
    kept_.push_back(task);
  }

  /// The number of tasks.
  [[nodiscard]] int size() const noexcept { return static_cast<int>(tasks_.size()); }

 private:
  template <class>
  friend class delayed_graph;
  template <class>
  friend class basic_topology;

  struct edge {
    task_id from;
    task_id to;
  };

  void require_known(task_id id) const {
    if (id >= 0 && (id < size() || (id >= first_join && id - first_join < joins_))) return;
    fail(errc::invalid_argument, "unknown ", node_name(id), " (tasks so far: ", size(), ", joins: ", joins_,
         "); an edge can be added only after both of its ends");
  }

  static void require_room(std::size_t wanted, std::size_t limit, const char* what) {
    if (wanted > limit) fail(errc::too_large, "a graph of ", wanted, " ", what, ", but the limit is ", limit);
  }

  /// Adds the edges into the new node `id`: all or none.
  template <class List>
  void connect(const List& inputs, task_id id) {
    require_room(tasks_.size() + joins_ + 1, max_nodes, "tasks and joins");
    require_room(edges_.size() + inputs.size(), max_edges, "edges");
    for (const task_id input : inputs) require_known(input);
    std::size_t at = edges_.size();
    edges_.resize(at + inputs.size());
    for (const task_id input : inputs) edges_[at++] = {input, id};
  }

  template <class List>
  task_id add_task(const List& inputs, task_info info) {
    if (!std::isfinite(info.cost) || info.cost < 0) {
      fail(errc::invalid_argument, "task ", size(), " has the cost ", std::to_string(info.cost),
           ", but a cost is a finite number of nanoseconds, zero or more");
    }
    if (tasks_.size() == tasks_.capacity()) tasks_.reserve(2 * tasks_.size() + 1);  // so that nothing fails below
    connect(inputs, size());
    tasks_.push_back(info);
    return size() - 1;
  }

  std::vector<task_info> tasks_;
  std::vector<edge> edges_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> delays_;  // an edge's number, and its steps
  std::vector<task_id> kept_;
  int joins_ = 0;
};

}  // namespace detail

/// Tasks and their dependencies. Holds at most `max_nodes` tasks and joins, and `max_edges` edges.
/// A call that throws leaves the graph as it was. Cycles are found when the graph is planned.
class graph : public detail::basic_graph<> {};

}  // namespace interblock
