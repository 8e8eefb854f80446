// Fair locks, for a block, some warps, a warp, or threads on their own.
//
// Each lock is a ticket lock. A group draws a ticket, polls until that ticket is being served, and makes an acquire
// fence. To unlock, it makes a release fence and stores the next ticket as the one being served. Only the holder writes
// that word, so a store will do, and a store reaches a poller sooner than an addition does.
//
// When nobody holds a lock or waits for it, the ticket to be drawn equals the ticket being served. That is so between
// launches, so both lie in persistent bytes and need no zeroing.
//
// Many pollers of one word would slow down the group whose turn it is. A ticket tells a waiter its place in line, so
// waiters sleep between polls in proportion to that place.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the waiter's ticket, and `seen` the ticket being served.
enum class mutex_fault : u32 { locked = first_code("mutexes") };

}  // namespace detail

/// An array of locks, which groups get in the order in which they asked. Takes 20 bytes of workspace for each.
///
/// Progress: a holder waits for nothing, or only for locks that all groups take in the same order.
class mutexes : public detail::object {
 public:
  /// Holds a lock until the end of its scope, which all threads of the group reach together.
  template <class Group>
  class [[nodiscard]] guard {
   public:
    guard(const guard&) = delete;             ///< A lock has one guard.
    guard& operator=(const guard&) = delete;  ///< Likewise.

    /// Unlocks, if the guard still holds the lock.
    INTERBLOCK_DEVICE ~guard() {
      if (held_) unlock();
    }

    /// Whether the guard holds the lock.
    INTERBLOCK_DEVICE explicit operator bool() const { return held_; }

    /// Gives the lock up early. If the guard holds no lock, this is only a barrier of the group.
    /// Publishes: all that the group wrote before.
    INTERBLOCK_DEVICE void unlock() {
      if (held_) detail::note_call(group_, "unlock");
      group_.sync();
      if (held_ && group_.thread_rank() == 0) {
        detail::chaos_delay(ticket_, ~epoch(group_));
        detail::platform::fence_release();  // edge "unlocked": publishes the critical section to hold()
        detail::platform::store_relaxed(served_, ticket_ + 1);
        detail::show_progress(group_);
      }
      held_ = false;
    }

   private:
    friend class mutexes;

    INTERBLOCK_DEVICE guard(const Group& group, u32* served, u32 ticket, bool held)
        : group_(group), served_(served), ticket_(ticket), held_(held) {}

    Group group_;
    u32* served_;
    u32 ticket_;  // in the group's first thread
    bool held_;
  };

  /// Waits for lock `i`, and returns a guard that holds it. A whole block ends if the wait gives up. A smaller group
  /// then gets a guard that is false, so it must test the guard.
  /// Sees: what earlier holders wrote before they unlocked.
  template <class Group>
  INTERBLOCK_DEVICE guard<Group> lock(const Group& group, usize i) const {
    detail::note_call(group, "mutexes::lock", i);
    // Without this barrier the group could hold the lock while some of its threads still wait for it in smaller groups.
    group.sync();
    // The compiler would otherwise derive this address behind the fence in unlock(), which would delay the next holder.
    u32* served = detail::platform::pointer_in_register(serving(group, i), detail::this_block().zero);
    u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && wait_in_line(group, i, ticket));
    return {group, served, ticket, detail::conclude(group, ok)};
  }

  /// As `lock`, but it does not wait. The guard is false if the lock is held or waited for, and may be false if that
  /// was so a moment ago.
  template <class Group>
  INTERBLOCK_DEVICE guard<Group> try_lock(const Group& group, usize i) const {
    detail::note_call(group, "mutexes::try_lock", i);
    group.sync();
    u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && detail::tried(take_if_free(group, i, ticket)));
    return {group, serving(group, i), ticket, detail::conclude<detail::form::trying>(group, ok)};
  }

 private:
  friend class layout;
  using object::object;

  /// The words of a lock that nobody polls.
  struct state {
    u64 next;    // its low half is the ticket to be drawn
    u64 holder;  // [the holder's ticket 32 | 1 more than its rank 32], only for reports
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"mutexes", 0, served_at(count) + count * sizeof(u32), 0};
  }

  /// The tickets being served lie apart from the other words, since a write to a line that is being polled prolongs the
  /// writer's next fence.
  static INTERBLOCK_HOST_DEVICE constexpr usize served_at(usize count) {
    return count * sizeof(state) + 2 * detail::cache_line;
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u32* serving(const Group& group, usize i) const {
    return reinterpret_cast<u32*>(persistent<detail::u8>(group) + served_at(size())) + i;
  }

  /// The group's first thread draws a `ticket`, and waits until it is served.
  template <class Group>
  INTERBLOCK_DEVICE bool wait_in_line(const Group& group, usize i, u32& ticket) const {
    state& mutex = persistent<state>(group)[i];
    detail::chaos_delay(epoch(group), i);
    ticket = static_cast<u32>(detail::platform::fetch_add_relaxed(&mutex.next, 1));
    u32 served = 0;
    const auto is_within = [&](u32 places) {
      return ticket - (served = detail::platform::load_relaxed(serving(group, i))) <= places;
    };
    const auto describe = [&] {
      const u64 holder = detail::platform::load_relaxed(&mutex.holder);
      const u32 rank = static_cast<u32>(holder >> 32) == served ? static_cast<u32>(holder) - 1 : detail::nobody;
      return stall(detail::mutex_fault::locked, i, ticket, served, rank);
    };
    const auto nap = [&] { return detail::nap_in_line(ticket - served); };
    is_within(0);  // travels with the draw, so that a free lock takes one trip
    for (u32 places = detail::fast_paths ? front_places : 0; served != ticket; places = 0) {
      if (!detail::wait_in_thread(group, [&] { return is_within(places); }, describe, nap)) return false;
      if (served == ticket || poll_at_front(is_within)) break;
    }
    return hold(group, mutex, ticket);
  }

  static constexpr u32 front_places = 4;

  /// Fast path: the general wait has naps and jumps between its last poll and the critical section. So a waiter stays
  /// there only until it is within `front_places` of the holder. It then polls in this loop, which leads to the
  /// critical section without a jump. If that takes long, the waiter goes back to the general wait, this time for the
  /// lock itself.
  template <class IsWithin>
  static INTERBLOCK_DEVICE bool poll_at_front(IsWithin is_within) {
    return detail::fast_paths && INTERBLOCK_LIKELY(detail::poll_briefly([&] { return is_within(0); }));
  }

  /// Draws a `ticket` only if that very ticket is being served, since a ticket cannot be given back.
  template <class Group>
  INTERBLOCK_DEVICE bool take_if_free(const Group& group, usize i, u32& ticket) const {
    state& mutex = persistent<state>(group)[i];
    const u64 next = detail::platform::load_relaxed(&mutex.next);
    ticket = detail::platform::load_relaxed(serving(group, i));
    detail::chaos_delay(ticket, i);
    return static_cast<u32>(next) == ticket &&
           detail::platform::compare_exchange_relaxed(&mutex.next, next, next + 1) == next &&
           hold(group, mutex, ticket);
  }

  /// What a thread does once its ticket is served. Returns true.
  template <class Group>
  static INTERBLOCK_DEVICE bool hold(const Group& group, state& mutex, u32 ticket) {
    detail::platform::fence_acquire();  // edge "unlocked": receives from unlock()
    detail::platform::store_relaxed(&mutex.holder, u64{ticket} << 32 | (group.rank() + 1U));
    return true;
  }
};

}  // namespace interblock
