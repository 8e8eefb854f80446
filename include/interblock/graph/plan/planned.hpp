// What a planner is told, and what it makes.
#pragma once

#include <interblock/graph/model/step_edges.hpp>
#include <interblock/graph/plan/data_plan.hpp>
#include <interblock/graph/plan/strands.hpp>
#include <interblock/platform/planning.hpp>

namespace interblock {

/// What the planner assumes about the device and the dataflow. The options affect only speed, never a result.
struct plan_options {
  int resident_blocks = 4224;  ///< how many blocks the device holds at once; the default is an H100's most
  bool ordered = true;         ///< whether sends pay for a fence
  /// How many blocks, up to 16, `dataflow::launch` may put into a cluster. Such a plan is slower under other launches.
  int cluster_blocks = 1;
  /// The most bytes of a task's declared operands that may lie in shared memory, up to 32,768. With 0, all arrays are
  /// used in place.
  int operand_bytes = 20480;
};

namespace detail {

/// What a plan holds. Tests and tuning make one from a cut of their own.
struct planned {
  topology shape;
  schedule cut;
  u32 blocks;
  // Only for a graph with arrays.
  std::shared_ptr<const data_plan> data = {};
  std::optional<schedule> paths = {};  // quicker than `cut` if each of its strands has a block to itself
  u32 busy_blocks = 0;                 // unless 0: the tasks seem long, and keep so many blocks busy on average
  bool is_separated = false;           // whether each task must have a block of its own
  // Only for a graph with arrays that runs step after step.
  std::shared_ptr<const step_links> steps = {};
  u32 steps_in_flight = 0;  // if no task had to wait for a block

  /// A bit for each array that is used in place, and whose earlier values some task reads.
  [[nodiscard]] u32 histories() const {
    u32 bits = 0;
    for (u32 a = 0; steps && a < most_arrays; ++a) bits |= steps->read_delays[a] != 0 ? 1U << a : 0;
    return bits & ~data->staged;
  }
};

/// Gives each task a strand and a block of its own, if the platform asks for that.
template <class = on_use>
planned separated_if_asked(planned made) {
  if (!platform::separates_tasks()) return made;
  const large_vector<u32> order = walk_depth_first(made.shape);
  large_vector<u32> strand_of(order.size());
  for (u32 i = 0; i < order.size(); ++i) strand_of[order[i]] = i;
  node_lists strands = sort_nodes(order.size(), order, strand_of);
  const u32 blocks = std::max(strands.size(), 1U);
  return {std::move(made.shape), {std::move(strand_of), std::move(strands), {}}, blocks, made.data, {}, 0, true};
}

}  // namespace detail
}  // namespace interblock
