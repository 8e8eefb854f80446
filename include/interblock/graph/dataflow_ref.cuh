// What a kernel uses to run a graph.
//
//     auto block = ib::enter(flow.workspace());
//     for (auto task : flow.tasks(block)) {
//       task.wait(block);
//       compute(task.inputs(), task.output());
//       task.finish(block);
//     }
#pragma once

#include <interblock/graph/run/strand_runner.cuh>

namespace interblock {

/// The handle of a `dataflow` that a kernel takes by value.
template <class T, class Ordering = ordered>
class dataflow_ref : detail::flow_tag {
  static_assert(!detail::standard::is_void_v<T> || detail::is_ordered<Ordering>::value,
                "a dataflow<void, message_only> would hand nothing on");
  using runner = detail::strand_runner<detail::message_traits<T>::bytes, detail::message_traits<T>::alignment,
                                       detail::is_ordered<Ordering>::value>;

 public:
  /// For `enter`, whose result is a `block_group` that must be kept to the end of the kernel.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const auto& workspace() const { return door_; }

  /// This block's tasks, for a range-based `for`. Every thread of every block runs that loop once, to its end, and
  /// calls `wait` and `finish` for each task. A block that skips the loop, leaves it or skips a call is named in a
  /// report. Progress: any grid.
  [[nodiscard]] INTERBLOCK_DEVICE detail::task_range<T, runner> tasks(const typename runner::member& block) const {
    return {block, door_};
  }

 private:
  friend struct detail::access;
  template <class, class>
  friend class dataflow;

  detail::flow_door<detail::flow_band<detail::message_traits<T>::bytes, detail::is_ordered<Ordering>::value>,
                    detail::message_traits<T>::alignment>
      door_;
};

}  // namespace interblock
