// How a block of a streaming dataflow gets its tasks' inputs from rings, and sends their outputs.
//
// A ring holds tagged words. In an ordered flow a message is fenced as in graph/run/exchange.cuh.
#pragma once

#include <interblock/core/detail/wait.cuh>
#include <interblock/graph/format/stream_format.cuh>
#include <interblock/graph/run/task_loop.cuh>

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

/// One task's steps within a burst.
struct stream_turn {
  u32 first_step;
  u32 end_step;
};

template <usize Bytes, bool Ordered>
class stream_exchange {
  using parts = slot_pieces<Bytes>;
  static constexpr u32 words = parts::count;

 public:
  INTERBLOCK_DEVICE stream_exchange(const block_group& block, const stream_view& flow, u8* slots)
      : block_(block),
        flow_(flow),
        slots_(slots),
        rings_(platform::pointer_in_register(
            access::view(block).zeroed<u128>(flow.zeroed_at + progress_bytes(flow.strands)), this_block().zero)) {}

  [[nodiscard]] INTERBLOCK_DEVICE u8* slots() const { return slots_; }

  /// In bytes, from the start of the slots.
  [[nodiscard]] INTERBLOCK_DEVICE u32 slots_of(u32 pass) const { return (pass & (flow_.burst - 1)) * flow_.pass_bytes; }

