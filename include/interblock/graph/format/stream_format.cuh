// The format in which the host hands a streaming dataflow to its blocks.
//
// All tasks lie in one order, which is cut into strands. A block takes consecutive strands, and goes through their
// tasks again and again. Each time through is a *pass*. Tasks further down the graph must run behind those that feed
// them, so each task has a *lag*: in pass p it runs its step p - lag.
//
// A trip to L2 and a fence for each step would cost more than a small task does. So passes go in *bursts*. A task gets
// its inputs for all passes of a burst, runs those steps, and sends their outputs, before the block goes on to the next
// task. Every wait is for an earlier burst, or for an earlier task of the same burst, so the earliest unfinished task
// of all never waits.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

inline constexpr u32 most_stream_slots = 0xFFFF;  // for the messages of one pass of a block

/// A *chunk* has so many passes, and starts at a multiple of that number. A thread sends or fetches its words of a
/// whole chunk at once, so that those accesses are in flight together.
inline constexpr u32 chunk_passes = 8;

/// A *ring* holds a task's outputs of the last few passes in device memory, as tagged words. The tag is 1 more than the
/// pass, since a launch starts with the ring zeroed. A ring has room for whole bursts, and for whole chunks.
struct stream_ring {
  u32 start;  // in words, from the start of all rings
  u32 mask;   // 1 less than the ring's slots, which are a power of two; 0 where a task has no ring
};

/// The part of a task's row that a block holds in registers while it runs the task.
struct alignas(16) stream_head {
  u32 id;
  u32 lag;
  u32 inputs_at;  // in bytes, from the start of a pass's slots in shared memory
  u32 output_at;  // likewise
  stream_ring ring;
  u32 counts;       // [inputs 16 | those of them that come through rings 16]
  u32 first_input;  // in the table of inputs

  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 inputs() const { return counts >> 16; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 ring_inputs() const { return counts & 0xFFFF; }
};

/// A row of the table of tasks, which is in the order in which the tasks run.
struct stream_task {
  stream_head head;
  u32 word;           // the user's
  u32 kind;           // likewise
  u32 longest_delay;  // of its inputs; from this step on the task needs no initial value
  u32 mailbox;        // for its last output, or `nobody` if the task is not kept
};

/// The part of an input's row that a thread needs to fetch the message.
struct alignas(16) stream_link {
  stream_ring from;
  u32 age;   // how many passes ago the message was sent
  u32 slot;  // in shared memory, among the slots of the pass
};

/// A row of the table of inputs. A task's inputs that come through rings stand before its other inputs.
struct stream_input {
  stream_link link;
  u32 delay;
  u32 initial;  // the index of its initial value, or `nobody` for zeros
  u32 task;     // the producer, for reports
  u32 strand;   // of the producer, for reports
};

/// A row of the table of strands. A strand's tasks and readers end where those of the next row start.
struct stream_strand {
  u32 first_task;
  u32 first_reader;  // in `stream_view::readers`
  u32 least_lag;     // of its tasks
  u32 most_lag;
};

/// A flow's zeroed bytes start with each strand's count of finished passes, and the rings follow. Each count has a
/// sector of so many 32-bit words to itself.
inline constexpr u32 progress_words = 8;

/// The bytes of all those counts.
INTERBLOCK_HOST_DEVICE constexpr usize progress_bytes(u32 strands) {
  return round_up<usize>(usize{strands} * progress_words * sizeof(u32), cache_line);
}

/// What a kernel knows of a streaming dataflow.
struct stream_view {
  const stream_task* tasks;  // with one more row at the end
  const stream_input* inputs;
  const stream_strand* strand_table;  // with one more row at the end
  const u32* readers;                 // for each strand, the other strands that read its rings
  const u64* initial;                 // the initial values, in pieces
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
