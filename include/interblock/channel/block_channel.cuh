// A channel between two groups of one block, in the block's shared memory.
#pragma once

#include <interblock/channel/channel_ends.cuh>
#include <interblock/channel/detail/in_place_protocol.cuh>
#include <interblock/channel/detail/shared_transport.cuh>

namespace interblock {

/// A channel with room for `Capacity` messages, as a member of a struct in `roles` or `cluster_shared`. Both ends are
/// groups of the block that holds the struct. The channel is always ordered, and needs no residency, since a block's
/// threads run together.
///
/// The places that `claim` and `peek` return lie in shared memory, where bulk copies need a proxy fence of the
/// caller's.
template <class T, int Capacity>
class block_channel {
  using transport = detail::shared_transport<T, Capacity, detail::scope::block>;
  using protocol = detail::in_place_protocol<T, transport>;

 public:
  /// An empty, open channel.
  block_channel() = default;
  /// The ends point into the channel, so it cannot be copied.
  block_channel(const block_channel&) = delete;
  /// Nor can it be assigned.
  block_channel& operator=(const block_channel&) = delete;

  /// Makes `group` the sender. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_sender<T, Group, protocol> sender(const Group& group) {
    return {group, transport{counts_, slots_}};
  }

  /// Makes `group` the receiver. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_receiver<T, Group, protocol> receiver(const Group& group) {
    return {group, transport{counts_, slots_}};
  }

 private:
  detail::shared_counts counts_;
  detail::shared_slot<T> slots_[Capacity];
};

}  // namespace interblock
