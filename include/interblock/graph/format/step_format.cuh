// What a kernel knows of a graph with arrays that runs step after step.
//
// The instructions are those of graph/format/data_instructions.cuh, and serve every step. Each time through them is a
// *pass*. The mailboxes and the counters exist `depth` times, as a *ring*, and pass p uses the set p % depth. A link
// that leads d passes back holds its place less d sets. Added to the start of the pass's own set, that is negative just
// if the link leads into the ring's previous *lap*.
//
// The passes are grouped into *periods*. A block starts a period only when all blocks have finished the last but one.
// So `depth` is two periods and the furthest that a link leads back.
//
// As a rule, pass p runs step p. But a graph without feedback may go in *bursts*, as graph/format/stream_format.cuh
// describes: a task runs several passes in a row, and in pass p its step p - lag. Each pass of a burst has slots of its
// own. Such a program has only moves for links, and its periods and its ring have whole bursts.
//
// A block has a *batch* of first pages in shared memory, side by side. The jump in a first page has as its `places` the
// words from there to the page's end.
//
// An array that is used in place and read with a delay has a *history*, which is a ring of copies with a depth of its
// own. In a graph with histories each instruction has a byte for each operand, behind the operands. For a read it is
// the delay. For a write it is 1 if the operand is to be copied into the history.
#pragma once

#include <interblock/graph/format/data_instructions.cuh>

namespace interblock::detail {

/// A mailbox that the first steps read before any task has written it. It is filled from the array's home.
struct initial_version {
  u32 mailbox;  // its first word
  u32 home;     // the offset in the array, in 4 bytes
  u32 words;
  u8 array;
  u8 payload_bytes;
  u8 steps;  // for how many steps before the first
};

struct array_history {
  u8* start;  // null if the array has none
  u64 bytes;  // from one copy to the next
  u32 lead;   // the leading dimension of a copy, in elements
  u32 rows;
  u32 columns;
  u32 element_bytes;
  u32 is_matrix;
  u32 depth;           // two periods, and the longest delay with which the array is read
  u32 initial_copies;  // how many, from the ring's end backwards, start with the values in the home
};

// Behind the ring of counters, each on a line: the blocks' arrivals at the ends of four periods, and at the start.
inline constexpr u32 period_counters = 4;
inline constexpr u32 traced_steps = 8;  // the latest, of which a trace has records
inline constexpr u32 longest_data_burst = 8;

/// A report of a wait has the number of blocks, and this bit if the launch goes in bursts.
inline constexpr u32 placed_in_bursts = 1U << 30;

struct steps_view {
  u32 steps;
  u32 longest_delay;  // of a read or an edge
  u32 most_lag;       // of a task
  u32 burst;          // in passes, as are the period and the depth
  u32 pass_bytes;     // of shared memory, for the slots of one pass
  u32 period;
  u32 depth;
  u32 mailbox_words;  // in one set
  u32 counter_words;  // likewise
  u32 tasks;
  u32 batch_words;  // how much of shared memory has first pages; a jump follows, and then any further page
  u32 initial_count;
  const initial_version* initial;
  link cancels;   // waits for the previous step's tasks that may cancel; its count is 0 if there are none
  u32 histories;  // a bit for each array that has one
};

using array_histories = array_history[most_arrays];

}  // namespace interblock::detail
