// One group's pushes to a work queue, and its pops. queue/detail/queue_ring.cuh explains the tickets and the slots.
//
// A pop that first asked whether the queue has an item would have to retry whenever another group came first. So a
// group simply draws a ticket for each of its threads, with one atomic, and goes to work as soon as any of those
// threads has an item. The other threads keep their tickets for later batches. A pop thus never fails or retries, and
// an idle thread polls the very slot to which its item will come.
#pragma once

#include <interblock/queue/detail/lanes.cuh>
#include <interblock/queue/detail/queue_ring.cuh>

namespace interblock::detail {

/// All threads of the group make each call together.
template <class T, bool Ordered, class Group>
class queue_worker {
 public:
  using ring = queue_ring<T, Ordered, Group>;

  /// A batch has up to `width` items. A producer has no batches, and gives 0.
  INTERBLOCK_DEVICE queue_worker(const ring& queue, const Group& group, u32 width)
      : ring_(queue), group_(group), width_(width) {
    note_call(group, "opening a queue");
    working_ = conclude(group, !leads() || queue.may_be_used());
  }

  queue_worker(const queue_worker&) = delete;
  queue_worker& operator=(const queue_worker&) = delete;

  /// Every thread pushes its own `count` items. The group's first thread reserves the tickets for all.
  INTERBLOCK_DEVICE bool push(const T* items, u32 count) {
    if (INTERBLOCK_UNLIKELY(closed_)) return conclude(group_, leads() && ring_.refuse(queue_fault::pushed_after_close));
    if (!working_) return false;
    note_call(group_, "a push to a queue");
    if (INTERBLOCK_UNLIKELY(count > most_items_at_once)) {
      ring_.refuse(queue_fault::too_many_items, count);
      count = 0;
    }
    const group_sums sums = prefix_sum(group_, count);
    if (sums.total == 0) return true;
    const u64 first = from_first<u64>(group_, leads() ? ring_.reserve(sums.total) : 0) + sums.before;
    if (Ordered && count != 0) platform::fence_release();  // edge "pushed": publishes to poll()
    u32 written = fast_paths ? fill_first_lap(first, items, count) : 0;
    for (show_progress(group_);; show_progress(group_)) {
      INTERBLOCK_NO_UNROLL
      for (; written < count && ring_.is_free(first + written); ++written) ring_.fill(first + written, items[written]);
      if (INTERBLOCK_LIKELY(!group_.any(written < count))) return true;
      if (!wait_for_slot(written < count, first + written)) return working_ = false;
    }
  }

