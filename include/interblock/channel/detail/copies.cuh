// Copies a message to or from its place in a channel.
#pragma once

#include <interblock/transport/remote_store.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE u32 low_bits(u64 unit) { return static_cast<u32>(unit); }
INTERBLOCK_DEVICE u32 low_bits(u128 unit) { return static_cast<u32>(unit.low); }

/// A group calls `store(i, load(i))` once for each of `Units` units, with several loads in flight for each thread.
/// `zero` is as for `platform::in_register`.
template <u32 Units, class Group, class Load, class Store>
INTERBLOCK_DEVICE void move_units(const Group& group, u32 zero, Load load, Store store) {
  constexpr u32 batch = 4;
  const u32 stride = group.size();
  u32 first = group.thread_rank();
  if (INTERBLOCK_LIKELY(stride >= Units)) return first < Units ? store(first, load(first)) : void();
  if constexpr (Units >= batch) {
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
  INTERBLOCK_MEMCPY(&unit, __builtin_assume_aligned(static_cast<const u8*>(bytes) + i * sizeof unit, sizeof unit),
                    sizeof unit);
  return unit;
}

template <usize Bytes, class Unit, class Group>
INTERBLOCK_DEVICE void copy_in_units(const Group& group, void* to, const void* from, u32 zero) {
  const auto store = [&](u32 i, Unit unit) {
    INTERBLOCK_MEMCPY(__builtin_assume_aligned(static_cast<u8*>(to) + i * sizeof unit, sizeof unit), &unit,
                      sizeof unit);
  };
  move_units<Bytes / sizeof(Unit)>(group, zero, [&](u32 i) { return unit_at<Unit>(from, i); }, store);
}

/// Whether the message can be moved in units of 16 bytes.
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

}  // namespace interblock::detail
