// The receiving end of a channel. channel/sender.cuh explains the credit.
#pragma once

#include <interblock/channel/detail/channel_end.cuh>

namespace interblock::detail {

/// All threads of its group make each call together. A call that waits fails once the channel is closed and empty. If
/// it gives up, it ends a whole block, and fails for a smaller group. Progress: the sender runs, and sends or closes.
template <class T, class Ordering, class Group, class Wire>
class receiver : public channel_end<T, Group, Wire> {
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

  static constexpr bool alone = standard::is_same_v<Group, thread_group>;

 public:
  INTERBLOCK_DEVICE receiver(const Group& group, const Wire& wire) : end(group, wire, side::receiver) {}

  /// Waits for the next message, and returns it to every thread of the group.
  /// Sees, unless `message_only`: what the sender's group wrote before it sent that message, or closed the channel.
  INTERBLOCK_DEVICE outcome<T> receive() { return get<form::waiting>(); }
  INTERBLOCK_DEVICE outcome<T> try_receive() { return get<form::trying>(); }

  /// As `receive`, into shared or global memory, where all threads of the group can then read the message. If it
  /// returns false, `*target` may have been overwritten.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_into(T* target) { return get_into<form::waiting>(target); }
  [[nodiscard]] INTERBLOCK_DEVICE bool try_receive_into(T* target) { return get_into<form::trying>(target); }

  /// Waits for the next message, and returns its place, or null. Any threads of the group read it, by
  /// ordinary loads or by bulk copies that are complete before `pop`.
  [[nodiscard]] INTERBLOCK_DEVICE const T* peek() { return look<form::waiting>(); }
  [[nodiscard]] INTERBLOCK_DEVICE const T* try_peek() { return look<form::trying>(); }

  /// Gives the message's place back. Waits for no other group.
  INTERBLOCK_DEVICE void pop() {
    note_call(group_, "pop");
    if (!end::stands(stance::holding)) return;
    stance_ = stance::ready;
    if constexpr (in_place) {
      give_place_back();
    } else {
      group_.sync();
    }
  }

  /// Whether a call has found the channel closed and empty.
  [[nodiscard]] INTERBLOCK_DEVICE bool ended() const { return stance_ == stance::closed; }

 private:
  /// A wait shows its progress first, since nothing should stand between a message and the reply to it.
  template <form Form>
  [[nodiscard]] INTERBLOCK_DEVICE bool may_start() {
    if constexpr (Form == form::waiting) show_progress(group_);
    if (INTERBLOCK_LIKELY(stance_ == stance::ready)) return true;
    return ended() ? (group_.sync(), false) : end::stands(stance::ready);
  }

  INTERBLOCK_DEVICE void give_credit() {
    end::advance();
    chaos_delay(at_.position, ~u64{0});
    if (leads()) wire_.write_count(side::receiver, at_.position);
  }

  INTERBLOCK_DEVICE void give_place_back() {
    group_.sync();
    if (leads()) Wire::vacate();
    give_credit();
  }

  /// `trouble` says whether some thread's verdict is not `done`.
  template <form Form>
  INTERBLOCK_DEVICE bool accept(call_status mine, bool trouble) {
    if (INTERBLOCK_UNLIKELY(trouble)) {
      if (end::template fail<Form>(mine)) stance_ = stance::closed;
      return false;
    }
    if constexpr (Form == form::trying) show_progress(group_);
    if constexpr (!in_place) give_credit();
    return true;
  }

  template <form Form>
  INTERBLOCK_DEVICE bool accept(call_status mine) {
    return accept<Form>(mine, any_failed(group_, mine != call_status::done));
  }

  /// The first polls stand outside the loop of the wait, since entering that takes 50 cycles.
  template <form Form, class Ready>
  INTERBLOCK_DEVICE bool await(Ready ready) const {
    chaos_delay(at_.position, group_.thread_rank());
    return (Form == form::waiting && !Wire::reaches_host && INTERBLOCK_LIKELY(poll_briefly(ready))) ||
           wire_.template await_side<Form>(group_, side::sender, at_.position / position::step, ready);
  }

  /// Calls `keep(w, word)` for `Count` words. Returns the bits in which their tags differ from that of message `at`.
  template <u32 Count, class Keep>
  static INTERBLOCK_DEVICE u32 read_words(const u128* from, u32 at, Keep keep) {
    u32 differences = 0;
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < Count; ++w) {
      const u128 word = format::load(from + w);
      keep(w, word);
      differences |= format::tag(word) ^ (at | position::filled);
    }
    return differences;
  }

  /// A thread waits for `Count` words from word `first` on, and keeps what each poll read.
  template <form Form, u32 Count, class Keep>
  INTERBLOCK_DEVICE call_status take(u32 first, Keep keep) const {
    const u128* from = wire_.word(at_.slot, first);
    u32 differences = 0;
    const auto ready = [&] {
      differences = read_words<Count>(from, at_.position, keep);
      return (differences & ~position::closed) == 0;
    };
    await<Form>(ready);
    if constexpr (is_ordered<Ordering>::value) Wire::take_in();
    static_assert(static_cast<u32>(call_status::over) == position::closed);
    return static_cast<call_status>(differences);
  }

  /// Each word has one poller.
  template <form Form>
  INTERBLOCK_DEVICE call_status take_together(void* target) const {
    group_.sync();  // the readers of the words' destination are done
    return gather_words<words>(group_, call_status::done, [&](u32 w) {
      u128 latest{};
      const call_status own = take<Form, 1>(w, [&](u32 /*w*/, u128 word) { latest = word; });
      pieces::write(target, w, format::piece(latest));
      return own;
    });
  }

