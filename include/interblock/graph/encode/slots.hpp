// Plans the use of shared memory by one strand's messages.
#pragma once

#include <algorithm>
#include <vector>

#include <interblock/graph/plan/remote_stores.hpp>

namespace interblock::detail {

/// How much shared memory a flow may spend, in messages.
struct slot_budget {
  u32 held;    // for outputs that wait for a later task of their strand
  u32 inputs;  // the most inputs of a task that lie on chip
  u32 pushed;  // for the inputs of tasks that are pushed to

  /// Aims to leave an SM's blocks room, and goes down to two slots in all for messages that fill a block's memory.
  static slot_budget for_messages(usize message_bytes, usize shared_bytes) {
    const auto fitting = [&](usize bytes, usize least, usize most) {
      return static_cast<u32>(std::clamp(bytes / message_bytes, least, most));
    };
    const u32 spare = fitting(shared_bytes / 2, 2, 2 * max_links) - 2;
    const u32 inputs = std::min(fitting(16 * 1024, 2, max_links), spare);
    return {std::min(fitting(4 * 1024, 4, 32), spare - inputs), inputs,
            fitting(32 * 1024, 0, push_table<>::most_slots)};
  }
};

/// First fit over slots of one message each. Time is a task's position in the schedule.
template <class = on_use>
class slot_map {
 public:
  static constexpr u32 none = ~0U;

  /// Takes `count` adjacent slots below `limit` from `now` through `until`, and returns the first.
  u32 take(u32 count, u32 now, u32 until, u32 limit = none) {
    u32 run = 0;
    u32 slot = 0;
    for (; run < count; ++slot) {
      if (slot == limit) return none;
      run = slot >= free_from_.size() || free_from_[slot] <= now ? run + 1 : 0;
    }
    if (slot > free_from_.size()) free_from_.resize(slot);
    std::fill_n(free_from_.begin() + (slot - count), count, until + 1);
    return slot - count;
  }

  void extend(u32 slot, u32 until) { free_from_[slot] = std::max(free_from_[slot], until + 1); }

  /// A block passes barriers between two strands. The first `reserved` slots are never handed out.
  void start_strand(u32 reserved = 0) {
    free_from_.assign(std::max<usize>(free_from_.size(), reserved), 0);
    std::fill_n(free_from_.begin(), reserved, none);
  }

  [[nodiscard]] u32 high_water() const { return static_cast<u32>(free_from_.size()); }

 private:
  std::vector<u32> free_from_;
};

}  // namespace interblock::detail
