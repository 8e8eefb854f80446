// One block's way through a dataflow: it takes strands in order, and steps through each.
#pragma once

#include <interblock/graph/run/flow_entry.cuh>

namespace interblock::detail {

template <usize Bytes, usize Alignment, bool Ordered>
class strand_runner {
  using band = flow_band<Bytes, Ordered>;

 public:
  using member = flow_member<band>;

  INTERBLOCK_DEVICE strand_runner(const member& block, const flow_door<band, Alignment>& door)
      : member_(block), block_(block), flow_(door.flow) {
    // One branch on the way to the first task.
    const bool entered = is_entered(block, door);
    const bool has_room = platform::dynamic_shared_bytes() >= flow_.shared_bytes;
    const bool has_tasks = block.has_tasks();
    if (INTERBLOCK_UNLIKELY(!(entered & has_room & has_tasks))) {
      require_flow(block, door, flow_.shared_bytes);
      abandon(block, unfinished(nobody));
    }
    slots_ = block.start().slots;
    any_slots_ = block.start().any_slots;
    at_ = page();
    gate_ = memory().gates;
    head_ = block.start().first;
  }

  strand_runner(const strand_runner&) = delete;
  strand_runner& operator=(const strand_runner&) = delete;

  /// Tasks that were skipped would otherwise go unnoticed if no other strand waits for them.
  INTERBLOCK_DEVICE ~strand_runner() {
    phase_ == task_phase::done ? member_.end_tasks() : raise(block_, unfinished(id()));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return head_.kind(); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return head_.word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return slots_ + head_.output_slot() * u32{Bytes}; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return inputs_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return input_count_; }

  INTERBLOCK_DEVICE void wait() {
    if (phase_ != task_phase::started) return block_.sync();
    const u32 needs = head_.control.bits & (gates | gathers);
    // Gathering ends with a barrier. Any other wait has it first, where it does not lengthen the hand-off.
    if ((needs & gathers) == 0) block_.sync();
    // One look at a single gate comes first, since a jump costs more than it does.
    const bool open = band::exists && platform::try_wait_phase(gate_, 0, needs == step_control::gated);
    if (open) pass_gate(gate_);
    if (needs != 0 && !open) wait_for_inputs(needs);
    phase_ = task_phase::ready;
    trace(&trace_record::ready);
  }

  INTERBLOCK_DEVICE void finish() {
    if (phase_ == task_phase::finished) return block_.sync();
    if (phase_ != task_phase::ready) abandon(block_, unfinished(id()));
    block_.sync();  // the output is whole, and the inputs' slots are free
    links().publish(output(), targets_, memory());
    phase_ = task_phase::finished;
    trace(&trace_record::finished);
  }

  INTERBLOCK_DEVICE void leave_task() {
    if (phase_ != task_phase::finished) abandon(block_, unfinished(id()));
    at_ = after_;
    head_ = next_;
    phase_ = task_phase::started;
  }

  /// Carries out the steps that the kernel does not see, up to the next task. False at the end of the flow.
  INTERBLOCK_DEVICE bool find_task() {
    read_step();
    if (INTERBLOCK_LIKELY(!head_.control.has(unusual))) return true;
    for (; head_.control.has(unusual); head_ = *at_) {
      if (head_.control.has(step_control::turns)) {
        if (turn_page()) continue;
        phase_ = task_phase::done;
        return false;
      }
      u8* spill = flow_.spill + u64{links().extra().spill.start} * Bytes;
      if (head_.control.has(step_control::spilled)) {
        inputs_ = spill;
        input_count_ = links().extra().spill.inputs;
        return true;
      }
      if (head_.control.has(step_control::sends)) {
        links().blank();
      } else if (band::exists && !Ordered && head_.control.has(step_control::pushes)) {
        links().forward(memory());
      } else {
        links().relay(spill);
      }
      at_ += head_.control.words();
    }
    read_step();
    return true;
  }

  INTERBLOCK_DEVICE void start_task() {
    read_ahead();
    phase_ = task_phase::started;
    trace(&trace_record::started);
  }

 private:
  static constexpr u32 gates = band::exists ? step_control::gated | step_control::gated_again : 0U;
  static constexpr u32 gathers = step_control::receives_mask | step_control::prepares;
  static constexpr u32 unusual = step_control::spilled | step_control::hidden | step_control::turns;

  /// Before the wait, since every instruction between a message's arrival and the next send is on the critical path.
  INTERBLOCK_DEVICE void read_ahead() {
    after_ = at_ + head_.control.words();
    next_ = *after_;
    targets_ = links().read_targets();
  }

