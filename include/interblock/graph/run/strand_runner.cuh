// One block's way through a dataflow: it takes strands in order, and carries out the instructions of each.
// graph/run/task_loop.cuh says when each of the public calls is made.
//
// A warp runs about one dependent instruction in four cycles, so every machine instruction between a message's arrival
// and the next send shows in the time of a graph. That is why the runner reads ahead before it waits, and why the usual
// waits have fast paths.
#pragma once

#include <interblock/graph/run/strand_pages.cuh>

namespace interblock::detail {

template <usize Bytes, usize Alignment, bool Ordered>
class strand_runner {
  using cluster = flow_cluster<Bytes, Ordered>;

 public:
  using member = flow_member<cluster>;

  INTERBLOCK_DEVICE strand_runner(const member& block, const flow_workspace<cluster, Alignment>& given)
      : member_(block), block_(block), flow_(given.flow) {
    require_start(block, given);
    slots_ = block.start().slots;
    any_slots_ = block.start().any_slots;
    at_ = page();
    mbarrier_ = own_inbox().mbarriers;
    head_ = block.start().first;
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 object() const { return flow_.object; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return head_.kind(); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return head_.word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return slots_ + head_.output_slot() * u32{Bytes}; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return inputs_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return input_count_; }

  /// Carries out the instructions that the kernel does not see, up to the next task.
  INTERBLOCK_DEVICE bool find_task() {
    locate_inputs();
    if (INTERBLOCK_LIKELY(!head_.control.has(unusual))) return true;
    for (; head_.control.has(unusual); head_ = *at_) {
      if (head_.control.has(control_word::jumps)) {
        if (turn_page()) continue;
        return false;
      }
      u8* overflow = flow_.overflow + u64{links().extra().overflow.start} * Bytes;
      if (head_.control.has(control_word::overflows)) {
        inputs_ = overflow;
        input_count_ = links().extra().overflow.inputs;
        return true;
      }
      links().run_hidden(overflow, own_inbox());
      at_ += head_.control.words();
    }
    locate_inputs();
    return true;
  }

  INTERBLOCK_DEVICE void start_task() {
    read_ahead();
    trace(block_, &trace_record::started);
  }

  INTERBLOCK_DEVICE void wait() {
    const u32 needs = head_.control.bits & (remote_inputs | gathers);
    const bool is_there = fast_paths && look_for_one_remote_input(needs);
    // Gathering ends with a barrier. Any other wait has the barrier here, before it polls.
    if ((needs & gathers) == 0) block_.sync();
    if (needs != 0 && !is_there && !(fast_paths && wait_briefly(needs))) wait_in_general();
    trace(block_, &trace_record::ready);
  }

  /// The threads of a smaller group agree by a vote, and leave `mbarrier_` to `after_group_wait`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_as(const Group& group) const {
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; ok && i < count_remote_inputs(); ++i) {
      const platform::shared_address mbarrier = mbarrier_ + i * cluster::mbarrier_bytes;
      ok = wait_in_thread(
          group, [&] { return platform::try_wait_phase(mbarrier, 0); }, [&] { return missing(mbarrier); });
      cluster::acquire();
    }
    ok = conclude(group, ok) && (!head_.control.has(gathers) ||
                                 exchange<Bytes, Ordered, Group>{group, flow_, head_.control, at_}.gather(slots_));
    trace(group, &trace_record::ready);
    return ok;
  }

  INTERBLOCK_DEVICE void after_group_wait() { mbarrier_ += count_remote_inputs() * cluster::mbarrier_bytes; }

  INTERBLOCK_DEVICE void publish() const {
    links().publish(output(), targets_, own_inbox());
    trace(block_, &trace_record::finished);
  }

  INTERBLOCK_DEVICE void leave_task() {
    at_ = after_;
    head_ = next_;
  }

  INTERBLOCK_DEVICE void end() const { member_.end_tasks(); }

 private:
  static constexpr u32 remote_inputs =
      cluster::exists ? control_word::remote_input | control_word::more_remote_inputs : 0U;
  static constexpr u32 gathers = control_word::receives_mask | control_word::prepares;
  static constexpr u32 unusual = control_word::overflows | control_word::hidden | control_word::jumps;

  [[nodiscard]] INTERBLOCK_DEVICE exchange<Bytes, Ordered> links() const { return {block_, flow_, head_.control, at_}; }
  [[nodiscard]] INTERBLOCK_DEVICE instruction* page() const {
    return reinterpret_cast<instruction*>(slots_ + flow_.slot_bytes);
  }
  [[nodiscard]] INTERBLOCK_DEVICE inbox own_inbox() const { return inbox_at(slots_, flow_); }

