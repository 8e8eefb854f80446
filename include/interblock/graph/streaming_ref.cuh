// What a kernel uses to run a graph step after step. The loop is that of graph/dataflow_ref.cuh.
#pragma once

#include <interblock/graph/stream_runner.cuh>

namespace interblock {

/// The handle of a `streaming_dataflow` that a kernel takes by value.
template <class T, class Ordering = ordered>
class streaming_ref : detail::flow_tag {
  static_assert(!detail::standard::is_void_v<T> || detail::is_ordered<Ordering>::value,
                "a streaming_dataflow<void, message_only> would hand nothing on");
  using runner = detail::stream_runner<detail::message_traits<T>::bytes, detail::message_traits<T>::alignment,
                                       detail::is_ordered<Ordering>::value>;

 public:
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const workspace_ref& workspace() const { return resident_workspace_; }

  /// As `dataflow_ref::tasks`, with each of the block's tasks once for every step. All steps of a task run on one
  /// block, in order. Progress: needs residency, since a task that is far ahead waits for those that take its outputs.
  [[nodiscard]] INTERBLOCK_DEVICE detail::task_range<T, runner> tasks(const block_group& block) const {
    detail::require_flow(block, resident_workspace_, view_.shared_bytes);
    return {block, view_};
  }

 private:
  friend struct detail::access;
  template <class, class>
  friend class streaming_dataflow;

  workspace_ref resident_workspace_;
  detail::stream_view view_;
};

}  // namespace interblock
