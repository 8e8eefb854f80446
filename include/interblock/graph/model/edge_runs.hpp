// A list of edges, in which those that follow each other into the same node form a *run* and name that node once.
//
// The edges that come from data are found task by task. So as a rule the runs are already the lists of inputs that a
// topology needs, and nothing has to be sorted or copied.
#pragma once

#include <numeric>

#include <interblock/graph/model/topology.hpp>

namespace interblock::detail {

template <class = on_use>
class edge_runs {
 public:
  void reserve(usize runs, usize edges) { runs_.reserve(runs), sources_.reserve(edges); }
  [[nodiscard]] usize size() const { return sources_.size(); }

  [[gnu::always_inline]] void add(task_id from, task_id to) {
    if (to != target_) open_run(to);
    append(from);
  }

  /// Leaves out an edge from a node to itself, and one that repeats one of the last few.
  [[gnu::always_inline]] void add_if_new(task_id from, task_id to) {
    constexpr usize few = 4;
    if (from == to) return;
    if (to != target_) return open_run(to), append(from);
    auto earlier = sources_.end();
    for (usize left = std::min(run_size_, few); left != 0; --left) {
      if (*--earlier == static_cast<u32>(from)) return;
    }
    append(from);
  }

  /// Calls `visit(from, to)` for each edge, in the order of adding.
  template <class Visit>
  void for_each(Visit visit) const {
    for_each_run([&](task_id to, node_range sources) {
      for (const u32 from : sources) visit(static_cast<task_id>(from), to);
    });
  }

  /// Calls `visit(to, sources)` for each run.
  template <class Visit>
  void for_each_run(Visit visit) const {
    const u32* const sources = sources_.data();
    for (auto run = runs_.begin(); run != runs_.end(); ++run)
      visit(run->to, node_range{sources + run->first, sources + (run + 1 != runs_.end() ? run[1].first : size())});
  }

  /// The inputs of each node by their dense numbers: first from these edges, and then from the `later` ones. The nodes
  /// are those of the `source`, and `more_joins`.
  [[nodiscard]] node_lists into_inputs(const edge_runs& later, const graph_contents& source, u32 more_joins) && {
    const auto tasks = static_cast<u32>(source.tasks.size());
    const u32 joins = source.joins + more_joins;
    const bool is_sorted = targets_rise_ && joins == 0 && later.size() == 0;
    return is_sorted ? std::move(*this).as_they_are(tasks) : sorted_with(later, tasks, joins);
  }

 private:
  struct run_start {
    task_id to;
    u32 first;  // among the sources
  };

  [[gnu::always_inline]] void open_run(task_id to) {
    const run_start run{to, static_cast<u32>(sources_.size())};
    runs_.push_back(run);
    if (to < target_) targets_rise_ = false;
    target_ = to;
    run_size_ = 0;
  }

  [[gnu::always_inline]] void append(task_id from) {
    const auto source = static_cast<u32>(from);
    sources_.push_back(source);
    ++run_size_;
  }

  /// For runs that lead into tasks, in rising order.
  node_lists as_they_are(u32 tasks) && {
    node_lists inputs{large_vector<u32>(tasks + 1, static_cast<u32>(size())), std::move(sources_)};
    task_id task = 0;
    for (const run_start run : runs_) {
      while (task <= run.to) inputs.starts[task++] = run.first;
    }
    return inputs;
  }

  /// A counting sort of whole runs.
  [[nodiscard]] node_lists sorted_with(const edge_runs& later, u32 tasks, u32 joins) const {
    node_lists inputs{large_vector<u32>(tasks + joins + 2), large_vector<u32>(size() + later.size())};
    const auto count = [&](task_id to, node_range all) { inputs.starts[node_among(tasks, to) + 2] += all.size(); };
    const auto place = [&](task_id to, node_range all) {
      u32& end = inputs.starts[node_among(tasks, to) + 1];
      u32* out = &inputs.nodes[std::exchange(end, end + all.size())];
      for (const u32 from : all) *out++ = node_among(tasks, static_cast<task_id>(from));
    };
    for_each_run(count), later.for_each_run(count);
    std::partial_sum(inputs.starts.begin(), inputs.starts.end(), inputs.starts.begin());
    for_each_run(place), later.for_each_run(place);
    inputs.starts.pop_back();
    return inputs;
  }

  large_vector<run_start> runs_;
  large_vector<u32> sources_;
  task_id target_ = -1;  // of the latest run
  usize run_size_ = 0;   // likewise
  bool targets_rise_ = true;
};

}  // namespace interblock::detail
