// How a dataflow's block sends messages within its implicit cluster. transport/implicit_cluster.cuh has the protocol.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/transport/implicit_cluster.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

template <usize Bytes, bool Ordered>
using flow_cluster = implicit_cluster<can_store_remotely(Bytes) ? Bytes : 0, Ordered>;

template <usize Bytes, bool Ordered>
class remote_sends {
  using cluster = flow_cluster<Bytes, Ordered>;
  static constexpr u32 words = words_for(Bytes);

  /// A thread stores the smallest piece with which one warp covers the message, since a warp that splits is slow.
  using piece = standard::conditional_t<
      Bytes <= warp_threads * sizeof(u32) || Bytes % sizeof(u64) != 0, u32,
      standard::conditional_t<Bytes <= warp_threads * sizeof(u64) || Bytes % sizeof(u128) != 0, u64, u128>>;
  static constexpr u32 pieces = Bytes / sizeof(piece);

 public:
  static INTERBLOCK_DEVICE u32 pieces_on(u32 routes) { return cluster::exists ? routes * pieces : 0; }

  /// Stores piece `i` of `output`, counted through both routes.
  static INTERBLOCK_DEVICE void send(const u8* output, inbox own, const route (&routes)[max_routes], u32 i) {
    if constexpr (cluster::exists) {
      piece bits;
      const u32 at = i % pieces * u32{sizeof bits};
      INTERBLOCK_MEMCPY(&bits, assume_aligned<sizeof bits>(output + at), sizeof bits);
      const route way = i < pieces ? routes[0] : routes[1];
      platform::store_async(cluster::slot_at(own, way) + at, bits, cluster::mbarrier_at(own, way));
      if (at != 0) return;
      cluster::publish(cluster::mbarrier_at(own, way));
      own.latest_sent()[i / pieces] = way.number();
    }
  }

  /// The work of a *relay block*. Polling L2 for each task would slow a strand, and all strands behind it. So a
  /// cluster's first block may run no task, and poll the mailboxes for the others instead.
  ///
  /// The block shares the `total` words of the messages in `moves`. Each thread stores its words on as they come, with
  /// no barrier between. It logs nothing if it gives up, since the blocks that it feeds name the task that they miss.
  static INTERBLOCK_DEVICE void relay(const block_group& block, const flow_view& flow, inbox own, const link* moves,
                                      u32 total) {
    const u64 epoch = access::view(block).epoch;
    const auto stride = static_cast<u32>(block.size());
    auto i = static_cast<u32>(block.thread_rank());
    INTERBLOCK_NO_UNROLL
    for (; i < total; i += stride) {
      chaos_delay(epoch, i);
      const link move = moves[i / words];
      const u128* from = flow.mailboxes + (move.from + i % words);
      const auto passed_on = [&] {
        const u128 word = tagged::load(from);
        if (tagged::tag(word) == epoch) send_word(own, route{move.to}, i % words, tagged::piece(word));
        return tagged::tag(word) == epoch;
      };
      if (!wait_loop(block, passed_on, unlisted{}, [](u64 /*flags*/) { return false; })) break;
    }
    if (INTERBLOCK_LIKELY(!block.any(i < total))) {
      if (block.thread_rank() == 0) *own.latest_sent() = static_cast<u8>(total / words);
      return;
    }
    // Messages are partly sent, and only each thread knows which of its words are left. So the exit hook cannot do
    // this.
    cluster::send_dummies([&] {
      INTERBLOCK_NO_UNROLL
      for (; i < total; i += stride) send_word(own, route{moves[i / words].to}, i % words, 0);
    });
    platform::exit_thread();
  }

 private:
  static INTERBLOCK_DEVICE void send_word(inbox own, route to, u32 word, u64 bits) {
    const platform::shared_address at = cluster::slot_at(own, to) + word * u32{sizeof bits};
    const platform::shared_address mbarrier = cluster::mbarrier_at(own, to);
    if constexpr (Bytes % sizeof bits == 0) {
      platform::store_async(at, bits, mbarrier);
    } else {
      platform::store_async(at, static_cast<u32>(bits), mbarrier);
      if (word + 1 != words) platform::store_async(at + u32{sizeof(u32)}, static_cast<u32>(bits >> 32), mbarrier);
    }
  }
};

}  // namespace interblock::detail
