// Cuts a graph with arrays for steps that go in bursts, as graph/format/step_format.cuh describes.
//
// If tasks share nothing but versions of staged pieces, those are as good as messages. So the cut and the lags are
// those that graph/plan/stream_plan.hpp finds for the graph of those messages.
#pragma once

#include <interblock/graph/plan/planned.hpp>
#include <interblock/graph/plan/stream_plan.hpp>

namespace interblock::detail {

inline constexpr u32 shortest_data_burst = 4;

template <class = on_use>
bool shares_only_versions(const planned& chosen) {
  const data_plan& data = *chosen.data;
  if (data.staged == 0 || chosen.shape.joins() != 0 || chosen.histories() != 0) return false;
  for (u32 task = 0; task < chosen.shape.tasks(); ++task) {
    if (chosen.shape.inputs(task).size() != data.version_inputs[task]) return false;
  }
  const std::vector<delayed_edge>& delayed = chosen.steps->edges;
  return std::none_of(delayed.begin(), delayed.end(), [](const delayed_edge& edge) { return edge.orders; });
}

/// The same tasks, with an edge for each part of a version that one of them reads.
template <class = on_use>
graph graph_of_versions(const data_plan& data) {
  graph made;
  for (const stored_task& task : data.tasks) made.add({}, {0, 0, task.cost});
  for (u32 use = 0; use < data.uses.size(); ++use) {
    const u32 reading = data.versions.reading_of[use];
    if (reading == nobody) continue;
    for (u32 i = data.versions.part_starts[reading]; i < data.versions.part_starts[reading + 1]; ++i) {
      const version_part& part = data.versions.parts[i];
      if (part.use == nobody) continue;
      made.add_edge(static_cast<task_id>(data.uses[part.use].task), static_cast<task_id>(data.uses[use].task),
                    delay{static_cast<int>(part.delay + data.uses[use].delay)});
    }
  }
  return made;
}

/// There is no such cut if feedback leaves room for no burst that pays, or if a lag would not fit into an instruction.
template <class = on_use>
std::optional<schedule> cut_for_bursts(const planned& chosen, const graph& versions, u32 most_strands,
                                       u32 longest_burst) {
  stream_plan<> plan{versions, most_strands, longest_burst};
  if (plan.longest_burst < shortest_data_burst) return std::nullopt;
  plan.cut.burst = plan.longest_burst;
  plan.cut.lags = std::move(plan.lag);
  for (u32& lag : plan.cut.lags) {
    lag += chosen.steps->longest_delay;  // for the passes that send initial values
    if (lag > UINT16_MAX) return std::nullopt;
  }
  return std::move(plan.cut);
}

}  // namespace interblock::detail
