// Streams of messages from one group to another.
#pragma once

#include <interblock/channel/receiver.cuh>
#include <interblock/channel/sender.cuh>

namespace interblock {

/// An array of bounded first-in, first-out channels of a trivially copyable `T`, which each launch finds empty and
/// open. Each has one sender and one receiver in a launch. A sender waits while its channel is full, perhaps for a
/// later block, so this needs residency.
///
/// Messages of up to 1,024 bytes travel as tagged words, and take 8/3 of their size in the workspace. Larger ones
/// are written and read in place, take their size, and are always ordered.
template <class T, class Ordering = ordered>
class channels : public detail::object {
  using wire = detail::channel_wire<T>;

 public:
  /// What `layout::add` takes: `{count, capacity}`, with room for 1 to 2^24 messages in each.
  struct shape {
    template <class Count, class Capacity>
    INTERBLOCK_HOST_DEVICE constexpr shape(Count count, Capacity capacity) : count_(count), capacity_(capacity) {}

   private:
    friend class channels;
    friend class layout;
    detail::usize count_, capacity_;
  };

  /// Makes `group` the sender of channel `i`. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::sender<T, Ordering, Group, wire> sender(const Group& group,
                                                                                  detail::usize i) const {
    return {group, wire{*this, group, i, capacity_}};
  }

  /// Makes `group` the receiver of channel `i`. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::receiver<T, Ordering, Group, wire> receiver(const Group& group,
                                                                                      detail::usize i) const {
    return {group, wire{*this, group, i, capacity_}};
  }

 private:
  friend class layout;

  INTERBLOCK_HOST_DEVICE constexpr channels(detail::placement where, const shape& wanted)
      : object(where), capacity_(static_cast<detail::u32>(wanted.capacity_)) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    return wire::footprint(wanted.count_, wanted.capacity_);
  }

  detail::u32 capacity_;
};

}  // namespace interblock
