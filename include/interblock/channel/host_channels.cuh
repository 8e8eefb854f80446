// A kernel's side of a channel to or from the host.
#pragma once

#include <interblock/channel/receiver.cuh>
#include <interblock/channel/sender.cuh>

namespace interblock {
namespace detail {

struct host_ring {
  u128* words;  // in mapped host memory, as is the count
  u64* credit;
  u64* end;        // in device memory: the kernel's cursor between uses, or `in_use` and a rank
  fault_log* log;  // of its workspace
  u32 capacity;
  u32 number;  // among the host channels of its workspace, for reports
};

/// As `channel_wire`. A group that waits for the host counts as busy, since the host may rightly be silent for ever.
template <class T>
class host_wire {
  static_assert(sizeof(storage<T>) == sizeof(T));  // brings its checks

 public:
  using format = tagged_words<split_tag, scope::system>;
  static constexpr bool reaches_host = true;
  static constexpr bool in_place = false;
  static constexpr bool pushes = false;

  INTERBLOCK_DEVICE explicit host_wire(const host_ring& ring) : ring_(ring) {}

  /// Relaxed: the word is all that passes from one user of the end to the next.
  template <class Group>
  INTERBLOCK_DEVICE bool open(const Group& group, side which, storage<cursor>& at) const {
    for (u64 expected = 0;;) {
      const u64 found =
          platform::compare_exchange_relaxed(ring_.end, expected, in_use | static_cast<u32>(group.rank()));
      at.value = {static_cast<u32>(found), static_cast<u32>(found >> 32)};
      if (found == expected) return true;
      if ((found & in_use) != 0) return complain(group, second(which), static_cast<u32>(found)), false;
      expected = found;
    }
  }

  INTERBLOCK_DEVICE void put_down(cursor at, bool closed) const {
    platform::store_relaxed(ring_.end, u64{at.slot} << 32 | at.position | (closed ? position::closed : 0));
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 capacity() const { return ring_.capacity; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 slots() const { return static_cast<u32>(ring_slots<T>(ring_.capacity)); }
  [[nodiscard]] INTERBLOCK_DEVICE u128* word(u32 slot, u32 w) const { return ring_.words + (slot * words_of<T> + w); }

  [[nodiscard]] INTERBLOCK_DEVICE u32 read_count(side /*receiver*/) const {
    return static_cast<u32>(platform::load_relaxed<scope::system>(ring_.credit));
  }
  INTERBLOCK_DEVICE void write_count(side /*receiver*/, u32 count) const {
    platform::store_relaxed<scope::system>(ring_.credit, u64{count});
  }
  static INTERBLOCK_DEVICE void publish() {
    platform::fence_release<scope::system>();  // edge "outbound": publishes to host_receiver
  }
  static INTERBLOCK_DEVICE void take_in() {
    platform::fence_acquire<scope::system>();  // edge "inbound": receives from host_sender
  }

  template <form Form, class Group, class Ready>
  INTERBLOCK_DEVICE bool await_side(const Group& group, side other, u32 wanted, Ready ready) const {
    if constexpr (Form == form::trying) {
      return show_progress(group), tried(ready());
    } else {
      const channel_fault code = other == side::sender ? channel_fault::no_message : channel_fault::no_room;
      const auto describe = [&] { return fault_site{fault_kind::stalled, code, host_object, ring_.number, wanted, 1}; };
      // The host looks for this wait in the log of the channel's workspace, which need not be the kernel's.
      Group waiter = group;
      access::view(waiter).workspace.log = ring_.log;
      return wait_loop</*ForHost=*/true>(waiter, ready, describe,
                                         [&](u64 flags) { return raise(group, describe(), flags), false; });
    }
  }

  template <class Group>
  INTERBLOCK_DEVICE void complain(const Group& group, channel_fault reason, u64 seen = 0) const {
    raise(group, {fault_kind::bad_channel, reason, host_object, ring_.number, 0, seen});
  }

 private:
  static constexpr u64 in_use = u64{1} << 63;

  host_ring ring_;
};

}  // namespace detail

/// The handle of a `host_sender` that a kernel takes by value.
template <class T, class Ordering = ordered>
class from_host {
 public:
  /// Makes `group` the receiver, from where the last one stopped. Its waits have no limit.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::receiver<T, Ordering, Group, detail::host_wire<T>> receiver(
      const Group& group) const {
    return {group, detail::host_wire<T>{view_}};
  }

 private:
  friend struct detail::access;
  detail::host_ring view_;
};

/// The handle of a `host_receiver` that a kernel takes by value.
template <class T, class Ordering = ordered>
class to_host {
 public:
  /// Makes `group` the sender, from where the last one stopped. Its waits have no limit.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::sender<T, Ordering, Group, detail::host_wire<T>> sender(
      const Group& group) const {
    return {group, detail::host_wire<T>{view_}};
  }

 private:
  friend struct detail::access;
  detail::host_ring view_;
};

}  // namespace interblock
