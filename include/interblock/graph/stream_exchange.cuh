// How a block of a streaming dataflow gets its tasks' inputs from rings, and sends their outputs.
//
// A ring holds tagged words. In an ordered flow a message is fenced as in graph/exchange.cuh.
#pragma once

#include <interblock/core/wait.cuh>
#include <interblock/graph/stream_format.cuh>
#include <interblock/graph/task.cuh>

namespace interblock::detail {

/// A block runs the strands `first` up to `end`.
struct strand_share {
  INTERBLOCK_DEVICE strand_share(const block_group& block, const stream_view& flow)
      : first(first_of(flow, access::view(block).rank)), end(first_of(flow, u64{access::view(block).rank} + 1)) {}

  static INTERBLOCK_DEVICE u32 first_of(const stream_view& flow, u64 rank) {
    return static_cast<u32>(rank * flow.strands / blocks_in_grid());
  }

  static INTERBLOCK_DEVICE u32 rank_of(const stream_view& flow, u32 strand) {
    return static_cast<u32>(((strand + 1) * blocks_in_grid() - 1) / flow.strands);
  }

  u32 first;
  u32 end;
};

template <usize Bytes, bool Ordered>
class stream_exchange {
  using parts = slot_pieces<Bytes>;
  static constexpr u32 words = parts::count;

 public:
  INTERBLOCK_DEVICE stream_exchange(const block_group& block, const stream_view& flow, u8* slots)
      : block_(block), flow_(flow), slots_(slots) {
    rings_ =
        platform::pinned_generic(access::view(block).cleared<u128>(progress_bytes(flow.strands)), this_block().zero);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u8* slots() const { return slots_; }

  /// Points the thread at its first word of the inputs whose links start at `first_link`, `passes` passes ahead.
  INTERBLOCK_DEVICE void aim(u32 first_link, u32 passes) {
    const stream_link link = flow_.links[first_link + first() / words];
    ring_ = {link.from.start + first() % words, link.from.mask};
    age_ = link.age - passes - 1;
    to_ = link.number() == first() / words ? link.slot() * u32{Bytes} : nobody;
  }

  /// Asks for that word if `wanted`, so that its trip to L2 overlaps with the task's work. `note_answer` follows that
  /// work. With no branch round either, ptxas has no reason to copy the word, for which it would wait at once.
  INTERBLOCK_DEVICE void ask_ahead(bool wanted, u32 pass) {
    asked_ = wanted && to_ != nobody;
    answer_ = {};
    platform::load_relaxed_if(asked_, rings_ + word_in(ring_, pass - age_), answer_);
    tag_ = wanted ? pass - age_ : tag_;
  }

  /// `late_zero` is a 0 that is not known before the work, or ptxas would move this up.
  INTERBLOCK_DEVICE void note_answer(u32 late_zero) {
    const auto held = [&](u64 bits) { return u64{platform::pinned(static_cast<u32>(bits), late_zero)}; };
    piece_ = asked_ ? held(piece_of(answer_) >> 32) << 32 | held(piece_of(answer_)) : piece_;
    // The tag's upper half is 0. If it were unused, ptxas would take its register, and move the rest out of the way.
    seen_ = asked_ ? static_cast<u32>(held(tag_of(answer_)) | held(tag_of(answer_) >> 32)) : seen_;
  }

  /// In place of `ask_ahead`, before the first plain pass.
  INTERBLOCK_DEVICE void expect(u32 pass) { tag_ = pass - age_; }

  /// Delivers the word. Returns 0 if it came soon.
  [[nodiscard]] INTERBLOCK_DEVICE u32 take_ahead() const {
    u32 missing = 0;
    if (to_ != nobody) parts::write(slots_ + to_, first() % words, piece_);
    if (INTERBLOCK_UNLIKELY(to_ != nobody && seen_ != tag_)) {
      const u128* from = rings_ + word_in(ring_, tag_);
      missing = poll_eagerly([&] { return fetch(from, tag_, to_, first() % words); }) ? 0 : 1;
    }
    acquire();
    return missing;
  }

  /// Whether `take_ahead` gets all of so many inputs.
  [[nodiscard]] INTERBLOCK_DEVICE bool covers(u32 inputs) const { return inputs <= stride() / words; }

  /// One thread's part of the general case: any number of words, initial values, and the wait limit.
  [[nodiscard]] INTERBLOCK_DEVICE bool gather(const stream_task& task, u32 pass, bool may_be_early) const {
    const u32 step = pass - task.head.lag;
    const u32 count = may_be_early ? task.head.inputs() : task.head.ring_inputs();
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < count * words; index += stride()) {
      const stream_origin& origin = flow_.origins[task.first_origin + index / words];
      const u32 piece = index % words;
      if (may_be_early && step < origin.delay) {
        const u64 bits = origin.initial == nobody ? 0 : flow_.initial[usize{origin.initial} * words + piece];
        parts::write(slots_ + origin.slot * u32{Bytes}, piece, bits);
      } else if (index / words < task.head.ring_inputs()) {
        const stream_link link = flow_.links[task.head.end_link - task.head.ring_inputs() + index / words];
        const u32 tag = pass - link.age + 1;
        const u128* from = rings_ + (word_in(link.from, tag) + piece);
        const auto ready = [&] { return fetch(from, tag, link.slot() * u32{Bytes}, piece); };
        const auto describe = [&] {
          return fault_site{fault_kind::stalled,
                            0,
                            origin.task,
                            step - origin.delay,
                            0,
                            task.head.id,
                            strand_share::rank_of(flow_, origin.strand),
                            awaiting::step};
        };
        if (!wait_until(block_, flow_.pulse, ready, describe)) return false;
      }
    }
    acquire();
    return true;
  }

