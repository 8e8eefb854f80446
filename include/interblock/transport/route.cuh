// The plain data that describes the remote stores within an implicit cluster. transport/implicit_cluster.cuh has the
// protocol. Host code fills these structs, and device code reads them.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// Where a message goes: a slot in a block of the cluster, and the mbarrier at which that block waits for it.
struct route {
  static constexpr u32 number_mask = 0xFF << 16;

  u32 bits;  // [mbarrier 8 | number 8 | slot 8 | block 8], or 0 for nowhere

  static INTERBLOCK_HOST_DEVICE constexpr route to(u32 block, u32 slot, u32 mbarrier) {
    return {mbarrier << 24 | number_mask | slot << 8 | block};
  }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr route numbered(u32 number) const {
    return {(bits & ~number_mask) | number << 16};
  }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool exists() const { return bits != 0; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 block() const { return bits & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 slot() const { return (bits >> 8) & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 mbarrier() const { return bits >> 24; }
  /// The message's place among all that its block sends, from 1.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u8 number() const { return static_cast<u8>(bits >> 16); }
};

/// How many messages a block is to receive and to send. The routes of the sends follow in memory.
struct alignas(route) pending_sends {
  u8 receives;
  u8 sends;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE const route* routes() const { return reinterpret_cast<const route*>(this + 1); }
};

/// Before a block's mbarriers lie so many bytes, in which it counts the messages that it has sent.
inline constexpr u32 sent_count_bytes = sizeof(u64);

/// The last bytes of the dynamic shared memory of each block of a cluster.
struct entry_slot {
  u128 admission;     // from the cluster's first block: {the epoch, [launch count 32 | its rank 32]}
  u64 mbarrier;       // at which the admission arrives
  u32 staying;        // threads of this block that have not left the cluster
  u32 struct_offset;  // as in `struct_state`, for the reports of other blocks
};

}  // namespace interblock::detail
