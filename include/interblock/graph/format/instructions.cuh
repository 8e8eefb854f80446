// The format in which the host hands a dataflow to its blocks.
//
// A *strand* is a list of tasks that one block runs in order. The host encodes it as *instructions*, one for each task
// and a few that the kernel never sees. An instruction takes one or more words of 16 bytes:
//
//     instruction [operands [link link ...]]
//
// A task whose inputs and output stay in its block's shared memory needs only the first word. The words are cut into
// *pages*, which a block copies to shared memory with one coalesced load. The first pages of all strands have one size
// and lie side by side, so a strand's number is enough to fetch it.
//
// A message lies in a *slot* in shared memory. To reach another strand it goes through a *mailbox* of tagged words in
// device memory, or by a remote store if that strand's block is in the same implicit cluster.
#pragma once

#include <interblock/transport/route.cuh>

namespace interblock::detail {

struct control_word {
  enum : u32 {
    receives_mask = 0x7F,          // how many messages it takes from mailboxes
    remote_input = 1U << 7,        // it waits at the block's next mbarrier
    prepares = 1U << 8,            // it has copies or awaits
    more_remote_inputs = 1U << 9,  // it waits at more mbarriers
    sends = 1U << 10,              // it puts its output into a mailbox
    releases = 1U << 11,           // that mailbox is for another strand, in an ordered flow
    signals = 1U << 12,            // it adds to the counters of joins
    overflows = 1U << 13,          // its inputs do not fit into shared memory, and are gathered in device memory
    // The kernel never sees an instruction with either of the next two flags. A hidden one has the links for which a
    // task's own instruction has no room, or passes one join on to another. With `sends` it warms `word` words of
    // mailboxes in L2, and with a remote send it is the work of a relay block.
    hidden = 1U << 14,
    jumps = 1U << 15,  // the strand goes on in the page of `word` words at `id`; with 0 words it ends
    one_remote_send = 1U << 30,
    remote_sends = 3U << 30,  // into how many blocks of its cluster it stores its output
  };

  u32 bits;  // [remote sends 2 | words in the instruction 6 | inputs 8 | flags and receives 16]

  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool has(u32 flags) const { return (bits & flags) != 0; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool has_operands() const {
    return has((0xFFFF | remote_sends) & ~(hidden | remote_input));
  }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 receives() const { return bits & receives_mask; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 inputs() const { return (bits >> 16) & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 words() const { return (bits >> 24) & 0x3F; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 routes() const { return bits / one_remote_send; }
};

struct alignas(16) instruction {
  u32 id;    // of the task
  u32 word;  // the user's
  control_word control;
  u32 places;  // [output slot 8 | input slot 8 | kind 16]

  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 kind() const { return places & 0xFFFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 input_slot() const { return (places >> 16) & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 output_slot() const { return places >> 24; }
};

INTERBLOCK_HOST_DEVICE constexpr instruction jump_to(u32 start, u32 words, u32 flags = 0) {
  return {start, words, {control_word::jumps | flags}, 0};
}

inline constexpr u32 max_routes = 2;  // of one task's output

/// Whether messages of this size can travel by remote stores.
INTERBLOCK_HOST_DEVICE constexpr bool can_store_remotely(usize bytes) {
  return bytes != 0 && bytes % 4 == 0 && bytes <= 2048;
}

/// Where the inputs of a task that overflows are gathered.
struct overflow_area {
  u32 start;  // in messages, from the start of all such areas
  u32 inputs;
};

struct alignas(16) operands {
  u32 mailbox;  // here and in links, the index of the mailbox's first word
  union {
    overflow_area overflow;  // of an instruction that overflows or is hidden
    route routes[max_routes];
  };
  u8 copies;
  u8 awaits;
  u8 signals;
  u8 more_mbarriers;
};

/// An instruction's links come in this order:
///
///     receive  a mailbox, and the slot for its message; in a hidden instruction, a place in the overflow area or a
///     route copy     a slot, and another to copy it to await    a join's counter, and the count at which the join is
///     reached signal   a join's counter, and the mark to set, which tells a report who has arrived
struct alignas(8) link {
  u32 from;
  u32 to;
};

inline constexpr u32 max_links = 64;  // in an instruction; also the most inputs that lie in shared memory
inline constexpr u32 max_page_words = 256;

INTERBLOCK_HOST_DEVICE constexpr u32 instruction_words(bool has_operands, u32 links) {
  return has_operands ? 2 + divide_up(links, 2U) : 1;
}

// A flow's zeroed bytes, as 32-bit words: the ticket and each join's counter, on lines of their own, and then in the
// same pattern each join's marks. Writes near a counter would slow its pollers.
inline constexpr u32 line_words = cache_line / sizeof(u32);

/// When and where a task ran. Written only with INTERBLOCK_TRACE.
struct trace_record {
  u64 started;
  u64 ready;
  u64 finished;
  u32 epoch;  // its low half
  u32 sm;
  u32 rank;
  u32 step;
};

/// What a kernel knows of a dataflow.
struct flow_view {
  const u128* program;
  u128* mailboxes;
  u8* overflow;
  trace_record* trace;
  const u8* pending;  // a `pending_sends` with its routes for each block, if the launch has implicit clusters
  usize zeroed_at;    // in a scratch copy of the workspace
  u32 object;         // the flow's place in the workspace's layout
  u32 strands;
  u32 first_page_words;
  u32 counter_to_marks;
  u32 slot_bytes;     // shared memory for the slots
  u32 shared_bytes;   // for them and the largest page; in a cluster also for the mbarriers and the entry slot behind
  u32 mbarriers_at;   // in bytes from the slots
  u32 mbarriers;      // 0 unless the launch has implicit clusters
  u32 pending_bytes;  // for each block
  bool overlaps;      // whether a launch may enter while the previous kernel runs
};

}  // namespace interblock::detail
