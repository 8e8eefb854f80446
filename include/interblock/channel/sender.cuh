// The sending end of a channel.
//
// The receiver's count is the credit. For tagged words it is relaxed: a slot has one writer, and the receiver counts a
// message only once it has seen the tag of every word. A message in place is ordinary data, so both counts are ordered.
#pragma once

#include <interblock/channel/detail/channel_end.cuh>

namespace interblock::detail {

/// All threads of its group make each call together. A call that waits ends a whole block if it gives up, and tells a
/// smaller group so. Progress: the receiver runs, and takes a message in the end.
template <class T, class Ordering, class Group, class Wire>
class sender : public channel_end<T, Group, Wire> {
  using end = channel_end<T, Group, Wire>;
  using end::at_;
  using end::group_;
  using end::in_place;
  using end::leads;
  using end::stance_;
  using end::theirs_;
  using end::wire_;
  using end::words;
  using typename end::format;
  using typename end::pieces;
  using typename end::stance;

  static constexpr bool publishes = is_ordered<Ordering>::value || (in_place && !Wire::pushes);

 public:
  INTERBLOCK_DEVICE sender(const Group& group, const Wire& wire) : end(group, wire, side::sender) {
    if constexpr (Wire::reaches_host) theirs_ = at_.position - most();
  }

  /// Waits for room, and sends the `value` of the group's first thread.
  /// Publishes, unless `message_only`: all that the group wrote before.
  INTERBLOCK_DEVICE auto send(const T& value) { return answer(put<form::waiting>(value)); }
  [[nodiscard]] INTERBLOCK_DEVICE bool try_send(const T& value) { return put<form::trying>(value); }

  /// As `send`, for a value in shared or global memory, which all threads of the group copy together.
  INTERBLOCK_DEVICE auto send_from(const T* source) { return answer(put_from<form::waiting>(source)); }
  [[nodiscard]] INTERBLOCK_DEVICE bool try_send_from(const T* source) { return put_from<form::trying>(source); }

  /// Waits for room, and returns the next message's place, or null if the wait gave up. Any threads of
  /// the group fill it, by ordinary writes or by bulk copies that are complete before `commit`.
  [[nodiscard]] INTERBLOCK_DEVICE T* claim() { return reserve<form::waiting>(); }
  [[nodiscard]] INTERBLOCK_DEVICE T* try_claim() { return reserve<form::trying>(); }

  /// Sends the claimed message. Waits for no other group.
  INTERBLOCK_DEVICE void commit() {
    note_call(group_, "commit");
    if (!end::stands(stance::holding)) return;
    stance_ = stance::ready;
    require_whole(group_);
    if constexpr (in_place) {
      if (leads()) announce(/*closes=*/false);
      end::advance();
      show_progress(group_);
    } else {
      spread(wire_.place(group_, 0));
    }
  }

  /// Ends the stream, behind the messages that are under way. Never waits, and publishes as `send` does. Closing again
  /// does nothing.
  INTERBLOCK_DEVICE void close() {
    note_call(group_, "close");
    if (stance_ == stance::closed) return group_.sync();
    if (!end::stands(stance::ready)) return;
    stance_ = stance::closed;
    group_.sync();
    if constexpr (in_place) {
      if (leads()) announce(/*closes=*/true);
    } else {
      write_words(tag() | position::closed, [&](u32 /*w*/) { return typename pieces::piece{}; });
    }
  }

 private:
  /// The host may close its end, so there even a whole block is told whether the message went.
  static INTERBLOCK_DEVICE auto answer(bool ok) {
    if constexpr (Wire::reaches_host) {
      return ok;
    } else {
      return delivered<Group>(outcome<void>{ok});
    }
  }

