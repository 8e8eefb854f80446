// A channel between two groups of one block, in the block's shared memory.
#pragma once

#include <interblock/channel/channel_ends.cuh>
#include <interblock/channel/detail/in_place_protocol.cuh>
#include <interblock/channel/detail/mbarrier_protocol.cuh>

namespace interblock {

/// A channel with room for `Capacity` messages, as a member of a struct in `roles` or `cluster_shared`. Its ends are
/// groups of the block that holds the struct. The channel is always ordered, and needs no residency, since a block's
/// threads run together.
///
/// Each of up to 32 `Receivers` gets every message, at its own pace. A slot is free once all have finished with it.
///
/// The places that `claim` and `peek` return lie in shared memory, where the caller's own bulk copies need a
/// proxy fence. `fill_async` brings its own.
template <class T, int Capacity, int Receivers = 1>
class block_channel {
  using transport = detail::block_transport<T, Capacity, Receivers>;
  using protocol = detail::standard::conditional_t<detail::uses_mbarriers, detail::mbarrier_protocol<T, transport>,
                                                   detail::in_place_protocol<T, transport>>;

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
    return {group, transport{ring_, 0}};
  }

  /// Makes `group` the receiver number `i`, from 0. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_receiver<T, Group, protocol> receiver(const Group& group, int i = 0) {
    return {group, transport{ring_, static_cast<detail::u32>(i)}};
  }

 private:
  detail::block_ring<T, Capacity, Receivers> ring_;
};

}  // namespace interblock
