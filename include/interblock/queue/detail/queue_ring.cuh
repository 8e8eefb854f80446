// A work queue's memory, and what one thread does to it.
//
// Pushes and pops draw tickets from two counters, and ticket t has the slot t modulo the capacity. An item lies in its
// slot as tagged words, whose tag names the ticket.
//
// Unlike a channel's, a slot's writer changes from lap to lap. With nothing between them, the old store could land
// after the new one. So the thread that takes an item marks every word as free for the next lap's ticket, and the next
// writer reads every mark before it writes. For each word these are all accesses to one location, so its coherence
// order keeps the laps apart without a fence.
//
// A third counter finds the end of the work. It counts finished items and closed producers, and the work is over when
// it equals the number of all pushes and all producers.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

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

/// The limit for one thread's push, so that the sum over a group fits into 32 bits.
inline constexpr u32 most_items_at_once = 1U << 20;

/// The start of a queue's zeroed bytes. The slots follow. All these numbers only rise, and those that are added to
/// often lie two cache lines apart.
struct queue_counters {
  struct spaced {
    u64 value;
    u8 gap[2 * cache_line - sizeof(u64)];
  };

  spaced pushed;                      // the tickets of pushes
  spaced drawn;                       // the tickets of pops
  spaced finished;                    // items, and producers: each counts as an item that is there from the start
  alignas(cache_line) u64 producers;  // that have been opened
  u32 over;                           // 1 once all work is finished
};

/// A queue as one `Group` sees it.
template <class T, bool Ordered, class Group>
class queue_ring : public object {
 public:
  INTERBLOCK_DEVICE queue_ring(const object& queue, const Group& group, u32 producers, bool waits_when_full)
      : object(queue), group_(group), producers_(producers), waits_when_full_(waits_when_full) {}

  /// Whether the queue is one of the launch's workspace, and has the residency that its policy needs.
  [[nodiscard]] INTERBLOCK_DEVICE bool may_be_used() const {
    return has(group_, 0) && (!waits_when_full_ || is_resident(group_));
  }

  /// Returns the first of `count` tickets to push with. Relaxed, as are the next two: tickets need only be distinct.
  [[nodiscard]] INTERBLOCK_DEVICE u64 reserve(u32 count) const {
    chaos_delay(epoch(group_), count);
    return platform::fetch_add_relaxed(&counters().pushed.value, count);
  }

  /// Returns the first of `count` tickets to pop with.
  [[nodiscard]] INTERBLOCK_DEVICE u64 draw(u32 count) const {
    chaos_delay(epoch(group_), ~u64{count});
    return platform::fetch_add_relaxed(&counters().drawn.value, count);
  }

  /// Counts a producer as opened, and returns whether the layout allows for that many.
  [[nodiscard]] INTERBLOCK_DEVICE bool admit_producer() const {
    const u64 number = platform::fetch_add_relaxed(&counters().producers, 1) + 1;
    return number <= producers_ || refuse(queue_fault::extra_producer, number);
  }

  /// The first lap finds its slots zeroed, and needs no marks.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_in_first_lap(u64 ticket) const { return ticket < size(); }

  /// Whether the ticket's slot may be filled.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_free(u64 ticket) const {
    storage<T> unused;
    return is_in_first_lap(ticket) || tagged::poll(slot(ticket), vacant(ticket), unused) == 0;
  }

  INTERBLOCK_DEVICE void fill(u64 ticket, const T& item) const { tagged::write(slot(ticket), item, filled(ticket)); }

  /// Polls once. Returns whether the ticket's item is now whole in `into`.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_come(u64 ticket, storage<T>& into) const {
    return tagged::poll(slot(ticket), filled(ticket), into) == 0;
  }

  /// Marks the ticket's slot as free for the next lap.
  INTERBLOCK_DEVICE void vacate(u64 ticket) const {
    chaos_delay(ticket, 0);
    tagged::write(slot(ticket), storage<T>{}.value, vacant(ticket + size()));
  }

  /// Waits until `ready` holds, for a ticket whose slot is not free. If the ticket of the lap before has been drawn, a
  /// running group is about to take that item out. Otherwise the queue is full, which the policy may make a fault. The
  /// counter is read by an addition, since a load could return an old value, and so report a queue that is not full.
  template <class Ready>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_for_slot(u64 ticket, Ready ready) const {
    if (!waits_when_full_ && is_before(platform::fetch_add_relaxed(&counters().drawn.value, 0), ticket - size() + 1))
      return raise(group_, fault(fault_kind::overflow, queue_fault::full, 0, size())), false;
    return wait_in_thread(group_, ready, [&] { return stall(queue_fault::no_slot, 0, size(), 0); });
  }

  /// Waits until `ready` holds. A report then says how much work is unfinished, and how many producers are missing.
  template <class Ready>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_for_item(Ready ready) const {
    return wait_in_thread(group_, ready, [&] {
      const u64 unopened = producers_ - platform::load_relaxed(&counters().producers);
      const u64 finished = platform::load_relaxed(&counters().finished.value);
      return stall(queue_fault::no_item, 0, pushed() + producers_ - finished - unopened, unopened);
    });
  }

  /// `finish` must see the push of each item that has been counted as finished. An item that came with relaxed ordering
  /// does not imply that. So before the thread counts such an item, it waits until the counter shows the item's ticket.
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_for_push(u64 ticket) const {
    return Ordered || wait_for_item([&] { return is_before(ticket, pushed()); });
  }

  /// Counts items, or a producer, as finished, and ends the work if none is left. That test cannot succeed too early:
  /// the pushes and tickets of all who have added to the count happen before this look at the pushes.
  INTERBLOCK_DEVICE void finish(u32 count) const {
    chaos_delay(epoch(group_), count);
    platform::fence_release();  // edge "finished": publishes, through the additions, to every later finish()
    const u64 finished = platform::fetch_add_relaxed(&counters().finished.value, count) + count;
    platform::fence_acquire();  // edge "finished": receives from every earlier finish()
    if (finished != pushed() + producers_) return;
    if constexpr (Ordered)
      platform::fence_release();  // edge "over": publishes all work to queue_worker::wait_for_item()
    platform::store_relaxed(&counters().over, 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool is_over() const { return platform::load_relaxed(&counters().over) != 0; }

  /// Fails the launch, and returns false.
  INTERBLOCK_DEVICE bool refuse(queue_fault reason, u64 seen = 0) const {
    return raise(group_, fault(fault_kind::bad_queue, reason, 0, producers_, seen)), false;
  }

 private:
  // The two tags of a ticket's slot.
  static INTERBLOCK_DEVICE u64 vacant(u64 ticket) { return 2 * ticket; }
  static INTERBLOCK_DEVICE u64 filled(u64 ticket) { return 2 * ticket + 1; }

  /// Compares two tickets, which may have wrapped.
  static INTERBLOCK_DEVICE bool is_before(u64 a, u64 b) { return static_cast<long long>(a - b) < 0; }

  [[nodiscard]] INTERBLOCK_DEVICE queue_counters& counters() const { return *zeroed<queue_counters>(group_); }
  [[nodiscard]] INTERBLOCK_DEVICE u64 pushed() const { return platform::load_relaxed(&counters().pushed.value); }

  [[nodiscard]] INTERBLOCK_DEVICE u128* slot(u64 ticket) const {
    return reinterpret_cast<u128*>(&counters() + 1) + (ticket & (size() - 1)) * words_of<T>;
  }

  Group group_;
  u32 producers_;
  bool waits_when_full_;
};

}  // namespace interblock::detail
