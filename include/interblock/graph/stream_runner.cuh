// One block's way through a streaming dataflow.
//
// A ring's credit is its readers' count of finished passes. It is relaxed: each word has one writer, and a reader counts
// a pass only once it has seen the tag of every word. In an ordered flow a message is fenced as in graph/exchange.cuh.
#pragma once

#include <interblock/core/wait.cuh>
#include <interblock/graph/stream_format.cuh>
#include <interblock/graph/task.cuh>

namespace interblock::detail {

template <usize Bytes, usize Alignment, bool Ordered>
class stream_runner {
  using parts = slot_pieces<Bytes>;
  static constexpr u32 words = parts::count;

 public:
  INTERBLOCK_DEVICE stream_runner(const block_group& block, const stream_view& flow)
      : block_(block), flow_(flow), heart_(platform::cycles()) {
    const launch_view& launch = access::view(block);
    if (launch.workspace.lacks_residency) abandon(block, {fault_kind::not_resident, 0, 0});
    slots_ = platform::pinned_shared(flow_shared_memory<Alignment>(block, flow.shared_bytes), this_block().zero);
    rings_ = launch.cleared<u128>(progress_bytes(flow.strands));
    first_task_ = flow.strand_table[own_strands_.first].first_task;
    end_task_ = flow.strand_table[own_strands_.end].first_task;
    u32 least_lag = nobody;
    u32 most_lag = 0;
    INTERBLOCK_NO_UNROLL
    for (u32 strand = own_strands_.first; strand < own_strands_.end; ++strand) {
      const stream_strand& lags = flow.strand_table[strand];
      least_lag = lags.least_lag < least_lag ? lags.least_lag : least_lag;
      most_lag = lags.most_lag > most_lag ? lags.most_lag : most_lag;
    }
    end_pass_ = first_task_ == end_task_ ? 0 : most_lag + flow.steps;
    next_pass_ = checkpoint_ = least_lag - least_lag % flow.period;
    next_task_ = first_task_;
    next_ = flow.tasks[first_task_];
    ask_ahead(first_poll(next_, next_pass_));
  }

  stream_runner(const stream_runner&) = delete;
  stream_runner& operator=(const stream_runner&) = delete;

  INTERBLOCK_DEVICE ~stream_runner() {
    if (phase_ != task_phase::done) raise(block_, unfinished(head_.id));
  }

