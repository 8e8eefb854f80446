// Work items in start order, for a loop that any number of blocks may run.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/detail/loop_end.cuh>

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
    detail::note_call(group, "tickets::draw", i);
    return share(group, i, [&](dispenser& from) { return take(group, from, count); });
  }

  /// For a range-based loop: draws one ticket after another from dispenser `i`, for as long as they are below `total`.
  /// All groups give the same `total`, and a dispenser serves one such loop in a launch: a second is reported.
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
    detail::u64 end;  // a `loop_end`
    alignas(detail::cache_line /
            2) detail::u64 total;  // of the loops; apart, so that its atomics are not behind the draws
  };

  static constexpr detail::u64 none = ~detail::u64{0};  // ends a loop

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"tickets", 0, 0, count * sizeof(dispenser)};
  }

  /// Relaxed: tickets need only be distinct.
  template <class Group>
  static INTERBLOCK_DEVICE detail::u64 take(const Group& group, dispenser& from, detail::u64 count) {
    detail::chaos_delay(epoch(group), count);
    const detail::u64 first = detail::platform::fetch_add_relaxed(&from.next, count);
    if constexpr (detail::is_block<Group>) detail::this_block().ticket = first + 1;
    detail::show_progress(group);
    return first;
  }

  /// Gives all threads what `work(dispenser)` returns to the first.
  template <class Group, class Work>
  INTERBLOCK_DEVICE detail::u64 share(const Group& group, detail::usize i, Work work) const {
    const auto first = [&](detail::storage<detail::u64>& ticket) {
      if (group.thread_rank() == 0) ticket.value = has(group, i) ? work(zeroed<dispenser>(group)[i]) : none;
      return true;
    };
    return detail::agree<detail::u64, detail::form::trying>(group, first).value;
  }
};

template <class Group>
class tickets::range {
  struct sentinel {};

  struct iterator {
    const range& owner;
    detail::u64 ticket;

    INTERBLOCK_DEVICE detail::u64 operator*() const { return ticket; }
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return ticket < owner.total_; }
    INTERBLOCK_DEVICE iterator& operator++() { return ticket = owner.next(), *this; }
  };

 public:
  INTERBLOCK_DEVICE range(const tickets& from, const Group& group, detail::u64 total, detail::usize i)
      : from_(from), group_(group), scope_(group), total_(total), i_(i) {}

  [[nodiscard]] INTERBLOCK_DEVICE iterator begin() const { return {*this, first()}; }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE detail::u64 first() const {
    detail::note_call(group_, "tickets::below", i_);
    return from_.share(group_, i_, [&](dispenser& from) {
      if (total_ == 0) return none;
      const detail::loop_end earlier{&from.end};
      const detail::u64 agreed =
          detail::platform::compare_exchange_relaxed(&from.total, 0, total_);  // relaxed: a check
      const detail::u64 ticket = take_one(from);
      return INTERBLOCK_LIKELY(!earlier.was_written_by(group_) && (agreed == 0 || agreed == total_)) ? ticket
                                                                                                     : refuse();
    });
  }

  [[nodiscard]] INTERBLOCK_DEVICE detail::u64 next() const {
    detail::note_call(group_, "the next round of a loop over tickets", i_);
    return from_.share(group_, i_, [&](dispenser& from) { return take_one(from); });
  }

  INTERBLOCK_DEVICE detail::u64 take_one(dispenser& from) const {
    const detail::u64 ticket = take(group_, from, 1);
    if (INTERBLOCK_LIKELY(ticket < total_)) return ticket;
    if (ticket == total_) detail::loop_end::write(&from.end, group_);
    if constexpr (detail::is_block<Group>) {  // which also notices a loop around the one that has ended
      const auto name = static_cast<detail::u32>(reinterpret_cast<detail::usize>(&from) / sizeof from) | 1U << 31;
      if (detail::this_block().ended_loop == name) return refuse();
      detail::this_block().ended_loop = name;
    }
    return ticket;
  }

  [[nodiscard]] INTERBLOCK_DEVICE detail::u64 refuse() const {
    detail::raise(group_, from_.fault(fault_kind::second_loop, {}, i_, total_));
    return none;
  }

  tickets from_;
  Group group_;
  detail::loop_scope<Group> scope_;
  detail::u64 total_;
  detail::usize i_;
};

}  // namespace interblock
