// Work items in start order, for a loop that any number of blocks may run.
//
// CUDA does not promise that blocks start in the order of `blockIdx`, so a block cannot safely wait for a lower index.
// A ticket is a number that a running group takes from a counter, with one atomic addition. Every lower ticket has then
// been taken by a group that has started, and a wait for such a group is safe on any grid.
//
// The group's first thread draws, and passes the ticket to the other threads. detail/dispenser.cuh has the counter, and
// explains how a second loop over the same tickets is found.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/detail/dispenser.cuh>

namespace interblock {

/// An array of ticket dispensers, which each launch finds at 0. Takes 256 bytes of workspace for each.
///
/// Whoever holds a lower ticket is running, so the work on a ticket may wait for the work on a lower ticket. A kernel
/// must keep to one order: waits by rank and by ticket, or by two dispensers, can together form a cycle. Drawing never
/// waits for another group, and publishes nothing.
class tickets : public detail::object {
  using dispenser = detail::dispenser;

  template <class Group>
  class loop;

 public:
  /// Takes `count` consecutive tickets from dispenser `i`, and returns the first to every thread of `group`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64 draw(const Group& group, usize i = 0, u64 count = 1) const {
    detail::note_call(group, "tickets::draw", i);
    return share(group, i, [&](dispenser& from) { return record(group, from.draw(group, count)); });
  }

  /// For a range-based loop: draws one ticket after another from dispenser `i`, for as long as they are below `total`.
  /// All groups give the same `total`. A dispenser serves one such loop in a launch, and a second loop is reported.
  /// A negative total counts as 0.
  template <class Group, class Integer>
  [[nodiscard]] INTERBLOCK_DEVICE loop<Group> below(const Group& group, usize i, Integer total) const {
    return {*this, group, i, total > 0 ? static_cast<u64>(total) : 0};
  }

  /// The same from dispenser 0.
  template <class Group, class Integer>
  [[nodiscard]] INTERBLOCK_DEVICE loop<Group> below(const Group& group, Integer total) const {
    return below(group, 0, total);
  }

 private:
  friend class layout;
  using object::object;

  static constexpr u64 none = ~u64{0};  // is below no total, and so ends a loop

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"tickets", 0, 0, count * sizeof(dispenser)};
  }

  /// Tells the reports and the block's waiting threads that the group has drawn `ticket`, and returns that.
  template <class Group>
  static INTERBLOCK_DEVICE u64 record(const Group& group, u64 ticket) {
    detail::note_ticket(group, ticket);
    detail::show_progress(group);
    return ticket;
  }

  /// After a barrier of the group, its first thread calls `work(dispenser)`. All threads get the result.
  template <class Group, class Work>
  INTERBLOCK_DEVICE u64 share(const Group& group, usize i, Work work) const {
    const auto first = [&](detail::storage<u64>& ticket) {
      if (group.thread_rank() == 0) ticket.value = has(group, i) ? work(zeroed<dispenser>(group)[i]) : none;
      return true;
    };
    return detail::agree<u64, detail::form::trying>(group, first).value;
  }
};

/// What `tickets::below` returns.
template <class Group>
class tickets::loop {
 public:
  /// Draws nothing yet.
  INTERBLOCK_DEVICE loop(const tickets& from, const Group& group, usize i, u64 total)
      : from_(from), group_(group), scope_(group), i_(i), total_(total) {}

  /// Draws the first ticket.
  [[nodiscard]] INTERBLOCK_DEVICE detail::loop_iterator<const loop, u64> begin() const {
    detail::note_call(group_, "tickets::below", i_);
    const auto draw_first = [&](dispenser& from) {
      if (total_ == 0) return none;
      const dispenser::first_draw first = from.draw_first(group_, total_);
      const u64 ticket = accept(from, first.ticket);
      return INTERBLOCK_LIKELY(!first.is_second && first.terms == total_) ? ticket : refuse();
    };
    return {*this, from_.share(group_, i_, draw_first)};
  }

  /// The loop ends at the first ticket that is not below the total.
  [[nodiscard]] INTERBLOCK_DEVICE detail::end_of_loop end() const { return {}; }

 private:
  friend struct detail::loop_iterator<const loop, u64>;

  [[nodiscard]] INTERBLOCK_DEVICE bool is_item(u64 ticket) const { return ticket < total_; }

  [[nodiscard]] INTERBLOCK_DEVICE u64 next() const {
    detail::note_call(group_, "the next round of a loop over tickets", i_);
    return from_.share(group_, i_, [&](dispenser& from) { return accept(from, from.draw(group_)); });
  }

  /// What the first thread does with each ticket that it has drawn.
  INTERBLOCK_DEVICE u64 accept(dispenser& from, u64 ticket) const {
    if (INTERBLOCK_LIKELY(is_item(record(group_, ticket)))) return ticket;
    from.end_loop(group_, ticket, total_);
    // A whole block also remembers which loop it has ended last. If it ends the same loop again, then it has run two:
    // either one after the other, or one inside the other, which the dispenser cannot notice.
    if constexpr (detail::is_block<Group>) {
      const auto name = static_cast<detail::u32>(reinterpret_cast<usize>(&from) / sizeof from) | 1U << 31;
      if (detail::this_block().ended_loop == name) return refuse();
      detail::this_block().ended_loop = name;
    }
    return ticket;
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64 refuse() const {
    detail::raise(group_, from_.fault(fault_kind::second_loop, {}, i_, total_));
    return none;
  }

  tickets from_;
  Group group_;
  detail::loop_scope<Group> scope_;
  usize i_;
  u64 total_;
};

}  // namespace interblock
