// Counts of finished work: to wait for, or to learn who finished last.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

enum class counter_fault : u32 { below_count = first_code("counters"), extra_arrival };

}  // namespace detail

/// An array of 64-bit counters, which each launch finds at 0. Takes 16 bytes of workspace for each.
///
/// Every change is a read-modify-write, so whoever reads a count receives the release of all that added to it.
class counters : public detail::object {
 public:
  /// Adds `amount` to counter `i`, once for the group. Waits for no other group.
  /// Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void add(const Group& group, detail::usize i, detail::u64 amount = 1) const {
    detail::note_call(group, "counters::add", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(epoch(group), i);
    detail::platform::fence_release();  // edge "counted": publishes to reach() and arrive()
    detail::platform::add_relaxed(word(group, i), amount);
    detail::show_progress(group);
  }

  /// Adds 1, and tells every thread of the group whether that made the count `total`. Waits for no other group.
  /// Publishes: as `add`. Sees, if it returns true: what all groups wrote before they arrived or added.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool arrive(const Group& group, detail::usize i, detail::u64 total) const {
    detail::note_call(group, "counters::arrive", i);
    detail::require_whole(group);
    bool last = false;
    if (group.thread_rank() == 0 && has(group, i)) {
      detail::chaos_delay(epoch(group), i);
      detail::platform::fence_release();  // edge "counted": publishes to reach() and to the last arrival
      const detail::u64 count = detail::platform::fetch_add_relaxed(word(group, i), 1) + 1;
      last = count == total;
      if (last) detail::platform::fence_acquire();  // edge "counted": receives from add() and earlier arrivals
      if (INTERBLOCK_UNLIKELY(!last && reached(count, total))) {
        detail::raise(group,
                      fault(fault_kind::too_many_arrivals, detail::counter_fault::extra_arrival, i, total, count));
      }
      detail::show_progress(group);
    }
    return group.any(last);
  }

  /// Waits until counter `i` is at least `count`. A whole block ends if the wait gives up, and a smaller group gets an
  /// `outcome<void>`. Counts may wrap, if they stay within 2^63 of each other.
  /// Progress: those that add have lower ranks or tickets, or are other running threads of this block.
  /// Sees: what the groups that have added wrote before.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group, detail::usize i, detail::u64 count) const {
    return detail::delivered<Group>(outcome<void>{reach<detail::form::waiting>(group, i, count)});
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait(const Group& group, detail::usize i, detail::u64 count) const {
    return reach<detail::form::trying>(group, i, count);
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"counters", 0, 0, count * sizeof(detail::u64)};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::u64* word(const Group& group, detail::usize i) const {
    return zeroed<detail::u64>(group) + i;
  }

  static INTERBLOCK_DEVICE bool reached(detail::u64 seen, detail::u64 count) { return (seen - count) >> 63 == 0; }

  template <detail::form Form, class Group>
  INTERBLOCK_DEVICE bool reach(const Group& group, detail::usize i, detail::u64 count) const {
    detail::note_call(group, "counters::wait", i);
    bool ok = true;
    if (group.thread_rank() == 0) {
      detail::chaos_delay(epoch(group), ~i);
      detail::u64 seen = 0;
      const auto ready = [&] { return reached(seen = detail::platform::load_relaxed(word(group, i)), count); };
      ok = has(group, i) && detail::wait_in_thread<Form>(group, ready, [&] {
             return stall(detail::counter_fault::below_count, i, count, seen);
           });
      if (ok) detail::platform::fence_acquire();  // edge "counted": receives from add() and arrive()
    }
    return detail::conclude<Form>(group, ok);
  }
};

}  // namespace interblock
