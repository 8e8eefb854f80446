// Plans a graph with arrays that runs step after step.
//
// Each task is a strand of its own, in the order of the list of graph/plan/list_cut.hpp. The blocks take those strands
// in turn, and keep them for all steps. What is left to choose is how many blocks are useful, and how far the quickest
// of them may run ahead of the slowest.
#pragma once

#include <iterator>

#include <interblock/graph/plan/list_cut.hpp>
#include <interblock/graph/plan/planned.hpp>

namespace interblock::detail {

/// The time from one step to the next, in tasks, if every task has a block of its own. It is 1 for a pipeline, and as
/// long as the critical path if a step starts with the end of the one before. A few steps are enough to estimate it.
/// Edges with longer delays are left out, which can only make it shorter.
template <class = on_use>
u32 step_time(const topology& shape, const large_vector<u32>& order, const step_links& links) {
  constexpr u32 steps = 4;
  large_vector<u32> ends(shape.nodes());
  u32 latest[2 * steps] = {};
  for (u32& last : latest) {
    large_vector<u32> starts = ends;
    for (const delayed_edge& edge : links.edges) {
      u32& start = starts[shape.node_of(edge.to)];
      if (edge.delay == 1) start = std::max(start, ends[shape.node_of(edge.from)]);
    }
    const u32 earliest = links.cancel_join < 0 ? 0 : ends[shape.node_of(links.cancel_join)];
    for (const u32 node : order) {
      ends[node] = std::max(starts[node], earliest);
      for (const u32 input : shape.inputs(node)) ends[node] = std::max(ends[node], ends[input]);
      last = std::max(last, ends[node] += shape.is_join(node) ? 0 : 1);
    }
  }
  return std::max((latest[2 * steps - 1] - latest[steps - 1]) / steps, 1U);
}

/// A bit for each array that holds the state of tasks: they only update it, and no two of them the same piece. In place
/// it needs no edge at all.
template <class = on_use>
u32 arrays_of_state(const graph_contents& source) {
  u32 bits = source.written;
  for (const data_use& use : source.uses) bits &= use.overall == use_mode::updates ? ~0U : ~(1U << use.array);
  std::vector<data_use> named;
  std::copy_if(source.uses.begin(), source.uses.end(), std::back_inserter(named),
               [&](const data_use& use) { return (bits >> use.array & 1) != 0 && use.repeats == 0; });
  std::sort(named.begin(), named.end(), [](const data_use& a, const data_use& b) {
    return std::pair{+a.array, a.first} < std::pair{+b.array, b.first};
  });
  for (usize i = 1; i < named.size(); ++i) {
    if (named[i].array == named[i - 1].array && named[i].first < named[i - 1].end()) bits &= ~(1U << named[i].array);
  }
  return bits;
}

template <class = on_use>
planned plan_steps(const graph_contents& source) {
  auto data =
      std::make_shared<data_plan>(source, plan_options{}.operand_bytes, in_flight::most, arrays_of_state(source));
  step_edges<> derived{source, data->staged};
  auto links = std::make_shared<const step_links>(std::move(derived.links));
  planned made{data->take_edges(source, std::move(derived)), {}, 1, data};
  made.steps = std::move(links);

  const large_vector<u32> order = walk_as_added(made.shape);
  list_cut<> list{made.shape, order, chaining::none};
  made.cut = std::move(list.cut);
  const u32 time = step_time(made.shape, order, *made.steps);
  const u32 useful = platform::separates_tasks() ? nobody : std::max(list.width, divide_up(made.shape.tasks(), time));
  made.blocks = std::max(std::min(made.cut.strands.size(), useful), 1U);
  made.steps_in_flight = divide_up(list.critical_path(), time);
  return made;
}

}  // namespace interblock::detail