  template <form Form>
  INTERBLOCK_DEVICE bool get_in_place(storage<T>& mine) {
    if (!has_message<Form>()) return false;
    read_slot(mine, wire_.place(group_, at_.slot));
    give_place_back();
    return true;
  }

  /// A lone thread's wait for a message that is pushed. Each branch between that and the reply to it would add a
  /// twentieth to the hand-off. So the end advances before the message is there, and goes back if it is late, and the
  /// one branch runs while it is being read.
  INTERBLOCK_DEVICE bool catch_message(storage<T>& mine) {
    show_progress(group_);
    const Wire wire = wire_;
    const cursor at = at_;
    end::advance();
    const bool came = wire.glance(stance_ == stance::ready, true);
    wire.read_if(came, mine);
    Wire::vacate();
    wire_.write_count(side::receiver, came ? at_.position : at.position);
    if (INTERBLOCK_LIKELY(came)) return true;
    wire_ = wire;
    at_ = at;
    return get_in_place<form::waiting>(mine);
  }

  /// A lone thread's first polls. The end advances while it waits, and goes back if the message is late.
  INTERBLOCK_DEVICE bool catch_words(storage<T>& mine) {
    show_progress(group_);
    chaos_delay(at_.position, 0);
    const cursor at = at_;
    const u128* from = wire_.word(at.slot, 0);
    end::advance();
    const bool may_take = stance_ == stance::ready;
    u32 differences = 0;
    poll_briefly([&] {
      differences =
          read_words<words>(from, at.position, [&](u32 w, u128 word) { pieces::write(&mine, w, format::piece(word)); });
      return (differences & (may_take ? ~position::closed : 0)) == 0;
    });
    const bool came = differences == 0 && may_take;
    if constexpr (is_ordered<Ordering>::value) Wire::take_in();
    if (INTERBLOCK_LIKELY(came)) {
      wire_.write_count(side::receiver, at_.position);
    } else {
      at_ = at;
    }
    return came;
  }

  template <form Form>
  INTERBLOCK_DEVICE outcome<T> get() {
    note_call(group_, "receive");
    if constexpr (in_place) {
      storage<T> mine;
      bool ok = false;
      if constexpr (Wire::pushes && Form == form::waiting && alone) {
        ok = catch_message(mine);
      } else {
        ok = get_in_place<Form>(mine);
      }
      return {mine.value, ok};
    } else {
      return get_words<Form>();
    }
  }

  template <form Form>
  INTERBLOCK_DEVICE outcome<T> get_words() {
    storage<T> mine;
    if constexpr (alone && Form == form::waiting && !Wire::reaches_host) {
      if (INTERBLOCK_LIKELY(catch_words(mine))) return {mine.value, true};
    }
    if (!may_start<Form>()) return {mine.value, false};
    if constexpr (within_warp<Group>) {
      // The lanes' loads of one address travel as one.
      const call_status own =
          take<Form, words>(0, [&](u32 w, u128 word) { pieces::write(&mine, w, format::piece(word)); });
      return {mine.value, accept<Form>(own)};
    } else {
      u64* buffer = end::in_register(shared_buffer<Group, words_of<T>>());
      const call_status own = take_together<Form>(buffer);
      const bool trouble = any_failed(group_, own != call_status::done);
      mine = read_buffer<T, true>(buffer);
      return {mine.value, accept<Form>(own, trouble)};
    }
  }

  /// The first thread's part of finding a message in place.
  template <form Form>
  INTERBLOCK_DEVICE call_status find_message() {
    if constexpr (Wire::pushes) {
      chaos_delay(at_.position, 0);
      return wire_.template await_message<Form>(group_, at_.position);
    } else {
      const auto ready = [&] { return (theirs_ = wire_.read_count(side::sender)) != at_.position; };
      if (theirs_ == at_.position && !await<Form>(ready)) return call_status::failed;
      Wire::take_in();
      return position::of(theirs_) != at_.position ? call_status::done : call_status::over;
    }
  }

  /// Ends with a barrier.
  template <form Form>
  INTERBLOCK_DEVICE bool has_message() {
    if constexpr (Wire::pushes && Form == form::waiting && !alone) {
      show_progress(group_);
      if (INTERBLOCK_LIKELY(!any_failed(group_, !wire_.glance(stance_ == stance::ready, leads())))) return true;
    }
    return may_start<Form>() && accept<Form>(leads() ? find_message<Form>() : call_status::done);
  }

  template <form Form>
  INTERBLOCK_DEVICE bool get_into(T* target) {
    note_call(group_, "receive_into");
    if constexpr (in_place) {
      if (!has_message<Form>()) return false;
      copy_together(group_, end::in_register(target), wire_.place(group_, at_.slot), end::zero_);
      give_place_back();
      return true;
    } else {
      target = end::in_register(target);
      return may_start<Form>() && accept<Form>(take_together<Form>(target));
    }
  }

  template <form Form>
  INTERBLOCK_DEVICE const T* look() {
    note_call(group_, "peek");
    if constexpr (in_place) {
      return has_message<Form>() ? end::hold(at_.slot) : nullptr;
    } else {
      return get_into<Form>(wire_.place(group_, 1)) ? end::hold(1) : nullptr;
    }
  }
};

}  // namespace interblock::detail
