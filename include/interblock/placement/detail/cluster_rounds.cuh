// A cluster's barrier and all-reduce.
//
// Each block stores its value into every other block, and arrives at an mbarrier of every block, its own too. Rounds
// take two mbarriers and two sets of slots in turn. That needs no credits: a block that sends round r + 2 has heard
// from all blocks in round r + 1, so they have read round r.
#pragma once

#include <interblock/placement/detail/cluster_exit.cuh>
#include <interblock/transport/remote_store.cuh>

namespace interblock::detail {

/// The value of a round that is only a barrier.
struct no_value {};

class cluster_rounds {
 protected:
  INTERBLOCK_DEVICE explicit cluster_rounds(block_group&& block)
      : block_(static_cast<block_group&&>(block)),
        blocks_(platform::in_register(platform::blocks_in_cluster(), this_block().zero)),
        place_(platform::in_register(platform::block_in_cluster(), this_block().zero)),
        header_(platform::in_register(platform::cluster_address_of(&this_cluster()), this_block().zero)) {}

  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE T reduce(const T& value, Combine combine) {
    constexpr u32 call =
        (value_bytes<T> != 0 ? 4 * sizeof(T) : 0) + (standard::is_floating_point_v<T> ? 2 : 0) + (Publishes ? 1 : 0);
    note_call(block_, "a round of the cluster");
    if constexpr (Publishes) block_.sync();
    storage<T> first;
    if constexpr (value_bytes<T> != 0) first = from_first_lane(value);
    // After a loop the lanes would not meet again, and one that went ahead to wait would hold up those that send.
    const u32 thread = block_.thread_rank();
    if (thread < blocks_) send_to<Publishes>(thread, first.value, call);
    if (const u32 threads = block_.size(); INTERBLOCK_UNLIKELY(threads < blocks_)) {
      INTERBLOCK_NO_UNROLL
      for (u32 peer = thread + threads; peer < blocks_; peer += threads) send_to<Publishes>(peer, first.value, call);
    }

    storage<T> total;
    const bool ok = is_made_by_all(call, await_all<Publishes>());
    if constexpr (value_bytes<T> != 0) {
      if (ok) total = fold<T>(combine);
    }
    conclude(block_, ok);
    ++rounds_;
    return total.value;
  }

  block_group block_;
  u32 blocks_;
  u32 place_;

 private:
  template <class T>
  static constexpr u32 value_bytes = standard::is_same_v<T, no_value> ? 0 : remote_bytes<T>;

  [[nodiscard]] INTERBLOCK_DEVICE cluster_header& header() const {
    return *platform::pointer_to<cluster_header>(header_);
  }

  /// The place of a block's value in this round, from the start of a header.
  [[nodiscard]] INTERBLOCK_DEVICE u32 slot_offset(u32 block) const {
    return (rounds_ % 2 * most_blocks_in_cluster + block) * u32{most_bytes_in_cluster_round};
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 mbarrier_offset() const {
    return u32{cluster_header::mbarriers_at} + rounds_ % 2 * u32{sizeof(counted_mbarrier)};
  }

  template <bool Publishes, class T>
  INTERBLOCK_DEVICE void send_to(u32 peer, const T& value, u32 call) const {
    const platform::shared_address theirs = platform::map_to_block(header_, peer);
    const bool own = peer == place_;  // a cluster of one block has no asynchronous stores
    chaos_delay(rounds_, peer);
    if (own && value_bytes<T> != 0) {
      INTERBLOCK_MEMCPY(assume_aligned(platform::pointer_to<u8>(header_ + slot_offset(place_))), &value, sizeof(T));
    }
    if constexpr (Publishes) {
      platform::fence_release<scope::cluster>();  // edge "met": publishes all that the block did to await_all()
    } else {
      platform::fence_release_own_shared();  // edge "folded": publishes its own value, and the last round's reads
    }
    if (!own && value_bytes<T> != 0) store_remote(theirs + slot_offset(place_), value, theirs + mbarrier_offset());
    if (!own) {
      platform::store_async(
          platform::map_to_block(platform::cluster_address_of(&header().calls[rounds_ % 2][place_]), peer), call,
          theirs + mbarrier_offset());
    }
    platform::arrive_at(theirs + mbarrier_offset(), own ? 0 : value_bytes<T> + sizeof call);
    // Relaxed: leaving the cluster publishes the count.
    platform::count_round({&header().arrival_counts[peer][rounds_ % 2]}, 2 * blocks_ - 1);
  }

  /// Every thread waits, which saves a barrier before the values can be read.
  template <bool Publishes>
  INTERBLOCK_DEVICE bool await_all() {
    const platform::shared_address at = header_ + mbarrier_offset();
    const u32 parity = rounds_ / 2 % 2;
    const auto describe = [&] {
      return fault_site{fault_kind::stalled, cluster_fault::missing_block, no_object, cluster(), rounds_, 0,
                        first_missing()};
    };
    const bool ok = INTERBLOCK_LIKELY(platform::try_wait_phase(at, parity)) ||
                    wait_in_thread<form::waiting, scope::cluster>(
                        block_, [&] { return platform::test_phase(at, parity); }, describe);
    if constexpr (Publishes) {
      platform::fence_acquire<scope::cluster>();  // edge "met": receives from send_to(), and the values
    } else {
      platform::fence_acquire_shared();  // edge "folded": receives from send_to(), and the values
    }
    return ok;
  }

  /// Whether all blocks made the same `call`. The lanes of each warp share the blocks among them. It is false too
  /// unless the round `came` to an end for all lanes.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_made_by_all(u32 call, bool came) const {
    const warp_group warp = block_.warp();
    bool same = came;
    INTERBLOCK_NO_UNROLL
    for (u32 peer = warp.thread_rank(); came && peer < blocks_; peer += warp.size()) {
      same &= peer == place_ || header().calls[rounds_ % 2][peer] == call;
    }
    if (INTERBLOCK_UNLIKELY(came && !same))
      raise(block_, {fault_kind::bad_team, cluster_fault::other_call, no_object, cluster(), rounds_});
    return __all_sync(all_lanes, static_cast<int>(same)) != 0;
  }

  /// Four loads are in flight together. Nobody writes the slots past the last block's.
  template <class T, class Combine>
  INTERBLOCK_DEVICE storage<T> fold(Combine& combine) const {
    constexpr u32 batch = 4;
    storage<T> total;
    INTERBLOCK_UNROLL
    for (u32 first = 0; first < most_blocks_in_cluster; first += batch) {
      if (first != 0 && first >= blocks_) break;
      storage<T> values[batch];
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < batch; ++i) read_slot(values[i], platform::pointer_to<T>(header_ + slot_offset(first + i)));
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < batch; ++i) {
        if (first + i == 0) total = values[0];
        if (first + i != 0 && first + i < blocks_) total.set(combine(total.value, values[i].value));
      }
    }
    return total;
  }

  /// The rank of a block that has arrived here less often than this one.
  [[nodiscard]] INTERBLOCK_DEVICE u32 first_missing() const {
    u32* ours = &this_cluster().arrival_counts[place_][rounds_ % 2];
    const u32 wanted = platform::load_relaxed(platform::shared_word{ours});
    INTERBLOCK_NO_UNROLL
    for (u32 peer = 0; peer < blocks_; ++peer) {
      if (platform::load_relaxed(platform::shared_word{platform::map_to_block(ours, peer)}) != wanted)
        return block_.rank() - place_ + peer;
    }
    return nobody;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64 cluster() const { return block_.rank() / blocks_; }

  platform::shared_address header_;
  u32 rounds_ = 0;
};

}  // namespace interblock::detail
