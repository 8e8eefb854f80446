// One block's way through a streaming dataflow, burst after burst. graph/format/stream_format.cuh defines the terms,
// and graph/run/task_loop.cuh says when each of the public calls is made.
//
// A task must not overwrite a slot of its ring that another block has yet to read. So each block shows its count of
// finished passes, and that count is the credit for all rings that the block reads. It is relaxed: each word of a ring
// has one writer, and a reader counts a pass only once it has seen the tag of every word.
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
               platform::shared_in_register(aligned_up<Alignment>(allocate_shared(0, flow.shared_bytes)),
                                            this_block().zero)) {
    if (access::view(block).workspace.lacks_residency) abandon(block, {fault_kind::not_resident, {}, object()});
    const strand_share mine{block, flow};
    const stream_strand& first = flow.strand_table[mine.first];
    const stream_strand& end = flow.strand_table[mine.end];
    first_task_ = first.first_task;
    task_ = end_task_ = end.first_task;
    head_.id = flow.tasks[first_task_].head.id;
    require_whole(block);
    if (block.any(block.thread_rank() == 0 && !set_course(mine))) abandon(block, unfinished(object(), head_.id));
    pass_ = course().first_pass - flow.burst;
    end_pass_ = course().end_pass;
    if (const u32 reader = first.first_reader + block.thread_rank(); reader < end.first_reader) {
      reader_ = flow.readers[reader];
    }
    if (const u32 strand = mine.first + block.thread_rank(); strand < mine.end) strand_ = strand;
    has_more_ = mine.end - mine.first > threads() || end.first_reader - first.first_reader > threads();
  }

  [[nodiscard]] INTERBLOCK_DEVICE const block_group& block() const { return block_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 object() const { return flow_.object; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return task().kind; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return task().word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return step_; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return output_; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return inputs_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return head_.inputs(); }

  INTERBLOCK_DEVICE bool find_task() {
    if (INTERBLOCK_LIKELY(step_ != turn_.end_step)) return true;
    if (step_ != 0) end_turn();
    return find_turn();
  }

  // The block has fetched the inputs of a whole turn before its first step, and sends the outputs after its last.
  INTERBLOCK_DEVICE void start_task() const {}
  INTERBLOCK_DEVICE void wait() const { block_.sync(); }
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_as(const Group& group) const {
    return group.sync(), true;
  }
  INTERBLOCK_DEVICE void after_group_wait() const {}
  INTERBLOCK_DEVICE void publish() const {}
  INTERBLOCK_DEVICE void end() const {}

  INTERBLOCK_DEVICE void leave_task() {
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
    return access::view(block_).zeroed<u32>(flow_.zeroed_at) + strand * progress_words;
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
      conclude(block_, links_.receive(head_, turn_));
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
    this_block().spare = 1;  // for ~stream_member()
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
      conclude(block_, await_readers(wanted));
    }
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await_readers(u32 wanted) const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = course().first_reader + block_.thread_rank(); i < course().end_reader; i += threads()) {
      const u32 strand = flow_.readers[i];
      const auto ready = [&] { return platform::load_relaxed(progress(strand)) >= wanted; };
      const auto describe = [&] {
        return fault_site{
            fault_kind::stalled, flow_fault::slow_reader, object(), 0, 0, 0, strand_share::rank_of(flow_, strand)};
      };
      if (!wait_in_thread(block_, ready, describe)) return false;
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
  u32 strand_ = nobody;  // the first of the block's strands that this thread looks after
  u32 reader_ = nobody;  // likewise of the strands that read their rings
  bool has_more_;        // whether there are more strands or readers than threads

  u32 pass_;  // the first of the burst
  u32 reader_passes_ = 0;
  u32 task_;
  stream_head head_{};
  stream_turn turn_{};
  u32 step_ = 0;
  u8* inputs_ = links_.slots();
  u8* output_ = links_.slots();
};

}  // namespace interblock::detail
