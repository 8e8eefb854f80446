// Work items in start order, for a loop that any number of blocks may run.
#pragma once

#include <interblock/core/object.cuh>

namespace interblock {

/// An array of dispensers, which each launch finds at 0. Takes 256 bytes of workspace for each.
///
/// Whoever holds a lower ticket is running, so work on a ticket may wait for work on a lower one. A kernel must keep to
/// one order: waits by rank and by ticket, or by two dispensers, can together form a cycle. Drawing never waits for
/// another group, and publishes nothing.
class tickets : public detail::object {
  template <class Group>
  class range;

 public:
  /// Takes `count` consecutive tickets from dispenser `i`, and returns the first to every thread of `group`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::u64 draw(const Group& group, detail::usize i = 0,
                                                   detail::u64 count = 1) const {
    const auto take = [&](detail::room<detail::u64>& first) {
      if (group.thread_rank() != 0) return true;
      first.value = ~detail::u64{0};  // ends a loop
      if (!has(group, i)) return true;
      detail::chaos_delay(epoch(group), i);
      // Relaxed: tickets need only be distinct.
      first.value = detail::platform::fetch_add_relaxed(&cleared<dispenser>(group)[i].next, count);
      if constexpr (detail::is_block<Group>) detail::this_block().ticket = first.value + 1;
      return true;
    };
    return detail::agree<detail::u64, detail::form::trying>(group, take).value;
  }

  /// For a range-based loop: draws one ticket after another from dispenser `i`, for as long as they are below `total`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group> below(const Group& group, detail::usize i, detail::u64 total) const {
    return {*this, group, total, i};
  }

  /// The same from dispenser 0.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group> below(const Group& group, detail::u64 total) const {
    return below(group, 0, total);
  }

 private:
  friend class layout;
  using object::object;

  struct alignas(detail::cache_line) dispenser {
    detail::u64 next;
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return needs("tickets", 0, 0, count * sizeof(dispenser));
  }
};

/// Its own iterator.
template <class Group>
class tickets::range {
  struct sentinel {};

 public:
  INTERBLOCK_DEVICE range(const tickets& from, const Group& group, detail::u64 total, detail::usize i)
      : from_(from), group_(group), total_(total), i_(i) {}

  [[nodiscard]] INTERBLOCK_DEVICE range begin() const { return ++range{*this}; }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

  INTERBLOCK_DEVICE detail::u64 operator*() const { return ticket_; }
  INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return ticket_ < total_; }
  INTERBLOCK_DEVICE range& operator++() {
    ticket_ = from_.draw(group_, i_);
    return *this;
  }

 private:
  tickets from_;
  Group group_;
  detail::u64 total_;
  detail::usize i_;
  detail::u64 ticket_ = 0;
};

}  // namespace interblock