  [[nodiscard]] INTERBLOCK_DEVICE const stream_task& head() const { return head_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 time_step() const { return pass_ - head_.lag; }
  [[nodiscard]] INTERBLOCK_DEVICE u8* output() const { return slots_ + head_.output_bytes; }
  [[nodiscard]] INTERBLOCK_DEVICE const u8* inputs() const { return slots_ + head_.input_bytes; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 input_count() const { return head_.inputs(); }

  /// Goes on to the next task that has a step in its pass. False at the end of the flow.
  INTERBLOCK_DEVICE bool find_task() {
    for (;;) {
      if (INTERBLOCK_UNLIKELY(next_pass_ >= checkpoint_) && !pass_checkpoint()) return false;
      head_ = next_;
      pass_ = next_pass_;
      ring_ = flow_.rings[task_ = next_task_];
      if (++next_task_ == end_task_) {
        next_task_ = first_task_;
        ++next_pass_;
      }
      next_ = flow_.tasks[next_task_];
      if (INTERBLOCK_LIKELY(time_step() < flow_.steps)) return true;
      ask_ahead(first_poll(next_, next_pass_));
    }
  }

  INTERBLOCK_DEVICE void start_task() { phase_ = task_phase::started; }

  /// A thread asks for its first word of a task's inputs one task ahead, so the trip to L2 overlaps with the work.
  INTERBLOCK_DEVICE void wait() {
    if (phase_ != task_phase::started) return;
    phase_ = task_phase::ready;
    const poll following = first_poll(next_, next_pass_);
    const bool early = time_step() < flow_.longest_delay;
    if (head_.ring_inputs == 0 && !early) return ask_ahead(following);
    chaos_delay(pass_, head_.id);
    bool ok = !early && head_.ring_inputs * words <= stride();
    if (INTERBLOCK_LIKELY(ok) && ahead_.from != nullptr) {
      ok = INTERBLOCK_LIKELY(ahead_.is(word_)) ||
           poll_eagerly([&] { return ahead_.is(word_ = platform::load_relaxed(ahead_.from)); });
      deliver(ahead_, word_);
      acquire();
    }
    ask_ahead(following);
    if (INTERBLOCK_UNLIKELY(block_.any(!ok))) settle(block_, gather());
  }

  INTERBLOCK_DEVICE void finish() {
    if (phase_ == task_phase::finished) return;
    if (phase_ != task_phase::ready) abandon(block_, unfinished(head_.id));
    phase_ = task_phase::finished;
    block_.sync();  // the output is whole, and the inputs' slots are free
    if (INTERBLOCK_UNLIKELY(Bytes != 0 && time_step() + 1 == flow_.steps)) keep();
    if (ring_.mask == 0) return;
    if (last() < words) {
      chaos_delay(pass_, ~u64{head_.id});
      if constexpr (Ordered) platform::fence_release();  // edge "streamed": publishes to acquire()
      send(rings_ + (ring_.start + (pass_ & ring_.mask) * words), pass_ + 1);
    }
    if constexpr (Bytes != 0) block_.sync();  // the output's slot is free
  }

  INTERBLOCK_DEVICE void leave_task() {
    if (phase_ != task_phase::finished) abandon(block_, unfinished(head_.id));
    heart_.beat(flow_.pulse);
  }

 private:
  /// One word of an input.
  struct poll {
    const u128* from = nullptr;
    u32 tag = 0;
    u32 message = 0;  // in bytes, from the start of the slots
    u32 piece = 0;

    [[nodiscard]] INTERBLOCK_DEVICE bool is(const u128& word) const { return static_cast<u32>(tag_of(word)) == tag; }
  };

  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(block_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(block_.size()); }
  /// The block's last threads send, and its first poll.
  [[nodiscard]] INTERBLOCK_DEVICE u32 last() const { return stride() - 1 - first(); }

  /// Of the block that is `offset` ranks later.
  [[nodiscard]] INTERBLOCK_DEVICE u32 first_strand(u32 offset) const {
    return static_cast<u32>((u64{access::view(block_).rank} + offset) * flow_.strands / blocks_in_grid());
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 rank_of(u32 strand) const {
    return static_cast<u32>(((strand + 1) * blocks_in_grid() - 1) / flow_.strands);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32* progress(u32 strand) const {
    return access::view(block_).cleared<u32>(0) + strand * progress_words;
  }

  /// Word `index` of all that come to `task` through rings.
  [[nodiscard]] INTERBLOCK_DEVICE poll poll_for(const stream_task& task, u32 pass, u32 index) const {
    const stream_link link = flow_.links[task.first_input + index / words];
    const u32 sent = pass - link.age;
    return {rings_ + (link.from.start + (sent & link.from.mask) * words + index % words), sent + 1, link.to,
            index % words};
  }

  [[nodiscard]] INTERBLOCK_DEVICE poll first_poll(const stream_task& task, u32 pass) const {
    return first() < task.ring_inputs * words ? poll_for(task, pass, first()) : poll{};
  }

  INTERBLOCK_DEVICE void ask_ahead(const poll& following) {
    ahead_ = following;
    platform::load_relaxed_if(following.from != nullptr, following.from, word_);
  }

  INTERBLOCK_DEVICE void deliver(const poll& wanted, const u128& word) const {
    parts::write(slots_ + wanted.message, wanted.piece, piece_of(word));
  }

  INTERBLOCK_DEVICE void acquire() const {
    if constexpr (Ordered) platform::fence_acquire();  // edge "streamed": receives from finish()
  }

  /// The general case of a wait, with initial values and a limit.
  [[nodiscard]] INTERBLOCK_DEVICE bool gather() const {
    const u32 inputs = time_step() < flow_.longest_delay ? head_.inputs() : head_.ring_inputs;
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < inputs * words; index += stride()) {
      const stream_origin& origin = flow_.origins[head_.first_input + index / words];
      const poll wanted = poll_for(head_, pass_, index);
      u128 word{};
      if (time_step() < flow_.longest_delay && time_step() < origin.delay) {
        if (origin.initial != nobody) word = tagged(flow_.initial[usize{origin.initial} * words + wanted.piece], 0);
      } else if (index >= head_.ring_inputs * words) {
        continue;  // its task has left it in the slot
      } else if (!wait_until(
                     block_, flow_.pulse, [&] { return wanted.is(word = platform::load_relaxed(wanted.from)); },
                     [&] {
                       return fault_site{fault_kind::stalled, 0, origin.task, time_step() - origin.delay, 0, head_.id,
                                         rank_of(origin.strand), awaiting::step};
                     })) {
        return false;
      }
      deliver(wanted, word);
    }
    acquire();
    return true;
  }

  INTERBLOCK_DEVICE void send(u128* to, u64 tag) const {
    u32 piece = last();
    INTERBLOCK_NO_UNROLL
    do {
      platform::store_relaxed(to + piece, tagged(parts::read(output(), piece), tag));
    } while (INTERBLOCK_UNLIKELY((piece += stride()) < words));
  }

  /// Leaves a kept task's last output for the host.
  INTERBLOCK_DEVICE void keep() const {
    const u32 mailbox = flow_.mailbox_of[task_];
    if (mailbox == nobody) return;
    if (last() < words) send(flow_.mailboxes + usize{mailbox} * words, access::view(block_).epoch);
    block_.sync();
  }

  /// Tells the writers of the block's inputs how far it has come, and waits until its readers have finished the period
  /// before the last. False once the block has no pass left.
  INTERBLOCK_DEVICE bool pass_checkpoint() {
    const bool done = next_pass_ >= end_pass_;
    chaos_delay(next_pass_, done);
    INTERBLOCK_NO_UNROLL
    for (u32 strand = own_strands_.first + last(); strand < own_strands_.end; strand += stride()) {
      platform::store_relaxed(progress(strand), done ? nobody : next_pass_);
    }
    if (done) return phase_ = task_phase::done, false;
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 i = readers_.first + last(); ok && i < readers_.end; i += stride()) {
      const u32 strand = flow_.readers[i];
      const u32 wanted = next_pass_ < flow_.period ? 0 : next_pass_ - flow_.period;
      ok = wait_until(
          block_, flow_.pulse, [&] { return platform::load_relaxed(progress(strand)) >= wanted; },
          [&] { return fault_site{fault_kind::stalled, 0, 0, 0, 0, nobody, rank_of(strand), awaiting::reader}; });
    }
    checkpoint_ = next_pass_ + flow_.period < end_pass_ ? next_pass_ + flow_.period : end_pass_;
    return settle(block_, ok);
  }

  struct run {
    u32 first;
    u32 end;
  };

  block_group block_;
  stream_view flow_;
  heartbeat heart_;
  run own_strands_{first_strand(0), first_strand(1)};
  run readers_{flow_.strand_table[own_strands_.first].first_reader, flow_.strand_table[own_strands_.end].first_reader};
  u8* slots_;
  u128* rings_;
  u32 first_task_;
  u32 end_task_;
  u32 end_pass_;
  u32 checkpoint_;  // the next pass that starts with one

  stream_task head_{};
  stream_ring ring_{};
  u32 task_ = 0;
  u32 pass_ = 0;
  task_phase phase_ = task_phase::started;

  stream_task next_;
  u32 next_task_;
  u32 next_pass_;
  poll ahead_;
  u128 word_{};
};

}  // namespace interblock::detail
