// One block's way through a streaming dataflow, burst after burst.
//
// A ring's credit is its readers' count of finished passes. It is relaxed: each word has one writer, and a reader
// counts a pass only once it has seen the tag of every word.
#pragma once

#include <interblock/core/detail/group_scope.cuh>
#include <interblock/graph/run/stream_exchange.cuh>

namespace interblock::detail {

/// What a block needs only now and then. It lies in shared memory, to leave the registers to the kernel.
struct stream_course {
  u32 first_strand;
  u32 end_strand;
  u32 first_reader;
  u32 end_reader;
  u32 first_pass;
  u32 end_pass;
};

/// Within a turn, a step only moves on to the next pass's slots. All else is done between turns, sending and receiving
/// too, so that a step has one branch of the library's.
template <usize Bytes, usize Alignment, bool Ordered>
class stream_runner {
 public:
  INTERBLOCK_DEVICE stream_runner(const block_group& block, const stream_view& flow)
      : block_(block),
        hold_(block),
        flow_(flow),
        links_(block, flow,
               platform::shared_in_register(aligned_up<Alignment>(last_shared_bytes(flow.shared_bytes)),
                                            this_block().zero)) {
    if (access::view(block).workspace.lacks_residency) abandon(block, {fault_kind::not_resident, 0, 0});
    const strand_share mine{block, flow};
    const stream_strand& first = flow.strand_table[mine.first];
    const stream_strand& end = flow.strand_table[mine.end];
    first_task_ = first.first_task;
    task_ = end_task_ = end.first_task;
    head_.id = flow.tasks[first_task_].head.id;
    require_whole(block);
    if (block.any(block.thread_rank() == 0 && !set_course(mine))) abandon(block, unfinished(head_.id));
    pass_ = course().first_pass - flow.burst;
    end_pass_ = course().end_pass;
    if (const u32 reader = first.first_reader + block.thread_rank(); reader < end.first_reader) {
      reader_ = flow.readers[reader];
    }
    if (const u32 strand = mine.first + block.thread_rank(); strand < mine.end) strand_ = strand;
    has_more_ = mine.end - mine.first > threads() || end.first_reader - first.first_reader > threads();
  }

  stream_runner(const stream_runner&) = delete;
  stream_runner& operator=(const stream_runner&) = delete;

  INTERBLOCK_DEVICE ~stream_runner() {
    if (phase_ != task_phase::done) raise(block_, unfinished(head_.id));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return task().kind; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return task().word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return step_; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return output_; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return inputs_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return head_.inputs(); }

  /// False at the end of the flow.
  INTERBLOCK_DEVICE bool find_task() {
    if (INTERBLOCK_LIKELY(step_ != turn_.end_step)) return true;
    if (step_ != 0) end_turn();
    if (find_turn()) return true;
    phase_ = task_phase::done;
    return false;
  }

  INTERBLOCK_DEVICE void start_task() { phase_ = task_phase::started; }

  INTERBLOCK_DEVICE void wait() {
    if (phase_ == task_phase::started) phase_ = task_phase::ready;
    block_.sync();
  }

  INTERBLOCK_DEVICE void finish() {
    if (phase_ == task_phase::finished) return block_.sync();
    if (phase_ != task_phase::ready) abandon(block_, unfinished(head_.id));
    phase_ = task_phase::finished;
    block_.sync();  // the output is whole, and the inputs' slots are free
  }

  INTERBLOCK_DEVICE void leave_task() {
    if (phase_ != task_phase::finished) abandon(block_, unfinished(head_.id));
    ++step_;
    inputs_ += flow_.pass_bytes;
    output_ += flow_.pass_bytes;
  }

 private:
  [[nodiscard]] static INTERBLOCK_DEVICE stream_course& course() {
    __shared__ stream_course shared;
    return shared;
  }

