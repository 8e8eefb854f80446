// How a block gets from page to page of a strand, and from strand to strand.
//
// The threads of a block share that work, so a block that has lost a thread ends here. It would otherwise go on with
// what is left of its last page, and for ever. That thread has failed the launch, and so the block logs nothing.
//
// `Pages` is a `flow_view`, or a struct with the few of its members that these functions use.
#pragma once

#include <interblock/graph/run/flow_entry.cuh>

namespace interblock::detail {

/// Ends with a barrier. The barrier after the fetch of a page lies between this read of `spare` and the next write.
template <class Pages>
[[nodiscard]] INTERBLOCK_DEVICE u32 draw_strand(const block_group& block, const Pages& flow, u32 last_task) {
  if (block.thread_rank() == 0) {
    const launch_view& launch = access::view(block);
    chaos_delay(launch.epoch, last_task);
    this_block().spare = platform::fetch_add_relaxed(launch.zeroed<u32>(flow.zeroed_at), 1);  // carries no data
  }
  sync_or_end(block);
  return this_block().spare;
}

/// A large flow's messages push its program out of L2. So each strand fetches the page of a later strand back, unless
/// strands are so long that a miss hardly counts.
template <class Pages>
INTERBLOCK_DEVICE void prefetch_later_page(const block_group& block, const Pages& flow, u32 strand) {
  constexpr u32 lead = 2048;
  constexpr u32 most_words = 32;
  const u32 words = flow.first_page_words;
  const auto word = static_cast<u32>(block.thread_rank());
  if (flow.strands - strand > lead && word < words && words <= most_words)
    platform::prefetch(flow.program + ((strand + lead) * words + word));
}

/// Fetches the page that the jump `at` leads to, or the first page of the block's next strand if there is one, and
/// sets `at` to its start.
template <class Pages>
INTERBLOCK_DEVICE bool turn_page(const block_group& block, const Pages& flow, u32 last_task, instruction* page,
                                 const instruction*& at) {
  u32 start = at->id;
  u32 words = at->word;
  if (words != 0) {
    sync_or_end(block);  // no thread still reads the old page; below, the ticket's barrier sees to that
  } else {
    const u32 strand = has_block_per_strand(flow) ? nobody : draw_strand(block, flow, last_task);
    if (strand >= flow.strands) return false;
    words = flow.first_page_words;
    start = strand * words;
    if (fast_paths) prefetch_later_page(block, flow, strand);
  }
  fetch_page(flow, start, words, page, block.thread_rank());
  block.sync();
  at = page;
  return true;
}

/// With INTERBLOCK_TRACE, the group's first thread records that a task has come to this `moment`, in the
/// trace's record number `index`.
template <class Group>
INTERBLOCK_DEVICE void trace_task([[maybe_unused]] const Group& group, [[maybe_unused]] const flow_view& flow,
                                  [[maybe_unused]] u32 index, [[maybe_unused]] u64 trace_record::* moment,
                                  [[maybe_unused]] u32 step = 0) {
#if defined(INTERBLOCK_TRACE)
  if (group.thread_rank() != 0) return;
  trace_record& record = flow.trace[index];
  record.*moment = platform::nanoseconds();
  if (moment != &trace_record::finished) return;
  record.epoch = static_cast<u32>(access::view(group).epoch);
  record.sm = platform::sm_id();
  record.rank = access::view(group).rank;
  record.step = step;
#endif
}

}  // namespace interblock::detail