  INTERBLOCK_DEVICE void locate_inputs() {
    inputs_ = any_slots_ + u64{head_.input_slot()} * Bytes;
    input_count_ = head_.control.inputs();
  }

  INTERBLOCK_DEVICE void read_ahead() {
    after_ = at_ + head_.control.words();
    next_ = *after_;
    targets_ = links().read_targets();
  }

  /// Fast path: a task with a single remote input looks for it before any branch, since a jump costs more than the
  /// look.
  INTERBLOCK_DEVICE bool look_for_one_remote_input(u32 needs) {
    return cluster::exists && platform::try_wait_phase(mbarrier_, 0, needs == control_word::remote_input) &&
           pass(mbarrier_);
  }

  /// Fast paths for a task that needs only one kind of thing, which comes soon. They return false if it does not.
  INTERBLOCK_DEVICE bool wait_briefly(u32 needs) {
    if (cluster::exists && needs == control_word::remote_input)
      return INTERBLOCK_LIKELY(ends_soon(mbarrier_)) && pass(mbarrier_);
    if (needs <= control_word::receives_mask && links().has_word_per_thread())
      return INTERBLOCK_LIKELY(links().receive_one_word_each(slots_));
    if (cluster::exists && needs == remote_inputs) return wait_briefly_for_remote_inputs();
    if (needs != control_word::prepares) return false;
    if constexpr (Bytes == 0) return INTERBLOCK_LIKELY(links().await_one_join_each());
    return (!Ordered || links().extra().awaits == 0) && links().copy_only(slots_);
  }

  /// The last two mbarriers are polled together, since a task of a binary tree has just those.
  INTERBLOCK_DEVICE bool wait_briefly_for_remote_inputs() {
    const platform::shared_address last = mbarrier_ + links().extra().more_mbarriers * cluster::mbarrier_bytes;
    platform::shared_address at = mbarrier_;
    INTERBLOCK_NO_UNROLL
    while (at + cluster::mbarrier_bytes != last && ends_soon(at)) at += cluster::mbarrier_bytes;
    const auto both = [&] { return platform::try_wait_phase(last, 0, platform::try_wait_phase(at, 0)); };
    return INTERBLOCK_LIKELY(at + cluster::mbarrier_bytes == last && poll_briefly(both)) && pass(last);
  }

  INTERBLOCK_DEVICE void wait_in_general() {
    INTERBLOCK_NO_UNROLL
    for (u32 left = count_remote_inputs(); left != 0; --left) {
      cluster::wait(block_, mbarrier_, [&] { return missing(mbarrier_); });
      pass(mbarrier_);
    }
    if (head_.control.has(gathers) && INTERBLOCK_UNLIKELY(!(fast_paths && links().receive_one_batch_each(slots_))))
      links().gather(slots_);
    // Reading both again lets the code above have their registers.
    head_ = *at_;
    read_ahead();
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 count_remote_inputs() const {
    if (!head_.control.has(remote_inputs)) return 0;
    return head_.control.has(control_word::more_remote_inputs) ? links().extra().more_mbarriers + 1 : 1;
  }

  static INTERBLOCK_DEVICE bool ends_soon(platform::shared_address mbarrier) {
    return poll_briefly([&] { return platform::try_wait_phase(mbarrier, 0); });
  }

  /// Takes the messages up to that of `mbarrier` as received.
  INTERBLOCK_DEVICE bool pass(platform::shared_address mbarrier) {
    cluster::acquire();
    mbarrier_ = mbarrier + cluster::mbarrier_bytes;
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site missing(platform::shared_address mbarrier) const {
    const auto number = static_cast<u32>(mbarrier - own_inbox().mbarriers) / cluster::mbarrier_bytes;
    return {fault_kind::stalled, flow_fault::no_remote_input, object(), number, 0, 0, nobody, id()};
  }

  INTERBLOCK_DEVICE bool turn_page() { return detail::turn_page(block_, flow_, id(), page(), at_); }

  template <class Group>
  INTERBLOCK_DEVICE void trace(const Group& group, u64 trace_record::* moment) const {
    trace_task(group, flow_, id(), moment);
  }

  const member& member_;
  block_group block_;
  flow_view flow_;
  u8* slots_;  // the page follows them
  const u8* any_slots_;
  const instruction* at_;  // in the page
  const instruction* after_ = nullptr;
  platform::shared_address mbarrier_;  // the next to wait at
  const u8* inputs_ = nullptr;
  u32 input_count_ = 0;
  instruction head_{}, next_{};  // copies of `*at_` and `*after_`
  typename exchange<Bytes, Ordered>::targets targets_{};
};

}  // namespace interblock::detail
