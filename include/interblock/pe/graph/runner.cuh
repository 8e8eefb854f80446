// One block's way through its PE's list. graph/run/task_loop.cuh says when each of the public calls is made.
//
// The block draws entries by tickets, and carries out sends and joins where the kernel does not see them. An entry's
// barrier, a release, its flag, an acquire and the waiter's barrier form one chain, within a PE and between PEs.
//
// A task that cancels says so in its flags. Whatever waits for such a flag is skipped, and says the same in its own.
#pragma once

#include <interblock/graph/run/task_loop.cuh>
#include <interblock/pe/enter.cuh>
#include <interblock/pe/graph/operands.cuh>

namespace interblock::detail {

/// The result of `enter`. Its one duty is to run the loop of tasks.
class pe_flow_member : public pe_block {
 public:
  INTERBLOCK_DEVICE explicit pe_flow_member(const pe_flow_arguments& given)
      : pe_block(given.workspace, given.flow.row_major), object_(given.flow.object), has_tasks_(true) {}
  INTERBLOCK_DEVICE pe_flow_member(const pe_flow_member& other) : pe_block(other), object_(other.object_) {}
  pe_flow_member& operator=(const pe_flow_member&) = delete;

  INTERBLOCK_DEVICE ~pe_flow_member() {
    if (INTERBLOCK_UNLIKELY(has_tasks_)) raise(*this, unfinished(object_, nobody));
  }

  /// Returns whether the loop was yet to run.
  INTERBLOCK_DEVICE bool take_tasks() const {
    const bool had_them = has_tasks_;
    has_tasks_ = false;
    return had_them;
  }

 private:
  u32 object_;
  mutable bool has_tasks_ = false;
};

class pe_runner {
 public:
  using member = pe_flow_member;

