// What a channel's sender and receiver have in common.
#pragma once

#include <interblock/resident/channel_wire.cuh>

namespace interblock::detail {

/// A group copies `Bytes` bytes in units of `Unit`, with several loads in flight for each thread.
template <usize Bytes, class Unit, class Group>
INTERBLOCK_DEVICE void copy_in_units(const Group& group, void* to, const void* from) {
  constexpr u32 units = Bytes / sizeof(Unit);
  constexpr u32 batch = units > warp_threads ? 4 : 1;
  const auto at = [](auto* bytes, u32 i) { return __builtin_assume_aligned(bytes + i * sizeof(Unit), sizeof(Unit)); };
  // By value: if the array itself is the target of a memcpy, nvcc also stores it to local memory.
  const auto load = [&](u32 i) {
    Unit unit;
    __builtin_memcpy(&unit, at(static_cast<const u8*>(from), i), sizeof unit);
    return unit;
  };
  const auto store = [&](u32 i, Unit unit) { __builtin_memcpy(at(static_cast<u8*>(to), i), &unit, sizeof unit); };
  const u32 stride = group.size();
  INTERBLOCK_NO_UNROLL
  for (u32 first = group.thread_rank(); first < units; first += batch * stride) {
    // Past the end a thread copies its first unit again, since ptxas would move a load under the branch of its store.
    const auto index = [&](u32 b) { return first + b * stride < units ? first + b * stride : first; };
    Unit held[batch];
    INTERBLOCK_UNROLL
    for (u32 b = 0; b < batch; ++b) held[b] = load(index(b));
    INTERBLOCK_UNROLL
    for (u32 b = 0; b < batch; ++b) store(index(b), held[b]);
  }
}

template <class T, class Group>
INTERBLOCK_DEVICE void copy_together(const Group& group, T* to, const T* from) {
  if ((reinterpret_cast<usize>(to) | reinterpret_cast<usize>(from) | sizeof(T)) % sizeof(u128) == 0) {
    copy_in_units<round_up(sizeof(T), sizeof(u128)), u128>(group, to, from);
  } else {
    copy_in_units<sizeof(T), typename pieces_of<T>::unit>(group, to, from);
  }
}

/// A slot has whole units of 16 bytes, and is read as such.
template <class T>
INTERBLOCK_DEVICE void read_slot(room<T>& into, const T* slot) {
  u128 units[divide_up(sizeof(T), sizeof(u128))];
  __builtin_memcpy(units, wide_aligned(slot), sizeof units);
  __builtin_memcpy(static_cast<void*>(&into), units, sizeof(T));
}

/// Every thread of the group has the same cursor and stance.
template <class T, class Group, class Wire>
class channel_end {
 public:
  channel_end(const channel_end&) = delete;
  channel_end& operator=(const channel_end&) = delete;

 protected:
  enum class stance : u32 { ready, holding, closed, broken };

  static constexpr bool in_place = Wire::in_place;
  static constexpr u32 words = words_of<T>;

  INTERBLOCK_DEVICE channel_end(const Group& group, const Wire& wire, side which)
      : group_(group), wire_(wire), zero_(this_block().zero) {
    const outcome<cursor> opened =
        agree<cursor, form::waiting>(group, [&](room<cursor>& at) { return !leads() || wire_.open(group, which, at); });
    if constexpr (Wire::reaches_host) at_ = {position::of(opened.value.position), opened.value.slot};
    const bool closed = Wire::reaches_host && (opened.value.position & position::closed) != 0;
    stance_ = !Group::whole_block && !opened ? stance::broken : closed ? stance::closed : stance::ready;
  }

  INTERBLOCK_DEVICE ~channel_end() {
    if (leads() && stance_ != stance::broken) wire_.put_down(at_, stance_ == stance::closed);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool leads() const { return group_.thread_rank() == 0; }
  template <class U>
  [[nodiscard]] INTERBLOCK_DEVICE U* pinned(U* address) const {
    return platform::pinned_if_shared(address, zero_);
  }
  INTERBLOCK_DEVICE void advance() {
    at_.advance(wire_.slots());
    if constexpr (Wire::pushes) wire_.advance();
  }

  /// One thread's verdict on a call that needs another stance.
  INTERBLOCK_DEVICE verdict object_to(stance needed) const {
    if (leads() && stance_ != stance::broken) {
      wire_.complain(group_, needed == stance::holding    ? misuse::no_slot_is_held
                             : stance_ == stance::holding ? misuse::slot_is_held
                                                          : misuse::sent_after_close);
    }
    return verdict::failed;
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
  INTERBLOCK_DEVICE bool fail(verdict mine) {
    const bool over = is_just_over<Form>(group_, mine);
    if (Form == form::waiting && !over) stance_ = stance::broken;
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
  u32 zero_;  // for platform::pinned
  cursor at_;
  stance stance_;
  u32 theirs_ = 0;  // the other side's count, as the first thread last saw it
};

}  // namespace interblock::detail
