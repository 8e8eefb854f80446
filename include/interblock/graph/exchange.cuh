// The protocol between strands: how a block carries out the links of one step.
//
// Messages are tagged words in mailboxes, each written once a launch. Joins are counters that start a launch at zero.
// In an ordered flow the sender's barrier, its release fence, the word or count, the receiver's acquire fence and its
// barrier form one chain, so the receiving block sees all that the sending block wrote or had seen.
#pragma once

#include <interblock/core/chaos.cuh>
#include <interblock/core/tagged.cuh>
#include <interblock/core/wait.cuh>
#include <interblock/graph/steps.cuh>

namespace interblock::detail {

/// `Bytes` is the size of a message, or 0 where edges only order.
template <usize Bytes, bool Ordered>
class exchange {
  // Messages lie side by side from a 16-byte boundary, so the lowest set bit of their size is their alignment.
  using parts = pieces<Bytes, Bytes == 0 ? 8 : Bytes & (~Bytes + 1)>;
  static constexpr u32 words = parts::count;
  // The polls that a thread has in flight. Each takes six registers, so only long messages get many.
  static constexpr u32 batch = words <= 8 ? 1 : words <= 128 ? 2 : 4;

 public:
  /// `at` is the step in shared memory, and `head` a copy of its first word.
  INTERBLOCK_DEVICE exchange(const block_group& block, const flow_view& flow, const step& head, const step* at)
      : block_(block), flow_(flow), head_(head), at_(at) {}

  /// Carries out the step's receives and copies, into `slots`, and waits for its joins. Ends with a barrier, if there was anything to do.
  INTERBLOCK_DEVICE void gather(u8* slots) const {
    if (!head_.has(step::receives_mask | step::prepares)) return;
    chaos_delay(epoch(), head_.id);
    // The usual case has code of its own, since every instruction between a poll and the next send is on the critical
    // path: one batch for each thread, which comes soon. If it does not, the general case starts afresh.
    if (INTERBLOCK_LIKELY(!head_.has(step::prepares) && total() <= batch * stride())) {
      bool ok = true;
      if (first() < total()) {
        polls mine{*this, first()};
        ok = poll_eagerly([&] { return mine.ready(); });
        mine.deliver(slots);
        acquire();
      }
      if (INTERBLOCK_LIKELY(!block_.any(!ok))) return;
    }
    copy(slots);
    settle(block_, (!Ordered || await()) && receive(slots));
  }

  /// Sends `output` and signals the step's joins. The block has passed a barrier since the task's last write.
  INTERBLOCK_DEVICE void publish(const u8* output, u32 box) const {
    if (!head_.has(step::sends | step::signals)) return;
    chaos_delay(epoch(), ~u64{head_.id});
    if (head_.has(step::sends)) send(output, box);
    if (Ordered && head_.has(step::signals)) signal();
  }

  /// All that a hidden step can have. Its receives go to `spill`.
  INTERBLOCK_DEVICE void relay(u8* spill) const {
    chaos_delay(epoch(), head_.id);
    settle(block_, (!Ordered || await()) && receive(spill));
    if constexpr (Ordered) signal();
  }

  [[nodiscard]] INTERBLOCK_DEVICE const ports& extra() const { return *reinterpret_cast<const ports*>(at_ + 1); }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE const link* links() const { return reinterpret_cast<const link*>(at_ + 2); }
  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(block_).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(block_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(block_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const { return access::view(block_).cleared<u32>(0) + index; }
  [[nodiscard]] INTERBLOCK_DEVICE u128* mailbox(u32 box, u32 piece) const { return flow_.mailboxes + (box + piece); }

  INTERBLOCK_DEVICE void copy(u8* slots) const {
    const link* copies = links() + head_.receives();
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < extra().copies * words; i += stride()) {
      const link move = copies[i / words];
      parts::write(slots + move.to * u32{Bytes}, i % words, parts::read(slots + move.from * u32{Bytes}, i % words));
    }
  }

  /// The words of all the step's messages, which the threads share among them.
  [[nodiscard]] INTERBLOCK_DEVICE u32 total() const { return head_.receives() * words; }

  /// One thread's words `start`, `start + stride()`, ..., which it polls together.
  class polls {
   public:
    INTERBLOCK_DEVICE polls(const exchange& step, u32 start) : epoch_(step.epoch()) {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) {
        const u32 index = start + b * step.stride();
        wanted_[b] = b == 0 || index < step.total();
        piece_[b] = index % words;
        move_[b] = step.links()[(wanted_[b] ? index : start) / words];
        from_[b] = step.mailbox(move_[b].from, piece_[b]);
        word_[b] = tagged(0, epoch_);
      }
    }

    INTERBLOCK_DEVICE bool ready() {
      word_[0] = platform::load_relaxed(from_[0]);
      INTERBLOCK_UNROLL
      for (u32 b = 1; b < batch; ++b) platform::load_relaxed_if(wanted_[b], from_[b], word_[b]);
      u64 differences = 0;
      INTERBLOCK_UNROLL
      for (const u128& word : word_) differences |= tag_of(word) ^ epoch_;
      return differences == 0;
    }

    /// Harmless if they were not ready: nobody reads the slots then.
    template <class Offset = u32>
    INTERBLOCK_DEVICE void deliver(u8* slots) const {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) {
        if (wanted_[b]) parts::write(slots + move_[b].to * Offset{Bytes}, piece_[b], piece_of(word_[b]));
      }
    }

