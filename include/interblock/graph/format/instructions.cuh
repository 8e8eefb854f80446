// The format in which the host hands a strand to a block.
//
// A strand is a run of 16-byte words, cut into pages that a block copies to shared memory with one coalesced load. The
// first pages of all strands have one size and lie side by side, so a strand's number is enough to fetch it. A step is
//
//     step [ports [link link ...]]
//
// and a task whose inputs and output stay on chip needs only the first word.
#pragma once

#include <interblock/transport/implicit_cluster.cuh>

namespace interblock::detail {

struct step_control {
  enum : u32 {
    receives_mask = 0x7F,
    gated = 1U << 7,        // waits at the block's next gate
    prepares = 1U << 8,     // has copies or awaits
    gated_again = 1U << 9,  // waits at more gates
    sends = 1U << 10,       // puts its output into a mailbox
    releases = 1U << 11,    // the mailbox is for another strand, in an ordered flow
    signals = 1U << 12,     // adds to the counters of joins
    spilled = 1U << 13,     // its inputs are gathered in device memory
    // The kernel never sees the following steps.
    hidden = 1U << 14,  // has the links for which a task's own step has no room, or passes one join on to another;
                        // with `sends` it blanks `word` words of mailboxes
    turns = 1U << 15,   // the strand goes on in the page of `word` words at `id`; with 0 words it ends

    // How many blocks of its band it puts its output into. A hidden step with a push is a forwarder's.
    one_push = 1U << 30,
    pushes = 3U << 30,
  };

  u32 bits;  // [pushes 2 | words in the step 6 | inputs 8 | flags and receives 16]

  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool has(u32 flags) const { return (bits & flags) != 0; }
  /// Whether the step has `ports`.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool has_ports() const { return has((0xFFFF | pushes) & ~(hidden | gated)); }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 receives() const { return bits & receives_mask; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 inputs() const { return (bits >> 16) & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 words() const { return (bits >> 24) & 0x3F; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 routes() const { return bits / one_push; }
};

struct alignas(16) step {
  u32 id;
  u32 word;
  step_control control;
  u32 places;  // [output slot 8 | input slot 8 | kind 16]

  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 kind() const { return places & 0xFFFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 input_slot() const { return (places >> 16) & 0xFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 output_slot() const { return places >> 24; }
};

INTERBLOCK_HOST_DEVICE constexpr step turn_to(u32 start, u32 words) { return {start, words, {step_control::turns}, 0}; }

inline constexpr u32 max_pushes = 2;

struct spill_area {
  u32 start;  // in messages, from the start of all such areas
  u32 inputs;
};

struct alignas(16) ports {
  u32 mailbox;  // here and in links, the index of its first word
  union {
    spill_area spill;  // of a step that is spilled or hidden
    route routes[max_pushes];
  };
  u8 copies;
  u8 awaits;
  u8 signals;
  u8 more_gates;
};

/// A step's links come in this order:
///   receive  a mailbox, and the slot to put its message in; in a hidden step, a place in the spill area, or a route
///   copy     a slot, and another to copy it to
///   await    a join's counter, and the count at which the join is reached
///   signal   a join's counter, and the mark to set, which tells a report who has arrived
struct alignas(8) link {
  u32 from;
  u32 to;
};

inline constexpr u32 max_links = 64;  // in a step; also the most inputs that lie on chip
inline constexpr u32 max_page_words = 256;

INTERBLOCK_HOST_DEVICE constexpr u32 step_words(bool has_ports, u32 links) {
  return has_ports ? 2 + divide_up(links, 2U) : 1;
}

// A flow's cleared bytes, as 32-bit words: the ticket and each join's counter, on lines of their own, and then in the
// same pattern each join's marks. Writes near a counter slow its pollers.
inline constexpr u32 line_words = cache_line / sizeof(u32);

/// In a report, the element that a wait for a join has: this bit and the counter. A wait at a gate has the next bit and
/// the gate, and any other the mailbox.
inline constexpr u64 counter_element = u64{1} << 32;
inline constexpr u64 gate_element = u64{1} << 33;

/// When and where a task ran. Written only with INTERBLOCK_TRACE.
struct trace_record {
  u64 started;
  u64 ready;
  u64 finished;
  u64 epoch;
  u32 sm;
  u32 rank;
};

/// What a kernel knows of a dataflow.
struct flow_view {
  const u128* program;
  u128* mailboxes;
  u8* spill;
  trace_record* trace;
  u32 strands;
  u32 first_page_words;
  u32 counter_to_marks;
  u32 slot_bytes;    // shared memory for the slots
  u32 shared_bytes;  // for them and the largest page; in a band also for the gates and the porch, which follow
  u32 gates_at;      // in bytes from the slots
  u32 gates;         // 0 unless the launch has bands
  u32 ledger_bytes;
  bool overlaps;      // whether a launch may enter while the previous kernel runs
  const u8* ledgers;  // by block
};

}  // namespace interblock::detail
