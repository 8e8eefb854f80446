// How a group copies a message, or a part of one, as ordinary data.
//
// The group cuts it into *units*: the widest accesses that its size and its addresses allow.
#pragma once

#include <interblock/core/detail/values.cuh>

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

/// From global memory to the block's shared memory. The copies need no registers, so all can be in flight at once.
template <usize Bytes, class Group>
INTERBLOCK_DEVICE void copy_to_shared(const Group& group, void* to, const void* from) {
  const u32 stride = group.size() * u32{sizeof(u128)};
  for (u32 at = group.thread_rank() * u32{sizeof(u128)}; at < Bytes; at += stride) {
    platform::start_copy_to_shared(static_cast<u8*>(to) + at, static_cast<const u8*>(from) + at);
  }
  platform::complete_copies_to_shared();
}

template <class T, class Group>
INTERBLOCK_DEVICE void copy_together(const Group& group, T* to, const T* from, u32 zero) {
  if (has_wide_units(to) && has_wide_units(from)) {
    if constexpr (platform::has_async_copies && sizeof(T) > most_bytes_by_value) {
      if (platform::is_own_shared(to) && platform::is_global(from)) return copy_to_shared<sizeof(T)>(group, to, from);
    }
    copy_in_units<round_up(sizeof(T), sizeof(u128)), u128>(group, to, from, zero);
  } else {
    copy_in_units<sizeof(T), typename pieces_of<T>::unit>(group, to, from, zero);
  }
}

/// The arguments of `fill_async`. The pitches are in bytes, from the start of one row to that of the next.
struct tile_copy {
  u8* to;
  usize to_pitch;
  const u8* from;
  usize from_pitch;
  u32 row_bytes;
  u32 rows;

  [[nodiscard]] INTERBLOCK_DEVICE u64 hash() const {
    return hash_step(hash_step(hash_step(reinterpret_cast<usize>(to), to_pitch), from_pitch),
                     u64{row_bytes} << 32 | rows);
  }

  /// Whether the rows lie apart on both sides, and go to within so many `bytes` from `place` on.
  [[nodiscard]] INTERBLOCK_DEVICE bool lies_in(const void* place, usize bytes) const {
    const usize start = reinterpret_cast<usize>(to) - reinterpret_cast<usize>(place);
    return start <= bytes && (rows == 1 || (row_bytes <= from_pitch && row_bytes <= to_pitch && to_pitch <= bytes)) &&
           start + (rows - 1) * to_pitch + row_bytes <= bytes;
  }

  /// Whether all rows start and end at multiples of the size of `Unit`.
  template <class Unit>
  [[nodiscard]] INTERBLOCK_DEVICE bool has_units() const {
    const usize pitches = rows == 1 ? 0 : to_pitch | from_pitch;
    return (reinterpret_cast<usize>(to) | reinterpret_cast<usize>(from) | pitches | row_bytes) % sizeof(Unit) == 0;
  }

  /// The calling thread's share of an ordinary copy.
  template <class Unit, class Group>
  INTERBLOCK_DEVICE void copy_in_units(const Group& group) const {
    const u32 across = row_bytes / u32{sizeof(Unit)};
    for (u32 i = group.thread_rank(); i < rows * across; i += group.size()) {
      const Unit unit = unit_at<Unit>(from + i / across * from_pitch, i % across);
      u8* target = to + i / across * to_pitch + i % across * sizeof unit;
      INTERBLOCK_MEMCPY(assume_aligned<sizeof unit>(target), &unit, sizeof unit);
    }
  }
};

}  // namespace interblock::detail
