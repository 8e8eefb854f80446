// Moves a value between registers and a slot in the shared memory of a cluster. A slot has whole pieces of 16 bytes.
#pragma once

#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

template <class T>
using wide_pieces = pieces_of<T, sizeof(u128)>;

/// Whether the last piece fits into 4 bytes. A narrow store leaves sooner.
template <class T>
inline constexpr bool has_narrow_end = (sizeof(T) - 1) % sizeof(u128) < sizeof(u32);

/// How many bytes `store_remote` sends, and its mbarrier must expect.
template <class T>
inline constexpr u32 remote_bytes =
    wide_pieces<T>::count * sizeof(u128) - (has_narrow_end<T> ? sizeof(u128) - sizeof(u32) : 0);

/// One thread stores all of `value` into another block.
template <class T>
INTERBLOCK_DEVICE void store_remote(platform::shared_address to, const T& value, platform::shared_address mbarrier) {
  INTERBLOCK_UNROLL
  for (u32 i = 0; i < wide_pieces<T>::count; ++i, to += sizeof(u128)) {
    const u128 piece = wide_pieces<T>::read(&value, i);
    if (has_narrow_end<T> && i + 1 == wide_pieces<T>::count)
      return platform::store_async(to, static_cast<u32>(piece.low), mbarrier);
    platform::store_async(to, piece, mbarrier);
  }
}

/// Reads a slot in whole pieces.
template <class T>
INTERBLOCK_DEVICE void read_slot(storage<T>& into, const T* slot) {
  u128 units[wide_pieces<T>::count];
  INTERBLOCK_MEMCPY(units, assume_aligned(slot), sizeof units);
  INTERBLOCK_MEMCPY(static_cast<void*>(&into), units, sizeof(T));
}

}  // namespace interblock::detail
