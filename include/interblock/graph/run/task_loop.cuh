// A task as its kernel sees it, and the loop over a block's tasks. A *runner* is one block's way through a flow.
#pragma once

#include <interblock/core/enter.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

template <class T>
struct message_traits {
  static_assert(standard::is_trivially_copyable_v<T>, "a message is trivially copyable");
  static_assert(alignof(T) <= cache_line, "a message is aligned to 128 bytes at most");
  static constexpr usize bytes = sizeof(T);
  static constexpr usize alignment = alignof(T);
};

template <>
struct message_traits<void> {
  static constexpr usize bytes = 0;
  static constexpr usize alignment = 1;
};

/// A task's inputs. It is no `cuda::std::span`, whose header alone would add two seconds to a compile.
template <class T>
class input_span {
 public:
  INTERBLOCK_DEVICE input_span(const block_group& block, T* first, usize count)
      : launch_(access::view(block)), first_(first), count_(count) {}

  [[nodiscard]] INTERBLOCK_HOST_DEVICE T* data() const { return first_; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE usize size() const { return count_; }
  [[nodiscard]] INTERBLOCK_DEVICE bool empty() const { return count_ == 0; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE T* begin() const { return first_; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE T* end() const { return first_ + count_; }
  [[nodiscard]] INTERBLOCK_DEVICE T& front() const { return (*this)[0]; }
  [[nodiscard]] INTERBLOCK_DEVICE T& back() const { return (*this)[count_ - 1]; }

  /// Past the end it logs a fault, and gives the place of the first.
  INTERBLOCK_DEVICE T& operator[](usize i) const {
    if (INTERBLOCK_LIKELY(i < count_)) return first_[i];
    raise(thread_group{launch_}, {fault_kind::out_of_range, inputs_object, i, count_});
    return *first_;
  }

 private:
  launch_view launch_;
  T* first_;
  usize count_;
};

/// Valid for one round of the loop.
template <class T, class Runner>
class running_task {
 public:
  INTERBLOCK_DEVICE explicit running_task(Runner& runner) : runner_(runner) {}

  [[nodiscard]] INTERBLOCK_DEVICE int id() const { return static_cast<int>(runner_.id()); }
  [[nodiscard]] INTERBLOCK_DEVICE int kind() const { return static_cast<int>(runner_.kind()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return runner_.word(); }

  /// The time step, from 0. In a dataflow that does not stream it is always 0.
  [[nodiscard]] INTERBLOCK_DEVICE int step() const { return static_cast<int>(runner_.time_step()); }

  /// Waits for the task's inputs and joins. The whole block calls it, and it is a barrier of the block. If it gives
  /// up, the block ends.
  /// Sees: `inputs()`; in an ordered flow also all writes of all tasks that this one comes after.
  INTERBLOCK_DEVICE void wait(const block_group& block) const {
    note_call(block, "task.wait");
    runner_.wait();
  }

  /// The outputs of the task's inputs, side by side in the order given. Their number is known from the start; the
  /// values may be read between `wait` and `finish`.
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto inputs() const {
    static_assert(!standard::is_void_v<T>, "the tasks of a dataflow<void> have no messages");
    return input_span<const T>{runner_.block(), reinterpret_cast<const T*>(runner_.inputs()), runner_.input_count()};
  }

  /// The task's message, in shared memory and not initialised. Any threads write it, at any time before `finish`.
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto& output() const {
    static_assert(!standard::is_void_v<T>, "the tasks of a dataflow<void> have no messages");
    return *reinterpret_cast<T*>(runner_.output());
  }

  /// Hands the output on. The whole block calls it. It is a barrier of the block, and waits for no other block.
  INTERBLOCK_DEVICE void finish(const block_group& block) const {
    note_call(block, "task.finish");
    runner_.finish();
  }

 private:
  Runner& runner_;
};

template <class T, class Runner>
class task_range {
 public:
  struct sentinel {};
  struct iterator {
    Runner& runner;

    INTERBLOCK_DEVICE running_task<T, Runner> operator*() const {
      runner.start_task();
      return running_task<T, Runner>{runner};
    }
    INTERBLOCK_DEVICE void operator++() const { runner.leave_task(); }
    // The search stands here, and not in both `begin` and `++`, so that the kernel has one copy of its code.
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return runner.find_task(); }
  };

  template <class Block, class View>
  INTERBLOCK_DEVICE task_range(const Block& block, const View& flow) : runner_(block, flow) {}

  INTERBLOCK_DEVICE iterator begin() { return {runner_}; }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  Runner runner_;
};

/// In a plain loop the compiler knows the phase at every call, and the checks on it cost nothing.
enum class task_phase : u32 { started, ready, finished, done };

INTERBLOCK_DEVICE fault_site unfinished(u32 task) { return {fault_kind::unfinished_task, 0, task, 0, 0, task}; }

/// Messages lie side by side from a 16-byte boundary, so the lowest set bit of their size is their alignment.
template <usize Bytes>
using slot_pieces = pieces<Bytes, Bytes == 0 ? 8 : Bytes & (~Bytes + 1)>;

/// Whether the block has entered the flow's `own` workspace. In a kernel that is right, the compiler can tell.
INTERBLOCK_DEVICE bool is_entered(const block_group& block, const workspace_ref& own) {
  return access::view(own).base == access::view(block).workspace.base;
}

INTERBLOCK_DEVICE void require_flow(const block_group& block, const workspace_ref& own, u32 bytes) {
  if (!is_entered(block, own)) abandon(block, {fault_kind::foreign_workspace, 0, 0});
  require_shared(block, 0, bytes);
}

}  // namespace interblock::detail
