// Members for an object that keeps a group, such as a loop or the end of a channel. They keep the counts of
// core/detail/activity.cuh right for as long as that object lives.
#pragma once

#include <interblock/core/groups.cuh>

namespace interblock::detail {

/// In `barriers.join(enter(ws))` the result of `enter` is destroyed at the end of the statement, while the team goes
/// on. So the first thread of an object that was made from that result takes a hold of its own on the block.
class block_hold {
 public:
  template <class Group>
  INTERBLOCK_DEVICE explicit block_hold(const Group& group)
      : workspace_(access::view(group).workspace), holds_(has_hold(group) && group.thread_rank() == 0) {
    if (holds_) hold_block();
  }

  INTERBLOCK_DEVICE block_hold(const block_hold& other) : workspace_(other.workspace_), holds_(other.holds_) {
    if (holds_) hold_block();
  }
  block_hold& operator=(const block_hold&) = delete;

  INTERBLOCK_DEVICE ~block_hold() {
    if (holds_) let_block_go(workspace_);
  }

 private:
  workspace_view workspace_;
  bool holds_;
};

/// When one warp waits, the library cannot see whether the block's other warps work or stand at a barrier behind it.
/// But a warp role, and a group in a loop of its own over tickets, phases or a queue, is at no barrier of the block.
/// Such a group is marked as independent, and counts as busy unless one of its own warps waits.
template <class Group>
class independent_work {
 public:
  INTERBLOCK_DEVICE explicit independent_work([[maybe_unused]] const Group& group) {
    if constexpr (!is_block<Group>) {
      if (group.thread_rank() != 0) return;
      const u32 first = warp_bit(access::view(group).thread);
      const u32 warps = first_lanes(divide_up<int>(group.size(), warp_threads)) * first;
      // A loop inside a role adds nothing, and so takes nothing away at its end.
      marked_ = warps & ~platform::fetch_or_shared(&this_block().independent_warps, warps);
      if (marked_ != 0) platform::fetch_or_shared(&this_block().first_warps, first);
    }
  }

  /// A copy marks nothing.
  INTERBLOCK_DEVICE independent_work(const independent_work& /*other*/) {}
  independent_work& operator=(const independent_work&) = delete;

  INTERBLOCK_DEVICE ~independent_work() {
    if (marked_ == 0) return;
    platform::fetch_and_shared(&this_block().first_warps, ~marked_);
    platform::fetch_and_shared(&this_block().independent_warps, ~marked_);
  }

 private:
  u32 marked_ = 0;
};

/// The threads of a warp end their loops one by one, so they are counted. The first adds the warp's bit and the last
/// subtracts it, which comes out right in either order.
template <>
class independent_work<thread_group> {
 public:
  INTERBLOCK_DEVICE explicit independent_work(const thread_group& group)
      : warp_(access::view(group).thread / warp_threads) {
    if (add_to_count(1) == 0) platform::fetch_add_shared(&this_block().looping_warps, 1U << warp_);
  }

  INTERBLOCK_DEVICE independent_work(const independent_work& /*other*/) {}
  independent_work& operator=(const independent_work&) = delete;

  INTERBLOCK_DEVICE ~independent_work() {
    if (warp_ != nobody && add_to_count(~0U) == 1)
      platform::fetch_add_shared(&this_block().looping_warps, ~0U << warp_);
  }

 private:
  /// Returns the count before.
  [[nodiscard]] INTERBLOCK_DEVICE u32 add_to_count(u32 step) const {
    const u32 shift = warp_ % sizeof(u32) * 8;
    return platform::fetch_add_shared(&this_block().looping_threads[warp_ / sizeof(u32)], step << shift) >> shift &
           0xFF;
  }

  u32 warp_ = nobody;
};

/// A range-based loop needs both of the above.
template <class Group>
struct loop_scope {
  INTERBLOCK_DEVICE explicit loop_scope(const Group& group) : hold(group), work(group) {}

  block_hold hold;
  independent_work<Group> work;
};

}  // namespace interblock::detail
