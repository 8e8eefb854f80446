// How a dataflow's block pushes messages within its band. transport/implicit_cluster.cuh has the protocol.
#pragma once

#include <interblock/core/detail/chaos.cuh>
#include <interblock/core/detail/wait.cuh>
#include <interblock/graph/format/instructions.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// A thread pushes the smallest piece with which a warp covers the message, since a warp that splits is slow.
template <usize Bytes>
using push_piece = standard::conditional_t<
    Bytes <= warp_threads * sizeof(u32) || Bytes % sizeof(u64) != 0, u32,
    standard::conditional_t<Bytes <= warp_threads * sizeof(u64) || Bytes % sizeof(u128) != 0, u64, u128>>;

template <usize Bytes>
inline constexpr u32 push_pieces = Bytes / sizeof(push_piece<Bytes>);

INTERBLOCK_HOST_DEVICE constexpr bool can_push(usize bytes) { return bytes != 0 && bytes % 4 == 0 && bytes <= 2048; }

template <usize Bytes, bool Ordered>
using flow_band = band<can_push(Bytes) ? Bytes : 0, Ordered>;

template <usize Bytes, bool Ordered>
class pusher {
  using band = flow_band<Bytes, Ordered>;
  static constexpr u32 words = words_for(Bytes);

 public:
  static INTERBLOCK_DEVICE u32 pieces_on(u32 routes) { return band::exists ? routes * push_pieces<Bytes> : 0; }

  /// Piece `i` of `output`, counted through both routes.
  static INTERBLOCK_DEVICE void push(const u8* output, band_memory own, const route (&routes)[max_pushes], u32 i) {
    if constexpr (band::exists) {
      push_piece<Bytes> piece;
      const u32 at = i % push_pieces<Bytes> * u32{sizeof piece};
      INTERBLOCK_MEMCPY(&piece, __builtin_assume_aligned(static_cast<const void*>(output + at), sizeof piece),
                        sizeof piece);
      const route way = i < push_pieces<Bytes> ? routes[0] : routes[1];
      platform::store_async(band::slot_at(own, way) + at, piece, band::gate_at(own, way));
      if (at != 0) return;
      band::publish(band::gate_at(own, way));
      own.pushed()[i / push_pieces<Bytes>] = way.number();
    }
  }

  /// The block shares the `total` words of the messages in `moves`. Each thread pushes its words on as they come, with
  /// no barrier between. It logs nothing if it gives up: the blocks that it feeds name the task that they miss.
  static INTERBLOCK_DEVICE void forward(const block_group& block, const flow_view& flow, band_memory own,
                                        const link* moves, u32 total) {
    const u64 epoch = access::view(block).epoch;
    const auto stride = static_cast<u32>(block.size());
    auto i = static_cast<u32>(block.thread_rank());
    INTERBLOCK_NO_UNROLL
    for (; i < total; i += stride) {
      chaos_delay(epoch, i);
      const link move = moves[i / words];
      const u128* from = flow.mailboxes + (move.from + i % words);
      const auto passed_on = [&] {
        const u128 word = platform::load_relaxed(from);
        if (tag_of(word) == epoch) push_word(own, route{move.to}, i % words, piece_of(word));
        return tag_of(word) == epoch;
      };
      if (!wait_or(block, passed_on, unlisted{}, [](u64 /*flags*/) { return false; })) break;
    }
    if (INTERBLOCK_LIKELY(!block.any(i < total))) {
      if (block.thread_rank() == 0) *own.pushed() = static_cast<u8>(total / words);
      return;
    }
    band::settle_debts([&] {
      INTERBLOCK_NO_UNROLL
      for (; i < total; i += stride) push_word(own, route{moves[i / words].to}, i % words, 0);
    });
    end_thread(nullptr);
  }

 private:
  static INTERBLOCK_DEVICE void push_word(band_memory own, route to, u32 word, u64 piece) {
    const platform::shared_address at = band::slot_at(own, to) + word * u32{sizeof piece};
    const platform::shared_address gate = band::gate_at(own, to);
    if constexpr (Bytes % sizeof piece == 0) {
      platform::store_async(at, piece, gate);
    } else {
      platform::store_async(at, static_cast<u32>(piece), gate);
      if (word + 1 != words) platform::store_async(at + u32{sizeof(u32)}, static_cast<u32>(piece >> 32), gate);
    }
  }
};

}  // namespace interblock::detail
