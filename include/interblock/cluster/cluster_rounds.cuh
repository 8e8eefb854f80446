// A cluster's barrier and all-reduce.
//
// Each block pushes its value to every other, and waits at a gate of its own. Rounds take two gates and two sets of
// slots in turn: a block that pushes round r + 2 has heard from all in round r + 1, so they have read round r.
#pragma once

#include <interblock/cluster/chip_wire.cuh>

namespace interblock::detail {

class cluster_rounds {
 public:
  INTERBLOCK_DEVICE explicit cluster_rounds(const block_group& block)
      : block_(block),
        blocks_(platform::blocks_in_cluster()),
        place_(platform::block_in_cluster()),
        heart_(platform::cycles()) {}

  /// `Value` is `void` for a round that carries none. Afterwards `value_of` has all, until the round after the next.
  template <bool Publishes, class Value>
  INTERBLOCK_DEVICE void exchange(const Value* mine) {
    const u32 parity = rounds_ % 2;
    const u32 thread = block_.thread_rank();
    cluster_header& header = this_cluster();
    if constexpr (!::cuda::std::is_void_v<Value>) {
      if (thread == 0) __builtin_memcpy(header.values[parity][place_], mine, sizeof(Value));
    }
    // Threads that have returned would not take their part in the round.
    if (const int present = __syncthreads_count(1); INTERBLOCK_UNLIKELY(present != block_.size())) {
      abandon(block_, misused(misuse::threads_are_missing, block_.size(), present));
    }
    INTERBLOCK_NO_UNROLL
    for (u32 other = thread; other + 1 < blocks_; other += block_.size()) {
      push_to<Publishes, Value>(other < place_ ? other : other + 1, header.values[parity][place_],
                                header.gates[parity]);
    }
    settle(block_, thread != 0 || blocks_ == 1 || await_peers<Publishes, Value>(header.gates[parity]));
    ++rounds_;
  }

  template <class Value>
  [[nodiscard]] INTERBLOCK_DEVICE room<Value> value_of(u32 block) const {
    return staged<Value>(&this_cluster().values[(rounds_ - 1) % 2][block][0].low);
  }

 protected:
  block_group block_;
  u32 blocks_;
  u32 place_;

 private:
  template <bool Publishes, class Value>
  static INTERBLOCK_DEVICE u32 call_of() {
    if constexpr (::cuda::std::is_void_v<Value>) {
      return 0;
    } else {
      return 4 * sizeof(Value) + (::cuda::std::is_floating_point_v<Value> ? 2 : 0) + (Publishes ? 1 : 0);
    }
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64 cluster() const { return block_.rank() / blocks_; }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site misused(misuse reason, u64 wanted, u64 seen) const {
    return {fault_kind::bad_team, cluster_object, cluster(), wanted, seen, nobody, nobody, {}, reason};
  }

  template <bool Publishes, class Value>
  INTERBLOCK_DEVICE void push_to(u32 peer, u128* slot, gate& own) const {
    const auto theirs = [&](auto* shared) { return platform::chip_address_of(platform::map_to_block(shared, peer)); };
    chaos_delay(rounds_, peer);
    u32 bytes = 0;
    if constexpr (!::cuda::std::is_void_v<Value>) {
      push_value(theirs(slot), staged<Value>(&slot->low).value, theirs(&own));
      bytes = pushed_bytes<Value>;
    }
    if constexpr (platform::checks_use) {
      platform::store_async(theirs(&this_cluster().calls[rounds_ % 2][place_]), call_of<Publishes, Value>(),
                            theirs(&own));
      bytes += sizeof(u32);
    }
    if constexpr (Publishes) {
      platform::fence_release_in_cluster();  // edge "met": publishes all that the block did to await_peers()
    } else {
      platform::fence_release_own_shared();  // edge "folded": publishes the reads of the last round's values
    }
    knock(theirs(&own), bytes, blocks_ - 1);
  }

  template <bool Publishes, class Value>
  INTERBLOCK_DEVICE bool await_peers(gate& own) {
    const platform::chip_address at = platform::chip_address_of(&own);
    heart_.beat(chip_pulse(block_));
    const auto describe = [&] {
      const u32 arrived = platform::load_relaxed(platform::chip_word{&own.arrivals}) % (blocks_ - 1) + 1;
      return fault_site{fault_kind::stalled, cluster_object, cluster(), rounds_,
                        blocks_ - arrived,   nobody,         nobody,    awaiting::peers};
    };
    if (!wait_on_chip(
            block_, chip_pulse(block_), [&] { return platform::test_phase(at, rounds_ / 2 % 2); }, describe)) {
      return false;
    }
    if constexpr (Publishes) {
      platform::fence_acquire_in_cluster();  // edge "met": receives from push_to(), and the values
    } else {
      platform::fence_acquire_shared();  // edge "folded": receives from push_to(), and the values
    }
    for (u32 peer = 0; platform::checks_use && peer < blocks_; ++peer) {
      if (peer == place_ || this_cluster().calls[rounds_ % 2][peer] == call_of<Publishes, Value>()) continue;
      return raise(block_, misused(misuse::other_call, rounds_, 0)), false;
    }
    return true;
  }

  u32 rounds_ = 0;
  heartbeat heart_;
};

}  // namespace interblock::detail
