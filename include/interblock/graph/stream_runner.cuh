// One block's way through a streaming dataflow, pass after pass.
//
// A ring's credit is its readers' count of finished passes. It is relaxed: each word has one writer, and a reader
// counts a pass only once it has seen the tag of every word.
#pragma once

#include <interblock/graph/stream_exchange.cuh>

namespace interblock::detail {

/// What a block needs only now and then. It lies in shared memory, to leave the registers to the kernel.
struct stream_course {
  u32 first_strand;
  u32 end_strand;
  u32 first_reader;
  u32 end_reader;
  u32 first_pass;
  u32 first_plain;  // the passes in which every task has a step that is neither early nor its last
  u32 end_plain;
  u32 end_pass;
};

/// A block with a single task keeps all that it knows of it in registers. A warp that has its scheduler to itself takes
/// about four cycles for an instruction and thirteen for a branch, so a plain pass has as few of either as it can.
template <usize Bytes, usize Alignment, bool Ordered>
class stream_runner {
 public:
  INTERBLOCK_DEVICE stream_runner(const block_group& block, const stream_view& flow)
      : block_(block),
        flow_(flow),
        links_(block, flow,
               platform::pinned_shared(flow_shared_memory<Alignment>(block, flow.pulse, flow.shared_bytes),
                                       this_block().zero)),
        heart_(platform::cycles()) {
    if (access::view(block).workspace.lacks_residency) abandon(block, {fault_kind::not_resident, 0, 0});
    const strand_share mine{block, flow};
    const stream_strand& first = flow.strand_table[mine.first];
    const stream_strand& end = flow.strand_table[mine.end];
    task_ = flow.tasks + first.first_task;
    head_ = task_->head;
    block.sync();
    if (block.any(block.thread_rank() == 0 && !set_course(mine))) abandon(block, unfinished(head_.id));
    left_ = others_ = end.first_task - first.first_task - 1;
    first_link_ = first.first_link;
    end_link_ = end.first_link;
    pass_ = course().first_pass;
    end_plain_ = course().end_plain;
    links_.aim(first_link_, 1);
    links_.expect(course().first_plain - 1);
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

  [[nodiscard]] INTERBLOCK_DEVICE u32 id() const { return head_.id; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 kind() const { return task_->kind; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 word() const { return task_->word; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return pass_ - head_.lag; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return links_.slots() + head_.output_at; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return links_.slots() + head_.inputs_at; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return head_.inputs(); }

  /// Goes on to the next task that has a step in its pass. False at the end of the flow.
  INTERBLOCK_DEVICE bool find_task() {
    if (INTERBLOCK_LIKELY(pass_ < event_)) return true;
    for (;; advance()) {
      if (left_ == others_ && !start_pass()) return phase_ = task_phase::done, false;
      if (time_step() < flow_.steps) return true;
    }
  }

  INTERBLOCK_DEVICE void start_task() { phase_ = task_phase::started; }

  INTERBLOCK_DEVICE void wait() {
    if (phase_ != task_phase::started) return;
    phase_ = task_phase::ready;
    if (head_.ring_inputs() != 0 || !is_plain()) receive();
    links_.ask_ahead(head_.ring_inputs() != 0 && is_plain(), pass_);
  }

  INTERBLOCK_DEVICE void finish() {
    if (phase_ == task_phase::finished) return;
    if (phase_ != task_phase::ready) abandon(block_, unfinished(head_.id));
    phase_ = task_phase::finished;
    block_.sync();  // the output is whole, and the inputs' slots are free
    if (head_.ring.mask == 0 && is_plain()) return;
    if (INTERBLOCK_LIKELY(head_.ring.mask != 0)) links_.publish(output(), head_.ring, pass_);
    if constexpr (Bytes != 0) {
      if (INTERBLOCK_UNLIKELY(time_step() + 1 == flow_.steps) && task_->mailbox != nobody) {
        links_.keep(output(), task_->mailbox);
      }
      block_.sync();  // the output's slot is free
    }
  }

  INTERBLOCK_DEVICE void leave_task() {
    if (phase_ != task_phase::finished) abandon(block_, unfinished(head_.id));
    advance();
    links_.note_answer(heart_.last_look() & zero_);
  }

 private:
  [[nodiscard]] static INTERBLOCK_DEVICE stream_course& course() {
    __shared__ stream_course shared;
    return shared;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool is_plain() const { return event_ != 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 threads() const { return static_cast<u32>(block_.size()); }

  [[nodiscard]] INTERBLOCK_DEVICE u32* progress(u32 strand) const {
    return access::view(block_).cleared<u32>(0) + strand * progress_words;
  }

  /// Ends with a barrier.
  INTERBLOCK_DEVICE void receive() {
    chaos_delay(pass_, head_.id);
    if (INTERBLOCK_LIKELY(is_plain())) {
      const bool incomplete = block_.any(links_.take_ahead() != 0 || !links_.covers(head_.ring_inputs()));
      if (others_ != 0) {
        const bool wraps = head_.end_link == end_link_;
        links_.aim(wraps ? first_link_ : head_.end_link, wraps ? 1 : 0);
      }
      if (INTERBLOCK_LIKELY(!incomplete)) return;
    }
    settle(block_, links_.gather(*task_, pass_, !is_plain()));
  }

  INTERBLOCK_DEVICE void advance() {
    const bool wraps = left_ == 0;
    pass_ += wraps ? 1 : 0;
    if (others_ != 0) {
      task_ += wraps ? -static_cast<int>(others_) : 1;
      left_ = wraps ? others_ : left_ - 1;
      head_ = task_->head;
    }
    heart_.beat(flow_.pulse);
  }

  /// Returns false if the block has run its loop before in this launch.
  INTERBLOCK_DEVICE bool set_course(const strand_share& mine) const {
    u32 least_lag = nobody;
    u32 most_lag = 0;
    u32 first_plain = 0;
    INTERBLOCK_NO_UNROLL
    for (u32 strand = mine.first; strand < mine.end; ++strand) {
      const stream_strand& row = flow_.strand_table[strand];
      least_lag = row.least_lag < least_lag ? row.least_lag : least_lag;
      most_lag = row.most_lag > most_lag ? row.most_lag : most_lag;
      first_plain = row.first_plain > first_plain ? row.first_plain : first_plain;
    }
    const bool idle = mine.first == mine.end;
    course() = {mine.first,
                mine.end,
                flow_.strand_table[mine.first].first_reader,
                flow_.strand_table[mine.end].first_reader,
                least_lag & (0 - flow_.period),
                first_plain,
                least_lag + flow_.steps - 1,
                idle ? 0 : most_lag + flow_.steps};
    return idle || platform::load_relaxed(progress(mine.first)) != nobody;
  }

  /// Comes before a pass that is not plain, or is the first of its period. False once the block has no pass left.
  INTERBLOCK_DEVICE bool start_pass() {
    bool plain = true;
    if (INTERBLOCK_UNLIKELY(!is_plain() || pass_ >= end_plain_)) {
      if (pass_ >= course().end_pass) {
        show_passes(nobody, course().first_strand);
        return false;
      }
      plain = pass_ >= course().first_plain && pass_ < end_plain_;
    }
    if (INTERBLOCK_LIKELY((pass_ & (flow_.period - 1)) == 0)) keep_pace();
    const u32 next_period = (pass_ | (flow_.period - 1)) + 1;
    event_ = !plain ? 0 : next_period < end_plain_ ? next_period : end_plain_;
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
    if (reader_ != nobody) reader_passes_ = platform::load_relaxed(progress(reader_));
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
      if (!wait_until(block_, flow_.pulse, ready, describe)) return false;
    }
    return true;
  }

  block_group block_;
  stream_view flow_;
  stream_exchange<Bytes, Ordered> links_;
  heartbeat heart_;
  u32 zero_ = this_block().zero;
  u32 others_;  // the block's tasks, less one
  u32 first_link_;
  u32 end_link_;
  u32 end_plain_;
  u32 strand_ = nobody;  // the thread's first of the block's own, and of their readers
  u32 reader_ = nobody;
  bool has_more_;  // of either than threads

  const stream_task* task_;
  u32 left_;  // in the pass, after this task
  u32 pass_;
  u32 event_ = 0;  // the next pass that needs `start_pass`, or 0 during one that is not plain
  u32 reader_passes_ = 0;
  stream_head head_;
  task_phase phase_ = task_phase::started;
};

}  // namespace interblock::detail
