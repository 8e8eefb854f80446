// A prefix sum and a search over the threads of any group. Each is a barrier of the group.
//
// Both work within each warp first, by shuffles or votes. The results of the warps then pass through the shared buffer.
#pragma once

#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

/// Every thread calls `visit(warp, value)` for each warp of the group in turn, with the `value` of that warp's last
/// lane.
template <class Group, class Visit>
INTERBLOCK_DEVICE void for_each_warp(const Group& group, u32 value, Visit visit) {
  group.sync();
  if constexpr (within_warp<Group>) {
    visit(0, __shfl_sync(all_lanes, value, group.size() - 1));
  } else {
    u64* values = shared_buffer<Group, warp_threads>();
    const u32 rank = group.thread_rank();
    const u32 size = group.size();
    if ((rank + 1) % warp_threads == 0 || rank + 1 == size) values[rank / warp_threads] = value;
    group.sync();
    INTERBLOCK_NO_UNROLL
    for (u32 warp = 0; warp * warp_threads < size; ++warp) visit(warp, static_cast<u32>(values[warp]));
  }
}

struct group_sums {
  u32 before;  // over the threads of lower rank
  u32 total;
};

/// Adds up the numbers of all threads.
template <class Group>
INTERBLOCK_DEVICE group_sums prefix_sum(const Group& group, u32 mine) {
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return {0, mine};
  } else {
    const u32 rank = group.thread_rank();
    u32 through_mine = mine;
    INTERBLOCK_UNROLL
    for (u32 step = 1; step < warp_threads; step *= 2) {
      const u32 earlier = __shfl_up_sync(all_lanes, through_mine, step);
      if (rank % warp_threads >= step) through_mine += earlier;
    }
    group_sums sums{through_mine - mine, 0};
    for_each_warp(group, through_mine, [&](u32 warp, u32 sum) {
      sums.before += warp < rank / warp_threads ? sum : 0;
      sums.total += sum;
    });
    return sums;
  }
}

/// The rank of the first thread that passes true, or `nobody`.
template <class Group>
INTERBLOCK_DEVICE u32 first_where(const Group& group, bool holds) {
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return holds ? 0 : nobody;
  } else {
    u32 first = nobody;
    for_each_warp(group, __ballot_sync(all_lanes, static_cast<int>(holds)), [&](u32 warp, u32 votes) {
      if (first == nobody && votes != 0) first = warp * warp_threads + __ffs(static_cast<int>(votes)) - 1;
    });
    return first;
  }
}

}  // namespace interblock::detail
