// Questions about the threads of any group. Each is a barrier of the group.
#pragma once

#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

/// The lanes of the caller's warp that belong to `group`, and its own.
template <class Group>
struct warp_part {
  INTERBLOCK_DEVICE explicit warp_part(const Group& group)
      : lane(group.thread_rank() % warp_threads), warp(group.thread_rank() / warp_threads) {
    const u32 rest = group.size() - warp * warp_threads;
    count = rest < warp_threads ? rest : warp_threads;
  }

  u32 lane;
  u32 warp;
  u32 count;
};

/// Calls `visit(warp, value)` with the `value` of each warp's last lane.
template <class Group, class Visit>
INTERBLOCK_DEVICE void for_each_warp(const Group& group, const warp_part<Group>& part, u32 value, Visit visit) {
  group.sync();
  if constexpr (within_warp<Group>) {
    visit(0, __shfl_sync(all_lanes, value, static_cast<int>(part.count - 1)));
  } else {
    u64* values = shared_buffer<Group, warp_threads>();
    if (part.lane + 1 == part.count) values[part.warp] = value;
    group.sync();
    INTERBLOCK_NO_UNROLL
    for (u32 warp = 0; warp * warp_threads < static_cast<u32>(group.size()); ++warp) {
      visit(warp, static_cast<u32>(values[warp]));
    }
  }
}

struct share {
  u32 before;  // of the threads of lower rank
  u32 total;
};

template <class Group>
INTERBLOCK_DEVICE share count_up(const Group& group, u32 mine) {
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return {0, mine};
  } else {
    const warp_part<Group> part{group};
    u32 through_mine = mine;
    INTERBLOCK_UNROLL
    for (u32 step = 1; step < warp_threads; step *= 2) {
      const u32 earlier = __shfl_up_sync(all_lanes, through_mine, step);
      if (part.lane >= step) through_mine += earlier;
    }
    share counted{through_mine - mine, 0};
    for_each_warp(group, part, through_mine, [&](u32 warp, u32 sum) {
      counted.before += warp < part.warp ? sum : 0;
      counted.total += sum;
    });
    return counted;
  }
}

/// The rank of the first thread for which `holds` does, or `nobody`.
template <class Group>
INTERBLOCK_DEVICE u32 first_where(const Group& group, bool holds) {
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return holds ? 0 : nobody;
  } else {
    const warp_part<Group> part{group};
    u32 first = nobody;
    for_each_warp(group, part, __ballot_sync(all_lanes, static_cast<int>(holds)), [&](u32 warp, u32 votes) {
      if (first == nobody && votes != 0) first = warp * warp_threads + __ffs(static_cast<int>(votes)) - 1;
    });
    return first;
  }
}

}  // namespace interblock::detail
