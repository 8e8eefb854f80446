// Counting semaphores.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

enum class semaphore_fault : u32 { too_few_permits = first_code("semaphores") };

}  // namespace detail

/// An array of semaphores, which each launch finds with their initial permits. Groups get permits in the order in which
/// they asked. Takes 32 bytes of workspace for each.
///
/// Progress: a waiter may depend on a later block, so this needs residency. If permits are only ever given back by
/// their holders, who wait for nothing, any grid will do: say `assume_resident`.
class semaphores : public detail::object {
 public:
  /// What `layout::add` takes: `{count, initial}`, with fewer than 2^32 permits at first.
  struct shape {
    template <class Count, class Permits>
    INTERBLOCK_HOST_DEVICE constexpr shape(Count semaphores, Permits initial) : count_(semaphores), permits_(initial) {}

   private:
    friend class semaphores;
    friend class layout;
    detail::usize count_, permits_;
  };

  /// Waits for `count` permits of semaphore `i`, and takes them. A whole block ends if the wait gives up, and a smaller
  /// group gets an `outcome<void>`. Sees: what the groups that have released wrote before.
  template <class Group>
  INTERBLOCK_DEVICE auto acquire(const Group& group, detail::usize i, detail::u32 count = 1) const {
    detail::note_call(group, "semaphores::acquire", i);
    group.sync();  // or permits could be held for threads that still queue for them in smaller groups
    const bool ok = group.thread_rank() != 0 || (is_resident(group) && has(group, i) && queue_up(group, i, count));
    return detail::delivered<Group>(outcome<void>{detail::conclude(group, ok)});
  }

  /// False if too few permits are free, and it may be if that was so a moment ago or another group has just taken some.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_acquire(const Group& group, detail::usize i, detail::u32 count = 1) const {
    detail::note_call(group, "semaphores::try_acquire", i);
    group.sync();
    return !detail::any_failed(
        group, group.thread_rank() == 0 && !(has(group, i) && detail::tried(take_if_free(group, i, count))));
  }

  /// Adds `count` permits, which the group need not have held. Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void release(const Group& group, detail::usize i, detail::u32 count = 1) const {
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

  /// Both only rise, and may wrap. Relaxed accesses to `asked`: it only puts the groups in a line.
  struct state {
    detail::u64 asked;
    detail::u64 given;
  };

  INTERBLOCK_HOST_DEVICE constexpr semaphores(detail::placement where, const shape& wanted)
      : object(where), initial_(static_cast<detail::u32>(wanted.permits_)) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    return detail::footprint{"semaphores", wanted.permits_, 0, wanted.count_ * sizeof(state)}.resident().within(
        {"initial permits", wanted.permits_, 0, 0xFFFF'FFFF});
  }

  /// How many more must be given before the first `asked` permits exist.
  [[nodiscard]] INTERBLOCK_DEVICE long long lacking(const state& semaphore, detail::u64 asked) const {
    return static_cast<long long>(asked - initial_ - detail::platform::load_relaxed(&semaphore.given));
  }

  template <class Group>
  INTERBLOCK_DEVICE bool queue_up(const Group& group, detail::usize i, detail::u32 count) const {
    state& semaphore = zeroed<state>(group)[i];
    detail::chaos_delay(epoch(group), i);
    const detail::u64 asked = detail::platform::fetch_add_relaxed(&semaphore.asked, count) + count;
    long long missing = 0;
    const auto ready = [&] { return (missing = lacking(semaphore, asked)) <= 0; };
    const auto describe = [&] { return stall(detail::semaphore_fault::too_few_permits, i, count, missing); };
    // Where a fixed number of permits goes round, those far back in line have time.
    const auto nap = [&] { return initial_ != 0 && missing > count + 2LL * initial_ ? 1000U : 0U; };
    return detail::wait_in_thread(group, ready, describe, nap) && hold();
  }

  template <class Group>
  INTERBLOCK_DEVICE bool take_if_free(const Group& group, detail::usize i, detail::u32 count) const {
    state& semaphore = zeroed<state>(group)[i];
    const detail::u64 asked = detail::platform::load_relaxed(&semaphore.asked);
    detail::chaos_delay(asked, i);
    return lacking(semaphore, asked + count) <= 0 &&
           detail::platform::compare_exchange_relaxed(&semaphore.asked, asked, asked + count) == asked && hold();
  }

  static INTERBLOCK_DEVICE bool hold() {
    detail::platform::fence_acquire();  // edge "given": receives from release()
    return true;
  }

  detail::u32 initial_;
};

}  // namespace interblock
