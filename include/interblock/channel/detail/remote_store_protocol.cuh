// Messages that the sender stores straight into the shared memory of another block of its cluster.
//
// A release at the scope of the cluster costs as much as one for the whole GPU. A *remote store* (`st.async`) needs no
// release: it counts its own bytes at an mbarrier in the receiver's block. So each slot has an mbarrier. The sender
// arrives there with the number of bytes that it has stored, and the phase ends when all those bytes have landed. A
// message that the sender fills through `claim` is written by ordinary stores, and so does need the release.
//
// The receiver must finish reading a slot before the sender overwrites it. So the credit stands behind a fence, but
// behind the cheap one that covers only the block's own shared memory. For small messages even that fence would be a
// large part of a hand-off, so their ring has a slot to spare. The credit for a message then lets the sender overwrite
// only the message before. The receiver can thus give credit at once, and fence while it waits for the next message.
//
// The sender writes its own count only to close the channel, and only a wait that has found no message reads that
// count.
#pragma once

#include <interblock/channel/detail/plain_slots.cuh>
#include <interblock/channel/detail/shared_transport.cuh>

namespace interblock::detail {

/// A `cluster_channel` as it lies in the receiver's shared memory.
template <class T, int Capacity>
struct cluster_ring {
  static constexpr bool has_spare = sizeof(T) <= 64;
  static constexpr u32 slot_count = Capacity + (has_spare ? 1 : 0);

  INTERBLOCK_DEVICE cluster_ring() { list.enlist(mbarriers, slot_count, 1); }

  shared_counts<> counts;
  mbarrier_list list;
  counted_mbarrier mbarriers[slot_count];
  shared_slot<T> slots[slot_count];
};

/// Keeps the addresses for the next message ready, so that nothing is computed between a message and the reply.
template <class T, int Capacity, side Side>
struct cluster_transport : shared_transport<T, Capacity, scope::cluster> {
  using ring = cluster_ring<T, Capacity>;
  using base = shared_transport<T, Capacity, scope::cluster>;

  INTERBLOCK_DEVICE explicit cluster_transport(ring& shared)
      : base(shared.counts, shared.slots),
        first_mbarrier(platform::in_register(platform::cluster_address_of(shared.mbarriers), this_block().zero)),
        first_slot(platform::in_register(platform::cluster_address_of(shared.slots), this_block().zero)) {}

  INTERBLOCK_DEVICE void advance(cursor& at) {
    constexpr u32 mbarrier_bytes = sizeof(counted_mbarrier);
    at.advance(ring::slot_count);
    const bool lap = mbarrier == first_mbarrier + (ring::slot_count - 1) * mbarrier_bytes;
    mbarrier = lap ? first_mbarrier : mbarrier + mbarrier_bytes;
    slot = lap ? first_slot : slot + u32{sizeof(shared_slot<T>)};
    parity ^= lap ? 1 : 0;
  }

  /// `next` is the cursor's slot. The receiver has that slot in its own block, where the address is a pointer as well.
  [[nodiscard]] INTERBLOCK_DEVICE T* place(const group_base& group, u32 next) const {
    return Side == side::receiver ? platform::pointer_to<T>(slot) : base::place(group, next);
  }

  platform::shared_address first_mbarrier, first_slot;
  platform::shared_address mbarrier = first_mbarrier, slot = first_slot;  // of the next message
  u32 parity = 0;                                                         // of the phase that the next message ends
};

template <class T, int Capacity, class Ordering>
struct remote_store_protocol {
  template <side Side>
  using transport = cluster_transport<T, Capacity, Side>;
  static constexpr bool publishes = is_ordered<Ordering>::value;
  static constexpr bool has_spare = cluster_ring<T, Capacity>::has_spare;
  static constexpr u32 piece_count = wide_pieces<T>::count;
  static constexpr u32 piece_bytes = sizeof(u128);

  /// channel/channel_ends.cuh says when each function is called.
  template <class Group>
  struct sender : sending_end<Group, transport<side::sender>> {
    using end = sending_end<Group, transport<side::sender>>;
    using end::at_, end::group_, end::leads, end::transport_, end::zero_;
    using end::end;

    static INTERBLOCK_DEVICE void acquire_slots() {
      platform::fence_acquire_shared();  // edge "read": receives from release_reads()
    }

    INTERBLOCK_DEVICE void write_if(bool wanted, const T& value) const {
      if (INTERBLOCK_UNLIKELY(!wanted) || !leads()) return;
      chaos_delay(at_.position, 0);
      store_remote(transport_.slot, value, transport_.mbarrier);
      arrive(remote_bytes<T>);
    }

    INTERBLOCK_DEVICE void finish_write() {
      end::advance();
      if (end::read_credit_early()) acquire_slots();
    }

    INTERBLOCK_DEVICE void copy_from(const T* source) {
      source = platform::in_register_if_shared(source, zero_);
      const auto store = [&](u32 i, u128 piece) {
        platform::store_async(transport_.slot + i * piece_bytes, piece, transport_.mbarrier);
      };
      if (has_wide_units(source)) {
        move_units<piece_count>(group_, zero_, [&](u32 i) { return unit_at<u128>(source, i); }, store);
      } else {
        move_units<piece_count>(group_, zero_, [&](u32 i) { return wide_pieces<T>::read(source, i); }, store);
      }
      send_place(piece_count * piece_bytes);
      group_.sync();  // the source may now change
    }

