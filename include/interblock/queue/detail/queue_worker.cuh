// One group's pushes to a work queue, and its pops.
//
// A group draws a ticket for each of its threads at once, and goes to work as soon as any of them has an item. The
// others keep their tickets for later batches. A pop thus never fails or retries, and an idle thread polls the very
// slot that its item will come to.
#pragma once

#include <interblock/queue/detail/lanes.cuh>
#include <interblock/queue/detail/queue_ring.cuh>

namespace interblock::detail {

template <class T, bool Ordered, class Group>
class queue_worker {
 public:
  /// A batch has up to `width` items.
  INTERBLOCK_DEVICE queue_worker(const queue_ring<T, Ordered>& ring, const Group& group, u32 width)
      : ring_(ring), group_(group), width_(width) {
    note_call(group, "opening a queue");
    working_ = conclude(group, !leads() || ring.may_be_used(group));
  }

  queue_worker(const queue_worker&) = delete;
  queue_worker& operator=(const queue_worker&) = delete;
  ~queue_worker() = default;

  /// Every thread pushes its own `count` items.
  INTERBLOCK_DEVICE bool push(const T* items, u32 count) {
    if (!working_) return false;
    note_call(group_, "a push to a queue");
    if (INTERBLOCK_UNLIKELY(count > most_items_at_once)) {
      ring_.complain(group_, queue_fault::too_many_items, count);
      count = 0;
    }
    const share place = count_up(group_, count);
    if (place.total == 0) return true;
    const u64 first = from_first<u64>(group_, leads() ? ring_.reserve(group_, place.total) : 0) + place.before;
    if (Ordered && count != 0) platform::fence_release();  // edge "pushed": publishes to poll()
    u32 written = 0;
    if (INTERBLOCK_LIKELY(ring_.is_unused(first + count - 1))) {
      INTERBLOCK_NO_UNROLL
      for (; written < count; ++written) ring_.fill(group_, first + written, items[written]);
    }
    for (show_progress(group_);;) {
      INTERBLOCK_NO_UNROLL
      for (; written < count && ring_.is_free(group_, first + written); ++written) {
        ring_.fill(group_, first + written, items[written]);
      }
      if (INTERBLOCK_LIKELY(!group_.any(written < count))) return true;
      if (!wait_for_slot(written < count, first + written)) return working_ = false;
      show_progress(group_);
    }
  }

