// Slots that hold a message as ordinary data: how a group copies such a message, and how a receiver reads it. The
// in-place protocol and the remote-store protocol both have such slots.
//
// To copy a message, the group cuts it into *units*: the widest accesses that its size and its addresses allow.
#pragma once

#include <interblock/channel/detail/ends.cuh>
#include <interblock/transport/remote_store.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE u32 low_bits(u64 unit) { return static_cast<u32>(unit); }
INTERBLOCK_DEVICE u32 low_bits(u128 unit) { return static_cast<u32>(unit.low); }

/// Fast path: a thread that has many units to move keeps four loads in flight, and so waits for a quarter as many
/// trips. Returns the thread's first unit that is still to be moved.
template <u32 Units, class Load, class Store>
INTERBLOCK_DEVICE u32 move_in_fours(u32 first, u32 stride, u32 zero, Load load, Store store) {
  constexpr u32 batch = 4;
  INTERBLOCK_NO_UNROLL
  for (; Units >= batch && first + (batch - 1) * stride < Units; first += batch * stride) {
    decltype(load(0)) held[batch];
    u32 bits = 0;
    INTERBLOCK_UNROLL
    for (u32 b = 0; b < batch; ++b) bits |= low_bits(held[b] = load(first + b * stride));
    // To save registers, ptxas would follow each load by its store. So every store seems to depend on all the loads.
    INTERBLOCK_UNROLL
    for (u32 b = 0; b < batch; ++b) store(first + (bits & zero) + b * stride, held[b]);
  }
  return first;
}

/// A group calls `store(i, load(i))` once for each of `Units` units. `zero` is as for `platform::in_register`.
template <u32 Units, class Group, class Load, class Store>
INTERBLOCK_DEVICE void move_units(const Group& group, u32 zero, Load load, Store store) {
  const u32 stride = group.size();
  u32 first = group.thread_rank();
  // Fast path: where each thread has one unit at most, no loop is entered.
  if (fast_paths && INTERBLOCK_LIKELY(stride >= Units)) return first < Units ? store(first, load(first)) : void();
  if constexpr (fast_paths) first = move_in_fours<Units>(first, stride, zero, load, store);
  INTERBLOCK_NO_UNROLL
  for (; first < Units; first += stride) store(first, load(first));
}

template <class Unit>
INTERBLOCK_DEVICE Unit unit_at(const void* bytes, u32 i) {
  Unit unit;
  INTERBLOCK_MEMCPY(&unit, assume_aligned<sizeof unit>(static_cast<const u8*>(bytes) + i * sizeof unit), sizeof unit);
  return unit;
}

template <usize Bytes, class Unit, class Group>
INTERBLOCK_DEVICE void copy_in_units(const Group& group, void* to, const void* from, u32 zero) {
  const auto store = [&](u32 i, Unit unit) {
    INTERBLOCK_MEMCPY(assume_aligned<sizeof(Unit)>(static_cast<u8*>(to) + i * sizeof unit), &unit, sizeof unit);
  };
  move_units<Bytes / sizeof(Unit)>(group, zero, [&](u32 i) { return unit_at<Unit>(from, i); }, store);
}

/// Whether the message at this address can be moved in units of 16 bytes.
template <class T>
INTERBLOCK_DEVICE bool has_wide_units(const T* message) {
  return alignof(T) >= sizeof(u128) || (reinterpret_cast<usize>(message) | sizeof(T)) % sizeof(u128) == 0;
}

template <class T, class Group>
INTERBLOCK_DEVICE void copy_together(const Group& group, T* to, const T* from, u32 zero) {
  if (has_wide_units(to) && has_wide_units(from)) {
    copy_in_units<round_up(sizeof(T), sizeof(u128)), u128>(group, to, from, zero);
  } else {
    copy_in_units<sizeof(T), typename pieces_of<T>::unit>(group, to, from, zero);
  }
}

/// The calls that `channel_receiver` needs, for a protocol whose `End` has these functions:
///
///     find_message<Form>()   the group's first thread waits for the next message, or looks once
///     release_slot()         the same thread fences the group's reads, before it gives credit
///
/// If the `End` also `Catches` messages, then its fast paths `catch_message` and `catch_together` precede every wait.
template <class T, class Group, class End, bool Catches = false>
struct slot_receiver : End {
  using End::at_, End::group_, End::leads, End::transport_, End::zero_;
  using End::End;
  static constexpr bool is_alone = standard::is_same_v<Group, thread_group>;

  template <form Form>
  INTERBLOCK_DEVICE outcome<T> read() {
    storage<T> mine;
    const auto wait_and_read = [&] {
      if (!has_message<Form>()) return false;
      read_slot(mine, transport_.place(group_, at_.slot));
      free_place();
      return true;
    };
    bool ok = false;
    if constexpr (Catches && Form == form::waiting && is_alone) {
      ok = End::catch_message(mine, wait_and_read);
    } else {
      ok = wait_and_read();
    }
    return {mine.value, ok};
  }

  template <form Form>
  INTERBLOCK_DEVICE bool copy_to(T* target) {
    if (!has_message<Form>()) return false;
    copy_together(group_, platform::in_register_if_shared(target, zero_), transport_.place(group_, at_.slot), zero_);
    free_place();
    return true;
  }

  template <form Form>
  INTERBLOCK_DEVICE const T* hold_place() {
    return has_message<Form>() ? End::hold(at_.slot) : nullptr;
  }

  INTERBLOCK_DEVICE void free_place() {
    group_.sync();
    if (leads()) End::release_slot();
    End::give_credit();
  }

  /// Ends with a barrier, which passes what the first thread has acquired on to the others.
  template <form Form>
  INTERBLOCK_DEVICE bool has_message() {
    if constexpr (Catches && Form == form::waiting && !is_alone) {
      if (INTERBLOCK_LIKELY(End::catch_together())) return true;
    }
    return End::template may_start<Form>() &&
           End::template all_done<Form>(leads() ? End::template find_message<Form>() : call_status::done);
  }
};

}  // namespace interblock::detail
