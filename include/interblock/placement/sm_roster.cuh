// Which running blocks share an SM.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {

/// The caller's SM at this moment: a hint, since CUDA may move a block. The numbers may have gaps.
INTERBLOCK_DEVICE int this_sm() { return static_cast<int>(detail::platform::sm_id()); }

/// The ranks of other blocks, in no order.
struct sm_mates {
  static constexpr int most = 32;  ///< no SM holds more blocks
  int count;                       ///< how many there are
  int ranks[most];                 ///< the first `count` are valid

  /// For a range-based loop.
  [[nodiscard]] INTERBLOCK_DEVICE const int* begin() const { return ranks; }
  /// For a range-based loop.
  [[nodiscard]] INTERBLOCK_DEVICE const int* end() const { return ranks + count; }
};

/// A list of the blocks on each SM, whose count is the device's number of SMs. It is only a hint: CUDA may move a
/// block, and blocks come and go at any time. It orders nothing, and nothing in it waits.
class sm_roster : public detail::object {
 public:
  /// A block's place in the list. The block is listed for as long as its first thread keeps this object.
  class seat {
   public:
    seat(const seat&) = delete;
    seat& operator=(const seat&) = delete;
    INTERBLOCK_DEVICE ~seat() {
      if (mine_ != nullptr) detail::platform::store_relaxed(mine_, 0);
    }

    /// The SM that the block was on when it joined.
    [[nodiscard]] INTERBLOCK_DEVICE int sm() const { return static_cast<int>(sm_); }

    /// The other blocks that are listed for that SM now, the same for every thread of `group`.
    template <class Group>
    [[nodiscard]] INTERBLOCK_DEVICE sm_mates mates(const Group& group) const {
      detail::note_call(group, "mates");
      sm_mates found{};
      for (int i = 0; group.thread_rank() == 0 && i < sm_mates::most; ++i) {
        const u64 entry = detail::platform::load_relaxed(row_ + i);
        const auto rank = static_cast<int>(static_cast<u32>(entry));
        if (entry == entry_of(rank) && rank != group.rank()) found.ranks[found.count++] = rank;
      }
      return detail::from_first(group, found);
    }

   private:
    friend class sm_roster;

    // Relaxed throughout: an entry is all that it tells. A seat is given back, so the rows need no clearing.
    INTERBLOCK_DEVICE seat(const block_group& block, u64* rows, usize count)
        : sm_(detail::from_first(block, detail::platform::sm_id())), row_(rows + sm_ % count * sm_mates::most) {
      for (int i = 0; block.thread_rank() == 0 && mine_ == nullptr && i < sm_mates::most; ++i) {
        u64* tried = row_ + (detail::hash_step(0, block.rank()) + i) % sm_mates::most;
        if (detail::platform::compare_exchange_relaxed(tried, 0, entry_of(block.rank())) == 0) mine_ = tried;
      }
    }

    [[nodiscard]] INTERBLOCK_DEVICE u64 entry_of(int rank) const { return u64{sm_ + 1} << 32 | static_cast<u32>(rank); }

    u32 sm_;
    u64* row_;
    u64* mine_ = nullptr;
  };

  /// Lists the block. SMs whose numbers differ by the count share a row of 32 seats; a block that finds none is left
  /// out.
  [[nodiscard]] INTERBLOCK_DEVICE seat join(const block_group& block) const {
    detail::note_call(block, "sm_roster::join");
    detail::end_block_if(block, !has(block, 0));
    return {block, persistent<u64>(block), size()};
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    const usize bytes = count * sm_mates::most * sizeof(u64);
    return detail::footprint{"sm_roster", 0, bytes, 0}.within("SMs in a roster", count, 1, 1 << 16);
  }
};

}  // namespace interblock
