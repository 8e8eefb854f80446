// What a kernel uses to run a graph step after step. The loop is that of graph/dataflow_ref.cuh.
#pragma once

#include <interblock/core/ordering.cuh>
#include <interblock/graph/detail/arrays_ref.cuh>
#include <interblock/graph/run/burst_runner.cuh>
#include <interblock/graph/run/stream_runner.cuh>

namespace interblock {
namespace detail {

/// A streaming dataflow's launch arguments, in a type that picks its `enter`.
struct stream_workspace : workspace_ref {
  stream_view flow;
};

/// The result of that `enter`. A block that never comes to its loop of tasks would go unnoticed, unless another block
/// waited for one of them. So the loop sets `block_state::spare`, and the destructor looks at that.
class stream_member : public block_group {
 public:
  INTERBLOCK_DEVICE stream_member(block_group&& block, u32 object)
      : block_group(static_cast<block_group&&>(block)), object_(object) {}
  stream_member(const stream_member&) = default;
  stream_member(stream_member&&) = default;
  stream_member& operator=(const stream_member&) = delete;

  INTERBLOCK_DEVICE ~stream_member() {
    if (holds_block_ && thread_rank() == 0 && this_block().spare == 0) raise(*this, unfinished(object_, nobody));
  }

 private:
  u32 object_;
};

/// The `task_range` of a `streaming_dataflow<>`. Only `for_each` can give its body a task of either runner, so only it
/// goes in bursts. The runner therefore starts with the loop.
class task_steps {
  using member = flow_member<no_cluster>;
  template <class Runner>
  using iterator = task_iterator<declared, Runner, task_loop<Runner>>;

 public:
  INTERBLOCK_DEVICE task_steps(const member& block, const steps_workspace& given) : block_(block), given_(given) {}

  [[nodiscard]] INTERBLOCK_DEVICE iterator<data_runner<step_walk<false>>> begin() const {
    return start<data_runner<step_walk<false>>>();
  }
  [[nodiscard]] static INTERBLOCK_DEVICE no_more_tasks end() { return {}; }

  template <class Body>
  INTERBLOCK_DEVICE void for_each(Body body) const {
    if (given_.bursts.burst != 0) return start<burst_runner>().for_each(body);
    begin().for_each(body);
  }

 private:
  template <class Runner>
  [[nodiscard]] INTERBLOCK_DEVICE iterator<Runner> start() const {
    return {task_loop<Runner>{block_, given_}};
  }

  const member& block_;
  const steps_workspace& given_;
};

}  // namespace detail

/// The `enter` of a streaming dataflow's kernel, for `flow.workspace()`.
[[nodiscard]] INTERBLOCK_DEVICE detail::stream_member enter(const detail::stream_workspace& given) {
  const detail::workspace_view& workspace = detail::access::view(static_cast<const workspace_ref&>(given));
  if (detail::thread_in_block() == 0) detail::admit(workspace, 1);
  return {detail::finish_entering(workspace, {nullptr, given.flow.shared_bytes}), given.flow.object};
}

/// The handle of a `streaming_dataflow` that a kernel takes by value.
template <class T = declared, class Ordering = ordered>
class streaming_ref {
  using message = detail::message_traits<T>;
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;
  static_assert(message::bytes != 0 || is_ordered, "a streaming_dataflow<void, message_only> would hand nothing on");
  using runner = detail::stream_runner<message::bytes, message::alignment, is_ordered>;

 public:
  /// For `enter`, whose result is a `block_group` that must be kept to the end of the kernel.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const auto& workspace() const { return view_; }

  /// As `dataflow_ref::tasks`, with each of the block's tasks once for every step. All steps of a task run on one
  /// block, in order. Progress: needs residency, since a task that is far ahead waits for those that take its outputs.
  [[nodiscard]] INTERBLOCK_DEVICE task_range<T, runner> tasks(const block_group& block) const {
    detail::require_flow(block, view_, view_.flow.object, view_.flow.shared_bytes);
    // Another form of `enter` has not set the flow's shared memory aside, so a role or a chain could lie on it.
    if (const auto& entered = detail::access::view(block);
        entered.shared_taken != view_.flow.shared_bytes || entered.exit_hook != nullptr)
      detail::abandon(block, {fault_kind::unfinished_task, detail::flow_fault::other_enter, view_.flow.object});
    return {block, view_.flow};
  }

 private:
  friend struct detail::access;
  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() { return detail::needs_of<workspace_ref>(view_); }

  detail::stream_workspace view_;
};

/// The handle of a `streaming_dataflow<>`, whose tasks declare their data. Its loop has each of the block's tasks once
/// for every step. With `for_each`, a task may run several steps in a row, and its results reach other tasks only after
/// the last of them. Progress: needs residency.
template <class Ordering>
class streaming_ref<declared, Ordering>
    : public detail::arrays_ref<detail::step_walk<false>, detail::task_steps, Ordering> {};

}  // namespace interblock
