// The loop over a block's tasks, for both kinds of dataflow. It holds the kernel to the order of `wait` and `finish`.
//
// A *runner* does the rest: it knows the block's way through one kind of dataflow, and moves the messages. It has
//
//     find_task()           goes to the next task, or returns false at the end
//     start_task()          comes before the kernel's code for a task
//     wait()                the whole block waits for the task's inputs; it is a barrier
//     wait_as(group)        the same for one smaller group, which learns whether it succeeded
//     after_group_wait()    all threads call it if a smaller group has waited in their place
//     publish()             sends the output, after a barrier
//     leave_task(), end()
#pragma once

#include <interblock/core/detail/shared_memory.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/graph/format/flow_fault.cuh>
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

/// Messages lie side by side from a 16-byte boundary, so the lowest set bit of their size is their alignment.
template <usize Bytes>
using slot_pieces = pieces<Bytes, Bytes == 0 ? 8 : Bytes & (~Bytes + 1)>;

INTERBLOCK_DEVICE fault_site unfinished(u32 object, u32 task) {
  return {fault_kind::unfinished_task, flow_fault::unfinished, object, task, 0, 0, nobody, task};
}

/// Whether the block has entered the flow's `own` workspace. In a kernel that is right, the compiler can tell.
INTERBLOCK_DEVICE bool is_entered(const block_group& block, const workspace_ref& own) {
  return access::view(own).base == access::view(block).workspace.base;
}

/// Ends the block unless it has entered that workspace, and has the flow's shared memory.
INTERBLOCK_DEVICE void require_flow(const block_group& block, const workspace_ref& own, u32 object, u32 bytes) {
  if (!is_entered(block, own)) abandon(block, {fault_kind::foreign_workspace});
  require_shared(block, bytes, {}, object);
}

/// Lets any number of groups smaller than the block wait for a task. Only one of them may fill the task's slots, so the
/// first to come claims the task and waits for its inputs, and the others wait for that group. Any of them may give up
/// and skip its share of the output, so each leaves word of that for `finish`.
///
/// The three words name a task by its number among those of the block for which groups wait, and so need no clearing.
/// They lie in `block_state`, which `enter` zeroes.
class group_waits {
 public:
  template <class Group, class Wait>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait(const Group& group, Wait wait_for_inputs) const {
    const bool leads = group.thread_rank() == 0;
    bool ok = false;
    if (from_first<u32>(group, leads ? platform::exchange_shared(&this_block().claimed, number_) : 0) != number_) {
      ok = wait_for_inputs();
      if (leads && ok) platform::fence_release<scope::block>();  // edge "fetched": publishes the inputs to the others
      if (leads && ok) platform::store_shared(&this_block().completed, number_);
    } else {
      // Progress: the first group is running. If its wait gives up, the abort flag ends this one.
      ok = !leads || wait_loop(group, [&] { return has_inputs(); }, unlisted{}, [](u64 /*flags*/) { return false; });
      platform::fence_acquire<scope::block>();  // edge "fetched": receives them
      ok = conclude(group, ok);
    }
    if (!ok) platform::store_shared(&this_block().given_up, number_);
    return ok;
  }

  /// A quick group may have gone on to the next task by the time that another thread asks, but no further.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_inputs() const {
    return platform::fetch_or_shared(&this_block().completed, 0) - number_ <= 2;
  }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_failed() const {
    return platform::fetch_or_shared(&this_block().given_up, 0) == number_;
  }
  INTERBLOCK_DEVICE void next_task() { number_ += 2; }

 private:
  u32 number_ = 1;  // odd, and so never the 0 that the words start with
};

/// Whether a runner has `repeats_task()`, which says that `find_task` would have nothing to do.
template <class Runner>
inline constexpr bool repeats_tasks = false;

/// Whether it has `run_steps` and `recall`, as in graph/run/burst_runner.cuh.
template <class Runner>
inline constexpr bool runs_steps = false;

template <class Runner>
class task_loop {
 public:
  template <class... Arguments>
  INTERBLOCK_DEVICE explicit task_loop(const Arguments&... arguments) : runner(arguments...) {}
  task_loop(const task_loop&) = delete;
  task_loop& operator=(const task_loop&) = delete;

  /// Tasks that were skipped would otherwise go unnoticed if no other block waits for them.
  INTERBLOCK_DEVICE ~task_loop() { phase_ == phase::done ? runner.end() : raise(runner.block(), unfinished()); }

  /// The runner finds a second call of `tasks`, and this finds a second loop over the result of one.
  INTERBLOCK_DEVICE void begin() const {
    if (phase_ == phase::done) abandon(runner.block(), detail::unfinished(runner.object(), nobody));
  }

  INTERBLOCK_DEVICE bool find_task() {
    if (runner.find_task()) return true;
    phase_ = phase::done;
    return false;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool repeats_task() const {
    if constexpr (repeats_tasks<Runner>) {
      return runner.repeats_task();
    } else {
      return false;
    }
  }

  INTERBLOCK_DEVICE void start_task() {
    platform::for_checker([&](auto checker) { checker.name_task(runner.id(), runner.kind()); });
    runner.start_task();
    phase_ = phase::started;
  }

  /// A second wait for a task is only a barrier.
  template <class Group>
  INTERBLOCK_DEVICE bool wait(const Group& group) {
    if constexpr (is_block<Group>) {
      if (phase_ == phase::group_ready) abandon(group, unfinished());  // the other threads would wait anew
      if (phase_ != phase::started) return group.sync(), true;
      runner.wait();
      phase_ = phase::ready;
      return true;
    } else {
      if (phase_ == phase::ready || phase_ == phase::finished) return group.sync(), true;
      phase_ = phase::group_ready;
      return groups_.wait(group, [&] { return runner.wait_as(group); });
    }
  }

  INTERBLOCK_DEVICE void finish() {
    runner.block().sync();  // the output is whole, and the inputs' slots are free
    if (phase_ == phase::finished) return;
    if (phase_ != phase::ready) {
      end_block_if(runner.block(), groups_.has_failed());
      if (!groups_.has_inputs()) abandon(runner.block(), unfinished());
      runner.after_group_wait();
      groups_.next_task();
    }
    runner.publish();
    phase_ = phase::finished;
  }

  INTERBLOCK_DEVICE void leave_task() {
    if (phase_ != phase::finished) abandon(runner.block(), unfinished());
    platform::for_checker([](auto checker) { checker.forget_task(); });
    runner.leave_task();
    phase_ = phase::started;
  }

  /// A runner may send an output long after `finish`, and a late write would then replace the message with no race.
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const {
    if (has_finished()) {
      fault_site site = unfinished();
      site.code = flow_fault::late_output;
      raise(runner.block().thread(), site);
    }
    return runner.output();
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_waited() const { return phase_ != phase::started; }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_finished() const { return phase_ == phase::finished; }

  Runner runner;

 private:
  /// In a plain loop the compiler knows the phase at every call, and the checks on it cost nothing.
  enum class phase : u32 { started, group_ready, ready, finished, done };

  [[nodiscard]] INTERBLOCK_DEVICE fault_site unfinished() const {
    return detail::unfinished(runner.object(), runner.id());
  }

  phase phase_ = phase::started;
  group_waits groups_;
};

}  // namespace interblock::detail
