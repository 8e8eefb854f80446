// Hands out the slots in a block's shared memory, for both kinds of dataflow. A *slot* holds one message.
//
// A task's inputs must lie side by side, and copying a message there would cost a barrier. So a producer reserves the
// input slots of its consumer ahead of time, and writes its output straight into the right one. The host knows the
// order in which a block runs its tasks, so it can plan every use of a slot: time is a node's *position* in the
// schedule, and each request gets the first slots that are free at that time.
#pragma once

#include <interblock/graph/plan/remote_stores.hpp>

namespace interblock::detail {

/// How much shared memory a flow may spend, in slots.
struct slot_budget {
  u32 held;    // for messages that wait for a later task of their strand
  u32 inputs;  // the most inputs of one task that lie in shared memory; a task with more has *overflow inputs*
  u32 remote;  // for the inputs of tasks that get remote stores

  /// Aims to leave room for many blocks on an SM. For messages that fill a block's `shared_bytes` the budget goes down
  /// to nothing, which leaves the two slots for outputs.
  static slot_budget for_messages(usize message_bytes, usize shared_bytes) {
    if (message_bytes == 0) return {};
    const auto fitting = [&](usize bytes, usize least, usize most) {
      return static_cast<u32>(std::clamp(bytes / message_bytes, least, most));
    };
    const u32 spare = fitting(shared_bytes / 2, 2, 2 * max_links) - 2;
    const u32 inputs = std::min(fitting(16 * 1024, 2, max_links), spare);
    return {std::min(fitting(4 * 1024, 4, 32), spare - inputs), inputs, fitting(32 * 1024, 0, most_remote_slots)};
  }
};

template <class = on_use>
class slot_map {
 public:
  explicit slot_map(const schedule& cut) : position(cut.strand_of.size()), first_input(position.size(), nobody) {
    for (u32 i = 0; i < position.size(); ++i) position[cut.strands.nodes[i]] = i;
  }

  /// Takes `count` adjacent slots below `limit`, from the time `now` through `until`. Returns the first of them, or
  /// `nobody` if there is no room below the limit.
  u32 take(u32 count, u32 now, u32 until, u32 limit = nobody) {
    u32 adjacent = 0;
    u32 slot = 0;
    for (; adjacent < count; ++slot) {
      if (slot == limit) return nobody;
      adjacent = slot >= free_from_.size() || free_from_[slot] <= now ? adjacent + 1 : 0;
    }
    if (slot > free_from_.size()) free_from_.resize(slot);
    std::fill_n(free_from_.begin() + (slot - count), count, until + 1);
    return slot - count;
  }

  /// Gives `task` its `count` input slots from `now` until it has run, unless it has them already. Returns whether it
  /// has them afterwards.
  bool reserve_inputs(u32 task, u32 count, u32 now, u32 limit = nobody) {
    if (first_input[task] == nobody) first_input[task] = take(count, now, position[task], limit);
    return first_input[task] != nobody;
  }

  /// Keeps a slot that is taken at least through the time `until`.
  void extend(u32 slot, u32 until) { free_from_[slot] = std::max(free_from_[slot], until + 1); }

  /// Frees all slots, which is safe because a block passes barriers between two strands. The first `set_aside` slots
  /// are not handed out in the new strand.
  void start_strand(u32 set_aside) {
    free_from_.assign(std::max<usize>(free_from_.size(), set_aside), 0);
    std::fill_n(free_from_.begin(), set_aside, nobody);
  }

  /// How many slots a block needs for all that was taken so far.
  [[nodiscard]] u32 size() const { return static_cast<u32>(free_from_.size()); }

  large_vector<u32> position;     // by node
  large_vector<u32> first_input;  // by task: the first of its input slots, or `nobody` while it has none

 private:
  large_vector<u32> free_from_;  // by slot
};

}  // namespace interblock::detail
