// What a kernel uses to run a graph step after step. The loop is that of graph/dataflow_ref.cuh.
#pragma once

#include <interblock/graph/run/stream_runner.cuh>

namespace interblock {
namespace detail {

/// A streaming dataflow's workspace, whose `enter` returns a `stream_member`.
struct stream_door : workspace_ref {};

/// A block that never comes to its loop of tasks would go unnoticed, unless another waited for one of them.
class stream_member : public block_group {
 public:
  INTERBLOCK_DEVICE explicit stream_member(block_group&& block) : block_group(static_cast<block_group&&>(block)) {}
  stream_member(const stream_member&) = default;
  stream_member(stream_member&&) = default;
  stream_member& operator=(const stream_member&) = delete;

  INTERBLOCK_DEVICE ~stream_member() {
    if (holds_block_ && thread_rank() == 0 && this_block().scratch == 0) raise(*this, unfinished(nobody));
  }
};

}  // namespace detail

/// The `enter` of a streaming dataflow's kernel.
[[nodiscard]] INTERBLOCK_DEVICE detail::stream_member enter(const detail::stream_door& door) {
  return detail::stream_member{enter(static_cast<const workspace_ref&>(door))};
}

/// The handle of a `streaming_dataflow` that a kernel takes by value.
template <class T, class Ordering = ordered>
class streaming_ref : detail::flow_tag {
  static_assert(!detail::standard::is_void_v<T> || detail::is_ordered<Ordering>::value,
                "a streaming_dataflow<void, message_only> would hand nothing on");
  using runner = detail::stream_runner<detail::message_traits<T>::bytes, detail::message_traits<T>::alignment,
                                       detail::is_ordered<Ordering>::value>;

 public:
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const auto& workspace() const { return door_; }

  /// As `dataflow_ref::tasks`, with each of the block's tasks once for every step. All steps of a task run on one
  /// block, in order. Progress: needs residency, since a task that is far ahead waits for those that take its outputs.
  [[nodiscard]] INTERBLOCK_DEVICE detail::task_range<T, runner> tasks(const block_group& block) const {
    detail::require_flow(block, door_, view_.shared_bytes);
    return {block, view_};
  }

 private:
  friend struct detail::access;
  template <class, class>
  friend class streaming_dataflow;

  detail::stream_door door_;
  detail::stream_view view_;
};

}  // namespace interblock
