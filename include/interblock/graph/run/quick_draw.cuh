// A fast path from one small strand of a list to the next.
//
// The general way has the block wait in turn for the last task's fence, the ticket, the page and the next task's
// counters. Here the first warp makes those three trips by itself, while the last warp is in the fence. The new page
// goes beside the old one, which that warp still reads.
//
// The ticket is drawn only once the task has finished. A strand that was drawn earlier could be stuck behind a long
// task, which on uneven graphs costs as much as the trips do.
#pragma once

#include <interblock/graph/run/data_links.cuh>

namespace interblock::detail {

/// The calls come in the order `start`, `fetch`, with the rest of `publish` between them.
class quick_draw {
 public:
  /// Whether a block may go on in this way from an instruction with this `control`. Only a list has the flag.
  [[nodiscard]] static INTERBLOCK_DEVICE bool applies(control_word control, const quick_share& mine,
                                                      const flow_view& flow, const arrays_view& arrays) {
    if (!control.has(data_flag::ends_small_strand)) return false;
    return (mine.warps != 0) & (arrays.program == program_choice::open || !has_block_per_strand(flow));
  }

  /// The half of the block's `page` that the instruction `at` is not in.
  [[nodiscard]] static INTERBLOCK_DEVICE instruction* other_half(const program_pages& list, instruction* page,
                                                                 const instruction* at) {
    return page + (at < page + list.first_page_words ? list.first_page_words : 0);
  }

  /// Sends for a ticket, and does not wait for it. Without the barrier, ptxas would leave the first warp's lanes apart.
  INTERBLOCK_DEVICE void start(const block_group& block, const program_pages& list, u32 last_task) {
    const launch_view& launch = access::view(block);
    chaos_delay(launch.epoch, last_task);
    if (launch.thread == 0) ticket_ = platform::fetch_increment_relaxed(launch.zeroed<u32>(list.zeroed_at));  // no data
    block.sync();
  }

  /// The first warp fetches the strand's page, or writes a jump to `nobody` if no strand is left. Ends with a barrier
  /// of the warp.
  INTERBLOCK_DEVICE void fetch(const block_group& block, const program_pages& list, instruction* into) const {
    const u32 lane = access::view(block).thread;
    const u32 strand = __shfl_sync(all_lanes, ticket_, 0);
    const bool has_word = lane < list.first_page_words;
    instruction word = jump_to(nobody, 0);
    if (has_word & (strand < list.strands)) {
      word = reinterpret_cast<const instruction*>(list.program)[strand * list.first_page_words + lane];
      prefetch_later_page(block, list, strand);
    }
    if (has_word) into[lane] = word;
    __syncwarp();
  }

 private:
  u32 ticket_ = 0;  // in the first thread
};

}  // namespace interblock::detail
