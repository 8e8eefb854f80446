// Fair locks, for a block, some warps, a warp, or threads on their own.
#pragma once

#include <interblock/core/object.cuh>

namespace interblock {

/// An array of locks, which groups get in the order in which they asked. Takes 16 bytes of workspace for each.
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
    group.sync();  // or the lock could be held for threads that still queue for it in smaller groups
    detail::u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && queue_up(group, i, ticket));
    return {*this, group, i, ticket, detail::settle(group, ok)};
  }

  /// The guard is false if the lock is held or waited for, and may be if it was a moment ago.
  template <class Group>
  INTERBLOCK_DEVICE guard<Group> try_lock(const Group& group, detail::usize i) const {
    group.sync();
    detail::u32 ticket = 0;
    const bool ok = group.thread_rank() != 0 || (has(group, i) && detail::tried(take_if_free(group, i, ticket)));
    return {*this, group, i, ticket, detail::conclude<detail::form::trying>(group, ok)};
  }

 private:
  friend class layout;
  using object::object;

  /// A ticket lock. The low halves of its words are equal between launches, and so need no clearing. Only the holder
  /// writes `served`, with stores, which reach a poller sooner than additions do.
  struct state {
    detail::u64 next;    // the ticket to be drawn
    detail::u64 served;  // [its holder's rank + 1, for reports, or 0 until it has noticed 32 | the ticket 32]
  };

  static INTERBLOCK_DEVICE detail::u32 high(detail::u64 word) { return static_cast<detail::u32>(word >> 32); }
  static INTERBLOCK_DEVICE detail::u32 low(detail::u64 word) { return static_cast<detail::u32>(word); }

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return needs("mutexes", 0, count * sizeof(state), 0);
  }

  template <class Group>
  INTERBLOCK_DEVICE bool queue_up(const Group& group, detail::usize i, detail::u32& ticket) const {
    state& mutex = kept<state>(group)[i];
    detail::chaos_delay(epoch(group), i);
    ticket = low(detail::platform::fetch_add_relaxed(&mutex.next, 1));  // in one trip with the first poll
    detail::u64 served = 0;
    const auto ready = [&] { return low(served = detail::platform::load_relaxed(&mutex.served)) == ticket; };
    const auto describe = [&] { return stall(detail::awaiting::lock, i, ticket, low(served), high(served) - 1); };
    const auto nap = [&] { return detail::nap_in_line(ticket - low(served)); };
    return (ready() || await<detail::form::waiting>(group, ready, describe, nap)) && hold(group, mutex, ticket);
  }

  template <class Group>
  INTERBLOCK_DEVICE bool take_if_free(const Group& group, detail::usize i, detail::u32& ticket) const {
    state& mutex = kept<state>(group)[i];
    const detail::u64 next = detail::platform::load_relaxed(&mutex.next);
    ticket = low(detail::platform::load_relaxed(&mutex.served));
    detail::chaos_delay(ticket, i);
    return low(next) == ticket && detail::platform::compare_exchange_relaxed(&mutex.next, next, next + 1) == next &&
           hold(group, mutex, ticket);
  }

  template <class Group>
  static INTERBLOCK_DEVICE bool hold(const Group& group, state& mutex, detail::u32 ticket) {
    detail::platform::fence_acquire();  // edge "unlocked": receives from leave()
    detail::platform::store_relaxed(&mutex.served, (detail::u64{1} + group.rank()) << 32 | ticket);
    return true;
  }

  template <class Group>
  INTERBLOCK_DEVICE void leave(const Group& group, detail::usize i, detail::u32 ticket) const {
    group.sync();
    if (group.thread_rank() != 0) return;
    detail::chaos_delay(ticket, ~i);
    detail::platform::fence_release();  // edge "unlocked": publishes the critical section to hold()
    detail::platform::store_relaxed(&kept<state>(group)[i].served, detail::u64{ticket + 1});
    show_progress(group);
  }
};

/// Holds a lock until the end of its scope, which all threads of the group reach together.
template <class Group>
class [[nodiscard]] mutexes::guard {
 public:
  guard(const guard&) = delete;
  guard& operator=(const guard&) = delete;
  INTERBLOCK_DEVICE ~guard() { unlock(); }

  /// Whether it holds the lock.
  INTERBLOCK_DEVICE explicit operator bool() const { return held_; }

  /// Gives the lock up early. Publishes: all that the group wrote before.
  INTERBLOCK_DEVICE void unlock() {
    if (held_) locks_.leave(group_, i_, ticket_);
    held_ = false;
  }

 private:
  friend class mutexes;

  INTERBLOCK_DEVICE guard(const mutexes& locks, const Group& group, detail::usize i, detail::u32 ticket, bool held)
      : locks_(locks), group_(group), i_(i), ticket_(ticket), held_(held) {}

  mutexes locks_;
  Group group_;
  detail::usize i_;
  detail::u32 ticket_;  // in the group's first thread
  bool held_;
};

}  // namespace interblock
