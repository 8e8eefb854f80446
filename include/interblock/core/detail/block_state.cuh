// What the library keeps in each block's static shared memory, and the numbers of a thread and a block.
#pragma once

#include <interblock/core/workspace_ref.cuh>
#include <interblock/platform/device.cuh>

namespace interblock::detail {

INTERBLOCK_DEVICE u32 thread_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
INTERBLOCK_DEVICE u32 threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
INTERBLOCK_DEVICE u32 block_in_grid() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
INTERBLOCK_DEVICE u64 blocks_in_grid() { return u64{gridDim.x} * gridDim.y * gridDim.z; }

/// The block's first thread fills it in `enter`.
struct alignas(16) block_state {
  /// Threads may exit before the first thread has counted them, and must not bring `holds` to 0 meanwhile.
  static constexpr u32 holds_before_counting = 1U << 30;

  u64 epoch;
  u32 rank;          // `nobody` if the block was refused
  u32 scratch_copy;  // 0 or 1
  u32 logged;        // a bit for each warp that has logged a fault
  u32 spare;         // a word that one thread passes to the whole block
  u32 zero;          // for platform::in_register
  u32 holds;         // core/detail/activity.cuh explains this, and the members between `ticket` and `ended_loop`
  u64 ticket;        // for reports: 1 more than the last ticket that the whole block drew, or 0
  u32 has_acted;
  u32 waiting_warps;
  u32 independent_warps;
  u32 first_warps;                                  // of the groups that `independent_warps` belong to
  u32 looping_warps;                                // that have a thread in a loop of its own
  u32 looping_threads[warp_threads / sizeof(u32)];  // a byte for each warp
  u32 ended_loop;                                   // names the loop that the whole block has ended last
  u32 claimed, completed, given_up;  // the latest wait that several groups of the block share, and how it ended
  u32 mbarriers;  // 1 more than the offset of the first `block_mbarriers` in dynamic shared memory, or 0

  static INTERBLOCK_DEVICE block_state initial(u64 epoch, u32 rank, u32 scratch_copy) {
    return {epoch, rank, scratch_copy, 0, 0, 0, holds_before_counting, 0, 0, 0, 0, 0, 0, {}, 0, 0, 0, 0, 0};
  }
};

INTERBLOCK_DEVICE block_state& this_block() {
  __shared__ block_state state;
  return state;
}

}  // namespace interblock::detail
