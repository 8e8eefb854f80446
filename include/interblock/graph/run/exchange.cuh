// The protocol between strands: how a block carries out the links of one step.
//
// Messages are tagged words in mailboxes, each of which gets a launch's epoch once. Joins are counters that start a
// launch at zero. In an ordered flow the sender's barrier, its release fence, the word or count, the receiver's acquire
// fence and its barrier form one chain, so the receiving block sees all that the sending block wrote or had seen.
#pragma once

#include <interblock/core/detail/wait.cuh>
#include <interblock/graph/run/remote_sends.cuh>
#include <interblock/graph/run/task_loop.cuh>

namespace interblock::detail {

/// `Bytes` is the size of a message, or 0 where edges only order.
template <usize Bytes, bool Ordered>
class exchange {
  using band = flow_band<Bytes, Ordered>;
  using pushes = pusher<Bytes, Ordered>;
  using parts = slot_pieces<Bytes>;
  static constexpr u32 words = parts::count;
  // The polls that a thread has in flight. Each takes six registers, so only long messages get many.
  static constexpr u32 batch = words <= 32 ? 1 : words <= 128 ? 2 : 4;
  static constexpr u32 quick_batch = words <= 8 ? 1 : words <= 32 ? 2 : 4;

 public:
  /// `at` is the step in shared memory, and `control` a copy of its member.
  INTERBLOCK_DEVICE exchange(const block_group& block, const flow_view& flow, step_control control, const step* at)
      : block_(block), flow_(flow), control_(control), at_(at) {}

  [[nodiscard]] INTERBLOCK_DEVICE bool has_word_per_thread() const { return total() <= stride(); }

  /// `gather` for such a step with only receives. False unless they come soon.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_at_once(u8* slots) const {
    chaos_delay(epoch(), at_->id);
    return receive_quickly<1>(slots);
  }

  /// Likewise in a flow without messages, for a step that has only awaits.
  [[nodiscard]] INTERBLOCK_DEVICE bool await_at_once() const {
    chaos_delay(epoch(), at_->id);
    bool ok = extra().awaits <= stride();
    if (ok && first() < extra().awaits) {
      const link join = links()[first()];
      ok = poll_briefly([&] { return platform::load_relaxed(counter(join.from)) == join.to; });
      acquire_join();
    }
    return !block_.any(!ok);
  }

  /// Likewise for a step with only copies.
  INTERBLOCK_DEVICE void copy_at_once(u8* slots) const {
    copy(links(), slots);
    block_.sync();
  }

