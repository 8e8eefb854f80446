// The counter from which the loops of `tickets` and `phases` draw, and the iterator of those loops.
//
// A dispenser serves one loop in a launch. A second loop would find the tickets used up and silently do nothing, so it
// must be reported. But a first loop in a block that starts late finds just the same. To tell the two apart, the one
// group that draws the first ticket past the end writes its name beside the counter, and every loop reads that word
// along with its first ticket. A group that finds its own name there is in a second loop.
//
// All groups must also agree on the *terms* of the loop, such as the number of tickets. The first group to start writes
// its terms, and the others compare theirs.
//
// All accesses are relaxed. Tickets need only be distinct, and the other two words publish nothing but themselves.
#pragma once

#include <interblock/core/detail/chaos.cuh>

namespace interblock::detail {

/// It lies in zeroed bytes. Only the first thread of a group calls its functions.
struct alignas(cache_line) dispenser {
  u64 next;                           // the ticket to be drawn
  u64 ended_by;                       // [1 more than the rank 32 | thread 32], or 0 while no loop has ended
  alignas(cache_line / 2) u64 terms;  // lies apart, so that its atomics do not queue behind the draws

  /// What the start of a loop learns.
  struct first_draw {
    u64 ticket;
    u64 terms;       // that the first group gave, which may be the caller's
    bool is_second;  // whether the group has ended a loop on this dispenser before
  };

  /// Takes `count` consecutive tickets, and returns the first.
  template <class Group>
  INTERBLOCK_DEVICE u64 draw(const Group& group, u64 count = 1) {
    chaos_delay(access::view(group).epoch, count);
    return platform::fetch_add_relaxed(&next, count);
  }

  /// Draws the first ticket of a loop, whose `own_terms` are not 0. The three accesses take one trip together.
  template <class Group>
  INTERBLOCK_DEVICE first_draw draw_first(const Group& group, u64 own_terms) {
    const u64 name = platform::load_relaxed(&ended_by);
    const u64 theirs = platform::compare_exchange_relaxed(&terms, 0, own_terms);
    const u64 ticket = draw(group);
    const u32 thread_in_group = static_cast<u32>(name) - access::view(group).thread;
    const bool is_own = name >> 32 == u64{1} + group.rank() && thread_in_group < static_cast<u32>(group.size());
    return {ticket, theirs != 0 ? theirs : own_terms, is_own};
  }

  /// Ends a group's loop, which has drawn a `ticket` that is not below the `total`.
  template <class Group>
  INTERBLOCK_DEVICE void end_loop(const Group& group, u64 ticket, u64 total) {
    if (ticket == total) platform::store_relaxed(&ended_by, (u64{1} + group.rank()) << 32 | access::view(group).thread);
  }
};

/// Lets a report name the ticket that a whole block works on.
template <class Group>
INTERBLOCK_DEVICE void note_ticket(const Group& /*group*/, u64 ticket) {
  if constexpr (is_block<Group>) this_block().ticket = ticket + 1;
}

struct end_of_loop {};

/// The iterator of a range-based loop. The `Loop` has `next()`, which draws an item, and `is_item(item)`, which is
/// false for the item that ends the loop.
template <class Loop, class Item>
struct loop_iterator {
  Loop& loop;
  Item item;

  INTERBLOCK_DEVICE Item operator*() const { return item; }
  INTERBLOCK_DEVICE bool operator!=(end_of_loop /*end*/) const { return loop.is_item(item); }
  INTERBLOCK_DEVICE loop_iterator& operator++() { return item = loop.next(), *this; }
};

}  // namespace interblock::detail
