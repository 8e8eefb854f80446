// The format in which the host hands a streaming dataflow to its blocks.
//
// All tasks lie in one order, which is cut into strands. A block takes a run of strands, and goes through their tasks
// again and again. In *pass* p it runs each task's step p - lag. Passes go in *bursts*: a task gets its inputs for all
// passes of a burst, runs those steps, and sends their outputs, before the next task has its *turn*. Every wait is for
// an earlier burst, or for an earlier task of the same burst, so the earliest unfinished task of all never waits.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

inline constexpr u32 most_stream_slots = 0xFFFF;

/// A thread sends or fetches its words of so many passes at once.
inline constexpr u32 run_passes = 8;

/// A task's outputs of the last few passes, as tagged words. The tag is 1 more than the pass. It has room for whole
/// bursts, and whole runs.
struct stream_ring {
  u32 start;  // in words
  u32 mask;   // 1 less than its slots; 0 where a task has no ring
};

/// What a block holds in registers while it runs a task.
struct alignas(16) stream_head {
  u32 id;
  u32 lag;
  u32 inputs_at;  // in bytes, from the start of a pass's slots, as is the next
  u32 output_at;
  stream_ring ring;
  u32 counts;  // [inputs 16 | those of them that come through rings 16]
  u32 first_input;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 inputs() const { return counts >> 16; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 ring_inputs() const { return counts & 0xFFFF; }
};

struct stream_task {
  stream_head head;
  u32 word;
  u32 kind;
  u32 longest_delay;
  u32 mailbox;  // `nobody` unless it is kept
};

struct alignas(16) stream_link {
  stream_ring from;
  u32 age;  // in passes
  u32 slot;
};

/// A task's inputs that come through rings stand before its others.
struct stream_input {
  stream_link link;
  u32 delay;
  u32 initial;  // its place among the initial values, or `nobody` for zeros
  u32 task;
  u32 strand;
};

struct stream_strand {
  u32 first_task;
  u32 first_reader;  // in the flow's list of the strands that read each strand's rings
  u32 least_lag;
  u32 most_lag;
};

/// A flow's zeroed bytes start with each strand's count of finished passes, on a sector of its own.
inline constexpr u32 progress_words = 8;

INTERBLOCK_HOST_DEVICE constexpr usize progress_bytes(u32 strands) {
  return round_up<usize>(usize{strands} * progress_words * sizeof(u32), cache_line);
}

/// What a kernel knows of a streaming dataflow.
struct stream_view {
  const stream_task* tasks;  // with one more at the end, as has the table of strands
  const stream_input* inputs;
  const stream_strand* strand_table;
  const u32* readers;
  const u64* initial;  // in pieces
  u128* mailboxes;
  usize zeroed_at;  // in a scratch copy of the workspace
  u32 object;       // the flow's place in the workspace's layout
  u32 strands;
  u32 period;      // a block compares its progress with its readers' once in this many passes: a power of two
  u32 burst;       // in passes: a power of two, and at most a period
  u32 pass_bytes;  // of shared memory, for the slots of each pass of a burst
  u32 shared_bytes;
  u32 steps;
};

}  // namespace interblock::detail
