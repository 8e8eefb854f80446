// A *band* is a cluster that the library forms for its own hand-offs, unknown to the kernel.
//
// A block pushes a message straight into a slot of its receiver's shared memory. Each message has a *gate*: an mbarrier
// that is used once, so there are no credits. No push may reach a block that has exited. A block that has passed all
// its gates expects none, and just exits. Any other stays until every block has exited or come as far. Those that stay
// then push what they still owe, which nobody reads, and wait for their own gates.
#pragma once

#include <interblock/transport/mbarrier_list.cuh>

namespace interblock::detail {

/// Where a push goes.
struct route {
  static constexpr u32 number_mask = 0xFF << 16;

  u32 bits;  // [gate 8 | number 8 | slot 8 | block 8], or 0 for nowhere

  static INTERBLOCK_HOST_DEVICE constexpr route to(u32 block, u32 slot, u32 gate) {
    return {gate << 24 | number_mask | slot << 8 | block};
  }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr route numbered(u32 number) const {
    return {(bits & ~number_mask) | number << 16};
  }

  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool exists() const { return bits != 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 block() const { return bits & 0xFF; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 slot() const { return (bits >> 8) & 0xFF; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 gate() const { return bits >> 24; }
  /// Among the sender's pushes, from 1.
  [[nodiscard]] INTERBLOCK_DEVICE u8 number() const { return static_cast<u8>(bits >> 16); }
};

/// What a block is to do in its band. The routes of its pushes follow.
struct alignas(route) ledger {
  u8 gates;
  u8 pushes;

  [[nodiscard]] INTERBLOCK_DEVICE const route* routes() const { return reinterpret_cast<const route*>(this + 1); }
};

/// A block's slots and gates, which lie at the same places in all blocks of the band.
struct band_memory {
  platform::shared_address slots;
  platform::shared_address
      gates;  // they follow a byte for each route of a hand-off, with the number of its latest push

  static constexpr u32 lead_bytes = sizeof(u64);
  [[nodiscard]] INTERBLOCK_DEVICE u8* pushed() const { return platform::pointer_to<u8>(gates - lead_bytes); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 pushes_made() const { return pushed()[pushed()[0] < pushed()[1] ? 1 : 0]; }
};

struct band_state {
  const ledger* duties;  // null in a block that is in no band
  band_memory memory;
  u32 staying;  // threads that have not left
};

INTERBLOCK_DEVICE band_state& this_band() {
  __shared__ band_state state;
  return state;
}

/// A band's hand-offs of `Bytes` each, a multiple of 4. 0 stands for a kernel that never has bands.
template <u32 Bytes, bool Ordered>
struct band {
  static constexpr bool exists = Bytes != 0;
  static constexpr u32 gate_bytes = sizeof(u64);

  /// A gate waits for one arrival and the message's bytes, which may come first.
  static INTERBLOCK_DEVICE void set_up(platform::shared_address gate) { platform::init_mbarrier(gate, 1); }

  /// After a barrier, without which compute-sanitizer's racecheck warns. An ordered sender arrives itself.
  static INTERBLOCK_DEVICE void expect(platform::shared_address gate) {
    if constexpr (!Ordered) platform::arrive_at(gate, Bytes);
  }

  [[nodiscard]] static INTERBLOCK_DEVICE platform::shared_address slot_at(band_memory own, const route& to) {
    return platform::map_to_block(own.slots, to.block()) + to.slot() * Bytes;
  }

  [[nodiscard]] static INTERBLOCK_DEVICE platform::shared_address gate_at(band_memory own, const route& to) {
    return platform::map_to_block(own.gates, to.block()) + to.gate() * gate_bytes;
  }

  /// What one thread adds to the stores of an ordered push. The block has passed a barrier since the writes to publish.
  static INTERBLOCK_DEVICE void publish(platform::shared_address gate) {
    if constexpr (Ordered) {
      platform::fence_release<scope::cluster>();  // edge "pushed": publishes to pass()
      platform::arrive_at(gate, Bytes);
    }
  }

  /// Each thread of the block waits at a gate, unless it has found it open. If they give up, the block ends.
  /// Progress: the sender is in the cluster, and waits only for lower ranks.
  template <class Describe>
  static INTERBLOCK_DEVICE void wait_at(const block_group& block, platform::shared_address gate, Describe describe) {
    const auto give_up = [&](u64 flags) {
      // No barrier follows a wait that succeeds, so the threads must agree without one. Either the gate has opened for
      // all, or this keeps it shut for all.
      platform::hold_phase(gate);
      if (platform::test_phase(gate, 0)) return true;
      raise(block, describe(), flags);
      block.sync();
      platform::let_phase_go(gate);
      end_thread(farewell);
    };
    wait_or(block, [&] { return platform::try_wait_phase(gate, 0); }, describe, give_up);
  }

  /// After the waits.
  static INTERBLOCK_DEVICE void pass() {
    if constexpr (Ordered) {
      platform::fence_acquire<scope::cluster>();  // edge "pushed": receives from publish()
    } else {
      platform::fence_acquire_shared();  // edge "landed": receives the message
    }
  }

  /// The last act of each thread of a block that has gates or pushes left. Only the last thread stays, so the others
  /// count as exited at the block's barriers.
  static INTERBLOCK_COLD void farewell() {
    band_state& state = this_band();
    if (state.duties == nullptr) return;
    platform::fence_release<scope::block>();  // edge "counted": publishes `pushed` to the last thread
    if (platform::fetch_add_relaxed(platform::shared_word{&state.staying}, ~0U) != 1) return;
    platform::fence_acquire<scope::block>();  // edge "counted": receives it
    settle_debts([&] {
      INTERBLOCK_NO_UNROLL
      for (u32 i = state.memory.pushes_made(); i < state.duties->pushes; ++i)
        pay(state.memory, state.duties->routes()[i]);
    });
    drain(state.memory.gates, state.duties->gates);
  }

  /// Calls `pay_all` once no block of the band reads its slots any more. All threads of the block that have not exited
  /// call.
  template <class Pay>
  static INTERBLOCK_DEVICE void settle_debts(Pay pay_all) {
    platform::sync_cluster_relaxed();  // there is no safe way to give up, and the peers' own waits have a limit
    pay_all();
    platform::sync_cluster_relaxed();
  }

 private:
  static INTERBLOCK_DEVICE void pay(band_memory own, const route& to) {
    if constexpr (Ordered) {
      platform::arrive_at(gate_at(own, to), 0);
    } else {
      INTERBLOCK_NO_UNROLL
      for (u32 at = 0; at != Bytes; at += sizeof(u32))
        platform::store_async(slot_at(own, to) + at, 0U, gate_at(own, to));
    }
  }

  /// All bytes are under way, unless only some of a sender's threads came to a push. So this has a limit.
  static INTERBLOCK_DEVICE void drain(platform::shared_address gates, u32 count) {
    constexpr u32 limit = 100'000'000;
    platform::stopwatch watch;
    INTERBLOCK_NO_UNROLL
    for (u32 open = 0, waited = 0; open < count && waited < limit;) {
      if (platform::test_phase(gates + open * gate_bytes, 0)) {
        ++open;
      } else {
        waited += watch.rest(limit - waited, 0);
      }
    }
    platform::fence_acquire_shared();  // edge "paid": receives the stores, before the memory is given up
  }
};

}  // namespace interblock::detail
