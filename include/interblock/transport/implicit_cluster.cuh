// Hand-offs within an *implicit cluster*: one that `launch` forms for the library's own use, unknown to the kernel.
//
// A block stores a message straight into a slot of its receiver's shared memory, with `st.async`. Each message has a
// slot and an mbarrier of its own, which are used once. So there are no credits, and a sender never waits.
//
// A block must not exit while another can still store into its shared memory. A block that has received all its
// messages expects no more, and just exits. If a block leaves early, one thread stays behind until every other block
// has exited or has come as far. It then completes the block's unsent messages with dummies, which nobody reads any
// more, and waits at the block's own mbarriers.
#pragma once

#include <interblock/transport/cluster_entry.cuh>

namespace interblock::detail {

/// A block's slots and mbarriers, which lie at the same places in all blocks of the cluster.
struct inbox {
  platform::shared_address slots;
  platform::shared_address mbarriers;

  /// A block sends on up to two routes at once, from different threads. Each route has a byte here, with the number of
  /// its latest message.
  [[nodiscard]] INTERBLOCK_DEVICE u8* latest_sent() const {
    return platform::pointer_to<u8>(mbarriers - sent_count_bytes);
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 sent() const {
    return latest_sent()[latest_sent()[0] < latest_sent()[1] ? 1 : 0];
  }
};

/// What the exit hook needs, in static shared memory.
struct implicit_cluster_state {
  const pending_sends* pending;  // null in a block that is in no cluster
  inbox own;
};

INTERBLOCK_DEVICE implicit_cluster_state& this_implicit_cluster() {
  __shared__ implicit_cluster_state state;
  return state;
}

/// The protocol for messages of `Bytes` each, a multiple of 4. 0 stands for a kernel that never has such clusters.
template <u32 Bytes, bool Ordered>
struct implicit_cluster {
  static constexpr bool exists = Bytes != 0;
  static constexpr u32 mbarrier_bytes = sizeof(u64);

  /// All threads call it after the admission. It sets up `count` mbarriers, unless that is 0 because the launch has no
  /// clusters. The block's first thread calls `pending_of(rank)`.
  ///
  /// An mbarrier waits for one arrival and for the message's bytes, which may come first. An ordered sender arrives
  /// itself, after its fence. Otherwise the receiver arrives here, after the cluster's barrier, without which
  /// compute-sanitizer's racecheck warns.
  template <class PendingOf>
  static INTERBLOCK_DEVICE void enter(inbox own, u32 count, PendingOf pending_of) {
    u32 helpers = 1;  // an incomplete block will end, but the others still store to it
    const auto for_each_mbarrier = [&](auto visit) {
      INTERBLOCK_NO_UNROLL
      for (u32 i = thread_in_block() < helpers ? thread_in_block() : count; i < count; i += helpers)
        visit(own.mbarriers + i * mbarrier_bytes);
    };
    if (exists && count != 0) {
      enter_cluster</*PublishesAll=*/false>([&](u32 present) {
        helpers = present == threads_in_block() ? present : 1;
        for_each_mbarrier([](platform::shared_address mbarrier) { platform::init_mbarrier(mbarrier, 1); });
        if (thread_in_block() == 0) own.latest_sent()[0] = own.latest_sent()[1] = 0;
      });
      if constexpr (!Ordered)
        for_each_mbarrier([](platform::shared_address mbarrier) { platform::arrive_at(mbarrier, Bytes); });
    }
    if (exists && thread_in_block() == 0)
      this_implicit_cluster() = {count != 0 ? pending_of(this_block().rank) : nullptr, own};
  }

  [[nodiscard]] static INTERBLOCK_DEVICE platform::shared_address slot_at(inbox own, const route& to) {
    return platform::map_to_block(own.slots, to.block()) + to.slot() * Bytes;
  }

  [[nodiscard]] static INTERBLOCK_DEVICE platform::shared_address mbarrier_at(inbox own, const route& to) {
    return platform::map_to_block(own.mbarriers, to.block()) + to.mbarrier() * mbarrier_bytes;
  }

  /// One thread calls it after the stores of a message. The block has passed a barrier since the writes to publish.
  static INTERBLOCK_DEVICE void publish(platform::shared_address mbarrier) {
    if constexpr (Ordered) {
      platform::fence_release<scope::cluster>();  // edge "stored": publishes to acquire()
      platform::arrive_at(mbarrier, Bytes);
    }
  }

  /// Each thread of the block waits at an mbarrier. If they give up, the block ends.
  /// Progress: the sender is in the cluster, and waits only for earlier tasks, there or on lower ranks.
  template <class Describe>
  static INTERBLOCK_DEVICE void wait(const block_group& block, platform::shared_address mbarrier, Describe describe) {
    const auto give_up = [&](u64 flags) {
      // No barrier follows a wait that succeeds, so the threads must agree without one. Either the phase has ended for
      // all of them, or this keeps it from ending for any.
      platform::hold_phase(mbarrier);
      if (platform::test_phase(mbarrier, 0)) return true;
      raise(block, describe(), flags);
      block.sync();
      platform::let_phase_go(mbarrier);
      end_thread(access::view(block));
    };
    wait_loop(block, [&] { return platform::try_wait_phase(mbarrier, 0); }, describe, give_up);
  }

