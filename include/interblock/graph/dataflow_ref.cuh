// What a kernel uses to run a graph.
//
//     auto block = ib::enter(flow);
//     for (auto task : flow.tasks(block)) {
//       task.wait(block);
//       compute(task.inputs(), task.output());
//       task.finish(block);
//     }
#pragma once

#include <interblock/core/ordering.cuh>
#include <interblock/graph/detail/arrays_ref.cuh>
#include <interblock/graph/run/strand_runner.cuh>

namespace interblock {

/// The handle of a `dataflow` that a kernel takes by value.
template <class T = declared, class Ordering = ordered>
class dataflow_ref {
  using message = detail::message_traits<T>;
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;
  static_assert(message::bytes != 0 || is_ordered, "a dataflow<void, message_only> would hand nothing on");
  using runner = detail::strand_runner<message::bytes, message::alignment, is_ordered>;

 public:
  /// For `enter`, whose result is a `block_group` that must be kept to the end of the kernel.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const auto& workspace() const { return view_; }

  /// This block's tasks, for a range-based `for`. Every thread of every block runs that loop once, to its end. For each
  /// task the block, or some of its groups, call `wait`, and then the block calls `finish`. A block that skips the
  /// loop, leaves it or skips a call is named in a report. Progress: any grid.
  [[nodiscard]] INTERBLOCK_DEVICE task_range<T, runner> tasks(const typename runner::member& block) const {
    return {block, view_};
  }

 private:
  friend struct detail::access;
  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() { return detail::needs_of<workspace_ref>(view_); }

  detail::flow_workspace<detail::flow_cluster<message::bytes, is_ordered>, message::alignment> view_;
};

/// The handle of a `dataflow<>`, whose tasks declare their data. Progress: any grid.
template <class Ordering>
class dataflow_ref<declared, Ordering>
    : public detail::arrays_ref<detail::single_walk, task_range<declared, detail::data_runner<detail::single_walk>>,
                                Ordering> {};

}  // namespace interblock
