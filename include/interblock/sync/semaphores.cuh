// Counting semaphores.
//
// A single count of free permits would need a compare-and-swap to take some, and a group that wants many could starve.
// So a semaphore has two counts that only rise: the permits that were asked for, and the permits that were given back.
// A group adds its request to the first count, which fixes its place in line. It then polls the second count, until the
// initial and the given permits together cover all requests up to its own, and makes an acquire fence.
//
// To release, a group makes a release fence and adds to the second count. Every change of that count is an addition, so
// one acquire receives all earlier releases. Accesses to the first count need no fence, since it only orders the line.
// Both counts lie in zeroed bytes, and may wrap.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the number of permits that the waiter asked for, and `seen` how many more must be released first.
enum class semaphore_fault : u32 { too_few_permits = first_code("semaphores") };

}  // namespace detail

/// An array of semaphores, which each launch finds with their initial permits. Groups get permits in the order in which
/// they asked. Takes 32 bytes of workspace for each.
///
/// Progress: a waiter may depend on a later block, so semaphores need residency. If permits are only ever given back by
/// their holders, and a holder waits for nothing, then any grid will do: say `assume_resident`.
class semaphores : public detail::object {
 public:
  /// What `layout::add` takes: `{count, initial}`.
  struct shape {
    /// Each of `count` semaphores starts a launch with `initial` permits, which are fewer than 2^32.
    template <class Count, class Permits>
    INTERBLOCK_HOST_DEVICE constexpr shape(Count count, Permits initial) : count_(count), permits_(initial) {}

   private:
    friend class semaphores;
    friend class layout;
    usize count_, permits_;
  };

  /// Waits for `count` permits of semaphore `i`, and takes them. A whole block ends if the wait gives up, and a smaller
  /// group gets an `outcome<void>`.
  /// Sees: what the groups that have released wrote before.
  template <class Group>
  INTERBLOCK_DEVICE auto acquire(const Group& group, usize i, u32 count = 1) const {
    detail::note_call(group, "semaphores::acquire", i);
    // Without this barrier the group could hold permits while some of its threads still wait for them in smaller
    // groups.
    group.sync();
    const bool ok = group.thread_rank() != 0 || (is_resident(group) && has(group, i) && wait_in_line(group, i, count));
    return detail::delivered<Group>(outcome<void>{detail::conclude(group, ok)});
  }

  /// As `acquire`, but it does not wait. Returns false if too few permits are free. It may also return false if that
  /// was so a moment ago, or if another group has just taken some.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_acquire(const Group& group, usize i, u32 count = 1) const {
    detail::note_call(group, "semaphores::try_acquire", i);
    group.sync();
    const bool ok = group.thread_rank() != 0 || (has(group, i) && detail::tried(take_if_free(group, i, count)));
    return detail::conclude<detail::form::trying>(group, ok);
  }

  /// Adds `count` permits to semaphore `i`. The group need not have held them. Waits for no other group.
  /// Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void release(const Group& group, usize i, u32 count = 1) const {
    detail::note_call(group, "semaphores::release", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(epoch(group), ~i);
    detail::platform::fence_release();  // edge "given": publishes to hold(), through the additions of later releases
    detail::platform::add_relaxed(&zeroed<state>(group)[i].given, count);
    detail::show_progress(group);
  }

 private:
  friend class layout;

  struct state {
    u64 asked;
    u64 given;
  };

  INTERBLOCK_HOST_DEVICE constexpr semaphores(detail::placement where, const shape& wanted)
      : object(where), initial_(static_cast<u32>(wanted.permits_)) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    return detail::footprint{"semaphores", wanted.permits_, 0, wanted.count_ * sizeof(state)}.resident().within(
        "initial permits", wanted.permits_, 0, 0xFFFF'FFFF);
  }

  /// Polls once. Returns how many more permits must be given before the first `asked` permits all exist.
  [[nodiscard]] INTERBLOCK_DEVICE long long lacking(const state& semaphore, u64 asked) const {
    return static_cast<long long>(asked - initial_ - detail::platform::load_relaxed(&semaphore.given));
  }

  /// The group's first thread asks for `count` permits, and waits for them.
  template <class Group>
  INTERBLOCK_DEVICE bool wait_in_line(const Group& group, usize i, u32 count) const {
    state& semaphore = zeroed<state>(group)[i];
    detail::chaos_delay(epoch(group), i);
    const u64 asked = detail::platform::fetch_add_relaxed(&semaphore.asked, count) + count;
    long long missing = 0;
    const auto ready = [&] { return (missing = lacking(semaphore, asked)) <= 0; };
    const auto describe = [&] { return stall(detail::semaphore_fault::too_few_permits, i, count, missing); };
    // Where a fixed number of permits goes round, a waiter that is far back in line has time to sleep.
    const auto nap = [&] { return initial_ != 0 && missing > count + 2LL * initial_ ? 1000U : 0U; };
    return detail::wait_in_thread(group, ready, describe, nap) && hold();
  }

  /// Asks for `count` permits only if they are free, since a request cannot be taken back.
  template <class Group>
  INTERBLOCK_DEVICE bool take_if_free(const Group& group, usize i, u32 count) const {
    state& semaphore = zeroed<state>(group)[i];
    const u64 asked = detail::platform::load_relaxed(&semaphore.asked);
    detail::chaos_delay(asked, i);
    return lacking(semaphore, asked + count) <= 0 &&
           detail::platform::compare_exchange_relaxed(&semaphore.asked, asked, asked + count) == asked && hold();
  }

  /// What a thread does once it has its permits. Returns true.
  static INTERBLOCK_DEVICE bool hold() {
    detail::platform::fence_acquire();  // edge "given": receives from release()
    return true;
  }

  u32 initial_;
};

}  // namespace interblock