  /// One thread's part of fetching the turn's inputs from their rings. False if a wait gave up.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive(const stream_head& head, const stream_turn& turn) const {
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < head.ring_inputs() * words; index += stride()) {
      if (!receive_piece(head, turn, flow_.inputs[head.first_input + index / words], index % words)) return false;
    }
    if constexpr (Ordered) platform::fence_acquire();  // edge "streamed": receives from publish()
    return true;
  }

  /// Fills in the inputs of the steps that come before an edge's delay has passed.
  INTERBLOCK_DEVICE void give_initial_values(const stream_head& head, const stream_turn& turn) const {
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < head.inputs() * words; index += stride()) {
      const stream_input& input = flow_.inputs[head.first_input + index / words];
      const u64 bits = input.initial == nobody ? 0 : flow_.initial[usize{input.initial} * words + index % words];
      INTERBLOCK_NO_UNROLL
      for (u32 step = turn.first_step; step < turn.end_step && step < input.delay; ++step) {
        parts::write(slots_ + (slots_of(step + head.lag) + input.link.slot * u32{Bytes}), index % words, bits);
      }
    }
  }

  /// The block has passed a barrier since the task's last write.
  INTERBLOCK_DEVICE void publish(const stream_head& head, const stream_turn& turn) const {
    const u32 runs = divide_up(turn.end_step - turn.first_step, run_passes);
    if (first() >= runs * words) return;
    chaos_delay(turn.first_step, head.ring.start);
    if constexpr (Ordered) platform::fence_release();  // edge "streamed": publishes to receive()
    const u32 end_pass = turn.end_step + head.lag;
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < runs * words; index += stride()) {
      u32 pass = turn.first_step + head.lag + index / words * run_passes;
      if (INTERBLOCK_LIKELY(pass + run_passes <= end_pass)) {
        send<run_passes>(head, pass, index % words);
      } else {
        INTERBLOCK_NO_UNROLL
        for (; pass < end_pass; ++pass) send<1>(head, pass, index % words);
      }
    }
  }

  /// Leaves a task's last output for the host.
  INTERBLOCK_DEVICE void keep(const u8* output, u32 mailbox) const {
    INTERBLOCK_NO_UNROLL
    for (u32 piece = first(); piece < words; piece += stride()) {
      tagged::store(flow_.mailboxes + usize{mailbox} * words + piece, parts::read(output, piece),
                    access::view(block_).epoch);
    }
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(block_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(block_.size()); }

  [[nodiscard]] INTERBLOCK_DEVICE u128* word(stream_ring ring, u32 pass, u32 piece) const {
    return rings_ + (ring.start + piece + (pass & ring.mask) * words);
  }

  /// One piece of the outputs of `Passes` passes. A ring has room for whole bursts, so it does not wrap among them.
  template <u32 Passes>
  INTERBLOCK_DEVICE void send(const stream_head& head, u32 pass, u32 piece) const {
    const u8* from = slots_ + (slots_of(pass) + head.output_at);
    u128* to = word(head.ring, pass, piece);
    u64 bits[Passes];
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) bits[k] = parts::read(from + k * flow_.pass_bytes, piece);
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) tagged::store(to + k * words, bits[k], pass + k + 1);
  }

  /// Delivers one piece of the sender's `count` passes from `pass` on, if all have come. They lie within one run of
  /// `Passes`, which is read as a whole, since then the addresses take no registers.
  template <u32 Passes>
  INTERBLOCK_DEVICE bool fetch(u8* to, stream_ring ring, u32 pass, u32 count, u32 piece) const {
    const u32 skipped = pass % Passes;
    const u128* from = word(ring, pass - skipped, piece);
    u128 found[Passes];
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) found[k] = tagged::load(from + k * words);
    // A tag's upper half is 0. Each test takes the last one's, or ptxas would wait for some of the loads before it
    // starts the others.
    const u32 first_tag =
        platform::in_register(pass - skipped + 1, static_cast<u32>(tagged::tag(found[Passes - 1]) >> 32));
    bool whole = true;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) {
      whole &= k - skipped >= count || static_cast<u32>(tagged::tag(found[k])) == first_tag + k;
    }
    if (!whole) return false;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) {
      if (k - skipped < count) parts::write(to + (k - skipped) * flow_.pass_bytes, piece, tagged::piece(found[k]));
    }
    return true;
  }

  /// Fast path: the same for a whole run, in half the instructions. It delivers before it knows: no slot is read until
  /// all words have come.
  INTERBLOCK_DEVICE bool fetch_run(u8* to, stream_ring ring, u32 pass, u32 piece) const {
    const u128* from = word(ring, pass, piece);
    u128 found[run_passes];
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < run_passes; ++k) found[k] = tagged::load(from + k * words);
    const auto zero = static_cast<u32>(tagged::tag(found[run_passes - 1]) >> 32);
    const u32 first_tag = platform::in_register(pass + 1, zero);
    u32 wrong = 0;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < run_passes; ++k) {
      wrong |= static_cast<u32>(tagged::tag(found[k])) - first_tag - k;
      parts::write(to + zero + k * flow_.pass_bytes, piece, tagged::piece(found[k]));
    }
    return wrong == 0;
  }

  /// One piece of one input, for all steps of the turn. Words that are late are waited for one by one.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_piece(const stream_head& head, const stream_turn& turn,
                                                     const stream_input& input, u32 piece) const {
    const stream_link link = input.link;
    const u32 shift = head.lag - link.age;  // from a step to the sender's pass
    const u32 end = turn.end_step + shift;
    u32 pass = (turn.first_step > input.delay ? turn.first_step : input.delay) + shift;
    INTERBLOCK_NO_UNROLL
    while (pass + link.age < turn.end_step + head.lag) {
      u8* to = slots_ + (slots_of(pass + link.age) + link.slot * u32{Bytes});
      if (INTERBLOCK_LIKELY(fast_paths && pass % run_passes == 0 && end - pass >= run_passes &&
                            fetch_run(to, link.from, pass, piece))) {
        pass += run_passes;
        continue;
      }
      const u32 in_run = run_passes - pass % run_passes;
      const u32 count = in_run < end - pass ? in_run : end - pass;
      if (INTERBLOCK_LIKELY(fast_paths && count > 1 && fetch<run_passes>(to, link.from, pass, count, piece))) {
        pass += count;
        continue;
      }
      const auto ready = [&] { return fetch<1>(to, link.from, pass, 1, piece); };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled,
                          flow_fault::missing_step,
                          flow_.object,
                          input.task,
                          pass - shift - input.delay,
                          0,
                          strand_share::rank_of(flow_, input.strand),
                          head.id};
      };
      if (!wait_in_thread(block_, ready, describe)) return false;
      ++pass;
    }
    return true;
  }

  block_group block_;
  stream_view flow_;
  u8* slots_;
  u128* rings_;
};

}  // namespace interblock::detail