    [[nodiscard]] INTERBLOCK_DEVICE fault_site missing(u32 task) const {
      fault_site site{fault_kind::stalled, 0, 0, epoch_, 0, task};
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) {
        if (tag_of(word_[b]) == epoch_) continue;
        site.element = move_[b].from / words;
        site.seen = tag_of(word_[b]);
      }
      return site;
    }

   private:
    u64 epoch_;
    bool wanted_[batch];
    u32 piece_[batch];
    link move_[batch];
    const u128* from_[batch];
    u128 word_[batch];
  };

  INTERBLOCK_DEVICE void acquire() const {
    if constexpr (Ordered) platform::fence_acquire();  // edge "sent": receives what the sender wrote before send()
  }

  INTERBLOCK_DEVICE bool receive(u8* slots) const {
    if (first() >= total()) return true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); start < total(); start += batch * stride()) {
      polls mine{*this, start};
      if (!wait_until(block_, flow_.pulse, [&] { return mine.ready(); }, [&] { return mine.missing(head_.id); })) return false;
      mine.template deliver<usize>(slots);
    }
    acquire();
    return true;
  }

  INTERBLOCK_DEVICE void send(const u8* output, u32 box) const {
    if (first() >= words) return;
    if (Ordered && head_.has(step::releases)) platform::fence_release();  // edge "sent": publishes to receive()
    u32 i = first();
    INTERBLOCK_NO_UNROLL
    do {
      platform::store_relaxed(mailbox(box, i), tagged(parts::read(output, i), epoch()));
    } while (INTERBLOCK_UNLIKELY((i += stride()) < words));
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await() const {
    const link* awaits = links() + head_.receives() + extra().copies;
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < extra().awaits; i += stride()) {
      const link join = awaits[i];
      u32 count = 0;
      const auto ready = [&] { return (count = platform::load_relaxed(counter(join.from))) == join.to; };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled, 0, counter_element | join.from, join.to, count, head_.id, absentee(join)};
      };
      if (!wait_until(block_, flow_.pulse, ready, describe)) return false;
      platform::fence_acquire();  // edge "joined": the additions form one chain, so this receives from every signal()
    }
    return true;
  }

  /// The first member of the join that has not set its mark.
  [[nodiscard]] INTERBLOCK_DEVICE u32 absentee(link join) const {
    INTERBLOCK_NO_UNROLL
    for (u32 mark = 0; mark < join.to; ++mark) {
      if (platform::load_relaxed(counter(join.from + counter_to_marks + mark)) == 0) return mark;
    }
    return nobody;
  }

  INTERBLOCK_DEVICE void signal() const {
    const link* signals = links() + head_.receives() + extra().copies + extra().awaits;
    if (first() >= extra().signals) return;
    platform::fence_release();  // edge "joined": publishes to await()
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < extra().signals; i += stride()) {
      const link join = signals[i];
      platform::add_relaxed(counter(join.from), 1);
      platform::store_relaxed(counter(join.from + counter_to_marks + join.to), 1);  // relaxed: only reports read it
    }
  }

  const block_group& block_;
  const flow_view& flow_;
  const step& head_;
  const step* at_;
};

}  // namespace interblock::detail
