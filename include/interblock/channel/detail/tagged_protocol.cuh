// Messages that travel as tagged words, in device memory or in mapped host memory.
//
// The sender writes a message into the words of a slot, with the message's position as their tag, and the receiver
// polls those very words. So a message takes one trip, and needs a fence only if it is to publish other writes. Every
// lap overwrites every word of the ring, so a tag need only differ from that of the lap before.
//
// The credit is relaxed. That is sound because a slot has one writer, and because the receiver counts a message only
// once it has seen the tag of every word.
//
// The end of the stream is one more message, whose tags have the flag `position::closed`. The ring has a slot to spare
// for that message, so `close` never waits.
//
// The caller of `claim` or `peek` cannot work on tagged words. So each end has a place of its own for one plain
// message, whose number is the end's `side`, and copies between that place and the words.
#pragma once

#include <interblock/channel/detail/ends.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// Beside the usual members, the `Transport` has the `format` of its words, and `words(slot, first)`.
template <class T, class Ordering, class Transport>
struct tagged_protocol {
  using format = typename Transport::format;
  using pieces = typename format::template pieces<T>;
  static constexpr bool publishes = is_ordered<Ordering>::value;

  static INTERBLOCK_DEVICE u32 tag(cursor at) { return at.position | position::filled; }

  /// channel/channel_ends.cuh says when each function is called.
  template <class Group>
  struct sender : sending_end<Group, Transport> {
    using end = sending_end<Group, Transport>;
    using end::at_, end::group_, end::leads, end::transport_, end::zero_;
    using end::end;

    static INTERBLOCK_DEVICE void acquire_slots() {}  // the credit is relaxed

    INTERBLOCK_DEVICE void write_if(bool wanted, const T& value, u32 flags = 0) const {
      if constexpr (end::has_fast_paths && !publishes) {
        write_predicated(wanted, value, tag(at_) | flags);
      } else if (INTERBLOCK_LIKELY(wanted) && leads()) {
        start_writing();
        format::write(transport_.words(at_.slot), value, tag(at_) | flags);
      }
    }

    INTERBLOCK_DEVICE void finish_write() {
      end::advance();
      end::read_credit_early();
    }

    INTERBLOCK_DEVICE void copy_from(const T* source) { write_all(platform::in_register_if_shared(source, zero_)); }
    INTERBLOCK_DEVICE T* hold_place() { return end::hold(static_cast<u32>(side::sender)); }
    INTERBLOCK_DEVICE void send_place() { write_all(transport_.place(group_, static_cast<u32>(side::sender))); }

    /// Each word may have a poller of its own, so all words get the flag.
    INTERBLOCK_DEVICE void write_close() const { write_if(true, storage<T>{}.value, position::closed); }

   private:
    /// What a thread does before it writes words.
    INTERBLOCK_DEVICE void start_writing() const {
      chaos_delay(at_.position, group_.thread_rank());
      if constexpr (publishes) platform::fence_release<Transport::reach>();  // edge "sent": publishes to acquire()
    }

    /// Fast path: where no fence comes first, the stores are predicated. A branch round them would stand between a
    /// message that has just come and the reply to that message.
    INTERBLOCK_DEVICE void write_predicated(bool wanted, const T& value, u32 their_tag) const {
      if (!leads()) return;
      start_writing();
      format::write_if(wanted, transport_.words(at_.slot), value, their_tag);
    }

    /// The group has room, and has passed a barrier since it wrote the `source`.
    INTERBLOCK_DEVICE void write_all(const T* source) {
      if (static_cast<u32>(group_.thread_rank()) < pieces::count) {
        start_writing();
        format::write_together(group_, transport_.words(at_.slot), source, tag(at_));
      }
      finish_write();
      group_.sync();  // the source may now change
    }
  };

  /// channel/channel_ends.cuh says when each function is called.
  template <class Group>
  struct receiver : receiving_end<Group, Transport> {
    using end = receiving_end<Group, Transport>;
    using end::at_, end::group_, end::state_, end::transport_, end::zero_;
    using end::end;

