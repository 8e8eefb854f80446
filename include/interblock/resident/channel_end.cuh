// What a channel's sender and receiver have in common.
#pragma once

#include <interblock/resident/channel_wire.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE u32 low_bits(u64 unit) { return static_cast<u32>(unit); }
INTERBLOCK_DEVICE u32 low_bits(u128 unit) { return static_cast<u32>(unit.low); }

/// A group calls `store(i, load(i))` once for each of `Units` units, with several loads in flight for each thread.
template <u32 Units, class Group, class Load, class Store>
INTERBLOCK_DEVICE void move_units(const Group& group, Load load, Store store) {
  constexpr u32 batch = 4;
  const u32 stride = group.size();
  u32 first = group.thread_rank();
  if constexpr (Units >= batch) {
    const u32 zero = this_block().zero;
    INTERBLOCK_NO_UNROLL
    for (; first + (batch - 1) * stride < Units; first += batch * stride) {
      decltype(load(0)) held[batch];
      u32 bits = 0;
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) bits |= low_bits(held[b] = load(first + b * stride));
      // The stores seem to depend on all the loads, or ptxas would make one pair after another to save registers.
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) store(first + (bits & zero) + b * stride, held[b]);
    }
  }
  INTERBLOCK_NO_UNROLL
  for (; first < Units; first += stride) store(first, load(first));
}

template <class Unit>
INTERBLOCK_DEVICE Unit unit_at(const void* bytes, u32 i) {
  Unit unit;
  __builtin_memcpy(&unit, __builtin_assume_aligned(static_cast<const u8*>(bytes) + i * sizeof unit, sizeof unit),
                   sizeof unit);
  return unit;
}

template <usize Bytes, class Unit, class Group>
INTERBLOCK_DEVICE void copy_in_units(const Group& group, void* to, const void* from) {
  const auto store = [&](u32 i, Unit unit) {
    __builtin_memcpy(__builtin_assume_aligned(static_cast<u8*>(to) + i * sizeof unit, sizeof unit), &unit, sizeof unit);
  };
  move_units<Bytes / sizeof(Unit)>(group, [&](u32 i) { return unit_at<Unit>(from, i); }, store);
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
    if constexpr (Group::whole_block) {
      // Without its first thread a block would take messages for ever, and never wait.
      if (const int present = __syncthreads_count(1); INTERBLOCK_UNLIKELY(present != group.size())) {
        wire_.complain(group, misuse::threads_are_missing, head_count(present));
        end_block_if(group, true);
      }
    }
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
