// What a kernel uses to run a graph.
//
//     auto block = ib::enter(flow.workspace());
//     for (auto task : flow.tasks(block)) {
//       task.wait(block);
//       compute(task.inputs(), task.output());
//       task.finish(block);
//     }
#pragma once

#include <cuda/std/span>

#include <interblock/core/enter.cuh>
#include <interblock/graph/strand_runner.cuh>

namespace interblock {
namespace detail {

template <class T>
struct message_traits {
  static_assert(::cuda::std::is_trivially_copyable_v<T>, "a message is trivially copyable");
  static_assert(alignof(T) <= cache_line, "a message is aligned to 128 bytes at most");
  static constexpr usize bytes = sizeof(T);
  static constexpr usize alignment = alignof(T);
};

template <>
struct message_traits<void> {
  static constexpr usize bytes = 0;
  static constexpr usize alignment = 1;
};

template <class T, class Ordering>
using runner_for = strand_runner<message_traits<T>::bytes, message_traits<T>::alignment, is_ordered<Ordering>::value>;

}  // namespace detail

/// The task that a block is running. Valid for one round of the loop over `dataflow_ref::tasks`.
template <class T, class Ordering = ordered>
class task {
 public:
  INTERBLOCK_DEVICE explicit task(detail::runner_for<T, Ordering>& runner) : runner_(runner) {}

  [[nodiscard]] INTERBLOCK_DEVICE int id() const { return static_cast<int>(runner_.head().id); }
  [[nodiscard]] INTERBLOCK_DEVICE int kind() const { return static_cast<int>(runner_.head().kind()); }
  [[nodiscard]] INTERBLOCK_DEVICE detail::u32 word() const { return runner_.head().word; }

  /// Waits for the task's inputs and joins. The whole block calls it. If it gives up, the block ends.
  /// Progress: any grid. Sees: `inputs()`; in an ordered flow also all writes of all tasks that this one comes after.
  /// It is no barrier for what the block itself wrote since the last `finish`.
  INTERBLOCK_DEVICE void wait(const block_group& /*block*/) const { runner_.wait(); }

  /// The outputs of the task's inputs, side by side in the order given. Their number is known from the start; the
  /// values may be read between `wait` and `finish`.
  [[nodiscard]] INTERBLOCK_DEVICE auto inputs() const {
    static_assert(!::cuda::std::is_void_v<T>, "the tasks of a dataflow<void> have no messages");
    return ::cuda::std::span<const T>{reinterpret_cast<const T*>(runner_.inputs()), runner_.input_count()};
  }

  /// The task's message, in shared memory and not initialised. Any threads write it, at any time before `finish`.
  [[nodiscard]] INTERBLOCK_DEVICE auto& output() const {
    static_assert(!::cuda::std::is_void_v<T>, "the tasks of a dataflow<void> have no messages");
    return *reinterpret_cast<T*>(runner_.output());
  }

  /// Hands the output on. The whole block calls it. It is a barrier of the block, and waits for no other block.
  INTERBLOCK_DEVICE void finish(const block_group& /*block*/) const { runner_.finish(); }

 private:
  detail::runner_for<T, Ordering>& runner_;
};

namespace detail {

template <class T, class Ordering>
class task_range {
 public:
  struct sentinel {};
  struct iterator {
    runner_for<T, Ordering>& runner;

    INTERBLOCK_DEVICE task<T, Ordering> operator*() const {
      runner.start_task();
      return task<T, Ordering>{runner};
    }
    INTERBLOCK_DEVICE void operator++() const { runner.leave_task(); }
    // The search stands here, and not in both `begin` and `++`, so that the kernel has one copy of its code.
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return runner.find_task(); }
  };

  INTERBLOCK_DEVICE task_range(const block_group& block, const flow_view& flow) : runner_(block, flow) {}

  INTERBLOCK_DEVICE iterator begin() { return {runner_}; }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  runner_for<T, Ordering> runner_;
};

}  // namespace detail

/// The handle of a `dataflow` that a kernel takes by value.
template <class T, class Ordering = ordered>
class dataflow_ref {
  static_assert(!::cuda::std::is_void_v<T> || detail::is_ordered<Ordering>::value,
                "a dataflow<void, message_only> would hand nothing on");

 public:
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const workspace_ref& workspace() const { return workspace_; }

  /// This block's tasks, for a range-based `for`. Every thread of every block runs that loop once, to its end, and
  /// calls `wait` and `finish` for each task. A block that leaves the loop or skips a call is named in a report. One
  /// that never comes to the loop shows only if a task waits for its strand.
  [[nodiscard]] INTERBLOCK_DEVICE detail::task_range<T, Ordering> tasks(const block_group& block) const {
    return {block, view_};
  }

 private:
  template <class, class>
  friend class dataflow;

  workspace_ref workspace_;
  detail::flow_view view_;
};

}  // namespace interblock