  /// For the same reason the usual waits have code of their own: gates, or a word or a join for each thread, which
  /// come soon.
  INTERBLOCK_DEVICE void wait_for_inputs(u32 needs) {
    if (band::exists && needs == step_control::gated) {
      if (INTERBLOCK_LIKELY(opens_soon(gate_))) return pass_gate(gate_);
    } else if (needs <= step_control::receives_mask && links().has_word_per_thread()) {
      if (INTERBLOCK_LIKELY(links().receive_at_once(slots_))) return;
    } else if (band::exists && needs == gates) {
      const platform::shared_address last = gate_ + links().extra().more_gates * band::gate_bytes;
      platform::shared_address gate = gate_;
      INTERBLOCK_NO_UNROLL
      while (gate + band::gate_bytes != last && opens_soon(gate)) gate += band::gate_bytes;
      const auto both = [&] { return platform::try_wait_phase(last, 0, platform::try_wait_phase(gate, 0)); };
      if (INTERBLOCK_LIKELY(gate + band::gate_bytes == last && poll_briefly(both))) return pass_gate(last);
    } else if (needs == step_control::prepares) {
      if constexpr (Bytes == 0) {
        if (INTERBLOCK_LIKELY(links().await_at_once())) return;
      } else if (!Ordered || links().extra().awaits == 0) {
        return links().copy_at_once(slots_);
      }
    }
    if (head_.control.has(gates)) wait_at_gates();
    if (head_.control.has(gathers) && INTERBLOCK_UNLIKELY(!links().receive_in_batch(slots_))) links().gather(slots_);
    // Both again, so that the code above can have those registers.
    head_ = *at_;
    read_ahead();
  }

  INTERBLOCK_DEVICE void read_step() {
    inputs_ = any_slots_ + u64{head_.input_slot()} * Bytes;
    input_count_ = head_.control.inputs();
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool leader() const { return block_.thread_rank() == 0; }
  [[nodiscard]] INTERBLOCK_DEVICE exchange<Bytes, Ordered> links() const { return {block_, flow_, head_.control, at_}; }
  [[nodiscard]] INTERBLOCK_DEVICE step* page() const { return reinterpret_cast<step*>(slots_ + flow_.slot_bytes); }

  [[nodiscard]] INTERBLOCK_DEVICE band_memory memory() const { return band_memory_at(slots_, flow_); }

  static INTERBLOCK_DEVICE bool opens_soon(platform::shared_address gate) {
    return poll_briefly([&] { return platform::try_wait_phase(gate, 0); });
  }

  INTERBLOCK_DEVICE void pass_gate(platform::shared_address gate) {
    band::pass();
    gate_ = gate + band::gate_bytes;
  }

  INTERBLOCK_DEVICE void wait_at_gates() {
    INTERBLOCK_NO_UNROLL
    for (u32 left = head_.control.has(step_control::gated_again) ? links().extra().more_gates + 1 : 1; left != 0;
         --left) {
      band::wait_at(block_, gate_, [&] {
        const auto number = static_cast<u32>(gate_ - memory().gates) / band::gate_bytes;
        return fault_site{fault_kind::stalled, 0, gate_element | number, 0, 0, id()};
      });
      pass_gate(gate_);
    }
  }

  /// Ends with a barrier. The barrier after the fetch of a page lies between this read of `scratch` and the next write.
  [[nodiscard]] INTERBLOCK_DEVICE u32 draw_ticket() const {
    if (leader()) {
      const launch_view& launch = access::view(block_);
      chaos_delay(launch.epoch, id());
      this_block().scratch = platform::fetch_add_relaxed(launch.cleared<u32>(0), 1);  // relaxed: it carries no data
    }
    block_.sync();
    return this_block().scratch;
  }

  /// A large flow's messages push its program out of L2. So each strand fetches the page of a later one back,
  /// unless strands are so long that a miss hardly counts.
  INTERBLOCK_DEVICE void prefetch_later_page(u32 strand) const {
    constexpr u32 lead = 2048;
    constexpr u32 most_words = 32;
    const u32 words = flow_.first_page_words;
    const auto word = static_cast<u32>(block_.thread_rank());
    if (flow_.strands - strand > lead && word < words && words <= most_words)
      platform::prefetch(flow_.program + ((strand + lead) * words + word));
  }

  /// Fetches the page that a jump leads to, or the first page of the block's next strand if there is one.
  INTERBLOCK_DEVICE bool turn_page() {
    u32 start = at_->id;
    u32 words = at_->word;
    if (words != 0) {
      block_.sync();  // no thread still reads the old page; below, the ticket's barrier sees to that
    } else {
      const u32 strand = has_block_per_strand(flow_) ? nobody : draw_ticket();
      if (strand >= flow_.strands) return false;
      words = flow_.first_page_words;
      start = strand * words;
      prefetch_later_page(strand);
    }
    fetch_page(flow_, start, words, page(), block_.thread_rank());
    block_.sync();
    at_ = page();
    return true;
  }

  INTERBLOCK_DEVICE void trace([[maybe_unused]] u64 trace_record::* moment) const {
#if defined(INTERBLOCK_TRACE)
    if (!leader()) return;
    trace_record& record = flow_.trace[id()];
    record.*moment = platform::nanoseconds();
    if (moment != &trace_record::finished) return;
    record.epoch = access::view(block_).epoch;
    record.sm = platform::sm_id();
    record.rank = access::view(block_).rank;
#endif
  }

  const member& member_;
  block_group block_;
  flow_view flow_;
  u8* slots_;  // the page follows them
  const u8* any_slots_;
  const step* at_;
  const step* after_ = nullptr;
  platform::shared_address gate_;  // the next to wait at
  const u8* inputs_ = nullptr;
  u32 input_count_ = 0;
  step head_{}, next_{};
  typename exchange<Bytes, Ordered>::targets targets_{};
  task_phase phase_ = task_phase::started;
};

}  // namespace interblock::detail