  /// The start of such a wait, at an `mbarrier` and perhaps the next one too. The lanes of each warp stay together. All
  /// threads get the same result, for the reason above, and meet at a barrier only if it is false.
  static INTERBLOCK_DEVICE bool wait_briefly(const block_group& block, platform::shared_address mbarrier,
                                             bool and_next) {
    const platform::shared_address last = mbarrier + (and_next ? mbarrier_bytes : 0);
    const auto have_ended = [&] {
      const bool has_first = platform::try_wait_phase(mbarrier, 0);
      return in_all_lanes(has_first & (platform::try_wait_phase(last, 0, and_next) | !and_next));
    };
    if (poll_briefly(have_ended)) return true;
    platform::hold_phase(mbarrier), platform::hold_phase(last);
    const bool has_first = platform::test_phase(mbarrier, 0);  // a branch on it would part the lanes for ptxas
    if (in_all_lanes(has_first & platform::test_phase(last, 0))) return true;
    block.sync();
    platform::let_phase_go(mbarrier), platform::let_phase_go(last);
    return false;
  }

  /// A thread calls it between its wait and its first read.
  static INTERBLOCK_DEVICE void acquire() {
    if constexpr (Ordered) {
      platform::fence_acquire<scope::cluster>();  // edge "stored": receives from publish()
    } else {
      platform::fence_acquire_shared();  // edge "landed": receives the message
    }
  }

  /// The exit hook of each thread of a block that has messages left to receive or to send.
  static INTERBLOCK_COLD void leave_early() {
    const implicit_cluster_state& state = this_implicit_cluster();
    if (state.pending == nullptr || !is_last_to_leave()) return;
    send_dummies([&] {
      INTERBLOCK_NO_UNROLL
      for (u32 i = state.own.sent(); i < state.pending->sends; ++i) send_dummy(state.own, state.pending->routes()[i]);
    });
    drain(state.own.mbarriers, state.pending->receives);
  }

  /// Calls `send_all` once no block of the cluster reads its slots any more. All threads of the block that have not
  /// exited call this.
  template <class SendAll>
  static INTERBLOCK_DEVICE void send_dummies(SendAll send_all) {
    platform::sync_cluster_relaxed();  // there is no safe way to give up, and the other blocks' own waits have a limit
    send_all();
    platform::sync_cluster_relaxed();
  }

 private:
  static INTERBLOCK_DEVICE void send_dummy(inbox own, const route& to) {
    if constexpr (Ordered) {
      platform::arrive_at(mbarrier_at(own, to), 0);
    } else {
      INTERBLOCK_NO_UNROLL
      for (u32 at = 0; at != Bytes; at += sizeof(u32))
        platform::store_async(slot_at(own, to) + at, 0U, mbarrier_at(own, to));
    }
  }

  /// Waits for the stores to this block. All are under way by now, unless only some of a sender's threads came to a
  /// send. For that case the wait has a limit.
  static INTERBLOCK_DEVICE void drain(platform::shared_address mbarriers, u32 count) {
    constexpr u32 limit = 100'000'000;
    platform::stopwatch watch;
    INTERBLOCK_NO_UNROLL
    for (u32 ended = 0, waited = 0; ended < count && waited < limit;) {
      if (platform::test_phase(mbarriers + ended * mbarrier_bytes, 0)) {
        ++ended;
      } else {
        waited += watch.rest(limit - waited, 0);
      }
    }
    platform::fence_acquire_shared();  // edge "drained": receives the stores, before the memory is given up
  }
};

/// The block as a member of an implicit cluster. Its destructor calls the exit hook if any `duties_` are left. A copy
/// is an ordinary `block_group`.
template <class Cluster>
class cluster_member : public block_group, lives_to_the_end {
 public:
  INTERBLOCK_DEVICE cluster_member(block_group&& block, u32 duties)
      : block_group(static_cast<block_group&&>(block)), duties_(duties) {}
  INTERBLOCK_DEVICE cluster_member(const cluster_member& other) : block_group(other), duties_(0) {}
  cluster_member& operator=(const cluster_member&) = delete;

  INTERBLOCK_DEVICE ~cluster_member() {
    drop_hold();  // a block that waits for its cluster is not busy
    if (Cluster::exists && INTERBLOCK_UNLIKELY(duties_ != 0)) Cluster::leave_early();
  }

 protected:
  mutable u32 duties_;  // a bit for each
};

}  // namespace interblock::detail
