// Messages that are written and read in place in the block's own shared memory, behind two mbarriers for each slot.
//
// The sender arrives at the slot's first mbarrier when the slot is *filled*, and each receiver at the second when it
// has *emptied* the slot. Those arrivals release and the waits acquire, with no fence. A thread that waits is
// suspended, and so leaves the SM to the warps at work. The first mbarrier also counts the bytes of bulk copies, so the
// sender need not wait for them, and every slot can have its copies in flight.
//
// The sender writes its count only to close the channel, and only a wait that has found no message reads that count.
#pragma once

#include <interblock/channel/detail/plain_slots.cuh>
#include <interblock/channel/detail/shared_transport.cuh>
#include <interblock/transport/block_mbarriers.cuh>

namespace interblock::detail {

/// Whether a `block_channel` uses this protocol. Otherwise it uses the in-place protocol.
inline constexpr bool uses_mbarriers = fast_paths && platform::has_bulk_copies;

/// A `block_channel` as it lies in shared memory, alike for both protocols.
template <class T, int Capacity, int Receivers>
struct block_ring {
  INTERBLOCK_DEVICE block_ring() {
    const u32 slot_count = uses_mbarriers && list.enlist(2 * Capacity) ? Capacity : 0;
    INTERBLOCK_NO_UNROLL
    for (u32 slot = 0; slot != slot_count; ++slot) {
      platform::init_mbarrier(platform::block_address_of(filled + slot), 1);
      platform::init_mbarrier(platform::block_address_of(emptied + slot), Receivers);
    }
  }

  shared_counts<Receivers> counts;
  block_mbarriers list;
  u64 filled[Capacity];
  u64 emptied[Capacity];
  shared_slot<T> slots[Capacity];
};

template <class T, int Capacity, int Receivers>
struct block_transport : shared_transport<T, Capacity, scope::block, Receivers> {
  using base = shared_transport<T, Capacity, scope::block, Receivers>;

  INTERBLOCK_DEVICE block_transport(block_ring<T, Capacity, Receivers>& shared, u32 receiver)
      : base(shared.counts, shared.slots, receiver), ring(&shared) {}

  INTERBLOCK_DEVICE void advance(cursor& at) {
    at.advance(Capacity);
    parity ^= at.slot == 0 ? 1 : 0;
  }

  /// A receiver's arrival stands for its count.
  INTERBLOCK_DEVICE void write_count(side of, u32 count) const {
    if (!uses_mbarriers || of == side::sender) base::write_count(of, count);
  }

  [[nodiscard]] INTERBLOCK_DEVICE platform::shared_address filled(u32 slot) const {
    return platform::block_address_of(ring->filled + slot);
  }
  [[nodiscard]] INTERBLOCK_DEVICE platform::shared_address emptied(u32 slot) const {
    return platform::block_address_of(ring->emptied + slot);
  }

  block_ring<T, Capacity, Receivers>* ring;
  u32 parity = 0;  // of the phases that the next message ends
};

template <class T, class Transport>
struct mbarrier_protocol {
  static constexpr bool publishes = true;

  /// The protocol's part of a `slot_sender`. channel/channel_ends.cuh says when each function is called.
  template <class Group>
  struct announcer : sending_end<Group, Transport> {
    using end = sending_end<Group, Transport>;
    using end::at_, end::group_, end::leads, end::state_, end::theirs_, end::transport_;
    using end::end;
    static constexpr bool has_bulk_loads = true;

    /// Only the end of a phase shows that its copies are over. So this also sends a message that was never committed,
    /// in a launch that has failed.
    INTERBLOCK_DEVICE void finish_copies() {
      if (!has_copied_ || !leads()) return;
      has_copied_ = false;
      if (bytes_ != 0) {
        announce();
        transport_.advance(at_);
      }
      u32 slot = 0;
      // The slots from the cursor on are a lap behind, and in the first lap that counts as over.
      const auto ready = [&] {
        while (slot < transport_.capacity() &&
               platform::have_copies_landed(transport_.filled(slot), transport_.parity ^ (slot < at_.slot ? 0 : 1)))
          ++slot;
        return slot == transport_.capacity();
      };
      transport_.wait_for_copies(group_, ready);
    }

