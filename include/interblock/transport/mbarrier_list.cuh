// The mbarriers at which other blocks' asynchronous stores arrive.
//
// No fence and no barrier waits for such a store, and it must not reach a block that has exited. A block may end in any
// wait, and with messages unread. So it has a list of all its gates, each with a count that tells what is under way.
#pragma once

#include <interblock/core/detail/values.cuh>
#include <interblock/placement/detail/role_table.cuh>

namespace interblock::detail {

struct alignas(16) gate {
  u64 mbarrier;
  u32 arrivals;  // modulo those of two phases; it is right once all blocks have left
};

/// Stands right before its gates.
struct alignas(16) inflow {
  u32 next;  // as `role_state::inflows`
  u32 gates;
  u32 senders;  // that arrive in each phase

  /// For one thread, before the cluster's first barrier. The offset is 1 more, since 0 ends the list.
  /// Outside a cluster it makes no mbarrier: nothing could use one, and the next `play` would overwrite it while valid.
  INTERBLOCK_DEVICE void enlist(gate* first, u32 count, u32 arrivals) {
    if (this_role().inflows == nobody) return;
    *this = {this_role().inflows, count, arrivals};
    this_role().inflows = static_cast<u32>(reinterpret_cast<u8*>(this) - platform::dynamic_shared()) + 1;
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < count; ++i) {
      first[i].arrivals = 0;
      platform::init_mbarrier(platform::cluster_address_of(first + i), arrivals);
    }
  }
};

/// Piece `i` of a `T`, 16 bytes to each.
template <class T, class Pieces = pieces_of<T>>
INTERBLOCK_DEVICE u128 wide_piece(const void* value, u32 i) {
  return {Pieces::read(value, 2 * i),
          words_of<T> % 2 == 0 || 2 * i + 1 < words_of<T> ? Pieces::read(value, 2 * i + 1) : 0};
}

template <class T>
inline constexpr u32 wide_pieces = divide_up(sizeof(T), sizeof(u128));

/// Whether the last piece fits into 4 bytes. A narrow store leaves sooner.
template <class T>
inline constexpr bool has_narrow_end = (sizeof(T) - 1) % sizeof(u128) < sizeof(u32);

/// What `push_value` sends.
template <class T>
inline constexpr u32 pushed_bytes =
    wide_pieces<T> * sizeof(u128) - (has_narrow_end<T> ? sizeof(u128) - sizeof(u32) : 0);

/// One thread pushes all of `value`.
template <class T>
INTERBLOCK_DEVICE void push_value(platform::shared_address to, const T& value, platform::shared_address gate) {
  INTERBLOCK_UNROLL
  for (u32 i = 0; i < wide_pieces<T>; ++i, to += sizeof(u128)) {
    const u128 piece = wide_piece<T>(&value, i);
    if (has_narrow_end<T> && i + 1 == wide_pieces<T>)
      return platform::store_async(to, static_cast<u32>(piece.low), gate);
    platform::store_async(to, piece, gate);
  }
}

/// Waits for all stores to this block. Progress: no block pushes any more, so they are in the hardware's hands.
INTERBLOCK_DEVICE void drain_inflows() {
  INTERBLOCK_NO_UNROLL
  for (u32 offset = this_role().inflows; offset != 0;) {
    auto* start = reinterpret_cast<inflow*>(platform::dynamic_shared() + offset - 1);
    const inflow list = *start;
    auto* gates = reinterpret_cast<gate*>(start + 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < list.gates; ++i) {
      const platform::shared_address at = platform::cluster_address_of(gates + i);
      u32 arrivals = gates[i].arrivals;
      if (list.senders != 1) {
        for (; arrivals % list.senders != 0; ++arrivals) platform::arrive_at(at, 0);  // for senders that gave up
        arrivals /= list.senders;
      }
      while (!tried(platform::test_phase(at, (arrivals + 1) % 2))) {
      }
    }
    offset = list.next;
  }
  platform::fence_acquire_shared();  // edge "drained": receives the stores, before the memory is given up
}

}  // namespace interblock::detail
