// How the ends of a channel count messages, and the faults that they report.
//
// Every channel is a ring of slots with one sender and one receiver. Its ends are built from three parts:
//
//     channel_sender, channel_receiver   the calls, which are the same for all channels
//     a protocol                         how a message travels, and which fences it needs
//     a transport                        where the ring lies, and how a group opens an end of it
//
//     channel                     protocol                transport
//     channels, up to 1,024 B     tagged_protocol         device_transport
//     channels, larger messages   bulk_protocol           device_transport
//     from_host, to_host          tagged_protocol         host_transport
//     block_channel               mbarrier_protocol       block_transport, which extends shared_transport
//     the same before sm_90       in_place_protocol       block_transport
//     cluster_channel             remote_store_protocol   cluster_transport, which extends it too
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock::detail {

/// channel/detail/messages.hpp says what `wanted` and `seen` mean for each.
enum class channel_fault : u32 {
  no_message = first_code("channels"),
  held_back,
  no_room,
  second_sender,
  second_receiver,
  sent_after_close,
  slot_is_held,
  no_slot_is_held,
  not_the_holder,
  sends_to_itself,
  needs_cluster,
  no_such_receiver,
  absent_receiver,
  receiver_taken,
  outside_place,
  never_committed,
  missing_rows,
  outside_role,
  // A channel in shared memory is in no layout. It adds one of these to its codes, so that a report can name its kind.
  in_block = 0x40,
  in_cluster = 0x80,
};

enum class side : u32 { sender, receiver };

/// The code for opening an end that is already taken.
INTERBLOCK_DEVICE channel_fault opened_twice(side which) {
  return which == side::sender ? channel_fault::second_sender : channel_fault::second_receiver;
}

/// The code for a wait for the `other` end.
INTERBLOCK_DEVICE channel_fault waiting_for(side other) {
  return other == side::sender ? channel_fault::no_message : channel_fault::no_room;
}

inline constexpr usize most_channel_capacity = usize{1} << 24;

/// A *position* counts messages in steps of 4, and wraps. That leaves the two low bits for flags.
namespace position {

inline constexpr u32 step = 4;
inline constexpr u32 filled = 1;  // makes a position into a tag, which thus differs from zeroed memory
inline constexpr u32 closed = 2;  // the end that wrote this position has closed the channel

/// The position in a count or a tag, without the flags.
INTERBLOCK_HOST_DEVICE constexpr u32 of(u64 word) { return static_cast<u32>(word) & (0 - step); }

}  // namespace position

/// The position and the slot of an end's next message. The slot cannot be derived from the position, since a position
/// wraps at a number that need not be a multiple of the ring's size.
struct cursor {
  u32 position = 0;
  u32 slot = 0;

  INTERBLOCK_HOST_DEVICE void advance(u32 slots) {
    position += position::step;
    slot = slot + 1 == slots ? 0 : slot + 1;
  }
};

}  // namespace interblock::detail
