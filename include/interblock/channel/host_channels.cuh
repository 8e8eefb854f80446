// A kernel's side of a channel to or from the host. channel/host_channels.hpp has the host's side.
#pragma once

#include <interblock/channel/channel_ends.cuh>
#include <interblock/channel/detail/host_transport.cuh>

namespace interblock {

/// The handle of a `host_sender` that a kernel takes by value.
template <class T, class Ordering = ordered>
class from_host {
  using protocol = detail::host_protocol<T, Ordering>;

 public:
  /// Makes `group` the receiver, which goes on where the last receiver stopped. One group has the end open at a time.
  /// Its waits have no limit, unless the workspace has a deadline.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_receiver<T, Group, protocol> receiver(const Group& group) const {
    return {group, detail::host_transport<T>{view_}};
  }

 private:
  friend struct detail::access;
  detail::host_ring view_;
};

/// The handle of a `host_receiver` that a kernel takes by value.
template <class T, class Ordering = ordered>
class to_host {
  using protocol = detail::host_protocol<T, Ordering>;

 public:
  /// Makes `group` the sender, which goes on where the last sender stopped. One group has the end open at a time. Its
  /// waits have no limit, unless the workspace has a deadline. Its sends return false once they find that the host has
  /// closed the channel.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE channel_sender<T, Group, protocol, bool> sender(const Group& group) const {
    return {group, detail::host_transport<T>{view_}};
  }

 private:
  friend struct detail::access;
  detail::host_ring view_;
};

}  // namespace interblock