  /// Takes the last batch as finished, and waits for the next. Returns false once the work is over, or if the wait has
  /// given up.
  INTERBLOCK_DEVICE bool pop() {
    if (!working_) return false;
    note_call(group_, "the next round of a loop over a queue");
    last_ticket_ = has_item_ ? own_ticket() : last_ticket_;
    uncounted_ += has_item_ ? 1 : 0;
    ++batches_;
    show_progress(group_);
    if (!group_.any(ticket_ != ticket::none)) draw();
    if (may_put_off_counting() && poll_together(polls_before_counting)) return hand_out();
    for (working_ = count_finished(); working_; working_ = wait_for_item()) {
      if (poll_together(polls_before_waiting)) return hand_out();
    }
    return false;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_item() const { return has_item_; }
  [[nodiscard]] INTERBLOCK_DEVICE const T& item() const { return item_.value; }

  /// Gives the first thread's item to all threads.
  INTERBLOCK_DEVICE void share_item() { item_.set(from_first<T>(group_, item_.value)); }

  INTERBLOCK_DEVICE void open_as_producer() {
    working_ = working_ && conclude(group_, !leads() || ring_.admit_producer());
  }

  INTERBLOCK_DEVICE void close_as_producer() {
    closed_ = true;
    if (!working_) return;
    group_.sync();
    if (leads()) ring_.finish(1);
    working_ = false;
  }

  /// A group must not leave its loop early, since the items that come to its tickets would be lost.
  INTERBLOCK_DEVICE void require_end() const {
    if (working_) ring_.refuse(queue_fault::left_queue);
  }

 private:
  /// A thread has no ticket, or waits for its ticket's item, or has taken that item out for the next batch.
  enum class ticket : u32 { none, waiting, served };

  static constexpr int polls_before_counting = 4;
  /// Many pollers slow the groups that work, so a large group soon leaves the polling to its first thread.
  static constexpr int polls_before_waiting = within_warp<Group> ? 256 : 1;

  [[nodiscard]] INTERBLOCK_DEVICE bool leads() const { return group_.thread_rank() == 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u64 own_ticket() const { return first_ticket_ + group_.thread_rank(); }

  /// Fast path: in the ring's first lap all slots are free, so the thread writes its items in a loop with no polls.
  /// Returns how many items it has written.
  INTERBLOCK_DEVICE u32 fill_first_lap(u64 first, const T* items, u32 count) const {
    if (INTERBLOCK_UNLIKELY(!ring_.is_in_first_lap(first + count - 1))) return 0;
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < count; ++i) ring_.fill(first + i, items[i]);
    return count;
  }

  INTERBLOCK_DEVICE void draw() {
    first_ticket_ = from_first<u64>(group_, leads() ? ring_.draw(width_) : 0);
    if (static_cast<u32>(group_.thread_rank()) < width_) ticket_ = ticket::waiting;
  }

  /// Takes the thread's item out of the ring, if that item has come. Returns whether the thread has an item for the
  /// next batch.
  INTERBLOCK_DEVICE bool poll() {
    if (ticket_ == ticket::waiting && ring_.has_come(own_ticket(), next_)) {
      if constexpr (Ordered) platform::fence_acquire();  // edge "pushed": receives from push()
      ring_.vacate(own_ticket());
      ticket_ = ticket::served;
    }
    return ticket_ == ticket::served;
  }

  /// All threads poll, at `most` so many times. Returns whether some thread has an item.
  INTERBLOCK_DEVICE bool poll_together(int most) {
    return poll_briefly([&] { return group_.any(poll()); }, no_nap{}, most);
  }

  /// Fast path: counting the finished items takes a fence, so a group that soon finds another item puts that off. The
  /// work cannot be over while the group has an item.
  [[nodiscard]] INTERBLOCK_DEVICE bool may_put_off_counting() const {
    constexpr u32 most_batches = 1U << 20;  // so that the number of their items fits into 32 bits
    return fast_paths && INTERBLOCK_LIKELY(batches_ < most_batches);
  }

  /// Makes the items that have been taken out into the next batch.
  INTERBLOCK_DEVICE bool hand_out() {
    has_item_ = ticket_ == ticket::served;
    item_ = next_;
    ticket_ = has_item_ ? ticket::none : ticket_;
    return true;
  }

  /// Adds the items that the group has finished to the queue's count. Returns false if a wait has given up.
  INTERBLOCK_DEVICE bool count_finished() {
    if (!conclude(group_, uncounted_ == 0 || ring_.wait_for_push(last_ticket_))) return false;
    const u32 total = prefix_sum(group_, uncounted_).total;
    uncounted_ = batches_ = 0;
    if (leads() && total != 0) ring_.finish(total);
    return true;
  }

  /// The rank of the first thread that still waits for an item, and so has the group's lowest open ticket, or `nobody`.
  INTERBLOCK_DEVICE u32 first_waiting() const { return first_where(group_, ticket_ == ticket::waiting); }

  /// Whether the item of that `first` thread has come. One poller can watch that item for the whole group: if any of
  /// the group's items must be taken out to make room, the item with the lowest ticket is sure to come.
  INTERBLOCK_DEVICE bool has_come(u32 first) const {
    storage<T> unused;
    return first != nobody && ring_.has_come(first_ticket_ + first, unused);
  }

  /// The group's first thread waits for all. Returns false if the work is over, or if the wait has given up.
  INTERBLOCK_DEVICE bool wait_for_item() const {
    const u32 first = first_waiting();
    call_status result = call_status::done;
    if (leads()) {
      bool over = false;
      if (!ring_.wait_for_item([&] { return has_come(first) || (over = ring_.is_over()); })) {
        result = call_status::failed;
      } else if (over) {
        if constexpr (Ordered) platform::fence_acquire();  // edge "over": receives from queue_ring::finish()
        result = call_status::over;
      }
    }
    if (!group_.any(result != call_status::done)) return true;
    is_just_over<form::waiting>(group_, result);
    return false;
  }

  /// The first thread that is `blocked` in a push waits for the slot of its ticket. The ring may have come round to an
  /// item that this very group is to take, so the group takes its own items out meanwhile.
  INTERBLOCK_DEVICE bool wait_for_slot(bool blocked, u64 pushing) {
    poll();
    const u32 first = first_waiting();
    const bool waits = first_where(group_, blocked) == static_cast<u32>(group_.thread_rank());
    const auto ready = [&] { return ring_.is_free(pushing) || has_come(first); };
    return conclude(group_, !waits || ring_.wait_for_slot(pushing, ready));
  }

  // These are the same in all threads.
  ring ring_;
  Group group_;
  u32 width_;
  bool working_;          // until the work is over, a call has failed, or the producer has closed
  bool closed_ = false;   // as a producer
  u64 first_ticket_ = 0;  // of the group's latest draw
  u32 batches_ = 0;       // since the group last counted its finished items

  // These are the thread's own.
  ticket ticket_ = ticket::none;
  bool has_item_ = false;
  u32 uncounted_ = 0;    // items that the thread has finished since the last count
  u64 last_ticket_ = 0;  // of the latest such item
  storage<T> next_;
  storage<T> item_;
};

}  // namespace interblock::detail
