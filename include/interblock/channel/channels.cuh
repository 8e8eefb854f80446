// Streams of messages from one group to another, through a workspace.
#pragma once

#include <interblock/channel/channel_ends.cuh>
#include <interblock/channel/detail/bulk_protocol.cuh>
#include <interblock/channel/detail/device_transport.cuh>
#include <interblock/channel/detail/tagged_protocol.cuh>

namespace interblock {

/// An array of bounded first-in, first-out channels of a trivially copyable `T`, which each launch finds empty and
/// open. Each channel has one sender and one receiver in a launch. A sender waits while its channel is full, perhaps
/// for a later block, so channels need residency.
///
/// Messages of up to 1,024 bytes travel as tagged words, and take 8/3 of their size in the workspace. Larger messages
/// are written and read in place, take their own size, and are always ordered.
template <class T, class Ordering = ordered>
class channels : public detail::object {
  using transport = detail::device_transport<T>;
  using protocol = detail::standard::conditional_t<transport::is_large, detail::bulk_protocol<T, transport>,
                                                   detail::tagged_protocol<T, Ordering, transport>>;

 public:
  /// What `layout::add` takes. It is written as `{count, capacity}`.
  struct shape {
    /// `count` channels, with room for 1 to 2^24 messages in each. Takes integers of any type.
    template <class Count, class Capacity>
    INTERBLOCK_HOST_DEVICE constexpr shape(Count count, Capacity capacity) : count_(count), capacity_(capacity) {}

   private:
    friend class channels;
    friend class layout;
    usize count_, capacity_;
  };

  /// Makes `group` the sender of channel `i`. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_sender<T, Group, protocol> sender(const Group& group, usize i) const {
    return {group, transport{*this, group, i, capacity_}};
  }

  /// Makes `group` the receiver of channel `i`. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_receiver<T, Group, protocol> receiver(const Group& group, usize i) const {
    return {group, transport{*this, group, i, capacity_}};
  }

 private:
  friend class layout;

  INTERBLOCK_HOST_DEVICE constexpr channels(detail::placement where, const shape& wanted)
      : object(where), capacity_(static_cast<detail::u32>(wanted.capacity_)) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    static_assert(sizeof(detail::is_ordered<Ordering>) == 1);  // brings its check, which large messages would skip
    return transport::footprint(wanted.count_, wanted.capacity_);
  }

  detail::u32 capacity_;
};

}  // namespace interblock