  /// Likewise for a step with only receives, of one batch for each thread.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batch(u8* slots) const {
    chaos_delay(epoch(), at_->id);
    if (quick_batch == 1 || control_.has(step_control::prepares) || total() > quick_batch * stride()) return false;
    return receive_quickly<quick_batch>(slots);
  }

  /// Carries out the step's receives and copies, into `slots`, and waits for its joins. Ends with a barrier.
  INTERBLOCK_DEVICE void gather(u8* slots) const {
    copy(copies(), slots);
    wait_for_links(slots);
  }

  /// What `publish` needs first.
  struct targets {
    u32 mailbox;
    route routes[max_pushes];
    u32 counter;  // of the first join to signal; only without messages, which need the register
  };

  /// Where a step has no ports the next step lies there, so the read stays in the page.
  [[nodiscard]] INTERBLOCK_DEVICE targets read_targets() const {
    const ports own = extra();
    return {own.mailbox, {own.routes[0], own.routes[1]}, Bytes == 0 ? first_counter() : 0};
  }

  /// Pushes and sends `output`, and signals the step's joins. The block has passed a barrier since the task's last
  /// write.
  INTERBLOCK_DEVICE void publish(const u8* output, targets to, band_memory own) const {
    constexpr u32 rest = step_control::sends | (Ordered ? step_control::signals : 0U);
    if (!control_.has(rest | (band::exists ? step_control::pushes : 0U))) return;
    chaos_delay(epoch(), ~u64{at_->id});
    // A thread's first piece and first word have no loop round them. Only a small block has more.
    const u32 pieces = pushes::pieces_on(control_.routes());
    if (first() < pieces) pushes::push(output, own, to.routes, first());
    const bool sends = control_.has(step_control::sends) && last() < words;
    const bool is_small = stride() < pieces || stride() < words;
    if (sends || is_small) {
      if (Ordered && sends && control_.has(step_control::releases))
        platform::fence_release();  // edge "sent": publishes to receive()
      if (sends) send(output, to.mailbox, last());
      if (INTERBLOCK_UNLIKELY(is_small)) {
        INTERBLOCK_NO_UNROLL
        for (u32 i = first() + stride(); i < pieces; i += stride()) pushes::push(output, own, to.routes, i);
        INTERBLOCK_NO_UNROLL
        for (u32 i = last() + stride(); sends && i < words; i += stride()) send(output, to.mailbox, i);
      }
    }
    if constexpr (Ordered) signal(Bytes == 0 ? to.counter : first_counter());
  }

  /// Brings mailboxes that the strand will fill into L2, where their first polls would otherwise miss. Relaxed: no
  /// launch has the epoch 0, and the barrier before `publish` puts a word's blank before its message.
  INTERBLOCK_DEVICE void blank() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(), box = extra().mailbox, end = at_->word; i < end; i += stride())
      platform::store_relaxed(mailbox(box, i), tagged(0, 0));
  }

  /// All that another hidden step can have. Its receives go to `spill`.
  INTERBLOCK_DEVICE void relay(u8* spill) const {
    chaos_delay(epoch(), at_->id);
    wait_for_links(spill);
    if constexpr (Ordered) signal(first_counter());
  }

  /// A forwarder's only step.
  INTERBLOCK_DEVICE void forward(band_memory own) const { pushes::forward(block_, flow_, own, links(), total()); }

  [[nodiscard]] INTERBLOCK_DEVICE const ports& extra() const { return *reinterpret_cast<const ports*>(at_ + 1); }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE const link* links() const { return reinterpret_cast<const link*>(at_ + 2); }
  [[nodiscard]] INTERBLOCK_DEVICE const link* copies() const { return links() + control_.receives(); }
  [[nodiscard]] INTERBLOCK_DEVICE const link* awaits() const { return copies() + extra().copies; }
  [[nodiscard]] INTERBLOCK_DEVICE const link* signals() const { return awaits() + extra().awaits; }
  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(block_).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(block_.thread_rank()); }
  /// The block's last threads send, so that its first warp can go on to the next step's polls meanwhile.
  [[nodiscard]] INTERBLOCK_DEVICE u32 last() const { return stride() - 1 - first(); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(block_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const { return access::view(block_).cleared<u32>(0) + index; }
  [[nodiscard]] INTERBLOCK_DEVICE u128* mailbox(u32 box, u32 word) const { return flow_.mailboxes + (box + word); }

  [[nodiscard]] INTERBLOCK_DEVICE u32 first_counter() const {
    return control_.has(step_control::signals) ? signals()->from : 0;
  }

  INTERBLOCK_DEVICE void copy(const link* moves, u8* slots) const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(), end = extra().copies * words; i < end; i += stride()) {
      const link move = moves[i / words];
      parts::write(slots + move.to * u32{Bytes}, i % words, parts::read(slots + move.from * u32{Bytes}, i % words));
    }
  }

  /// The words of all the step's messages, which the threads share among them.
  [[nodiscard]] INTERBLOCK_DEVICE u32 total() const { return control_.receives() * words; }

  /// One thread's words `start`, `start + stride()`, ..., which it polls together.
  template <u32 Batch, class Offset>
  class polls {
   public:
    INTERBLOCK_DEVICE polls(const exchange& step, u32 start, u8* slots) : epoch_(step.epoch()) {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        const u32 index = start + b * step.stride();
        wanted_[b] = b == 0 || index < step.total();
        const link move = step.links()[(wanted_[b] ? index : start) / words];
        piece_[b] = index % words;
        from_[b] = step.mailbox(move.from, piece_[b]);
        to_[b] = slots + (move.to * Offset{Bytes} + piece_[b] * 8);
        word_[b] = tagged(0, epoch_);
      }
    }

    INTERBLOCK_DEVICE bool ready() {
      word_[0] = platform::load_relaxed(from_[0]);
      INTERBLOCK_UNROLL
      for (u32 b = 1; b < Batch; ++b) platform::load_relaxed_if(wanted_[b], from_[b], word_[b]);
      u64 differences = 0;
      INTERBLOCK_UNROLL
      for (const u128& word : word_) differences |= tag_of(word) ^ epoch_;
      return differences == 0;
    }

    /// Harmless if they were not ready: nobody reads the slots then.
    INTERBLOCK_DEVICE void deliver() const {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        if (wanted_[b]) parts::write(to_[b] - piece_[b] * 8, piece_[b], piece_of(word_[b]));
      }
    }

    [[nodiscard]] INTERBLOCK_DEVICE fault_site missing(const exchange& step) const {
      fault_site site{fault_kind::stalled, 0, 0, epoch_, 0, step.at_->id};
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        if (tag_of(word_[b]) == epoch_) continue;
        site.element = static_cast<u32>(from_[b] - step.flow_.mailboxes) / words;
        site.seen = tag_of(word_[b]);
      }
      return site;
    }

   private:
    u64 epoch_;
    bool wanted_[Batch];
    u32 piece_[Batch];
    u8* to_[Batch];
    const u128* from_[Batch];
    u128 word_[Batch];
  };

  INTERBLOCK_DEVICE void acquire() const {
    if constexpr (Ordered) platform::fence_acquire();  // edge "sent": receives what the sender wrote before send()
  }

  /// Ends with a barrier, and returns whether all words came.
  template <u32 Batch>
  INTERBLOCK_DEVICE bool receive_quickly(u8* slots) const {
    bool ok = true;
    if (first() < total()) {
      polls<Batch, u32> mine{*this, first(), slots};
      ok = poll_briefly([&] { return mine.ready(); });
      mine.deliver();
      acquire();
    }
    return !block_.any(!ok);
  }

  INTERBLOCK_DEVICE void wait_for_links(u8* slots) const {
    if constexpr (Ordered) await();
    receive(slots);
    require_whole(block_);
  }

  INTERBLOCK_DEVICE void receive(u8* slots) const {
    if (first() >= total()) return;
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); start < total(); start += batch * stride()) {
      polls<batch, usize> mine{*this, start, slots};
      wait_or_end(block_, [&] { return mine.ready(); }, [&] { return mine.missing(*this); });
      mine.deliver();
    }
    acquire();
  }

  INTERBLOCK_DEVICE void send(const u8* output, u32 box, u32 word) const {
    platform::store_relaxed(mailbox(box, word), tagged(parts::read(output, word), epoch()));
  }

  INTERBLOCK_DEVICE void await() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < extra().awaits; i += stride()) {
      const link join = awaits()[i];
      u32 count = 0;
      const auto ready = [&] { return (count = platform::load_relaxed(counter(join.from))) == join.to; };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled, 0, counter_element | join.from, join.to, count, at_->id, absentee(join)};
      };
      wait_or_end(block_, ready, describe);
      acquire_join();
    }
  }

  INTERBLOCK_DEVICE void acquire_join() const {
    platform::fence_acquire();  // edge "joined": the additions form one chain, so this receives from every signal()
  }

  /// The first member of the join that has not set its mark.
  [[nodiscard]] INTERBLOCK_DEVICE u32 absentee(link join) const {
    INTERBLOCK_NO_UNROLL
    for (u32 mark = 0; mark < join.to; ++mark) {
      if (platform::load_relaxed(counter(join.from + flow_.counter_to_marks + mark)) == 0) return mark;
    }
    return nobody;
  }

  INTERBLOCK_DEVICE void signal(u32 foremost) const {
    if (!control_.has(step_control::signals) || last() != 0) return;
    platform::fence_release();  // edge "joined": publishes to await()
    platform::add_relaxed(counter(foremost), 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < extra().signals; ++i) {
      const link join = signals()[i];
      if (i != 0) platform::add_relaxed(counter(join.from), 1);
      platform::store_relaxed(counter(join.to), 1);  // relaxed: only reports read a mark
    }
  }

  const block_group& block_;
  const flow_view& flow_;
  step_control control_;
  const step* at_;
};

}  // namespace interblock::detail