  /// The block has passed a barrier since the task's last write.
  INTERBLOCK_DEVICE void publish(const u8* output, stream_ring ring, u32 pass) const {
    if (last_ >= words) return;
    chaos_delay(pass, ring.start);
    if constexpr (Ordered) platform::fence_release();  // edge "streamed": publishes to acquire()
    send(output, rings_, word_in(ring, pass + 1), pass + 1);
  }

  /// Leaves a task's last output for the host.
  INTERBLOCK_DEVICE void keep(const u8* output, u32 mailbox) const {
    if (last_ < words) send(output, flow_.mailboxes + usize{mailbox} * words, 0, access::view(block_).epoch);
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(block_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(block_.size()); }

  static INTERBLOCK_DEVICE u32 word_in(stream_ring ring, u32 tag) { return ring.start + (tag & ring.mask) * words; }

  /// Harmless if the word is not the right one yet: nobody reads the slot then.
  INTERBLOCK_DEVICE bool fetch(const u128* from, u32 tag, u32 to, u32 piece) const {
    const u128 word = platform::load_relaxed(from);
    parts::write(slots_ + to, piece, piece_of(word));
    return static_cast<u32>(tag_of(word)) == tag;
  }

  static INTERBLOCK_DEVICE void acquire() {
    if constexpr (Ordered) platform::fence_acquire();  // edge "streamed": receives from publish()
  }

  INTERBLOCK_DEVICE void send(const u8* output, u128* base, u32 start, u64 tag) const {
    u32 piece = last_;
    INTERBLOCK_NO_UNROLL
    do {
      platform::store_relaxed(base + (start + piece), tagged(parts::read(output, piece), tag));
    } while (INTERBLOCK_UNLIKELY((piece += stride()) < words));
  }

  block_group block_;
  stream_view flow_;
  u8* slots_;
  u128* rings_;
  u32 last_ = platform::pinned(stride() - 1 - first(), this_block().zero);  // the last threads send, and the first poll

  // The word ahead.
  stream_ring ring_{};
  u32 age_ = 0;  // of its tag
  u32 to_ = nobody;
  u32 tag_ = 0;
  u32 seen_ = 0;
  u64 piece_ = 0;
  bool asked_ = false;
  u128 answer_{};
};

}  // namespace interblock::detail
