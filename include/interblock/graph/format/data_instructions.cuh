// The instructions of a graph with arrays. They lie in pages, as graph/format/instructions.cuh describes.
//
//     instruction | counts | operand starts | operands | loads | awaits | signals | receives | sends
//
// The kernel asks for "operand i of those with this array and mode". So the operands are sorted by that *key*, and the
// *operand starts* have a byte for each key with the word at which its first operand lies, and one more for the end.
//
// An operand of a staged array lies in a *slot* in shared memory. It is filled and sent on in *moves* of up to 32 words
// of 4 or 8 bytes. Thread t takes word t % 32 of move t / 32, so the threads of a block share the moves without any
// search, whatever their lengths. The sends and then the receives lie backwards from the instruction's end, where a
// thread can find its first of each without reading the counts.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/format/use_mode.cuh>

namespace interblock::detail {

/// The `control` of such an instruction, beside `hidden` and `jumps`. Its `places` are [its bytes 16 | kind 16].
struct data_flag {
  enum : u32 {
    receives = 0x3F,  // how many moves come from mailboxes; all ones if they are more, or some have words of 4 bytes
    loads = 1U << 6,
    awaits = 1U << 7,
    remote_input = 1U << 8,
    remote_inputs = 3U << 8,  // at how many of the block's mbarriers it waits; all ones if they are more
    guarded = 1U << 10,       // the task depends on one that may cancel
    fills_page = 1U << 11,    // in a flow that streams: it is its strand's only one, and lies in the first page
    // A block of such a flow writes a jump behind its batch of pages, with its next strand as the id.
    ends_batch = 1U << 12,
    only_batch = 1U << 13,  // that batch has all its strands
    // In a list whose first pages have at most a word for each lane, and for a strand that lies within its first: its
    // last instruction has this flag and `signals`, and its jump has this flag. A block has room for two such pages.
    ends_small_strand = fills_page,

    one_send = 1U << 16,
    sends = 0xFFFU << 16,   // how many moves send its results on
    signals = 1U << 28,     // perhaps to no counter, at the end of a small strand
    hands_on = 1U << 29,    // the block's next task needs a barrier after this one's sends
    may_cancel = 1U << 30,  // as the task has declared
    // It may cancel, sends words of 4 bytes, or copies operands into their arrays' histories.
    slow_sends = 1U << 31,

    gathers = receives | loads | awaits,
  };
};

INTERBLOCK_HOST_DEVICE constexpr u32 instruction_bytes(const instruction& head) { return head.places >> 16; }
INTERBLOCK_HOST_DEVICE constexpr u32 instruction_length(const instruction& head) {
  return instruction_bytes(head) / sizeof(u128);
}

struct data_counts {
  u16 links_at;          // in links, from the start of the instruction
  u16 receives;          // moves from a mailbox
  u16 loads;             // moves of initial values from the array's home
  u8 awaits;             // links of a counter, and the count to wait for
  u8 signals;            // links of a counter to add 1 to
  u8 mbarriers;          // at which remote stores for this task arrive
  u8 remote_sends;       // the moves by remote stores in the strand so far, with those of this instruction
  u16 lag;               // in steps that go in bursts
  u8 operand_starts[4];  // and as many more as the graph's arrays need
};

inline constexpr u32 operand_starts_at = 2 * sizeof(u128) - sizeof data_counts::operand_starts;

INTERBLOCK_HOST_DEVICE constexpr u32 operand_key(u32 array, use_mode mode) {
  return array * use_modes + static_cast<u32>(mode);
}

/// The word of an instruction at which its operands start.
INTERBLOCK_HOST_DEVICE constexpr u32 operands_at(u32 arrays) {
  return divide_up<u32>(operand_starts_at + arrays * use_modes + 1, sizeof(u128));
}

/// Before this offset the slots have an `operand_place` of zeros.
inline constexpr u32 lowest_slot = sizeof(u128);

/// Behind the page, so that a block may look up any key in any instruction.
inline constexpr u32 page_slack = round_up<u32>(most_arrays * use_modes + 1, sizeof(u128));

/// All in elements. A contiguous array has a single column.
struct alignas(16) operand_place {
  u32 row;
  u32 rows;
  u32 column;  // in a contiguous array: the slot's offset in bytes, or 0 if the operand is used in place
  u32 columns;
};

struct alignas(8) move {
  static constexpr u32 most_words = 32;

  enum target : u32 { mailbox, home, own_slot, remote_slot };

  /// By target: the mailbox's first word; the offset in the array, in 4 bytes; the slot's offset; or
  /// [mbarrier 8 | block 4 | the slot's offset 20].
  u32 far;
  u32 near;  // [words 6 | target 2 | array 5 | has words of 8 bytes 1 | the slot's offset 18]

  static constexpr move make(target to, u32 far, u32 slot, u32 words, u32 payload_bytes, u32 array) {
    return {far, words << 26 | to << 24 | array << 19 | payload_bytes / 8 << 18 | slot};
  }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 words() const { return near >> 26; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 to() const { return near >> 24 & 3; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 array() const { return near >> 19 & 31; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE bool is_wide() const { return (near >> 18 & 1) != 0; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 bytes_before(u32 word) const { return word * (is_wide() ? 8 : 4); }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 slot() const { return near & 0x3FFFF; }
};

// The zeroed bytes of such a flow, as 32-bit words: a line with the ticket, a line with the *cancel word*, the *cancel
// step* and the *choice*, and the counters. The cancel word is 0, or the complement of [the earliest task that has
// cancelled 32 | its value 32]. The cancel step is 0, or in a flow that streams 1 more than that task's step.
inline constexpr u32 cancel_word_at = line_words;
inline constexpr u32 cancel_step_at = cancel_word_at + 2;
inline constexpr u32 choice_at = cancel_word_at + 4;
inline constexpr u32 first_data_counter = 2 * line_words;

/// Where an array lies in one launch. A contiguous array has no strides.
struct array_home {
  u8* start;
  u32 hash;           // as in the array's handle
  u32 row_stride;     // in elements
  u32 column_stride;  // likewise
};

/// What the simulator's checker needs to know of an array. It stays in the host's memory.
struct array_note {
  const char* name;
  usize element_bytes;
  usize alignment;  // any run of so many bytes has one that is no padding
  u32 rows;
  u32 columns;
  bool is_matrix;
  bool is_written;
};

/// Which program a launch runs.
enum class program_choice : u32 {
  open,  // the blocks have lanes, and are to find out whether all of them run
  list,
  paths,
};

/// What a kernel knows of a graph's arrays.
struct arrays_view {
  const array_note* notes;
  u32 count;
  u32 operands_at;  // in an instruction, in words
  u32 are_aligned;  // whether all staged arrays start at multiples of 8 bytes
  program_choice program;
  // For a launch whose choice is open: the list, as in a `flow_view`.
  const u128* list;
  u32 list_strands;
  u32 list_first_page_words;
  array_home homes[most_arrays];
};

}  // namespace interblock::detail