  [[nodiscard]] INTERBLOCK_DEVICE const stream_task& task() const { return flow_.tasks[task_]; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 threads() const { return static_cast<u32>(block_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE bool starts_period() const { return (pass_ & (flow_.period - 1)) == 0; }

  [[nodiscard]] INTERBLOCK_DEVICE u32* progress(u32 strand) const {
    return access::view(block_).cleared<u32>(0) + strand * progress_words;
  }

  INTERBLOCK_DEVICE void end_turn() const {
    const bool is_last = turn_.end_step == flow_.steps;
    if (head_.ring.mask != 0) links_.publish(head_, turn_);
    if constexpr (Bytes != 0) {
      if (INTERBLOCK_UNLIKELY(is_last) && task().mailbox != nobody) {
        links_.keep(output_ - flow_.pass_bytes, task().mailbox);
      }
      if (is_last || head_.ring.mask != 0) block_.sync();  // the outputs' slots are free
    }
  }

  /// Goes on to the next task that has steps in its burst, and waits for their inputs.
  INTERBLOCK_DEVICE bool find_turn() {
    bool is_early = false;
    for (;;) {
      if (++task_ >= end_task_) {
        if (!start_burst()) return false;
        task_ = first_task_;
      }
      head_ = task().head;
      is_early = pass_ < head_.lag + task().longest_delay;
      turn_ = {pass_ - head_.lag, pass_ - head_.lag + flow_.burst};
      const bool is_late = turn_.end_step > flow_.steps;
      if (INTERBLOCK_LIKELY(!is_early && !is_late) || clip_turn()) break;
    }
    step_ = turn_.first_step;
    inputs_ = links_.slots() + (links_.slots_of(step_ + head_.lag) + head_.inputs_at);
    output_ = links_.slots() + (links_.slots_of(step_ + head_.lag) + head_.output_at);
    if (is_early || head_.ring_inputs() != 0) {
      chaos_delay(pass_, head_.id);
      if (INTERBLOCK_UNLIKELY(is_early)) links_.give_initial_values(head_, turn_);
      settle(block_, links_.receive(head_, turn_));
    }
    // Last, since the block's other loads would queue behind it.
    if (task_ == first_task_ && reader_ != nobody && starts_period()) {
      reader_passes_ = platform::load_relaxed(progress(reader_));
    }
    return true;
  }

  /// Leaves out the passes before the task's first step and after its last. Returns whether any are left.
  INTERBLOCK_DEVICE bool clip_turn() {
    const u32 from = pass_ > head_.lag ? pass_ : head_.lag;
    const u32 end_pass = head_.lag + flow_.steps;
    const u32 to = pass_ + flow_.burst < end_pass ? pass_ + flow_.burst : end_pass;
    turn_ = {from - head_.lag, to - head_.lag};
    return from < to;
  }

  /// Returns false if the block has run its loop before in this launch.
  INTERBLOCK_DEVICE bool set_course(const strand_share& mine) const {
    u32 least_lag = nobody;
    u32 most_lag = 0;
    INTERBLOCK_NO_UNROLL
    for (u32 strand = mine.first; strand < mine.end; ++strand) {
      const stream_strand& row = flow_.strand_table[strand];
      least_lag = row.least_lag < least_lag ? row.least_lag : least_lag;
      most_lag = row.most_lag > most_lag ? row.most_lag : most_lag;
    }
    const bool idle = mine.first == mine.end;
    this_block().scratch = 1;  // for ~stream_member()
    course() = {mine.first,
                mine.end,
                flow_.strand_table[mine.first].first_reader,
                flow_.strand_table[mine.end].first_reader,
                least_lag & (0 - flow_.period),
                idle ? 0 : most_lag + flow_.steps};
    return idle || platform::load_relaxed(progress(mine.first)) != nobody;
  }

  /// False once the block has no pass left.
  INTERBLOCK_DEVICE bool start_burst() {
    pass_ += flow_.burst;
    if (INTERBLOCK_UNLIKELY(pass_ >= end_pass_)) {
      show_passes(nobody, course().first_strand);
      return false;
    }
    if (starts_period()) keep_pace();
    return true;
  }

  INTERBLOCK_DEVICE void show_passes(u32 count, u32 from_strand) const {
    INTERBLOCK_NO_UNROLL
    for (u32 strand = from_strand + block_.thread_rank(); strand < course().end_strand; strand += threads()) {
      platform::store_relaxed(progress(strand), count);
    }
  }

  /// Shows the block's progress, and waits until its readers have finished all but the last two periods. A thread asks
  /// about its first reader a period ahead, and as a rule that answer is enough.
  INTERBLOCK_DEVICE void keep_pace() {
    chaos_delay(pass_, 0);
    if (strand_ != nobody) platform::store_relaxed(progress(strand_), pass_);
    const u32 wanted = pass_ < 2 * flow_.period ? 0 : pass_ - 2 * flow_.period;
    if (INTERBLOCK_UNLIKELY(block_.any(has_more_ || (reader_ != nobody && reader_passes_ < wanted)))) {
      show_passes(pass_, course().first_strand + threads());
      settle(block_, await_readers(wanted));
    }
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await_readers(u32 wanted) const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = course().first_reader + block_.thread_rank(); i < course().end_reader; i += threads()) {
      const u32 strand = flow_.readers[i];
      const auto ready = [&] { return platform::load_relaxed(progress(strand)) >= wanted; };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled, 0, 0, 0, 0, nobody, strand_share::rank_of(flow_, strand),
                          awaiting::reader};
      };
      if (!wait_until(block_, ready, describe)) return false;
    }
    return true;
  }

  block_group block_;
  block_hold hold_;
  stream_view flow_;
  stream_exchange<Bytes, Ordered> links_;
  u32 first_task_;
  u32 end_task_;
  u32 end_pass_;
  u32 strand_ = nobody;  // the thread's first of the block's own, and of their readers
  u32 reader_ = nobody;
  bool has_more_;  // of either than threads

  u32 pass_;  // the first of the burst
  u32 reader_passes_ = 0;
  u32 task_;
  stream_head head_{};
  stream_turn turn_{};
  u32 step_ = 0;
  u8* inputs_ = links_.slots();
  u8* output_ = links_.slots();
  task_phase phase_ = task_phase::started;
};

}  // namespace interblock::detail