  /// In steps of a position, as is the next.
  [[nodiscard]] INTERBLOCK_DEVICE u32 under_way() const {
    return at_.position - (Wire::reaches_host ? position::of(theirs_) : theirs_);
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 most() const { return wire_.capacity() * position::step; }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_stopped() const {
    return Wire::reaches_host && (theirs_ & position::closed) != 0;
  }

  /// The first thread looks for credit only once it has used up what it knew of. The others pass.
  [[nodiscard]] INTERBLOCK_DEVICE bool knows_of_room() const {
    return (stance_ == stance::ready || stance_ == stance::broken) &&
           (!leads() || (under_way() < most() && !is_stopped()));
  }

  template <form Form>
  INTERBLOCK_DEVICE call_status find_room() {
    if (INTERBLOCK_UNLIKELY(!knows_of_room())) {
      if (stance_ != stance::ready) return end::object_to(stance::ready);
      const auto ready = [&] {
        theirs_ = wire_.read_count(side::receiver);
        return under_way() < most() || is_stopped();
      };
      if (!wire_.template await_side<Form>(group_, side::receiver, wire_.capacity(), ready)) return call_status::failed;
      if (is_stopped()) return call_status::over;
      if constexpr (in_place) Wire::move_in();
    }
    return call_status::done;
  }

  /// Whether all threads' verdicts are `done`. It is a barrier.
  template <form Form>
  INTERBLOCK_DEVICE bool all_done(call_status mine) {
    if (INTERBLOCK_LIKELY(!any_failed(group_, mine != call_status::done))) return true;
    end::template fail<Form>(mine);
    return false;
  }

  /// One thread tells the receiver of a message in place, or of the end, before the cursor advances. Bytes that were
  /// `pushed` need no fence.
  INTERBLOCK_DEVICE void announce(bool closes, u32 pushed = 0) const {
    chaos_delay(at_.position, pushed);
    if (publishes || (!closes && pushed == 0)) Wire::publish();
    if constexpr (Wire::pushes) {
      if (!closes) return wire_.announce(pushed);
    }
    wire_.write_count(side::sender, at_.position + (closes ? position::closed : position::step));
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 tag() const { return at_.position | position::filled; }

  /// The group's threads share the words among them.
  template <class Word>
  INTERBLOCK_DEVICE void write_words(u32 their_tag, Word word) const {
    const u32 first = group_.thread_rank();
    if (first >= words) return;
    chaos_delay(at_.position, first);
    if constexpr (publishes) Wire::publish();
    u32 w = first;
    INTERBLOCK_NO_UNROLL
    do {
      format::store(wire_.word(at_.slot, w), word(w), their_tag);
    } while (INTERBLOCK_UNLIKELY((w += group_.size()) < words));
  }

  INTERBLOCK_DEVICE void write_value(const T& value) const {
    if (!leads()) return;
    chaos_delay(at_.position, 0);
    if constexpr (Wire::pushes) {
      announce(/*closes=*/false, wire_.push(value));
    } else if constexpr (in_place) {
      INTERBLOCK_MEMCPY(assume_aligned(wire_.place(group_, at_.slot)), &value, sizeof(T));
      announce(/*closes=*/false);
    } else {
      if constexpr (publishes) Wire::publish();
      format::write(wire_.word(at_.slot, 0), value, tag());
    }
  }

  INTERBLOCK_DEVICE void write_value_if(bool wanted, const T& value) const {
    if constexpr (in_place || publishes || Wire::reaches_host) {
      if (INTERBLOCK_LIKELY(wanted)) write_value(value);
    } else if (leads()) {
      chaos_delay(at_.position, 0);
      format::write_if(wanted, wire_.word(at_.slot, 0), value, tag());
    }
  }

  /// A sender that next waits for a reply has the time to ask for credit.
  INTERBLOCK_DEVICE void move_on() {
    end::advance();
    show_progress(group_);
    if constexpr (!Wire::reaches_host && (Wire::pushes || !in_place)) {
      if (!knows_of_room()) {
        theirs_ = wire_.read_count(side::receiver);
        if constexpr (in_place) Wire::move_in();
      }
    }
  }

  /// The group has room, and has passed a barrier since it wrote the source.
  INTERBLOCK_DEVICE void spread(const T* source) {
    write_words(tag(), [&](u32 w) { return pieces::read(source, w); });
    move_on();
    group_.sync();  // the source may now change
  }

  /// The first thread sends at once, and the group learns afterwards how it went.
  template <form Form>
  INTERBLOCK_DEVICE bool put(const T& value) {
    note_call(group_, "send");
    static_assert(sizeof(storage<T>) == sizeof(T));  // brings its checks
    if constexpr (publishes) group_.sync();
    // Two copies of the writes keep the wait for room off the way from a message that came to the reply.
    call_status mine = call_status::done;
    const bool has_room = knows_of_room();
    write_value_if(has_room, value);
    if (INTERBLOCK_UNLIKELY(!has_room)) {
      mine = find_room<Form>();
      if (mine == call_status::done) write_value(value);
    }
    if (!all_done<Form>(mine)) return false;
    move_on();
    return true;
  }

  template <form Form>
  INTERBLOCK_DEVICE bool put_from(const T* source) {
    note_call(group_, "send_from");
    if (!all_done<Form>(find_room<Form>())) return false;
    if constexpr (Wire::pushes) {
      const u32 pushed = wire_.push_from(group_, end::in_register(source), end::zero_);
      if (leads()) announce(/*closes=*/false, pushed);
      end::advance();
      show_progress(group_);
      group_.sync();  // the source may now change
    } else if constexpr (in_place) {
      copy_together(group_, wire_.place(group_, at_.slot), source, end::zero_);
      stance_ = stance::holding;
      commit();
    } else {
      spread(end::in_register(source));
    }
    return true;
  }

  template <form Form>
  INTERBLOCK_DEVICE T* reserve() {
    note_call(group_, "claim");
    return all_done<Form>(find_room<Form>()) ? end::hold(in_place ? at_.slot : 0) : nullptr;
  }
};

}  // namespace interblock::detail
