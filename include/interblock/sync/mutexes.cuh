// Fair locks, for a block, some warps, a warp, or threads on their own.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the waiter's ticket, and `seen` the ticket being served.
enum class mutex_fault : u32 { locked = first_code("mutexes") };

}  // namespace detail

/// An array of locks, which groups get in the order in which they asked. Takes 20 bytes of workspace for each.
///
/// Progress: a holder waits for nothing, or only for locks that all take in one order.
class mutexes : public detail::object {
 public:
  template <class Group>
  class guard;

  /// Waits for lock `i`, and returns a guard that holds it. A whole block ends if the wait gives up. A smaller group
  /// gets a guard that is false, and must test it. Sees: what earlier holders wrote before they unlocked.
  template <class Group>
  INTERBLOCK_DEVICE guard<Group> lock(const Group& group, detail::usize i) const {
    detail::note_call(group, "mutexes::lock", i);
    group.sync();  // or the lock could be held for threads that still queue for it in smaller groups
    // Pinned, or deriving it would follow the fence in leave().
    detail::u32* served = detail::platform::pointer_in_register(serving(group, i), detail::this_block().zero);
    detail::u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && queue_up(group, i, ticket));
    return {*this, group, served, ticket, detail::conclude(group, ok)};
  }

  /// The guard is false if the lock is held or waited for, and may be if it was a moment ago.
  template <class Group>
  INTERBLOCK_DEVICE guard<Group> try_lock(const Group& group, detail::usize i) const {
    detail::note_call(group, "mutexes::try_lock", i);
    group.sync();
    detail::u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && detail::tried(take_if_free(group, i, ticket)));
    return {*this, group, serving(group, i), ticket, detail::conclude<detail::form::trying>(group, ok)};
  }

 private:
  friend class layout;
  using object::object;

  /// A ticket lock. The ticket to be drawn and the one being served are equal between launches, and so need no
  /// clearing.
  struct desk {
    detail::u64 next;    // the ticket to be drawn, in the low half
    detail::u64 holder;  // [its ticket 32 | its rank + 1], for reports alone
  };

  static INTERBLOCK_DEVICE detail::u32 high(detail::u64 word) { return static_cast<detail::u32>(word >> 32); }
  static INTERBLOCK_DEVICE detail::u32 low(detail::u64 word) { return static_cast<detail::u32>(word); }

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"mutexes", 0, served_at(count) + count * sizeof(detail::u32), 0};
  }

  static INTERBLOCK_HOST_DEVICE constexpr detail::usize served_at(detail::usize count) {
    return count * sizeof(desk) + 2 * detail::cache_line;
  }

  /// The ticket being served lies apart from the desks, since a write to a line that is polled prolongs the next fence.
  /// Only the holder writes it, with a store, which reaches a poller sooner than an addition does.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::u32* serving(const Group& group, detail::usize i) const {
    return reinterpret_cast<detail::u32*>(persistent<detail::u8>(group) + served_at(size())) + i;
  }

  template <class Group>
  INTERBLOCK_DEVICE bool queue_up(const Group& group, detail::usize i, detail::u32& ticket) const {
    desk& mutex = persistent<desk>(group)[i];
    detail::chaos_delay(epoch(group), i);
    ticket = low(detail::platform::fetch_add_relaxed(&mutex.next, 1));
    detail::u32 served = 0;
    const auto within = [&](detail::u32 most) {
      return ticket - (served = detail::platform::load_relaxed(serving(group, i))) <= most;
    };
    const auto describe = [&] {
      const detail::u64 holder = detail::platform::load_relaxed(&mutex.holder);
      return stall(detail::mutex_fault::locked, i, ticket, served,
                   high(holder) == served ? low(holder) - 1 : detail::nobody);
    };
    const auto nap = [&] { return detail::nap_in_line(ticket - served); };
    within(0);  // in one trip with the draw
    // The first few in line poll in a loop of their own, which leads to the critical section without a jump. If that
    // takes long they go back, and wait for the lock itself.
    for (detail::u32 places = 4; served != ticket; places = 0) {
      if (!detail::wait_in_thread(group, [&] { return within(places); }, describe, nap)) return false;
      if (served == ticket || INTERBLOCK_LIKELY(detail::poll_briefly([&] { return within(0); }))) break;
    }
    return hold(group, mutex, ticket);
  }

  template <class Group>
  INTERBLOCK_DEVICE bool take_if_free(const Group& group, detail::usize i, detail::u32& ticket) const {
    desk& mutex = persistent<desk>(group)[i];
    const detail::u64 next = detail::platform::load_relaxed(&mutex.next);
    ticket = detail::platform::load_relaxed(serving(group, i));
    detail::chaos_delay(ticket, i);
    return low(next) == ticket && detail::platform::compare_exchange_relaxed(&mutex.next, next, next + 1) == next &&
           hold(group, mutex, ticket);
  }

  template <class Group>
  static INTERBLOCK_DEVICE bool hold(const Group& group, desk& mutex, detail::u32 ticket) {
    detail::platform::fence_acquire();  // edge "unlocked": receives from leave()
    detail::platform::store_relaxed(&mutex.holder, detail::u64{ticket} << 32 | (group.rank() + 1U));
    return true;
  }

  template <class Group>
  INTERBLOCK_DEVICE void leave(const Group& group, detail::u32* served, detail::u32 ticket) const {
    detail::note_call(group, "unlock");
    group.sync();
    if (group.thread_rank() != 0) return;
    detail::chaos_delay(ticket, ~epoch(group));
    detail::platform::fence_release();  // edge "unlocked": publishes the critical section to hold()
    detail::platform::store_relaxed(served, ticket + 1);
    detail::show_progress(group);
  }
};

/// Holds a lock until the end of its scope, which all threads of the group reach together.
template <class Group>
class [[nodiscard]] mutexes::guard {
 public:
  guard(const guard&) = delete;
  guard& operator=(const guard&) = delete;
  INTERBLOCK_DEVICE ~guard() {
    if (held_) unlock();
  }

  /// Whether it holds the lock.
  INTERBLOCK_DEVICE explicit operator bool() const { return held_; }

  /// Gives the lock up early. Publishes: all that the group wrote before.
  INTERBLOCK_DEVICE void unlock() {
    held_ ? locks_.leave(group_, served_, ticket_) : group_.sync();
    held_ = false;
  }

 private:
  friend class mutexes;

  INTERBLOCK_DEVICE guard(const mutexes& locks, const Group& group, detail::u32* served, detail::u32 ticket, bool held)
      : locks_(locks), group_(group), served_(served), ticket_(ticket), held_(held) {}

  mutexes locks_;
  Group group_;
  detail::u32* served_;
  detail::u32 ticket_;  // in the group's first thread
  bool held_;
};

}  // namespace interblock