    template <form Form>
    INTERBLOCK_DEVICE outcome<T> read() {
      storage<T> mine;
      if constexpr (end::has_fast_paths && Form == form::waiting && standard::is_same_v<Group, thread_group>) {
        if (INTERBLOCK_LIKELY(catch_words(mine))) return {mine.value, true};
      }
      if (!end::template may_start<Form>()) return {mine.value, false};
      if constexpr (within_warp<Group>) {
        // Each lane polls all words, since the lanes' loads of one address travel as one.
        const u128* words = transport_.words(at_.slot);
        const call_status own = wait_for_tag<Form>([&] { return format::poll(words, tag(at_), mine); });
        return {mine.value, finish_read<Form>(own, any_failed(group_, own != call_status::done))};
      } else {
        u64* buffer = platform::in_register_if_shared(shared_buffer<Group, words_of<T>>(), zero_);
        const call_status own = gather<Form>(buffer);
        const outcome<T> found = conclude_with<T, form::trying>(group_, own == call_status::done, buffer);
        return {found.value, finish_read<Form>(own, !found)};
      }
    }

    template <form Form>
    INTERBLOCK_DEVICE bool copy_to(T* target) {
      target = platform::in_register_if_shared(target, zero_);
      if (!end::template may_start<Form>()) return false;
      const call_status own = gather<Form>(target);
      return finish_read<Form>(own, any_failed(group_, own != call_status::done));
    }

    template <form Form>
    INTERBLOCK_DEVICE const T* hold_place() {
      constexpr auto own = static_cast<u32>(side::receiver);
      return copy_to<Form>(transport_.place(group_, own)) ? end::hold(own) : nullptr;
    }

    /// The sender has had the credit since the message was copied out of its words.
    INTERBLOCK_DEVICE void free_place() const { group_.sync(); }

   private:
    static INTERBLOCK_DEVICE void acquire() {
      if constexpr (publishes) platform::fence_acquire<Transport::reach>();  // edge "sent": from start_writing()
    }

    /// A thread waits for the next message, or for the end of the stream. `poll` returns the bits in which the tags
    /// that it read differ from the message's. Those bits are the thread's status as they stand, which saves a
    /// comparison.
    template <form Form, class Poll>
    INTERBLOCK_DEVICE call_status wait_for_tag(Poll poll) const {
      static_assert(static_cast<u32>(call_status::over) == position::closed);
      u32 difference = 0;
      end::template wait_for_sender<Form>([&] { return ((difference = poll()) & ~position::closed) == 0; });
      acquire();
      return static_cast<call_status>(difference);
    }

    /// The group's threads share the words of a message among them, and write the pieces to `target`.
    template <form Form>
    INTERBLOCK_DEVICE call_status gather(void* target) const {
      group_.sync();  // the earlier readers of the target are finished
      return gather_words<pieces::count>(group_, call_status::done, [&](u32 w) {
        const u128* from = transport_.words(at_.slot, w);
        u128 word{};
        const call_status own = wait_for_tag<Form>([&] { return format::tag(word = format::load(from)) ^ tag(at_); });
        pieces::write(target, w, format::piece(word));
        return own;
      });
    }

    /// Follows the group's vote on whether some thread's words are `missing`.
    template <form Form>
    INTERBLOCK_DEVICE bool finish_read(call_status mine, bool missing) {
      if (INTERBLOCK_UNLIKELY(missing)) return end::template fail<Form>(mine);
      if constexpr (Form == form::trying) show_progress(group_);
      end::give_credit();
      return true;
    }

    /// Fast path: the first polls of a group of one thread. All that can be done before the message has come is done
    /// then. So the cursor advances first, and goes back if the message is late.
    INTERBLOCK_DEVICE bool catch_words(storage<T>& mine) {
      if (INTERBLOCK_UNLIKELY(state_ != end_state::ready)) return false;  // an end that was refused has no ring
      show_progress(group_);
      chaos_delay(at_.position, 0);
      const cursor at = at_;
      const u128* words = transport_.words(at.slot);
      transport_.advance(at_);
      u32 difference = 0;
      poll_briefly([&] { return ((difference = format::poll(words, tag(at), mine)) & ~position::closed) == 0; });
      const bool came = difference == 0;
      acquire();
      if (INTERBLOCK_LIKELY(came)) {
        transport_.write_count(side::receiver, at_.position);
      } else {
        at_ = at;
      }
      return came;
    }
  };
};

}  // namespace interblock::detail
