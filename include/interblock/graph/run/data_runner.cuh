// One block's way through a graph with arrays. graph/run/task_loop.cuh says when each of the public calls is made.
//
// A task that cancels the launch lowers the cancel word to its id, and then publishes as usual, but behind a fence. A
// task that depends on it is *guarded*: the runner waits for its inputs before the kernel sees it, and looks at the
// cancel word. If an earlier task has cancelled, the runner publishes in the kernel's place. So no block ever waits in
// vain, all earlier tasks run, and no task starts on the results of one that gave up.
//
// All threads of a block take the same way through its instructions, but ptxas cannot tell that behind a poll. It would
// then treat the kernel's own code as divergent too, which slows each barrier there. So every poll in `find_task` and
// `wait` ends on a vote of the warp or with a barrier, and what decides the way passes through `same_in_warp`.
#pragma once

#include <interblock/graph/run/data_receiver.cuh>
#include <interblock/graph/run/data_sender.cuh>
#include <interblock/graph/run/operand_finder.cuh>
#include <interblock/graph/run/quick_draw.cuh>

namespace interblock {
namespace detail {

/// The `Walk` is that of graph/run/single_walk.cuh or graph/run/step_walk.cuh.
template <class Walk>
class data_runner {
  using cluster = typename Walk::cluster;
  using clock = typename Walk::clock_type;

 public:
  using member = flow_member<cluster>;

  INTERBLOCK_DEVICE data_runner(const member& block, const typename Walk::workspace& given)
      : member_(block), block_(block), flow_(Walk{given}.flow()), arrays_(given.arrays), walk_(given) {
    require_start(block, given);
    slots_ = platform::block_address_of(block.start().slots);
    any_slots_ = const_cast<u8*>(block.start().any_slots);
    mbarrier_ = own_inbox().mbarriers;
    if (block_.thread_rank() == 0) operands().no_operand() = {};
    walk_.begin(block_, page());
    block_.sync();
    go_to(page());
    walk_.mark_uniform();
    share_ = quick_share::of(block_, arrays_.are_aligned != 0);
    platform::for_checker(
        [&](auto checker) { checker.guard({slots() + lowest_slot, flow_.slot_bytes - lowest_slot, 1, 0, nullptr}); });
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 object() const { return flow_.object; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return head_.kind(); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return head_.word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return walk_.step(); }

  /// The task's operands. What it asks of them in vain is noted in `lookups()`.
  [[nodiscard]] INTERBLOCK_DEVICE operand_finder<Walk> operands() const {
    return {walk_, table(), slots(), any_slots_ + walk_.slot_offset()};
  }
  [[nodiscard]] INTERBLOCK_DEVICE operand_lookups& lookups() { return lookups_; }

  /// Fails the launch and ends the thread, if it has asked for an operand that is not there.
  INTERBLOCK_DEVICE void require_operands() const {
    if (INTERBLOCK_UNLIKELY(!lookups_.have_succeeded())) abandon(block_, lookups_.failure(table(), object(), id()));
  }

  /// Any threads may call it. Relaxed: `publish` has the fence.
  INTERBLOCK_DEVICE void cancel(u32 value, bool has_finished) const {
    if (!head_.control.has(data_flag::may_cancel) || has_finished)
      abandon(block_, {fault_kind::unfinished_task, flow_fault::undeclared_cancel, object(), id(), 0, 0, nobody, id()});
    platform::for_checker([](auto checker) { checker.cancel_task(); });
    walk_.note_cancel(block_);
    const u64 mine = ~(u64{id()} << 32 | value);
    INTERBLOCK_NO_UNROLL
    for (u64 expected = 0, seen = 0; expected < mine; expected = seen) {
      seen = platform::compare_exchange_relaxed(cancel_word(), expected, mine);
      if (seen == expected) break;
    }
  }

  INTERBLOCK_DEVICE bool find_task() {
    if (INTERBLOCK_LIKELY(!needs_runner())) return true;
    if (head_.control.has(control_word::jumps) && draws_quickly()) {
      const bool has_all_threads = enter_drawn_strand();
      if (INTERBLOCK_LIKELY(has_all_threads & !needs_runner())) return true;
      end_block_if(block_, !has_all_threads);
    }
    return is_at_task(reach_task());
  }

  INTERBLOCK_DEVICE void start_task() {
    first_receive_ = receiver().receives_quickly(share_) ? receiver().start_quickly(share_) : word_poll<true>{};
    first_send_ = sender().quick_send(share_);
    note_start();
  }

  INTERBLOCK_DEVICE void wait() {
    const bool has_gathered = all_agree(gather_briefly());
    if (!has_gathered | has_remote_inputs()) {  // one jump over both
      if (INTERBLOCK_UNLIKELY(!has_gathered)) {
        require_operands();
        gather(block_);
        first_send_ = sender().quick_send(share_);  // again, which lets the code above have those registers
      }
      wait_for_remote_inputs();
    }
    platform::for_checker([](auto checker) { checker.task_is_ready(); });
    trace(block_, &trace_record::ready);
  }

  /// The threads of a smaller group agree by a vote, and leave `mbarrier_` to `after_group_wait`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_as(const Group& group) const {
    require_operands();
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; ok && i < count_remote_inputs(); ++i) {
      const platform::shared_address mbarrier = mbarrier_ + i * data_cluster::mbarrier_bytes;
      ok = wait_in_thread(
          group, [&] { return platform::try_wait_phase(mbarrier, 0); }, [&] { return missing(mbarrier); });
      acquire_remote_stores();
    }
    ok = conclude(group, ok) && (!head_.control.has(data_flag::gathers) || gather(group));
    if (ok) platform::for_checker([](auto checker) { checker.task_is_ready(); });
    trace(group, &trace_record::ready);
    return ok;
  }

