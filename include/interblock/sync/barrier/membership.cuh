// One group's place in a team: joining, the checks on the order of its calls, and the report on missing members.
//
// Joining waits for nobody. A member enters its rank in its own mark, which exposes a second member with the same
// number, and compares its idea of the team with that of the first member to join.
//
// The counters of a round say how many members have arrived, but not which. So after each arrival a member also writes
// the number of that arrival into its mark. When a wait gives up, the marks tell the report who is missing. A mark also
// says whether its member has left, so that a reduction can pass over that member's slot.
//
// The four kinds of round each keep their own state, and are given the membership in every call. They do not keep a
// reference to it, because an object that points into itself cannot be held in registers.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/barrier/team_space.cuh>

namespace interblock::detail {

/// sync/detail/messages.hpp says what `wanted` and `seen` mean for each.
enum class team_fault : u32 {
  missing_member = first_code("barriers"),
  misplaced,
  past_the_grid,
  joined_twice,
  other_size,
  other_group,
  other_call,
  did_not_wait,
  did_not_arrive,
  has_left,
  too_many_bytes,
  no_sender,
};

enum class member_status : u8 { between_rounds, arrived, gone };

/// A posted round has an arrival for each level of its tree, and at most this many. The first arrival of every round
/// has the next multiple of this as its number, so that a report can tell the round from the number.
inline constexpr u64 most_levels = 4;

/// Every thread of the group holds a copy, and all copies are alike.
template <class Group>
class membership : object {
 public:
  /// Joins the team at barrier `i`, as member `member` of `members`.
  INTERBLOCK_DEVICE membership(const object& barriers, const team_space& bytes, const Group& joining, usize i,
                               u32 member, u32 members)
      : object(barriers), group(joining), space(bytes), number(member), team_size(members), i_(i), hold_(joining) {
    const bool outsider = is_outside(group);
    if (!outsider) note_call(group, "barriers::join", i);
    if (outsider || !is_resident(group) || !has(group, i)) {
      give_up();
    } else if (number >= team_size || team_size > space.most_members) {
      refuse(team_fault::misplaced, team_size, number, space.most_members);
    } else if (is_block<Group> && team_size > blocks_in_grid()) {
      refuse(team_fault::past_the_grid, team_size, blocks_in_grid());
    } else {
      check_against_others();
    }
  }

  membership(const membership&) = delete;
  membership& operator=(const membership&) = delete;

  Group group;
  team_space space;
  u32 number;  // of this member
  u32 team_size;
  u64 arrival = 0;                     // the number of the member's latest arrival
  u64* buffer = word_buffer<Group>();  // passes the result of a round to all threads

  [[nodiscard]] INTERBLOCK_DEVICE u32 thread() const { return group.thread_rank(); }

  /// The size of the smallest group that can be a member. The members divide their work by this and not by their own
  /// size, so that all agree. The two differ only for warps, since the last warp of a block can be short.
  [[nodiscard]] INTERBLOCK_DEVICE u32 width() const {
    return standard::is_same_v<Group, warp_group> ? (threads_in_block() - 1) % warp_threads + 1 : group.size();
  }

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE T* zeroed_at(u32 offset) const {
    return reinterpret_cast<T*>(zeroed<u8>(group) + i_ * space.zeroed_bytes + offset);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u8* slots() const { return persistent<u8>(group) + i_ * space.persistent_bytes; }

  /// A whole block ends when a call fails, so only a smaller group can find this true.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_failed() const { return !is_block<Group> && failed_; }

  /// Starts a call that takes the member `from` one status `to` another. Returns false if the member is in no state for
  /// that call.
  INTERBLOCK_DEVICE bool start_call(member_status from, member_status to) {
    if (has_failed()) return false;
    note_call(group, "a call on a team", i_);
    if (INTERBLOCK_UNLIKELY(status_ != from)) {
      return refuse(status_ == member_status::gone      ? team_fault::has_left
                    : status_ == member_status::arrived ? team_fault::did_not_wait
                                                        : team_fault::did_not_arrive);
    }
    status_ = to;
    return true;
  }

  /// Starts a call that arrives at the next round.
  INTERBLOCK_DEVICE bool start_round(member_status then = member_status::between_rounds) {
    arrival += most_levels;
    return start_call(member_status::between_rounds, then);
  }

  /// Ends a round once all threads of the group know whether it was `ok`, and returns that. If the round has failed
  /// although no fault is logged, then no wait gave up, and the cause is that the members made different calls.
  ///
  /// The missing members are logged here and not inside the wait. A block that is about to end needs none of its
  /// registers, so here the logging does not raise their number.
  INTERBLOCK_DEVICE bool end_round(bool ok) {
    if (INTERBLOCK_LIKELY(ok)) return true;
    if (!is_aborted(access::view(group).workspace)) return refuse(team_fault::other_call, round());
    if (thread() == 0) log_other_missing();
    return give_up();
  }

  /// Fails the launch for a misuse, and returns false. All threads of the group call it.
  INTERBLOCK_DEVICE bool refuse(team_fault reason, u64 wanted = 0, u64 seen = 0, u32 most = nobody) {
    fault_site site = fault(fault_kind::bad_team, reason, i_, wanted, seen);
    site.expected = most;
    raise(group, site);
    return give_up();
  }

  /// Records the latest arrival in the member's mark. Relaxed: all that a mark must publish is that its member has
  /// left, and a member that `leaves` writes the mark before the release fence of its last arrival. Any other mark is
  /// written after the arrival, since a store before the fence would prolong the fence.
  INTERBLOCK_DEVICE void mark(bool leaves = false) const {
    platform::store_relaxed(&marks()[number].arrivals, 2 * arrival + (leaves ? 1 : 0));
    show_progress(group);
  }

  /// After a round: whether `member` left in that round or an earlier one. Leaving in a later round does not count.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_left(u32 member) const {
    const u64 seen = platform::load_relaxed(&marks()[member].arrivals);
    return seen % 2 != 0 && seen / 2 <= arrival;
  }

