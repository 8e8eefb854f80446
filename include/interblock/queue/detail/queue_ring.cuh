// A work queue's memory, and what one thread does to it.
//
// Pushes and pops draw tickets from two counters, and ticket t has the slot t modulo the capacity. Its item is tagged
// words. A slot's writer changes from lap to lap, so the taker marks every word as free, and the next writer reads
// every mark. All those accesses are to one word, whose coherence order then keeps the laps apart without a fence.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {

/// What a push into a full work queue does.
enum class when_full : detail::u64 {
  report,  ///< the launch fails at once
  wait,    ///< it waits for a pop, perhaps a later block's, so the queue needs residency
};

namespace detail {

/// queue/detail/messages.hpp says what `wanted` and `seen` mean for each.
enum class queue_fault : u32 {
  no_item = first_code("work_queue"),
  no_slot,
  full,
  left_queue,
  extra_producer,
  pushed_after_close,
  too_many_items
};

/// In one thread's push, so that the sum over a group fits into 32 bits.
inline constexpr u32 most_items_at_once = 1U << 20;

template <class T, bool Ordered>
class queue_ring : public object {
  static_assert(sizeof(storage<T>) == sizeof(T));  // brings its checks

 public:
  /// Counters that are added to often lie two lines apart.
  struct counter {
    u64 value;
    u8 gap[2 * cache_line - sizeof(u64)];
  };

  /// All only rise. A producer counts as an item that is there from the start.
  struct control {
    counter pushed;
    counter drawn;
    counter finished;
    alignas(cache_line) u64 producers;
    u32 over;
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize capacity, usize producers,
                                                                      when_full policy) {
    return detail::footprint{"work_queue", hash_step(sizeof(T), producers), 0,
                             sizeof(control) + capacity * words_of<T> * sizeof(u128)}
        .resident(policy == when_full::wait);
  }

  INTERBLOCK_HOST_DEVICE constexpr queue_ring(placement where, u32 producers, when_full policy)
      : object(where), producers_(producers), waits_when_full_(policy == when_full::wait) {}

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool may_be_used(const Group& group) const {
    return has(group, 0) && (!waits_when_full_ || is_resident(group));
  }

  // Relaxed, all three: tickets need only be distinct.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64 reserve(const Group& group, u32 count) const {
    chaos_delay(epoch(group), count);
    return platform::fetch_add_relaxed(&state(group).pushed.value, count);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64 draw(const Group& group, u32 count) const {
    chaos_delay(epoch(group), ~u64{count});
    return platform::fetch_add_relaxed(&state(group).drawn.value, count);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool admits_producer(const Group& group) const {
    const u64 number = platform::fetch_add_relaxed(&state(group).producers, 1) + 1;
    if (number > producers_) complain(group, queue_fault::extra_producer, number);
    return number <= producers_;
  }

  /// The first lap finds its slots zeroed.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_unused(u64 ticket) const { return ticket < size(); }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_free(const Group& group, u64 ticket) const {
    storage<T> unused;
    return is_unused(ticket) || tagged::poll(slot(group, ticket), vacant(ticket), unused) == vacant(ticket);
  }

  template <class Group>
  INTERBLOCK_DEVICE void fill(const Group& group, u64 ticket, const T& item) const {
    tagged::write(slot(group, ticket), item, filled(ticket));
  }

  /// Whether the ticket's item is whole in `into`.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool has_come(const Group& group, u64 ticket, storage<T>& into) const {
    return tagged::poll(slot(group, ticket), filled(ticket), into) == filled(ticket);
  }

  template <class Group>
  INTERBLOCK_DEVICE void vacate(const Group& group, u64 ticket) const {
    chaos_delay(ticket, 0);
    tagged::write(slot(group, ticket), storage<T>{}.value, vacant(ticket + size()));
  }

  /// For a ticket whose slot is not free. If the lap before has been drawn, a running group is about to take it.
  /// Otherwise the queue is full, which the policy may make a fault.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool may_wait_for_slot(const Group& group, u64 ticket) const {
    if (waits_when_full_) return true;
    // An addition, since a load could be out of date.
    if (!is_before(platform::fetch_add_relaxed(&state(group).drawn.value, 0), ticket - size() + 1)) return true;
    raise(group, fault(fault_kind::overflow, queue_fault::full, 0, size()));
    return false;
  }

  template <class Group, class Ready>
  [[nodiscard]] INTERBLOCK_DEVICE bool await_slot(const Group& group, Ready ready) const {
    return wait_in_thread(group, ready, [&] { return stall(queue_fault::no_slot, 0, size(), 0); });
  }

  template <class Group, class Ready>
  [[nodiscard]] INTERBLOCK_DEVICE bool await_item(const Group& group, Ready ready) const {
    return wait_in_thread(group, ready, [&] {
      const control& now = state(group);
      const u64 unopened = producers_ - platform::load_relaxed(&now.producers);
      const u64 finished = platform::load_relaxed(&now.finished.value);
      return stall(queue_fault::no_item, 0, pushed(group) + producers_ - finished - unopened, unopened);
    });
  }

  /// Waits until the thread has seen that `ticket` was handed out. A relaxed item does not imply that.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool account_for(const Group& group, u64 ticket) const {
    return Ordered || await_item(group, [&] { return is_before(ticket, pushed(group)); });
  }

  /// Counts items, or a producer, as finished. The work is over once that count equals all that was ever pushed: the
  /// finishers' pushes and tickets all happen before this look at the pushes.
  template <class Group>
  INTERBLOCK_DEVICE void finish(const Group& group, u32 count) const {
    chaos_delay(epoch(group), count);
    platform::fence_release();  // edge "finished": publishes, through the additions, to every later finish()
    const u64 finished = platform::fetch_add_relaxed(&state(group).finished.value, count) + count;
    platform::fence_acquire();  // edge "finished": receives from every earlier one
    if (finished != pushed(group) + producers_) return;
    if constexpr (Ordered) platform::fence_release();  // edge "over": publishes all work to queue_worker::pop()
    platform::store_relaxed(&state(group).over, 1);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_over(const Group& group) const {
    return platform::load_relaxed(&state(group).over) != 0;
  }

  template <class Group>
  INTERBLOCK_DEVICE void complain(const Group& group, queue_fault reason, u64 seen = 0) const {
    raise(group, fault(fault_kind::bad_queue, reason, 0, producers_, seen));
  }

 private:
  static INTERBLOCK_DEVICE u64 filled(u64 ticket) { return 2 * ticket + 1; }
  static INTERBLOCK_DEVICE u64 vacant(u64 ticket) { return 2 * ticket; }
  static INTERBLOCK_DEVICE bool is_before(u64 a, u64 b) { return static_cast<long long>(a - b) < 0; }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE control& state(const Group& group) const {
    return *zeroed<control>(group);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64 pushed(const Group& group) const {
    return platform::load_relaxed(&state(group).pushed.value);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u128* slot(const Group& group, u64 ticket) const {
    return reinterpret_cast<u128*>(&state(group) + 1) + (ticket & (size() - 1)) * words_of<T>;
  }

  u32 producers_;
  bool waits_when_full_;
};

}  // namespace detail
}  // namespace interblock
