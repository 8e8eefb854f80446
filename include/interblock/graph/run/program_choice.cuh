// How the blocks of a launch on lanes find out whether all of them run.
//
// Lanes wait for each other, so they are safe only once every block has started. The block with the last rank knows
// that this is so, and chooses the lanes. A block that does not hear from it soon chooses the list, which finishes on
// any number of blocks. The first choice to reach the word holds for all, and no task starts before it. So the launch
// need not be cooperative, and finishes on a GPU that has room for only one of its blocks.
#pragma once

#include <interblock/graph/format/data_instructions.cuh>
#include <interblock/graph/run/flow_entry.cuh>

namespace interblock::detail {

/// The program that the block runs.
INTERBLOCK_DEVICE program_choice& chosen_program() {
  __shared__ program_choice chosen;
  return chosen;
}

/// One thread of each block calls it. Relaxed: the word carries no data.
[[nodiscard]] INTERBLOCK_DEVICE program_choice choose_program(const block_group& block, const flow_view& flow) {
  constexpr u32 patience = 20'000;  // nanoseconds; on an idle GPU the blocks start within a tenth of that
  const launch_view& launch = access::view(block);
  u64* word = launch.zeroed<u64>(flow.zeroed_at + choice_at * sizeof(u32));
  const bool is_last = launch.rank + 1 == blocks_in_grid();
  chaos_delay(launch.epoch, 0);
  platform::stopwatch watch;
  INTERBLOCK_NO_UNROLL
  for (u32 waited = 0; !is_last && waited < patience; waited += watch.rest(patience - waited, 0)) {
    if (const u64 seen = platform::load_relaxed(word); seen != 0) return static_cast<program_choice>(seen);
  }
  const auto mine = static_cast<u64>(is_last ? program_choice::paths : program_choice::list);
  const u64 seen = platform::compare_exchange_relaxed(word, 0, mine);
  return static_cast<program_choice>(seen == 0 ? mine : seen);
}

/// The `Pages` of graph/run/strand_pages.cuh.
struct program_pages {
  const u128* program;
  u32 strands;
  u32 first_page_words;
  usize zeroed_at;
  bool is_by_rank;
};

INTERBLOCK_DEVICE bool has_block_per_strand(const program_pages& pages) { return pages.is_by_rank; }

INTERBLOCK_DEVICE program_pages list_pages(const flow_view& flow, const arrays_view& arrays) {
  return {arrays.list, arrays.list_strands, arrays.list_first_page_words, flow.zeroed_at, false};
}

/// A block that has fallen back on the list has not fetched the strand of its rank, and so draws all its strands.
INTERBLOCK_DEVICE program_pages chosen_pages(const flow_view& flow, const arrays_view& arrays) {
  if (arrays.program == program_choice::open && chosen_program() == program_choice::list)
    return list_pages(flow, arrays);
  return {flow.program, flow.strands, flow.first_page_words, flow.zeroed_at, has_block_per_strand(flow)};
}

}  // namespace interblock::detail
