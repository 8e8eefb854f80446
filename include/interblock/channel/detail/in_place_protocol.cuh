// Messages that are written and read in place, in device memory or in a block's shared memory.
//
// A large message would take too many tagged words, and within a block a fence costs little. So here a slot holds a
// message as ordinary data, and each end has a count. The sender fills a slot and then raises its count. The receiver
// polls that count, reads the slot, and then raises its own count. Since the slot is ordinary data, both counts are
// ordered by a release and an acquire. Such a channel therefore always publishes all that the sender's group wrote.
//
// To close the channel, the sender adds the flag `position::closed` to its count.
#pragma once

#include <interblock/channel/detail/plain_slots.cuh>

namespace interblock::detail {

template <class T, class Transport>
struct in_place_protocol {
  static constexpr bool publishes = true;

  /// The protocol's part of a `slot_sender`. channel/channel_ends.cuh says when each function is called.
  template <class Group>
  struct announcer : sending_end<Group, Transport> {
    using end = sending_end<Group, Transport>;
    using end::at_, end::group_, end::leads, end::transport_;
    using end::end;

    static INTERBLOCK_DEVICE void acquire_slots() {
      platform::fence_acquire<Transport::reach>();  // edge "vacated": receives from release_slot()
    }

    INTERBLOCK_DEVICE void announce() const { publish(position::step); }
    INTERBLOCK_DEVICE void write_close() const { publish(position::closed); }

   protected:
    /// The group's first thread tells the receiver of a message, or of the end of the stream.
    INTERBLOCK_DEVICE void publish(u32 added) const {
      if (!leads()) return;
      chaos_delay(at_.position, 0);
      platform::fence_release<Transport::reach>();  // edge "carried": publishes to find_message()
      transport_.write_count(side::sender, at_.position + added);
    }
  };

  /// The protocol's part of a `slot_receiver`.
  template <class Group>
  struct finder : receiving_end<Group, Transport> {
    using end = receiving_end<Group, Transport>;
    using end::at_, end::theirs_, end::transport_;
    using end::end;

    /// The thread reads the sender's count only once it has taken all the messages that it knew of.
    template <form Form>
    INTERBLOCK_DEVICE call_status find_message() {
      const auto ready = [&] { return (theirs_ = transport_.read_count(side::sender)) != at_.position; };
      if (theirs_ == at_.position && !end::template wait_for_sender<Form>(ready)) return call_status::failed;
      platform::fence_acquire<Transport::reach>();  // edge "carried": receives from publish()
      return position::of(theirs_) != at_.position ? call_status::done : call_status::over;
    }

    static INTERBLOCK_DEVICE void release_slot() {
      platform::fence_release<Transport::reach>();  // edge "vacated": publishes to acquire_slots()
    }
  };

  template <class Group>
  using sender = slot_sender<T, announcer<Group>>;
  template <class Group>
  using receiver = slot_receiver<T, Group, finder<Group>>;
};

}  // namespace interblock::detail