    /// Gains the credit for one message.
    template <form Form>
    INTERBLOCK_DEVICE call_status wait_for_credit() {
      if (state_ != end_state::ready) return end::refuse_call(end_state::ready);
      const auto ready = [&] {
        const platform::shared_address emptied = transport_.emptied(at_.slot);
        return platform::acquire_phase(emptied, transport_.parity ^ 1, Form == form::waiting);  // edge "emptied"
      };
      if (!transport_.template wait_for<Form>(group_, side::receiver, transport_.capacity(), ready))
        return call_status::failed;
      theirs_ = at_.position + position::step - end::window();
      return call_status::done;
    }

    static INTERBLOCK_DEVICE void acquire_slots() {}  // the wait has

    /// A warp starts its copies one after the other, so one thread of each warp takes an even share of the rows.
    INTERBLOCK_DEVICE void load_in_bulk(const tile_copy& tile) {
      if (standard::is_same_v<Group, thread_group> || platform::is_elected()) {
        platform::fence_release_shared_for_bulk_copies();  // edge "reloaded": follows the slot's ordinary accesses
        platform::fence_acquire_for_bulk_copies();         // edge "loaded": follows the ordinary writes to the source
        const u32 warps = divide_up<u32>(group_.size(), warp_threads);
        const u32 first = group_.thread_rank() / warp_threads;
        u8* to = tile.to + first * tile.to_pitch;
        const u8* from = tile.from + first * tile.from_pitch;
        const auto start_row = [&] {
          platform::start_bulk_load(to, from, tile.row_bytes, transport_.filled(at_.slot));
        };
        for (u32 left = tile.rows / warps; left != 0; --left) {
          start_row();
          to += warps * tile.to_pitch;
          from += warps * tile.from_pitch;
        }
        if (first < tile.rows % warps) start_row();
      }
      bytes_ += tile.rows * tile.row_bytes;
      has_copied_ = true;
    }

    INTERBLOCK_DEVICE void announce() {
      if (leads()) {
        chaos_delay(at_.position, 0);
        platform::release_at(transport_.filled(at_.slot), bytes_);  // edge "filled": publishes to has_come()
      }
      bytes_ = 0;
    }

    INTERBLOCK_DEVICE void write_close() const {
      if (!leads()) return;
      chaos_delay(at_.position, 1);
      platform::fence_release<scope::block>();  // edge "closed": publishes to find_message()
      transport_.write_count(side::sender, at_.position + position::closed);
    }

   private:
    u32 bytes_ = 0;  // of the bulk copies into the claimed slot
    bool has_copied_ = false;
  };

  /// The protocol's part of a `slot_receiver`.
  template <class Group>
  struct finder : receiving_end<Group, Transport> {
    using end = receiving_end<Group, Transport>;
    using end::at_, end::group_, end::state_, end::transport_;
    using end::end;

    template <form Form>
    INTERBLOCK_DEVICE call_status find_message() const {
      chaos_delay(at_.position, 0);
      bool over = false;
      const auto ready = [&] {
        return has_come(Form == form::waiting) ||
               (over = transport_.read_count(side::sender) == at_.position + position::closed);
      };
      if (!transport_.template wait_for<Form>(group_, side::sender, at_.position / position::step, ready))
        return call_status::failed;
      if (!over) return call_status::done;
      platform::fence_acquire<scope::block>();  // edge "closed": receives from write_close()
      return call_status::over;
    }

    /// Fast path: each thread of a larger group looks at the mbarrier itself, ahead of every branch and loop.
    INTERBLOCK_DEVICE bool catch_together() const {
      show_progress(group_);
      return !any_failed(group_, state_ != end_state::ready || !has_come(/*suspends=*/true));
    }

    INTERBLOCK_DEVICE void release_slot() const {
      platform::release_at(transport_.emptied(at_.slot), 0);  // edge "emptied": publishes to wait_for_credit()
    }

   private:
    [[nodiscard]] INTERBLOCK_DEVICE bool has_come(bool suspends) const {
      return platform::acquire_phase(transport_.filled(at_.slot), transport_.parity, suspends);  // edge "filled"
    }
  };

  template <class Group>
  using sender = slot_sender<T, announcer<Group>>;
  template <class Group>
  using receiver = slot_receiver<T, Group, finder<Group>, /*Catches=*/!standard::is_same_v<Group, thread_group>>;
};

}  // namespace interblock::detail
