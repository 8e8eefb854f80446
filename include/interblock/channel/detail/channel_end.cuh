// What a channel's sender and receiver have in common.
#pragma once

#include <interblock/channel/detail/channel_wire.cuh>
#include <interblock/channel/detail/copies.cuh>

namespace interblock::detail {

/// Every thread of the group has the same cursor and stance.
template <class T, class Group, class Wire>
class channel_end {
 public:
  channel_end(const channel_end&) = delete;
  channel_end& operator=(const channel_end&) = delete;

 protected:
  enum class stance : u32 { ready, holding, closed, broken };

  static constexpr bool in_place = Wire::in_place;
  using format = typename Wire::format;
  using pieces = typename format::template pieces<T>;
  static constexpr u32 words = pieces::count;

  INTERBLOCK_DEVICE channel_end(const Group& group, const Wire& wire, side which)
      : group_(group), wire_(wire), zero_(this_block().zero), hold_(group) {
    if (is_outside(group)) {
      break_off();
      return;
    }
    note_call(group, "opening a channel");
    const outcome<cursor> opened = agree<cursor, form::waiting>(
        group, [&](storage<cursor>& at) { return !leads() || wire_.open(group, which, at); });
    if constexpr (Wire::reaches_host) at_ = {position::of(opened.value.position), opened.value.slot};
    const bool closed = Wire::reaches_host && (opened.value.position & position::closed) != 0;
    stance_ = closed ? stance::closed : stance::ready;
    if (!is_block<Group> && !opened) break_off();
  }

  INTERBLOCK_DEVICE ~channel_end() {
    if (leads() && stance_ != stance::broken) wire_.put_down(at_, stance_ == stance::closed);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool leads() const { return group_.thread_rank() == 0; }
  template <class U>
  [[nodiscard]] INTERBLOCK_DEVICE U* in_register(U* address) const {
    return platform::in_register_if_shared(address, zero_);
  }
  INTERBLOCK_DEVICE void advance() {
    at_.advance(wire_.slots());
    if constexpr (Wire::pushes) wire_.advance();
  }

  /// The channel then also seems full, so a sender that knows of room need not ask whether it is broken.
  INTERBLOCK_DEVICE void break_off() {
    stance_ = stance::broken;
    theirs_ = at_.position - wire_.capacity() * position::step;
  }

  /// One thread's verdict on a call that needs another stance.
  INTERBLOCK_DEVICE call_status object_to(stance needed) const {
    if (leads() && stance_ != stance::broken) {
      wire_.complain(group_, needed == stance::holding    ? channel_fault::no_slot_is_held
                             : stance_ == stance::holding ? channel_fault::slot_is_held
                                                          : channel_fault::sent_after_close);
    }
    return call_status::failed;
  }

  /// Whether the end stands as a call needs. If not, it is broken from then on, and a whole block ends.
  INTERBLOCK_DEVICE bool stands(stance needed) {
    if (INTERBLOCK_LIKELY(stance_ == needed)) return true;
    fail<form::waiting>(object_to(needed));
    return false;
  }

  /// Ends a call in which some thread's verdict is not `done`, and returns whether the stream is over. A wait that gave
  /// up breaks the end.
  template <form Form>
  INTERBLOCK_DEVICE bool fail(call_status mine) {
    const bool over = is_just_over<Form>(group_, mine);
    if (Form == form::waiting && !over) break_off();
    return over;
  }

  /// Gives the group a message to work on in place.
  INTERBLOCK_DEVICE T* hold(u32 slot) {
    static_assert(!Wire::reaches_host, "a host channel has no messages in place");
    stance_ = stance::holding;
    Wire::ready_for_bulk_copies();
    return wire_.place(group_, slot);
  }

  Group group_;
  Wire wire_;
  u32 zero_;  // for platform::in_register
  block_hold hold_;
  cursor at_;
  stance stance_;
  u32 theirs_ = 0;  // the other side's count, as the first thread last saw it
};

}  // namespace interblock::detail
