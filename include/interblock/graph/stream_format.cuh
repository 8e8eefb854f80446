// The format in which the host hands a streaming dataflow to its blocks.
//
// All tasks lie in one order, which is cut into strands. A block takes a run of strands, and goes through their tasks
// again and again. In *pass* p it runs each task's step p - lag. Every wait is for an earlier pass, or for an earlier
// task of the same pass, so the earliest unfinished task of all never waits.
#pragma once

#include <interblock/core/workspace_ref.cuh>

namespace interblock::detail {

struct alignas(16) stream_task {
  u32 id;
  u32 word;
  u32 lag;
  u32 shape;  // [inputs 16 | kind 16]

  u32 first_input;  // in the flow's links and origins, where those that come through a ring are first
  u32 ring_inputs;
  u32 input_bytes;  // from the start of the slots, as is the next
  u32 output_bytes;

  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 kind() const { return shape & 0xFFFF; }
  [[nodiscard]] INTERBLOCK_HOST_DEVICE u32 inputs() const { return shape >> 16; }
};

/// A task's outputs of the last few passes, as tagged words. The tag is 1 more than the pass.
struct alignas(8) stream_ring {
  u32 start;  // in words
  u32 mask;   // 1 less than its slots; 0 where a task has no ring
};

struct alignas(16) stream_link {
  stream_ring from;
  u32 age;  // in passes
  u32 to;   // in bytes, from the start of the slots
};

/// What only the first steps, and reports, need to know of an input.
struct stream_origin {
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

/// A flow's cleared bytes start with each strand's count of finished passes, on a sector of its own.
inline constexpr u32 progress_words = 8;

INTERBLOCK_HOST_DEVICE constexpr usize progress_bytes(u32 strands) {
  return round_up<usize>(usize{strands} * progress_words * sizeof(u32), cache_line);
}

/// What a kernel knows of a streaming dataflow.
struct stream_view {
  const stream_task* tasks;
  const stream_ring* rings;  // by task, as are the next
  const u32* mailbox_of;     // `nobody` unless it is kept
  const stream_link* links;
  const stream_origin* origins;
  const stream_strand* strand_table;  // with one more at the end
  const u32* readers;
  const u64* initial;  // in pieces
  u32* pulse;
  u128* mailboxes;
  u32 strands;
  u32 period;         // a block compares its progress with its readers' once in this many passes
  u32 longest_delay;  // of any edge
  u32 shared_bytes;
  u32 steps;
};

}  // namespace interblock::detail