  INTERBLOCK_DEVICE pe_runner(const member& block, const pe_flow_arguments& given) : block_(block), given_(given) {
    if (access::view(block).workspace.base != given.workspace.base) abandon(block_, {fault_kind::foreign_workspace});
    if (!block.take_tasks()) abandon(block_, unfinished(object(), nobody));
    platform::for_checker([&](auto checker) {
      checker.guard({given.flow.copies, given.flow.copy_bytes, 1, 0, "a copy from another PE"});
    });
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 object() const { return given_.flow.object; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return entry_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return entry_.kind; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return entry_.word; }
  [[nodiscard]] static INTERBLOCK_DEVICE u32 time_step() { return 0; }

  [[nodiscard]] INTERBLOCK_DEVICE pe_operands operands() const { return {block_, given_, entry_}; }
  [[nodiscard]] static INTERBLOCK_DEVICE pe_operands::no_lookups lookups() { return {}; }
  static INTERBLOCK_DEVICE void require_operands() {}

  /// Any threads may call it.
  INTERBLOCK_DEVICE void cancel(u32 value, bool has_finished) {
    if (!entry_.may_cancel || has_finished)
      abandon(block_, {fault_kind::unfinished_task, flow_fault::undeclared_cancel, object(), id(), 0, 0, nobody, id()});
    platform::for_checker([](auto checker) { checker.cancel_task(); });
    note_cancel(access::view(block_), ~(u64{id()} << 32 | value));
    is_skipped_ = true;
  }

  INTERBLOCK_DEVICE bool find_task() {
    while (draw()) {
      if (entry_.is == pe_entry::task && !entry_.waits_first) return true;
      await(block_);
      entry_.awaits = 0;  // the kernel's wait is only a barrier
      is_skipped_ = block_.any(is_skipped_);
      if (entry_.is == pe_entry::task && !is_skipped_) return true;
      if (entry_.is == pe_entry::send && !is_skipped_) send();
      signal();
    }
    return false;
  }

  INTERBLOCK_DEVICE void start_task() const {
    platform::for_checker([&](auto checker) { operands().describe(checker); });
  }

  INTERBLOCK_DEVICE void wait() { static_cast<void>(wait_as(block_)); }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_as(const Group& group) {
    const bool ok = await(group);
    if (ok) platform::for_checker([](auto checker) { checker.task_is_ready(); });
    return ok;
  }

  static INTERBLOCK_DEVICE void after_group_wait() {}

  INTERBLOCK_DEVICE void publish() {
    platform::for_checker([](auto checker) { checker.end_task(); });
    if (entry_.may_cancel) is_skipped_ = block_.any(is_skipped_);
    signal();
  }

  static INTERBLOCK_DEVICE void leave_task() {}
  static INTERBLOCK_DEVICE void end() {}

 private:
  [[nodiscard]] INTERBLOCK_DEVICE u64* flag(u32 index) const {
    return access::view(block_).zeroed<u64>(given_.flow.zeroed_at + cache_line) + index;
  }

  /// Fetches the block's next entry, if there is one. Relaxed: a ticket carries no data.
  INTERBLOCK_DEVICE bool draw() {
    const launch_view& launch = access::view(block_);
    if (block_.thread_rank() == 0) {
      chaos_delay(launch.epoch, id());
      this_block().ticket = u64{1} + platform::fetch_add_relaxed(launch.zeroed<u32>(given_.flow.zeroed_at), 1);
      show_work();
    }
    const bool has_all_threads = is_whole(block_);  // as in `turn_page`; a branch of its own would cost 5%
    if ((has_all_threads ? this_block().ticket : ~u64{0}) > given_.flow.count)
      return end_block_if(block_, !has_all_threads), false;
    entry_ = given_.flow.entries[this_block().ticket - 1];
    is_skipped_ = false;
    operands().fetch();
    block_.sync();
    return true;
  }

  /// The threads of the group share the entry's awaits. Ends with a barrier.
  template <class Group>
  INTERBLOCK_DEVICE bool await(const Group& group) {
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 i = group.thread_rank(); ok && i < entry_.awaits; i += group.size()) {
      const pe_await input = given_.flow.awaits[entry_.first_await + i];
      const pe_link link{access::view(block_), input.pe};
      const bool is_own = link.own() == input.pe;
      u64* const word = flag(input.flag);
      u64 seen = 0;
      const auto ready = [&] { return (seen = is_own ? platform::load_relaxed(word) : link.read(word)) != 0; };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled, pe_fault::no_input, object(), input.id, 0, 0, input.pe, id()};
      };
      ok = wait_in_thread(group, ready, describe);
      if (is_own) platform::fence_acquire();  // edge "flagged": receives from signal()
      if (!is_own) link.acquire(word);
      is_skipped_ |= seen == pe_flag::skipped_or_cancelled;
    }
    return conclude(group, ok);
  }

  INTERBLOCK_DEVICE void send() const {
    const unchecked_scope unchecked;
    const pe_flow_view& flow = given_.flow;
    pe_link{access::view(block_), entry_.word}.copy(
        block_, operands().lines_to_send(), flow.staging + block_.rank() * flow.staging_bytes, flow.staging_bytes);
  }

  /// Starts with a barrier. If a thread has ended, the entry's results are not whole, and the block ends too.
  INTERBLOCK_DEVICE void signal() const {
    require_whole(block_);
    const u64 value = is_skipped_ ? pe_flag::skipped_or_cancelled : pe_flag::ended;
    INTERBLOCK_NO_UNROLL
    for (u32 i = block_.size() - 1 - block_.thread_rank(); i < entry_.signals; i += block_.size()) {
      const pe_signal target = given_.flow.signals[entry_.first_signal + i];
      const pe_link link{access::view(block_), target.pe};
      chaos_delay(id(), i);
      if (link.own() == target.pe) {
        platform::fence_release();  // edge "flagged": publishes to await()
        platform::store_relaxed(flag(target.flag), value);
      } else {
        link.release();
        link.set(flag(target.flag), value);
      }
    }
  }

  block_group block_;
  const pe_flow_arguments& given_;  // among the kernel's arguments
  pe_entry entry_{};
  bool is_skipped_ = false;  // or has cancelled, as far as this thread knows
};

}  // namespace interblock::detail