  INTERBLOCK_DEVICE void after_group_wait() {
    require_operands();
    mbarrier_ += count_remote_inputs() * data_cluster::mbarrier_bytes;
  }

  INTERBLOCK_DEVICE void publish() {
    next_at_ = at_ + walk_.bytes_to_next(head_);
    next_ = *platform::pointer_to<instruction>(next_at_);
    platform::for_checker([](auto checker) { checker.end_task(); });
    draw_ = {};  // so that the old ticket takes no register during the task
    sender().publish(share_, first_send_, own_inbox(), walk_, table(), [&] {
      if (draws_quickly()) draw_.start(block_, list_pages(flow_, arrays_), id());
    });
    trace(block_, &trace_record::finished);
  }

  INTERBLOCK_DEVICE void leave_task() {
    at_ = next_at_;
    head_ = next_;
    if (walk_.starts_over(head_)) go_to(page());
  }

  INTERBLOCK_DEVICE void end() const { member_.end_tasks(); }

 protected:
  INTERBLOCK_DEVICE void note_start() {
    lookups_ = {};
    trace(block_, &trace_record::started);
    platform::for_checker([&](auto checker) { operands().describe(checker); });
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE data_links<clock, Group> links(const Group& group) const {
    return {group, walk_.clock(), flow_, arrays_, head_.control, at(), at_ + instruction_bytes(head_), slots()};
  }
  [[nodiscard]] INTERBLOCK_DEVICE data_receiver<clock, block_group> receiver() const {
    return data_receiver{links(block_)};
  }
  [[nodiscard]] INTERBLOCK_DEVICE data_sender<clock> sender() const { return data_sender{links(block_)}; }
  [[nodiscard]] INTERBLOCK_DEVICE operand_table table() const { return {at(), arrays_}; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* slots() const { return platform::untraced_pointer_to<u8>(slots_); }
  [[nodiscard]] INTERBLOCK_DEVICE instruction* page() const {
    return reinterpret_cast<instruction*>(slots() + flow_.slot_bytes);
  }
  [[nodiscard]] INTERBLOCK_DEVICE inbox own_inbox() const { return inbox_at(slots(), flow_); }
  [[nodiscard]] INTERBLOCK_DEVICE u64* cancel_word() const {
    return access::view(block_).zeroed<u64>(flow_.zeroed_at + cancel_word_at * sizeof(u32));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const instruction* at() const {
    return platform::untraced_pointer_to<instruction>(at_);
  }
  INTERBLOCK_DEVICE void go_to(const instruction* target) {
    at_ = platform::block_address_of(target);
    head_ = *target;
  }

  /// A barrier that returns whether `holds` is true in all threads.
  [[nodiscard]] INTERBLOCK_DEVICE bool all_agree(bool holds) const {
    return !platform::same_in_warp(block_.any(!holds));
  }

  /// A barrier behind the runner's own work. Returns whether the block `has_task`.
  INTERBLOCK_DEVICE bool is_at_task(bool has_task) {
    if (!all_agree(has_task)) return false;
    at_ = platform::same_in_warp(at_);
    head_ = {platform::same_in_warp(head_.id),
             platform::same_in_warp(head_.word),
             {platform::same_in_warp(head_.control.bits)},
             platform::same_in_warp(head_.places)};
    walk_.mark_uniform();
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool needs_runner() const {
    return head_.control.has(control_word::jumps | control_word::hidden | data_flag::guarded);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool draws_quickly() const {
    return Walk::draws_strands && quick_draw::applies(head_.control, share_, flow_, arrays_);
  }

  /// Ends the draw that `publish` has started. The barrier passes on what the first warp has acquired. Returns
  /// whether the block still has all its threads.
  INTERBLOCK_DEVICE bool enter_drawn_strand() {
    instruction* const half = quick_draw::other_half(list_pages(flow_, arrays_), page(), at());
    if (share_.warp == 0 && __ballot_sync(all_lanes, 1) == all_lanes) {
      draw_.fetch(block_, list_pages(flow_, arrays_), half);
      go_to(half);
      const u32 done = receiver().finds_counters_reached() ? u32{data_flag::awaits} : 0;
      __syncwarp();
      if (share_.lane == 0) half->control.bits = head_.control.bits & ~done;
    }
    const bool has_all_threads = is_whole(block_);
    return go_to(half), has_all_threads;
  }

  /// Carries out the instructions that the kernel does not see, up to the next task. Returns false if there is none.
  INTERBLOCK_DEVICE bool reach_task() {
    do {
      if (head_.control.has(control_word::jumps)) {
        const instruction* target = at();
        if (!walk_.follow(block_, head_, page(), target)) return false;
        go_to(target);
        continue;
      }
      if (head_.control.has(data_flag::gathers)) gather(block_);
      wait_for_remote_inputs();
      head_.control.bits &= ~(data_flag::gathers | data_flag::remote_inputs);  // the kernel's wait is only a barrier
      if (!head_.control.has(control_word::hidden) && !skips_task()) break;
      block_.sync();
      sender().publish_unseen(own_inbox());
      go_to(platform::pointer_to<instruction>(at_ + walk_.bytes_to_next(head_)));
    } while (needs_runner());
    return true;
  }

  template <class Group>
  INTERBLOCK_DEVICE void trace(const Group& group, u64 trace_record::* moment) const {
    trace_task(group, flow_, walk_.trace_index(id()), moment, time_step());
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_remote_inputs() const {
    return cluster::exists && head_.control.has(data_flag::remote_inputs);
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 count_remote_inputs() const {
    return has_remote_inputs() ? links(block_).counts().mbarriers : 0;
  }

  static INTERBLOCK_DEVICE void acquire_remote_stores() {
    platform::fence_acquire_shared();  // edge "landed": receives the words of each move that has arrived
  }

  template <class Group>
  INTERBLOCK_DEVICE bool gather(const Group& group) const {
    const unchecked_scope unchecked;
    return data_receiver{links(group)}.gather();
  }

  /// Returns false if the thread has not found all its operands, if the task's inputs do not come soon, and for the
  /// tasks that have no fast path.
  [[nodiscard]] INTERBLOCK_DEVICE bool gather_briefly() const {
    const unchecked_scope unchecked;
    bool ok = fast_paths & lookups_.have_succeeded();
    if (fast_paths && !receiver().is_quick(share_)) {
      ok &= receiver().gather_briefly(share_);
    } else if (receiver().receives_quickly(share_)) {
      ok &= receiver().finish_quickly(first_receive_);
    }
    return ok;
  }

  /// Each warp waits for itself, so as a rule no barrier lies between a remote store and the task.
  INTERBLOCK_DEVICE void wait_for_remote_inputs() {
    if (!has_remote_inputs()) return;
    const u32 few = (head_.control.bits & data_flag::remote_inputs) / data_flag::remote_input;
    if (fast_paths && few <= 2 && data_cluster::wait_briefly(block_, mbarrier_, /*and_next=*/few == 2)) {
      mbarrier_ += few * data_cluster::mbarrier_bytes;
    } else {
      INTERBLOCK_NO_UNROLL
      for (u32 i = 0; i < count_remote_inputs(); ++i) {
        const platform::shared_address mbarrier = mbarrier_ + i * data_cluster::mbarrier_bytes;
        data_cluster::wait(block_, mbarrier, [&] { return missing(mbarrier); });
      }
      block_.sync();
      mbarrier_ += count_remote_inputs() * data_cluster::mbarrier_bytes;
    }
    acquire_remote_stores();
  }

  /// For a guarded task whose inputs are there: whether an earlier task has cancelled.
  INTERBLOCK_DEVICE bool skips_task() {
    platform::fence_acquire();  // edge "cancelled": receives the cancel word, through whichever word this thread polled
    block_.sync();
    const auto has_cancelled = [&] {
      return ~platform::load_relaxed(cancel_word()) >> 32 < id() && walk_.is_cancel_current(block_);
    };
    if (!block_.any(block_.thread_rank() == 0 && has_cancelled())) return false;
    head_.control.bits |= data_flag::may_cancel;  // the tasks behind this one must learn of it too
    trace(block_, &trace_record::started);
    trace(block_, &trace_record::ready);
    trace(block_, &trace_record::finished);
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site missing(platform::shared_address mbarrier) const {
    const auto number = static_cast<u32>(mbarrier - own_inbox().mbarriers) / data_cluster::mbarrier_bytes;
    return {fault_kind::stalled,
            flow_fault::no_remote_input,
            object(),
            number,
            0,
            0,
            static_cast<u32>(program_choice::paths),
            id()};
  }

  const member& member_;
  block_group block_;
  flow_view flow_;
  const arrays_view& arrays_;  // among the kernel's arguments
  Walk walk_;
  quick_share share_{};
  quick_draw draw_;
  platform::shared_address slots_;  // the page follows them
  u8* any_slots_;
  platform::shared_address at_{};      // in the page
  platform::shared_address mbarrier_;  // the next to wait at
  platform::shared_address next_at_{};
  instruction head_{}, next_{};  // copies of the instructions at `at_` and `next_at_`
  word_poll<true> first_receive_{};
  move first_send_{};
  operand_lookups lookups_;
};

}  // namespace detail

/// The `enter` of a kernel whose tasks declare their data. Keep the result to the end of the kernel.
template <class Cluster>
[[nodiscard]] INTERBLOCK_DEVICE detail::flow_member<Cluster> enter(const detail::arrays_workspace<Cluster>& given) {
  detail::guard_arrays(given.arrays);
  if (Cluster::exists && detail::thread_in_block() == 0) detail::chosen_program() = given.arrays.program;
  return enter<Cluster, sizeof(detail::u128)>(given);
}

}  // namespace interblock
