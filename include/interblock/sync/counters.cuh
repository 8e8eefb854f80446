// Counts of finished work: to wait for, or to learn who finished last.
//
// A counter is one 64-bit word. It lies in the workspace's zeroed bytes, so each launch finds it at 0. The group's
// first thread makes every access to the word, and barriers of the group connect that thread with the others:
//
//     a group that adds                      a group that waits
//     1. barrier of the group
//     2. release fence
//     3. relaxed addition         ------>    4. relaxed polls, until the count is reached
//                                            5. acquire fence
//                                            6. barrier of the group
//
// The PTX memory model makes this chain cumulative: whatever any thread wrote before step 1, every thread may read
// after step 6. A waiter reads only the latest addition, and yet it must see the writes of all groups that have added.
// It does, because every change of the word is a read-modify-write, and those carry each earlier release onward.
//
// This file is also the model of a primitive. A primitive has its own fault codes, whose sentences are in
// detail/messages.hpp, and a handle that derives from `detail::object` and has a `footprint`. Each call on the handle
//
//     starts with `note_call`, so that the simulator can name a thread of the group that does not make the call;
//     checks its element with `has`, before it touches the workspace;
//     has a `chaos_delay` before each step of the protocol, which is empty unless the build asks for random delays;
//     names the edge of each fence at both ends, and calls `show_progress` once it has done what others may wait for.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the count that the caller gave, and `seen` the count that it found.
enum class counter_fault : u32 { below_count = first_code("counters"), extra_arrival };

}  // namespace detail

/// An array of 64-bit counters, which each launch finds at 0. Takes 16 bytes of workspace for each.
class counters : public detail::object {
 public:
  /// Adds `amount` to counter `i`, once for the whole group. Waits for no other group.
  /// Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void add(const Group& group, usize i, u64 amount = 1) const {
    detail::note_call(group, "counters::add", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(epoch(group), i);
    detail::platform::fence_release();  // edge "counted": publishes to reach() and arrive()
    detail::platform::add_relaxed(word(group, i), amount);
    detail::show_progress(group);
  }

  /// Adds 1 to counter `i`, and tells every thread of the group whether that made the count `total`. An arrival beyond
  /// `total` is reported. Waits for no other group.
  /// Publishes: all that the group wrote before.
  /// Sees, if it returns true: what all groups wrote before they arrived or added.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool arrive(const Group& group, usize i, u64 total) const {
    detail::note_call(group, "counters::arrive", i);
    detail::require_whole(group);  // a barrier, which also reports threads of the group that have returned
    bool last = false;
    if (group.thread_rank() == 0 && has(group, i)) {
      detail::chaos_delay(epoch(group), i);
      detail::platform::fence_release();  // edge "counted": publishes to reach() and to the last arrival
      const u64 count = detail::platform::fetch_add_relaxed(word(group, i), 1) + 1;
      last = count == total;
      if (last) detail::platform::fence_acquire();  // edge "counted": receives from add() and earlier arrivals
      if (INTERBLOCK_UNLIKELY(!last && has_reached(count, total))) {
        detail::raise(group,
                      fault(fault_kind::too_many_arrivals, detail::counter_fault::extra_arrival, i, total, count));
      }
      detail::show_progress(group);
    }
    return group.any(last);
  }

  /// Waits until counter `i` is at least `count`. A whole block ends if the wait gives up, and a smaller group gets an
  /// `outcome<void>`. Counts may wrap, if they stay within 2^63 of each other.
  /// Progress: the groups that add have lower ranks or tickets, or are other running threads of this block.
  /// Sees: what the groups that have added wrote before.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group, usize i, u64 count) const {
    return detail::delivered<Group>(outcome<void>{reach<form::waiting>(group, i, count)});
  }

  /// As `wait`, but it looks once, and returns whether the counter has reached `count`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait(const Group& group, usize i, u64 count) const {
    return reach<form::trying>(group, i, count);
  }

 private:
  friend class layout;
  using object::object;

  /// Tells `layout::add` what `count` counters need: no persistent bytes, and a zeroed word for each.
  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"counters", /*variant=*/0, /*persistent=*/0, /*zeroed=*/count * sizeof(u64)};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64* word(const Group& group, usize i) const {
    return zeroed<u64>(group) + i;
  }

  /// `seen >= count`, in a form that stays right when the counts wrap.
  static INTERBLOCK_DEVICE bool has_reached(u64 seen, u64 count) { return (seen - count) >> 63 == 0; }

  /// Steps 4 to 6, for both `wait` and `try_wait`. The primitive says only how to poll once, and how to describe the
  /// wait in a report. `wait_in_thread` has the loop and the timeout, and `conclude` tells the group how the wait went.
  template <form Form, class Group>
  INTERBLOCK_DEVICE bool reach(const Group& group, usize i, u64 count) const {
    detail::note_call(group, "counters::wait", i);
    bool ok = true;
    if (group.thread_rank() == 0) {
      u64 seen = 0;
      const auto ready = [&] { return has_reached(seen = detail::platform::load_relaxed(word(group, i)), count); };
      const auto describe = [&] { return stall(detail::counter_fault::below_count, i, count, seen); };
      detail::chaos_delay(epoch(group), ~i);
      ok = has(group, i) && detail::wait_in_thread<Form>(group, ready, describe);
      if (ok) detail::platform::fence_acquire();  // edge "counted": receives from add() and arrive()
    }
    return detail::conclude<Form>(group, ok);
  }
};

}  // namespace interblock
