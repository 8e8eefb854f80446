// Tells a second loop over a counter of tickets from a first loop that comes late.
//
// Both find the tickets used up, and would do nothing. So the one group that draws the first ticket past the end leaves
// its name beside the counter, and every loop reads that word along with its first ticket. A group that finds its own
// name there is in a second loop. Relaxed: the word stands for itself.
#pragma once

#include <interblock/core/groups.cuh>

namespace interblock::detail {

/// [1 more than the rank 32 | thread 32], or 0 while no loop has ended.
class loop_end {
 public:
  /// For the first thread of the group that has drawn the first ticket past the end.
  template <class Group>
  static INTERBLOCK_DEVICE void write(u64* word, const Group& group) {
    platform::store_relaxed(word, (u64{1} + group.rank()) << 32 | access::view(group).thread);
  }

  /// For a group's first thread, before its first draw, so that both take one trip.
  INTERBLOCK_DEVICE explicit loop_end(const u64* word) : bits_(platform::load_relaxed(word)) {}

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool was_written_by(const Group& group) const {
    return bits_ >> 32 == u64{1} + group.rank() &&
           static_cast<u32>(bits_) - access::view(group).thread < static_cast<u32>(group.size());
  }

 private:
  u64 bits_;
};

}  // namespace interblock::detail
