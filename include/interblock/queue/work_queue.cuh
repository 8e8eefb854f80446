// Tasks that are found on the way.
//
//     if (block.rank() == 0) queue.producer(block.warp()).push(first, block.thread_rank() == 0);
//     for (auto batch : queue.batches(block.warp())) {
//       const bool found = batch.has_item() && work(batch.item(), &next);
//       batch.push(next, found);
//     }
#pragma once

#include <interblock/queue/detail/queue_worker.cuh>

namespace interblock {
namespace detail {

/// The pushes of a producer or of a batch. All threads of the group make each call together, and each brings its own
/// items. A push that fails ends a whole block. A smaller group gets false, and its loop ends.
/// Publishes, unless `message_only`: all that the group wrote before.
template <class Derived, class T>
class pushes {
 public:
  INTERBLOCK_DEVICE bool push(const T& item, bool wanted = true) { return push_many(&item, wanted ? 1 : 0); }

  /// Costs no more trips than one `push`. `count` is from 0 to 2^20.
  INTERBLOCK_DEVICE bool push_many(const T* items, int count) {
    return static_cast<Derived*>(this)->put(items, static_cast<u32>(count));
  }

 private:
  friend Derived;
  pushes() = default;
};

/// Closes when it goes out of scope.
template <class T, bool Ordered, class Group>
class queue_producer : public pushes<queue_producer<T, Ordered, Group>, T> {
 public:
  INTERBLOCK_DEVICE queue_producer(const queue_ring<T, Ordered>& ring, const Group& group) : worker_(ring, group, 0) {
    worker_.open_as_producer();
  }
  INTERBLOCK_DEVICE ~queue_producer() { close(); }

  /// Says that it will push no more.
  INTERBLOCK_DEVICE void close() {
    worker_.close_as_producer();
    closed_ = true;
  }

 private:
  friend class pushes<queue_producer, T>;

  INTERBLOCK_DEVICE bool put(const T* items, u32 count) {
    return worker_.forbid(closed_, queue_fault::pushed_after_close) && worker_.push(items, count);
  }

  queue_worker<T, Ordered, Group> worker_;
  bool closed_ = false;
};

/// Valid for one round of the loop.
template <class T, bool Ordered, class Group, bool Shared>
class queue_batch : public pushes<queue_batch<T, Ordered, Group, Shared>, T> {
 public:
  INTERBLOCK_DEVICE explicit queue_batch(queue_worker<T, Ordered, Group>& worker) : worker_(worker) {}

  /// Whether the calling thread has an item.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_item() const { return Shared || worker_.has_item(); }

  /// Sees, unless `message_only`: what the group that pushed it wrote before.
  [[nodiscard]] INTERBLOCK_DEVICE const T& item() const { return worker_.item(); }

 private:
  friend class pushes<queue_batch, T>;

  INTERBLOCK_DEVICE bool put(const T* items, u32 count) { return worker_.push(items, count); }

  queue_worker<T, Ordered, Group>& worker_;
};

template <class T, bool Ordered, class Group, bool Shared>
class queue_range {
  struct sentinel {};
  struct iterator {
    queue_worker<T, Ordered, Group>& worker;

    INTERBLOCK_DEVICE queue_batch<T, Ordered, Group, Shared> operator*() const {
      if constexpr (Shared) worker.share_item();
      return queue_batch<T, Ordered, Group, Shared>{worker};
    }
    INTERBLOCK_DEVICE void operator++() const {}
    // The pop stands here, and not in both `begin` and `++`, so that the kernel has one copy of its code.
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return worker.pop(); }
  };

 public:
  INTERBLOCK_DEVICE queue_range(const queue_ring<T, Ordered>& ring, const Group& group)
      : scope_(group), worker_(ring, group, Shared ? 1 : group.size()) {}
  INTERBLOCK_DEVICE ~queue_range() { worker_.require_end(); }

  INTERBLOCK_DEVICE iterator begin() { return {worker_}; }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  loop_scope<Group> scope_;
  queue_worker<T, Ordered, Group> worker_;
};

}  // namespace detail

/// A queue of trivially copyable items of up to 1,024 bytes, which each launch finds empty. Producers push the first
/// items, and workers pop them and may push more. The workers' loops end when all producers have closed and every item
/// is finished. Takes four times the item's size for each slot, and at least 32 bytes.
///
/// Progress: any grid, if every producer is a group that is running or certain to start, such as one of the first
/// ranks. A worker must not wait for the work on another item.
template <class T, class Ordering = ordered>
class work_queue {
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;
  using ring = detail::queue_ring<T, is_ordered>;
  static constexpr detail::usize most = detail::usize{1} << 30;

 public:
  /// What `layout::add` takes: `{capacity, producers, policy}`. The capacity is rounded up to a power of two. Both
  /// numbers are from 1 to 2^30.
  struct shape {
    template <class Capacity, class Producers = int>
    INTERBLOCK_HOST_DEVICE constexpr shape(Capacity capacity, Producers producers = 1,
                                           when_full policy = when_full::report)
        : capacity_(capacity), producers_(producers), policy_(policy) {
      while (count_ < capacity_ && count_ < most) count_ *= 2;
    }

   private:
    friend class work_queue;
    friend class layout;
    detail::usize capacity_, producers_, count_ = 1;
    when_full policy_;
  };

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::usize capacity() const { return ring_.size(); }

  /// Makes `group` one of the producers, of which each launch has exactly the layout's number.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::queue_producer<T, is_ordered, Group> producer(const Group& group) const {
    return {ring_, group};
  }

  /// For a range-based loop, which all threads of `group` run to its end. Each round gives some threads an item each.
  /// After the loop a group sees, unless `message_only`, what all producers and workers wrote.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::queue_range<T, is_ordered, Group, false> batches(const Group& group) const {
    return {ring_, group};
  }

  /// As `batches`, but each round gives one item to the whole group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::queue_range<T, is_ordered, Group, true> items(const Group& group) const {
    return {ring_, group};
  }

 private:
  friend class layout;
  friend struct detail::access;

  INTERBLOCK_HOST_DEVICE constexpr work_queue(detail::placement where, const shape& wanted)
      : ring_(where, static_cast<detail::u32>(wanted.producers_), wanted.policy_) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    return ring::footprint(wanted.count_, wanted.producers_, wanted.policy_)
        .within({"items as a queue's capacity", wanted.capacity_, 1, most})
        .within({"producers for a queue", wanted.producers_, 1, most})
        .within({"as a queue's policy", static_cast<detail::u64>(wanted.policy_), 0, 1});
  }

  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() { return detail::needs_of(ring_); }

  ring ring_;
};

}  // namespace interblock