  /// Counts the last batch as done, and waits for the next. False once the work is over, or the wait has given up.
  INTERBLOCK_DEVICE bool pop() {
    if (!working_) return false;
    note_call(group_, "the next round of a loop over a queue");
    last_ticket_ = has_item_ ? mine() : last_ticket_;
    uncounted_ += has_item_ ? 1 : 0;
    ++batches_;
    show_progress(group_);
    if (!group_.any(ticket_ != ticket::none)) draw();
    // Counting takes a fence, so a busy group puts it off. The work cannot be over while it has an item.
    const auto has_batch = [&] { return group_.any(poll()); };
    if (INTERBLOCK_LIKELY(batches_ < most_uncounted) && poll_briefly(has_batch, no_nap{}, polls_before_counting)) {
      return hand_out();
    }
    for (working_ = count_finished(); working_; working_ = wait_for_item()) {
      if (poll_briefly(has_batch, no_nap{}, polls_before_watching)) return hand_out();
    }
    return false;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_item() const { return has_item_; }
  [[nodiscard]] INTERBLOCK_DEVICE const T& item() const { return item_.value; }
  INTERBLOCK_DEVICE void share_item() { item_.set(from_first<T>(group_, item_.value)); }

  INTERBLOCK_DEVICE void open_as_producer() {
    working_ = working_ && conclude(group_, !leads() || ring_.admits_producer(group_));
  }

  INTERBLOCK_DEVICE void close_as_producer() {
    if (!working_) return;
    group_.sync();
    if (leads()) ring_.finish(group_, 1);
    working_ = false;
  }

  /// Returns whether the group may go on.
  INTERBLOCK_DEVICE bool forbid(bool wrong, queue_fault reason) {
    if (INTERBLOCK_LIKELY(!wrong)) return true;
    if (leads()) ring_.complain(group_, reason);
    return conclude(group_, false);
  }

  /// The items of the group's tickets would be lost.
  INTERBLOCK_DEVICE void require_end() const {
    if (working_) ring_.complain(group_, queue_fault::left_queue);
  }

 private:
  enum class ticket : u32 { none, awaited, redeemed };

  static constexpr u32 most_uncounted = 1U << 20;  // batches, so that their items fit into 32 bits
  static constexpr int polls_before_counting = 4;
  static constexpr int polls_before_watching = within_warp<Group> ? 256 : 1;  // many pollers slow those that work

  [[nodiscard]] INTERBLOCK_DEVICE bool leads() const { return group_.thread_rank() == 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u64 mine() const { return first_ticket_ + group_.thread_rank(); }

  INTERBLOCK_DEVICE void draw() {
    first_ticket_ = from_first<u64>(group_, leads() ? ring_.draw(group_, width_) : 0);
    if (static_cast<u32>(group_.thread_rank()) < width_) ticket_ = ticket::awaited;
  }

  /// Takes the thread's item out of the ring, if it has come. Returns whether the thread has one for the next batch.
  INTERBLOCK_DEVICE bool poll() {
    if (ticket_ == ticket::awaited && ring_.has_come(group_, mine(), next_)) {
      if constexpr (Ordered) platform::fence_acquire();  // edge "pushed": receives from push()
      ring_.vacate(group_, mine());
      ticket_ = ticket::redeemed;
    }
    return ticket_ == ticket::redeemed;
  }

  INTERBLOCK_DEVICE bool hand_out() {
    has_item_ = ticket_ == ticket::redeemed;
    item_ = next_;
    ticket_ = has_item_ ? ticket::none : ticket_;
    return true;
  }

  INTERBLOCK_DEVICE bool count_finished() {
    if (!conclude(group_, uncounted_ == 0 || ring_.account_for(group_, last_ticket_))) return false;
    const u32 total = count_up(group_, uncounted_).total;
    uncounted_ = batches_ = 0;
    if (leads() && total != 0) ring_.finish(group_, total);
    return true;
  }

  /// Whether the item of the group's lowest open ticket has come. If any of its items is needed to make room, that one
  /// is sure to come.
  INTERBLOCK_DEVICE bool has_come(u32 lowest) const {
    storage<T> unused;
    return lowest != nobody && ring_.has_come(group_, first_ticket_ + lowest, unused);
  }

  INTERBLOCK_DEVICE u32 lowest_open() const { return first_where(group_, ticket_ == ticket::awaited); }

  /// One thread watches for the whole group. False if the work is over, or the wait gave up.
  INTERBLOCK_DEVICE bool wait_for_item() const {
    const u32 lowest = lowest_open();
    call_status result = call_status::done;
    if (leads()) {
      bool over = false;
      if (!ring_.await_item(group_, [&] { return has_come(lowest) || (over = ring_.is_over(group_)); })) {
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

  /// The first `blocked` thread waits for the slot of its ticket. The ring may have come round to an item that this
  /// very group is to take, so the group takes its items out meanwhile.
  INTERBLOCK_DEVICE bool wait_for_slot(bool blocked, u64 pushing) {
    poll();
    const u32 lowest = lowest_open();
    const bool waits = first_where(group_, blocked) == static_cast<u32>(group_.thread_rank());
    const auto ready = [&] { return ring_.is_free(group_, pushing) || has_come(lowest); };
    return conclude(group_, !waits || (ring_.may_wait_for_slot(group_, pushing) && ring_.await_slot(group_, ready)));
  }

  queue_ring<T, Ordered> ring_;
  Group group_;
  u32 width_;
  bool working_;
  u64 first_ticket_ = 0;
  u32 batches_ = 0;  // since the last count

  // The thread's own.
  ticket ticket_ = ticket::none;
  bool has_item_ = false;
  u32 uncounted_ = 0;
  u64 last_ticket_ = 0;
  storage<T> next_;
  storage<T> item_;
};

}  // namespace interblock::detail