  /// `wait_in_thread`, with a report that names the missing members.
  template <form Form = form::waiting, class Ready>
  INTERBLOCK_DEVICE bool wait_for_others(Ready ready) const {
    const auto describe = [&] { return describe_missing(next_missing(0)); };
    return wait_in_thread<Form>(group, ready, describe, no_nap{}, [&] { log_other_missing(); });
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE team_head& head() const { return *zeroed_at<team_head>(cache_line); }
  [[nodiscard]] INTERBLOCK_DEVICE member_mark* marks() const { return zeroed_at<member_mark>(space.marks_at); }

  /// Makes the compiler derive an address where a report uses it. The address would otherwise be derived ahead of the
  /// caller's loop, and hold two registers through all rounds.
  template <class T>
  static INTERBLOCK_DEVICE T* for_report(T* address) {
    return platform::pointer_in_register(address, this_block().zero);
  }

  /// The number of the round, counted from 0, for a report.
  [[nodiscard]] INTERBLOCK_DEVICE u64 round() const { return arrival / most_levels - 1; }

  INTERBLOCK_DEVICE bool give_up() {
    end_block_if(group, true);
    failed_ = true;
    return false;
  }

  /// Refuses a member whose number is taken, or that disagrees with the first member about the team. Relaxed: neither
  /// word publishes anything but itself. All threads learn what the first thread found and then judge it, which lets
  /// the compiler keep the kernel's values in uniform registers.
  INTERBLOCK_DEVICE void check_against_others() {
    constexpr u64 number_is_taken = 1;  // no team has these terms
    const u64 mine = u64{width()} << 32 | team_size;
    u64 theirs = 0;
    if (thread() == 0) {
      const u64 earlier = platform::fetch_add_relaxed(&marks()[number].rank, u64{1} + group.rank());
      const u64 terms = platform::compare_exchange_relaxed(&head().terms, 0, mine);  // in the same trip
      theirs = earlier != 0 ? number_is_taken : terms;
    }
    theirs = from_first(group, theirs);
    if (INTERBLOCK_LIKELY(theirs == 0 || theirs == mine)) return;
    const auto their_size = static_cast<u32>(theirs);
    theirs == number_is_taken ? refuse(team_fault::joined_twice, team_size, number)
    : their_size == team_size ? refuse(team_fault::other_group, width(), theirs >> 32)
                              : refuse(team_fault::other_size, team_size, their_size);
  }

  /// The first member from `member` on that has neither arrived nor left. Returns `team_size` or more if there is none.
  [[nodiscard]] INTERBLOCK_DEVICE u32 next_missing(u32 member) const {
    INTERBLOCK_NO_UNROLL
    for (; member < team_size; ++member) {
      const u64 seen = platform::load_relaxed(&for_report(marks())[member].arrivals);
      if (seen % 2 == 0 && seen / 2 < arrival) break;
    }
    return member;
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site describe_missing(u32 member) const {
    const bool exists = member < team_size;
    const u64 rank = exists ? platform::load_relaxed(&for_report(marks())[member].rank) : 0;
    return stall(team_fault::missing_member, i_, round(), exists ? member : nobody, static_cast<u32>(rank) - 1);
  }

  /// Each waiter's own entry in the log names only the first missing member. So the first waiter to get here adds an
  /// entry for each of the others, unless the log is so full that those would crowd out the waiters' own entries.
  INTERBLOCK_DEVICE void log_other_missing() const {
    constexpr u32 most_named = 64;
    if (platform::fetch_add_relaxed(for_report(&head().gave_up), 1) != 0) return;
    if (platform::load_relaxed(&access::view(group).workspace.head().faults) > fault_log::capacity / 2) return;
    u32 member = next_missing(0);
    INTERBLOCK_NO_UNROLL
    for (u32 named = 1; named < most_named && (member = next_missing(member + 1)) < team_size; ++named)
      log_fault(access::view(group), describe_missing(member), log_entry::further);
  }

  usize i_;
  block_hold hold_;
  member_status status_ = member_status::between_rounds;
  bool failed_ = false;
};

}  // namespace interblock::detail
