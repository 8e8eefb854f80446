// One block's way through a streaming dataflow, burst after burst. graph/format/stream_format.cuh defines the terms,
// and graph/run/task_loop.cuh says when each of the public calls is made.
//
// A step of a small task takes only a few machine instructions, so the runner must add almost nothing to it. From one
// step of a task to the next, the runner only moves on to the next pass's slots, which takes a single branch. It does
// all else, sending and receiving too, when it goes from one task to the next.
//
// A task must not overwrite a slot of its ring that another block has yet to read. So each block stores its count of
// finished passes once in a period, and that count is the credit for all rings that the block reads. The count is
// relaxed: each word of a ring has one writer, and a reader counts a pass only once it has seen the tag of every word.
#pragma once

#include <interblock/core/detail/group_scope.cuh>
#include <interblock/graph/run/stream_exchange.cuh>

namespace interblock::detail {

/// The ranges of a block's strands, of the strands that read them, and of its passes. The block needs these only now
/// and then, so they lie in shared memory, which leaves the registers to the kernel.
struct stream_bounds {
  u32 first_strand;
  u32 end_strand;
  u32 first_reader;
  u32 end_reader;
  u32 first_pass;
  u32 end_pass;
};

template <usize Bytes, usize Alignment, bool Ordered>
class stream_runner {
 public:
  INTERBLOCK_DEVICE stream_runner(const block_group& block, const stream_view& flow)
      : block_(block),
        hold_(block),
        flow_(flow),
        exchange_(block, flow,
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
    if (block.any(block.thread_rank() == 0 && !set_bounds(mine))) abandon(block, unfinished(object(), head_.id));
    pass_ = bounds().first_pass - flow.burst;
    end_pass_ = bounds().end_pass;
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

  [[nodiscard]] INTERBLOCK_DEVICE bool repeats_task() const { return step_ != steps_.end_step; }

  /// Stays with the same task for as long as that task has steps left in the burst.
  INTERBLOCK_DEVICE bool find_task() {
    if (INTERBLOCK_LIKELY(repeats_task())) return true;
    if (step_ != 0) send_outputs();
    return start_next_task();
  }

  // The block fetches a task's inputs for a whole burst before the first step, and sends the outputs after the last
  // step. So the calls for a single step have nothing left to do but a barrier.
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
  [[nodiscard]] static INTERBLOCK_DEVICE stream_bounds& bounds() {
    __shared__ stream_bounds shared;
    return shared;
  }

  [[nodiscard]] INTERBLOCK_DEVICE const stream_task& task() const { return flow_.tasks[task_]; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 threads() const { return static_cast<u32>(block_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE bool starts_period() const { return (pass_ & (flow_.period - 1)) == 0; }

  /// The strand's count of finished passes, which is `nobody` once its block has finished them all.
  [[nodiscard]] INTERBLOCK_DEVICE u32* progress(u32 strand) const {
    return access::view(block_).zeroed<u32>(flow_.zeroed_at) + strand * progress_words;
  }

  /// Sends the outputs of the steps that the task has just run, and after its very last step the result for the host.
  INTERBLOCK_DEVICE void send_outputs() const {
    const bool is_last = steps_.end_step == flow_.steps;
    if (head_.ring.mask != 0) exchange_.publish(head_, steps_);
    if constexpr (Bytes != 0) {
      if (INTERBLOCK_UNLIKELY(is_last) && task().mailbox != nobody) {
        exchange_.keep(output_ - flow_.pass_bytes, task().mailbox);
      }
      if (is_last || head_.ring.mask != 0) block_.sync();  // the outputs' slots are free
    }
  }

  /// Goes on to the next task that has steps in this burst or a later one, and waits for the inputs of those steps.
  /// Returns false if there is none. A task is *early* if it has yet to start or still needs initial values, and
  /// *late* if the burst reaches past its last step.
  INTERBLOCK_DEVICE bool start_next_task() {
    bool is_early = false;
    for (;;) {
      if (++task_ >= end_task_) {
        if (!start_burst()) return false;
        task_ = first_task_;
      }
      head_ = task().head;
      is_early = pass_ < head_.lag + task().longest_delay;
      steps_ = {pass_ - head_.lag, pass_ - head_.lag + flow_.burst};
      const bool is_late = steps_.end_step > flow_.steps;
      if (INTERBLOCK_LIKELY(!is_early && !is_late) || clip_steps()) break;
    }
    step_ = steps_.first_step;
    inputs_ = exchange_.slots() + (exchange_.slots_of(step_ + head_.lag) + head_.inputs_at);
    output_ = exchange_.slots() + (exchange_.slots_of(step_ + head_.lag) + head_.output_at);
    if (is_early || head_.ring_inputs() != 0) {
      chaos_delay(pass_, head_.id);
      if (INTERBLOCK_UNLIKELY(is_early)) exchange_.give_initial_values(head_, steps_);
      conclude(block_, exchange_.receive(head_, steps_));
    }
    // The reader's count is for the next period. This load comes last, since the other loads would queue behind it.
    if (task_ == first_task_ && reader_ != nobody && starts_period()) {
      reader_passes_ = platform::load_relaxed(progress(reader_));
    }
    return true;
  }

  /// Leaves out the passes of the burst that lie before the task's first step or after its last. Returns whether any
  /// steps are left.
  INTERBLOCK_DEVICE bool clip_steps() {
    const u32 from = pass_ > head_.lag ? pass_ : head_.lag;
    const u32 end_pass = head_.lag + flow_.steps;
    const u32 to = pass_ + flow_.burst < end_pass ? pass_ + flow_.burst : end_pass;
    steps_ = {from - head_.lag, to - head_.lag};
    return from < to;
  }

  /// One thread works out the block's bounds. Returns false if the block has run its loop before in this launch.
  INTERBLOCK_DEVICE bool set_bounds(const strand_share& mine) const {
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
    bounds() = {mine.first,
                mine.end,
                flow_.strand_table[mine.first].first_reader,
                flow_.strand_table[mine.end].first_reader,
                least_lag & (0 - flow_.period),
                idle ? 0 : most_lag + flow_.steps};
    return idle || platform::load_relaxed(progress(mine.first)) != nobody;
  }

  /// Goes on to the next burst. Returns false once the block has no pass left.
  INTERBLOCK_DEVICE bool start_burst() {
    pass_ += flow_.burst;
    if (INTERBLOCK_UNLIKELY(pass_ >= end_pass_)) {
      store_progress(nobody, bounds().first_strand);
      return false;
    }
    if (starts_period()) compare_progress();
    return true;
  }

  /// Stores `count` as the progress of the block's strands from `from_strand` on.
  INTERBLOCK_DEVICE void store_progress(u32 count, u32 from_strand) const {
    INTERBLOCK_NO_UNROLL
    for (u32 strand = from_strand + block_.thread_rank(); strand < bounds().end_strand; strand += threads()) {
      platform::store_relaxed(progress(strand), count);
    }
  }

  /// Stores the block's progress, and waits until its readers have finished all but the last two periods. Asking them
  /// now would cost a trip to L2. So each thread has loaded the count of its first reader a period ago, and as a rule
  /// that count is high enough already.
  INTERBLOCK_DEVICE void compare_progress() {
    chaos_delay(pass_, 0);
    if (strand_ != nobody) platform::store_relaxed(progress(strand_), pass_);
    const u32 wanted = pass_ < 2 * flow_.period ? 0 : pass_ - 2 * flow_.period;
    if (INTERBLOCK_UNLIKELY(block_.any(has_more_ || (reader_ != nobody && reader_passes_ < wanted)))) {
      store_progress(pass_, bounds().first_strand + threads());
      conclude(block_, await_readers(wanted));
    }
  }

  /// One thread's part of waiting until all readers have finished `wanted` passes. Returns false if a wait gave up.
  [[nodiscard]] INTERBLOCK_DEVICE bool await_readers(u32 wanted) const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = bounds().first_reader + block_.thread_rank(); i < bounds().end_reader; i += threads()) {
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
  stream_exchange<Bytes, Ordered> exchange_;
  u32 first_task_;
  u32 end_task_;
  u32 end_pass_;
  u32 strand_ = nobody;  // the first of the block's strands that this thread looks after
  u32 reader_ = nobody;  // likewise the first of the strands that read the block's rings
  bool has_more_;        // whether there are more strands or readers than threads

  u32 pass_;               // the first of the burst
  u32 reader_passes_ = 0;  // the count of `reader_`, as this thread last saw it
  u32 task_;               // in the table of tasks
  stream_head head_{};
  step_range steps_{};  // of that task in this burst
  u32 step_ = 0;
  u8* inputs_ = exchange_.slots();
  u8* output_ = exchange_.slots();
};

template <usize Bytes, usize Alignment, bool Ordered>
inline constexpr bool repeats_tasks<stream_runner<Bytes, Alignment, Ordered>> = true;

}  // namespace interblock::detail
