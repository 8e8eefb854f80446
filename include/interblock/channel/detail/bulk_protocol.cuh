// Large messages in device memory: the in-place protocol, with a sender that keeps its SM's link to L2 busy.
//
// A message that lies in shared memory can go to its slot by one bulk copy, which the group's first thread starts. Bulk
// copies use the async proxy, so a proxy fence must follow the ordinary accesses on either side: the group's writes to
// the source, and the receiver's reads of the slot in the lap before.
//
// The link stands idle while a copy is awaited, and during a release, each time for as long as 20 KB would take. So
// `send_async` waits only for the copy before its own, and holds messages back until one release can publish half a
// ring. The receiver works on those while the sender fills the other half.
#pragma once

#include <interblock/channel/detail/in_place_protocol.cuh>

namespace interblock::detail {

/// Beside the usual members, the `Transport` has `mark_held_back(count)`.
template <class T, class Transport>
struct bulk_protocol : in_place_protocol<T, Transport> {
  /// channel/channel_ends.cuh says when each function is called. Only the group's first thread uses the data members.
  template <class Group>
  struct sender : in_place_protocol<T, Transport>::template sender<Group> {
    using end = typename in_place_protocol<T, Transport>::template sender<Group>;
    using end::at_, end::group_, end::leads, end::theirs_, end::transport_, end::zero_;
    using end::end;
    static constexpr bool holds_back = true;

    INTERBLOCK_DEVICE void acquire_slots() {
      end::acquire_slots();
      has_new_slots_ = true;
    }

    INTERBLOCK_DEVICE void before_copy(const T* source, bool is_async) const {
      if (goes_in_bulk(source, is_async))
        platform::fence_release_shared_for_bulk_copies();  // edge "source": to start()
    }

    INTERBLOCK_DEVICE void copy_from(const T* source) {
      const bool in_bulk = goes_in_bulk(source, /*is_async=*/false);
      start(source, in_bulk);
      if ((in_bulk && leads()) || held_back_ != 0) platform::complete_bulk_stores<0>();
      require_whole(group_);
      send_place();
    }

    /// The latest message stays out of the count, since it may still be under way.
    INTERBLOCK_DEVICE void copy_async(const T* source) {
      const bool in_bulk = goes_in_bulk(source, /*is_async=*/true);
      start(source, in_bulk);
      if (leads()) {
        in_bulk ? platform::complete_bulk_stores<1>() : platform::complete_bulk_stores<0>();
        if (2 * held_back_ >= transport_.capacity()) publish_earlier();
        if (held_back_++ == 0) transport_.mark_held_back(at_.position);
      }
      require_whole(group_);
      end::advance();
    }

    INTERBLOCK_DEVICE void finish_copies() const {
      if (held_back_ != 0) platform::complete_bulk_stores<0>();
    }

    INTERBLOCK_DEVICE void flush() {
      finish_copies();
      if (held_back_ != 0) end::publish(0);
      held_back_ = 0;
    }

    /// The new count also covers the messages that were held back, whose copies were finished before the barrier.
    INTERBLOCK_DEVICE void send_place() {
      held_back_ = 0;
      end::send_place();
    }

   private:
    /// A large group's own stores are as quick, and need not be awaited. They are twice as quick if the source does not
    /// start a sector.
    [[nodiscard]] INTERBLOCK_DEVICE bool goes_in_bulk(const T* source, bool is_async) const {
      constexpr int few_threads = 64;
      constexpr usize sector = 32;
      return platform::has_bulk_copies && platform::is_own_shared(source) && has_wide_units(source) &&
             (group_.size() <= few_threads || (is_async && reinterpret_cast<usize>(source) % sector == 0));
    }

    INTERBLOCK_DEVICE void start(const T* source, bool in_bulk) {
      T* place = transport_.place(group_, at_.slot);
      if (!in_bulk) return copy_together(group_, place, source, zero_);
      if (!leads()) return;
      if (has_new_slots_) platform::fence_acquire_for_bulk_copies();  // edge "reused": receives the slots' accesses
      has_new_slots_ = false;
      platform::start_bulk_store(place, source, sizeof(T));
    }

    /// Publishes the messages before the cursor. The release hides a trip for new credit.
    INTERBLOCK_DEVICE void publish_earlier() {
      theirs_ = transport_.read_count(side::receiver);
      end::publish(0);
      acquire_slots();
      held_back_ = 0;
    }

    u32 held_back_ = 0;           // messages that have their slots, but are not in the count
    bool has_new_slots_ = false;  // whether the sender has acquired slots since its last proxy fence
  };
};

}  // namespace interblock::detail