    INTERBLOCK_DEVICE T* hold_place() { return end::hold(at_.slot); }

    INTERBLOCK_DEVICE void send_place(u32 bytes = 0) {
      if (leads()) arrive(bytes);
      end::advance();
    }

    INTERBLOCK_DEVICE void write_close() const {
      if (!leads()) return;
      release_if(publishes);
      transport_.write_count(side::sender, at_.position + position::closed);
    }

   private:
    INTERBLOCK_DEVICE void release_if(bool needed) const {
      chaos_delay(at_.position, 1);
      if (needed) platform::fence_release<scope::cluster>();  // edge "crossed": publishes to acquire()
    }

    /// One thread announces a message whose remote stores have so many `bytes`, or 0 if ordinary stores wrote it. The
    /// thread also updates the mbarrier's count of arrivals, which transport/mbarrier_list.cuh explains.
    INTERBLOCK_DEVICE void arrive(u32 bytes) const {
      release_if(publishes || bytes == 0);
      platform::arrive_at(transport_.mbarrier, bytes);
      platform::store_to_block(transport_.mbarrier + u32{sizeof(counted_mbarrier::mbarrier)}, transport_.parity ^ 1);
    }
  };

  /// The protocol's part of a `slot_receiver`.
  template <class Group>
  struct finder : receiving_end<Group, transport<side::receiver>> {
    using end = receiving_end<Group, transport<side::receiver>>;
    using end::at_, end::group_, end::leads, end::state_, end::transport_;
    using end::end;

    static INTERBLOCK_DEVICE void release_reads() {
      platform::fence_release_own_shared();  // edge "read": publishes to acquire_slots()
    }

    /// With a spare slot, the fence comes later instead: before each look for the next message.
    static INTERBLOCK_DEVICE void release_slot() {
      if constexpr (!has_spare) release_reads();
    }

    static INTERBLOCK_DEVICE void acquire() {
      if constexpr (publishes) {
        platform::fence_acquire<scope::cluster>();  // edge "crossed": receives from release_if(), and the stores
      } else {
        platform::fence_acquire_shared();  // edge "landed": receives the stores
      }
    }

    template <form Form>
    INTERBLOCK_DEVICE call_status find_message() const {
      chaos_delay(at_.position, 0);
      if constexpr (has_spare) release_reads();
      bool over = false;
      const auto is_over = [&] {
        return over = transport_.read_count(side::sender) == at_.position + position::closed;
      };
      const auto ready = [&] { return platform::test_phase(transport_.mbarrier, transport_.parity) || is_over(); };
      const bool ok = (fast_paths && Form == form::waiting && INTERBLOCK_LIKELY(suspend_briefly(is_over))) ||
                      transport_.template wait_for<Form>(group_, side::sender, at_.position / position::step, ready);
      acquire();
      return !ok ? call_status::failed : over ? call_status::over : call_status::done;
    }

    /// Fast path: the first polls let the hardware suspend the thread at the mbarrier, which wakes the thread sooner
    /// than a poll would notice the message. There are few such polls, since each holds up the warp's other lanes.
    template <class IsOver>
    INTERBLOCK_DEVICE bool suspend_briefly(IsOver is_over) const {
      constexpr int most_polls = 32;
      const auto ready = [&] { return platform::try_wait_phase(transport_.mbarrier, transport_.parity) || is_over(); };
      return poll_briefly(ready, no_nap{}, most_polls);
    }

    /// The look at the mbarrier with which the next two functions start. It has no branch, and finds nothing unless the
    /// end is ready.
    [[nodiscard]] INTERBLOCK_DEVICE bool look_once(const transport<side::receiver>& next) const {
      if (has_spare && leads()) release_reads();
      const bool came = platform::try_wait_phase(next.mbarrier, next.parity, state_ == end_state::ready);
      if (came) acquire();
      return came;
    }

    /// Fast path: each thread of a larger group looks at the mbarrier itself, ahead of every branch and loop.
    INTERBLOCK_DEVICE bool catch_together() const {
      show_progress(group_);
      return !any_failed(group_, !look_once(transport_));
    }

    /// Fast path: the first look of a group of one thread. Each branch between a message and the reply would add a
    /// twentieth to the hand-off. So the cursor advances before the message is there, and goes back if the message is
    /// late. The loads are predicated, and the only branch runs while they are in flight.
    ///
    /// For a late message this function calls `wait_and_read` itself. If it returned first, the compiler would turn the
    /// way back into selects, which would stand between the message and its loads.
    template <class WaitAndRead>
    INTERBLOCK_DEVICE bool catch_message(storage<T>& mine, WaitAndRead wait_and_read) {
      show_progress(group_);
      const transport<side::receiver> next = transport_;
      const cursor at = at_;
      transport_.advance(at_);
      const bool came = look_once(next);
      u32 pieces[piece_count][4] = {};
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < piece_count; ++i) platform::load_own_if(came, next.slot + i * piece_bytes, pieces[i]);
      INTERBLOCK_MEMCPY(static_cast<void*>(&mine), pieces, sizeof(T));
      release_slot();
      transport_.write_count(side::receiver, came ? at_.position : at.position);
      if (INTERBLOCK_LIKELY(came)) return true;
      transport_ = next;
      at_ = at;
      return wait_and_read();
    }
  };

  template <class Group>
  using receiver = slot_receiver<T, Group, finder<Group>, /*Catches=*/fast_paths>;
};

}  // namespace interblock::detail
