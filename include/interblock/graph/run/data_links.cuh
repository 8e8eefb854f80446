// The protocol between the tasks of a graph with arrays, and the links of one instruction as a group sees them.
// graph/run/data_receiver.cuh carries out those that come before a task, and graph/run/data_sender.cuh the others.
//
// A version of a staged piece travels in tagged words, each of which gets its tag once in a step, or by remote stores.
// Neither needs a fence. An ordering edge is a counter: the sender's barrier, its release fence, the addition, the
// receiver's acquire fence and its barrier form one chain, so the receiver sees all that the sender wrote or had seen.
#pragma once

#include <interblock/graph/run/single_walk.cuh>
#include <interblock/graph/run/word_poll.cuh>

namespace interblock::detail {

/// A thread's place in its block, for the fast paths. In those each whole warp takes a move, and each lane a word. The
/// lanes of a warp stay together there, and ptxas knows it, so no branch needs to rejoin them.
struct quick_share {
  u32 lane;
  u32 warp;   // or `nobody` if no warp takes a move
  u32 warps;  // that take a move

  /// None does unless the block has only whole warps, and the homes `are_aligned` for words of 8 bytes. The block has
  /// just passed a barrier.
  static INTERBLOCK_DEVICE quick_share of(const block_group& block, bool are_aligned) {
    const u32 thread = access::view(block).thread;
    const bool is_quick = fast_paths && are_aligned && block.size() % warp_threads == 0;
    return {platform::in_register(thread % warp_threads, this_block().zero),
            platform::same_in_warp(is_quick ? thread / warp_threads : nobody),
            platform::same_in_warp(is_quick ? block.size() / warp_threads : 0U)};
  }
};

/// A home need only be aligned for its elements, which may be smaller than a word.
INTERBLOCK_DEVICE void copy_word(u8* to, const u8* from, const u8* home, move one) {
  const u32 bytes = one.bytes_before(1);
  if (INTERBLOCK_LIKELY((reinterpret_cast<u64>(home) & (bytes - 1)) == 0))
    return write_payload(to, read_payload(from, one.is_wide()), one.is_wide());
  INTERBLOCK_NO_UNROLL
  for (u32 i = 0; i < bytes; ++i) to[i] = from[i];
}

/// The threads of `Group` share the work. The `Clock` is as in graph/run/single_walk.cuh.
template <class Clock, class Group>
struct data_links {
  const Group& group;
  Clock clock;
  const flow_view& flow;
  const arrays_view& arrays;
  control_word control;          // a copy of the instruction's
  const instruction* at;         // in shared memory
  platform::shared_address end;  // one past its last word
  u8* slots;

  [[nodiscard]] INTERBLOCK_DEVICE const data_counts& counts() const {
    return *reinterpret_cast<const data_counts*>(at + 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE const move* loads() const {
    return reinterpret_cast<const move*>(at) + counts().links_at;
  }
  [[nodiscard]] INTERBLOCK_DEVICE const link* awaits() const {
    return reinterpret_cast<const link*>(loads() + counts().loads);
  }
  [[nodiscard]] INTERBLOCK_DEVICE const link* signals() const { return awaits() + counts().awaits; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 sends() const { return (control.bits & data_flag::sends) / data_flag::one_send; }

  /// The sends and then the receives, counted from the instruction's end.
  [[nodiscard]] INTERBLOCK_DEVICE move last_move(u32 index) const {
    return platform::pointer_to<move>(end - index * u32{sizeof(move)})[-1];
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(group).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(group.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(group.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const {
    return access::view(group).template zeroed<u32>(flow.zeroed_at) + index;
  }
  [[nodiscard]] INTERBLOCK_DEVICE u8* in_slot(move one, u32 word) const {
    return slots + (one.slot() + one.bytes_before(word));
  }
  [[nodiscard]] INTERBLOCK_DEVICE u8* at_home(move one, u32 offset) const {
    return arrays.homes[one.array()].start + (u64{one.far} * 4 + offset);
  }

  /// A wait for a `word` of the mailboxes or the counters. The fault's element is [`step` 32 | `word` 32].
  [[nodiscard]] INTERBLOCK_DEVICE fault_site stall(flow_fault code, u32 step, u32 word, u64 wanted, u64 seen) const {
    return {fault_kind::stalled, code, flow.object, u64{step} << 32 | word, wanted, seen, clock.placement(), at->id};
  }
};

}  // namespace interblock::detail
