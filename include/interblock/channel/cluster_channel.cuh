// A channel between two blocks of a cluster, in the receiver's shared memory.
#pragma once

#include <interblock/channel/channel_ends.cuh>
#include <interblock/channel/detail/remote_store_protocol.cuh>

namespace interblock {

/// A channel with room for `Capacity` messages, as a member of a struct in `cluster_shared`. The block that holds the
/// struct receives, and another block of the cluster sends.
///
/// The places that `claim` and `peek` return lie in the receiver's shared memory, where bulk copies need a proxy fence
/// of the caller's.
template <class T, int Capacity, class Ordering = ordered>
class cluster_channel {
  using protocol = detail::remote_store_protocol<T, Capacity, Ordering>;

 public:
  /// An empty, open channel.
  cluster_channel() = default;
  /// The ends point into the channel, so it cannot be copied.
  cluster_channel(const cluster_channel&) = delete;
  /// Nor can it be assigned.
  cluster_channel& operator=(const cluster_channel&) = delete;

  /// Makes `group`, which is in another block than the channel, the sender. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_sender<T, Group, protocol> sender(const Group& group) {
    return {group, detail::cluster_transport<T, Capacity, detail::side::sender>{ring_}};
  }

  /// Makes `group`, which is in the block that holds the channel, the receiver. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_receiver<T, Group, protocol> receiver(const Group& group) {
    return {group, detail::cluster_transport<T, Capacity, detail::side::receiver>{ring_}};
  }

 private:
  detail::cluster_ring<T, Capacity> ring_;
};

}  // namespace interblock
