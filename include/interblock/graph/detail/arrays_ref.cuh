// A kernel's handle of a graph with arrays, whether that runs once in a launch or step after step.
#pragma once

#include <interblock/core/ordering.cuh>
#include <interblock/graph/task.cuh>

namespace interblock::detail {

/// The members of `dataflow_ref<>` and `streaming_ref<>`. The `Range` is a `task_range`, or has the same public
/// members.
template <class Walk, class Range, class Ordering>
class arrays_ref {
  static_assert(is_ordered<Ordering>::value, "declared data needs no message_only");
  using runner = data_runner<Walk>;

 public:
  /// For `enter`, whose result is a `block_group` that must be kept to the end of the kernel.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const auto& workspace() const { return view_; }

  /// This block's tasks, for a range-based `for`, under the same rules as in any dataflow.
  [[nodiscard]] INTERBLOCK_DEVICE Range tasks(const typename runner::member& block) const { return {block, view_}; }

 private:
  friend struct access;
  INTERBLOCK_HOST_DEVICE constexpr launch_needs needs() { return needs_of<workspace_ref>(view_); }

  typename Walk::workspace view_;
};

}  // namespace interblock::detail
