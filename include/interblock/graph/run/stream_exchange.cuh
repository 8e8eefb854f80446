// How a block of a streaming dataflow gets its tasks' inputs from rings, and sends their outputs.
// graph/format/stream_format.cuh defines the terms.
//
// A trip to L2 for each step would cost more than a small task does. So the block moves the messages of a whole burst
// together. Each thread looks after one piece of a message, and has the words of a chunk of passes in flight at once.
//
// A ring holds tagged words, so a message itself needs no fence. In an ordered flow the task's other writes are fenced
// as in graph/run/exchange.cuh, but only once in each burst.
#pragma once

#include <interblock/core/detail/wait.cuh>
#include <interblock/graph/format/stream_format.cuh>
#include <interblock/graph/run/task_loop.cuh>

namespace interblock::detail {

/// The strands of one block: from `first` up to `end`. The blocks divide the strands evenly in the order of their
/// ranks, so any grid keeps the order of the tasks.
struct strand_share {
  INTERBLOCK_DEVICE strand_share(const block_group& block, const stream_view& flow)
      : first(first_of(flow, access::view(block).rank)), end(first_of(flow, u64{access::view(block).rank} + 1)) {}

  static INTERBLOCK_DEVICE u32 first_of(const stream_view& flow, u64 rank) {
    return static_cast<u32>(rank * flow.strands / blocks_in_grid());
  }

  /// The rank of the block that runs `strand`.
  static INTERBLOCK_DEVICE u32 rank_of(const stream_view& flow, u32 strand) {
    return static_cast<u32>(((strand + 1) * blocks_in_grid() - 1) / flow.strands);
  }

  u32 first;
  u32 end;
};

/// The steps that one task runs within a burst: from `first_step` up to `end_step`.
struct step_range {
  u32 first_step;
  u32 end_step;
};

/// `Bytes` is the size of a message, or 0 where edges only order. All threads of the block make each call.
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

  /// Each pass of a burst has slots of its own. This is where those of `pass` start, in bytes from `slots()`.
  [[nodiscard]] INTERBLOCK_DEVICE u32 slots_of(u32 pass) const { return (pass & (flow_.burst - 1)) * flow_.pass_bytes; }

  /// One thread's part of fetching the inputs of `steps` from their rings. Returns false if a wait gave up.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive(const stream_head& head, const step_range& steps) const {
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < head.ring_inputs() * words; index += stride()) {
      if (!receive_piece(head, steps, flow_.inputs[head.first_input + index / words], index % words)) return false;
    }
    if constexpr (Ordered) platform::fence_acquire();  // edge "streamed": receives from publish()
    return true;
  }

  /// An edge with the delay d has no message for the first d steps. This puts its initial value into their slots.
  INTERBLOCK_DEVICE void give_initial_values(const stream_head& head, const step_range& steps) const {
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < head.inputs() * words; index += stride()) {
      const stream_input& input = flow_.inputs[head.first_input + index / words];
      const u64 bits = input.initial == nobody ? 0 : flow_.initial[usize{input.initial} * words + index % words];
      INTERBLOCK_NO_UNROLL
      for (u32 step = steps.first_step; step < steps.end_step && step < input.delay; ++step) {
        parts::write(slots_ + (slots_of(step + head.lag) + input.link.slot * u32{Bytes}), index % words, bits);
      }
    }
  }

  /// Sends the outputs of `steps` to the task's ring. The block has passed a barrier since the task's last write.
  INTERBLOCK_DEVICE void publish(const stream_head& head, const step_range& steps) const {
    const u32 chunks = divide_up(steps.end_step - steps.first_step, chunk_passes);
    if (first() >= chunks * words) return;
    chaos_delay(steps.first_step, head.ring.start);
    if constexpr (Ordered) platform::fence_release();  // edge "streamed": publishes to receive()
    const u32 end_pass = steps.end_step + head.lag;
    INTERBLOCK_NO_UNROLL
    for (u32 index = first(); index < chunks * words; index += stride()) {
      u32 pass = steps.first_step + head.lag + index / words * chunk_passes;
      if (INTERBLOCK_LIKELY(pass + chunk_passes <= end_pass)) {
        send<chunk_passes>(head, pass, index % words);
      } else {
        INTERBLOCK_NO_UNROLL
        for (; pass < end_pass; ++pass) send<1>(head, pass, index % words);
      }
    }
  }

  /// Puts a kept task's last output into its mailbox, for the host to read.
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

  /// Sends one piece of the outputs of `Passes` passes. A ring has room for whole bursts, so the words of these passes
  /// do not wrap round its end.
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

  /// Delivers one piece of the sender's `count` passes from `pass` on, and returns true, if all those words have come.
  /// The words lie within one aligned range of `Passes` passes. The thread loads that whole range, since the addresses
  /// then take no registers.
  template <u32 Passes>
  INTERBLOCK_DEVICE bool fetch(u8* to, stream_ring ring, u32 pass, u32 count, u32 piece) const {
    const u32 skipped = pass % Passes;
    const u128* from = word(ring, pass - skipped, piece);
    u128 found[Passes];
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Passes; ++k) found[k] = tagged::load(from + k * words);
    // ptxas would wait for some of the loads before it starts the others. So every test is made to depend on the last
    // load, through the upper half of that word's tag, which is always 0.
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

  /// Fast path: as `fetch` for a whole chunk, in half the machine instructions. It writes the pieces to their slots
  /// before it knows whether the tags are right. That is harmless, since no slot is read until all words have come.
  INTERBLOCK_DEVICE bool fetch_chunk(u8* to, stream_ring ring, u32 pass, u32 piece) const {
    const u128* from = word(ring, pass, piece);
    u128 found[chunk_passes];
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < chunk_passes; ++k) found[k] = tagged::load(from + k * words);
    const auto zero = static_cast<u32>(tagged::tag(found[chunk_passes - 1]) >> 32);
    const u32 first_tag = platform::in_register(pass + 1, zero);
    u32 wrong = 0;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < chunk_passes; ++k) {
      wrong |= static_cast<u32>(tagged::tag(found[k])) - first_tag - k;
      parts::write(to + zero + k * flow_.pass_bytes, piece, tagged::piece(found[k]));
    }
    return wrong == 0;
  }

  /// Fetches one piece of one input for all `steps`. The thread first tries the rest of a chunk at once. If a word is
  /// late, the thread waits for the next word alone, and then tries again.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_piece(const stream_head& head, const step_range& steps,
                                                     const stream_input& input, u32 piece) const {
    const stream_link link = input.link;
    const u32 shift = head.lag - link.age;  // from a step to the sender's pass
    const u32 end = steps.end_step + shift;
    u32 pass = (steps.first_step > input.delay ? steps.first_step : input.delay) + shift;
    INTERBLOCK_NO_UNROLL
    while (pass + link.age < steps.end_step + head.lag) {
      u8* to = slots_ + (slots_of(pass + link.age) + link.slot * u32{Bytes});
      if (INTERBLOCK_LIKELY(fast_paths && pass % chunk_passes == 0 && end - pass >= chunk_passes &&
                            fetch_chunk(to, link.from, pass, piece))) {
        pass += chunk_passes;
        continue;
      }
      const u32 in_chunk = chunk_passes - pass % chunk_passes;
      const u32 count = in_chunk < end - pass ? in_chunk : end - pass;
      if (INTERBLOCK_LIKELY(fast_paths && count > 1 && fetch<chunk_passes>(to, link.from, pass, count, piece))) {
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
