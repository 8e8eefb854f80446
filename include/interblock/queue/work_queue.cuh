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

/// What a push into a full work queue does.
enum class when_full : detail::u64 {
  report,  ///< the launch fails at once
  wait,    ///< the push waits for a pop, perhaps a later block's, so the queue needs residency
};

/// A group that pushes the first items into a `work_queue`, whose `producer` returns it. All threads of the group make
/// each call together, and each thread brings its own items. If a push fails, a whole block ends, and a smaller group
/// gets false.
template <class T, class Ordering, class Group>
class queue_producer {
  using worker = detail::queue_worker<T, detail::is_ordered<Ordering>::value, Group>;

 public:
  /// Opens the producer. Only the queue has the `ring` that this needs.
  INTERBLOCK_DEVICE queue_producer(const typename worker::ring& ring, const Group& group) : worker_(ring, group, 0) {
    worker_.open_as_producer();
  }
  /// Closes the producer.
  INTERBLOCK_DEVICE ~queue_producer() { close(); }

  /// Every thread for which it is `wanted` pushes its own `item`.
  /// Publishes, unless `message_only`: all that the group wrote before.
  INTERBLOCK_DEVICE bool push(const T& item, bool wanted = true) { return push_many(&item, wanted ? 1 : 0); }

  /// As `push`, for `count` items of each thread, from 0 to 2^20. It costs no more trips than one `push`.
  INTERBLOCK_DEVICE bool push_many(const T* items, int count) { return worker_.push(items, detail::u32(count)); }

  /// Says that the group will push no more. Closing again does nothing.
  INTERBLOCK_DEVICE void close() { worker_.close_as_producer(); }

 private:
  worker worker_;
};

/// One round of a loop over a `work_queue`. The batch is valid until the round ends, and its items are finished then.
/// If it is `Shared`, all threads of the group have the same item.
template <class T, class Ordering, class Group, bool Shared>
class queue_batch {
  using worker = detail::queue_worker<T, detail::is_ordered<Ordering>::value, Group>;

 public:
  /// Only the loop has the `owner` that this needs.
  INTERBLOCK_DEVICE explicit queue_batch(worker& owner) : worker_(owner) {}

  /// Whether the calling thread has an item.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_item() const { return Shared || worker_.has_item(); }

  /// The calling thread's item, which is meaningless unless `has_item()`.
  /// Sees, unless `message_only`: what the group that pushed the item wrote before.
  [[nodiscard]] INTERBLOCK_DEVICE const T& item() const { return worker_.item(); }

  /// As `queue_producer::push`. All threads of the group call it together, also those that have no item. If a smaller
  /// group than the block gets false, its loop ends.
  INTERBLOCK_DEVICE bool push(const T& item, bool wanted = true) { return push_many(&item, wanted ? 1 : 0); }

  /// As `queue_producer::push_many`.
  INTERBLOCK_DEVICE bool push_many(const T* items, int count) { return worker_.push(items, detail::u32(count)); }

 private:
  worker& worker_;
};

/// The range of a `for` loop over a `work_queue`, whose `batches` and `items` return it. Its elements are of the type
/// `queue_batch`. All threads of the group run the loop to its end.
template <class T, class Ordering, class Group, bool Shared>
class queue_range {
  using worker = detail::queue_worker<T, detail::is_ordered<Ordering>::value, Group>;

  struct sentinel {};
  struct iterator {
    worker& owner;

    INTERBLOCK_DEVICE queue_batch<T, Ordering, Group, Shared> operator*() const {
      if constexpr (Shared) owner.share_item();
      return queue_batch<T, Ordering, Group, Shared>{owner};
    }
    INTERBLOCK_DEVICE void operator++() const {}
    // The pop stands here, and not in both `begin` and `++`, so that the kernel has one copy of the pop's code.
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return owner.pop(); }
  };

 public:
  /// Only the queue has the `ring` that this needs.
  INTERBLOCK_DEVICE queue_range(const typename worker::ring& ring, const Group& group)
      : scope_(group), worker_(ring, group, Shared ? 1 : group.size()) {}
  /// Fails the launch if the group has left the loop before its end.
  INTERBLOCK_DEVICE ~queue_range() { worker_.require_end(); }

  /// For the `for` statement.
  INTERBLOCK_DEVICE iterator begin() { return {worker_}; }
  /// For the `for` statement. Each comparison with the result waits for the next batch.
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  detail::loop_scope<Group> scope_;
  worker worker_;
};

/// A queue of trivially copyable items of up to 1,024 bytes, which each launch finds empty. Producers push the first
/// items, and workers pop them and may push more. The workers' loops end when all producers have closed and every item
/// is finished. Each slot takes four times the item's size in the workspace, and at least 32 bytes.
///
/// Progress: any grid, if every producer is a group that is running or certain to start, such as one of the first
/// ranks. A worker must not wait for the work on another item.
template <class T, class Ordering = ordered>
class work_queue : public detail::object {
  static constexpr detail::usize most = detail::usize{1} << 30;

 public:
  /// What `layout::add` takes. It is written as `{capacity, producers, policy}`.
  struct shape {
    /// Both numbers are integers of any type, from 1 to 2^30. The capacity is rounded up to a power of two.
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

  /// How many items the queue has room for, after the rounding.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr detail::usize capacity() const { return size(); }

  /// Makes `group` one of the producers, of which each launch has exactly the layout's number.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE queue_producer<T, Ordering, Group> producer(const Group& group) const {
    return {{*this, group, producers_, waits_when_full_}, group};
  }

  /// For a range-based loop, which all threads of `group` run to its end. Each round gives some threads an item each.
  /// After the loop a group sees, unless `message_only`, what all producers and workers wrote.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE queue_range<T, Ordering, Group, false> batches(const Group& group) const {
    return {{*this, group, producers_, waits_when_full_}, group};
  }

  /// As `batches`, but each round gives one item to the whole group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE queue_range<T, Ordering, Group, true> items(const Group& group) const {
    return {{*this, group, producers_, waits_when_full_}, group};
  }

 private:
  friend class layout;
  static_assert(sizeof(detail::storage<T>) == sizeof(T) && sizeof(detail::is_ordered<Ordering>) == 1);  // their checks

  INTERBLOCK_HOST_DEVICE constexpr work_queue(detail::placement where, const shape& wanted)
      : object(where),
        producers_(detail::u32(wanted.producers_)),
        waits_when_full_(wanted.policy_ == when_full::wait) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    const auto bytes = sizeof(detail::queue_counters) + wanted.count_ * detail::words_of<T> * sizeof(detail::u128);
    return detail::footprint{"work_queue", detail::hash_step(sizeof(T), wanted.producers_), 0, bytes}
        .resident(wanted.policy_ == when_full::wait)
        .within("items as a queue's capacity", wanted.capacity_, 1, most)
        .within("producers for a queue", wanted.producers_, 1, most)
        .within("as a queue's policy", static_cast<detail::u64>(wanted.policy_), 0, 1);
  }

  detail::u32 producers_;
  bool waits_when_full_;
};

}  // namespace interblock
