// What the encoder of a dataflow is given, and the *program* that it makes of a plan.
//
// A program is plain host data. Its owner copies the instructions to the device, allocates what the program asks for,
// and keeps the remaining tables, with which a report can turn a mailbox or a counter back into a task.
#pragma once

#include <interblock/core/detail/pieces.cuh>
#include <interblock/graph/encode/joins.hpp>

namespace interblock::detail {

/// All that the host needs to know of a dataflow's type.
struct message_shape {
  usize bytes;  // 0 where edges only order
  usize alignment;
  bool ordered;
};

struct device_limits {
  usize shared_bytes;  // the most that a block can have
  usize cache_bytes;   // of L2
};

/// What an encoded graph of either kind needs on the device.
struct flow_needs {
  usize message_bytes = 0;
  u32 tasks = 0;
  large_vector<u32> kept;    // the tasks that have the first mailboxes, in rising order
  usize mailboxes = 0;       // they are the first of the flow's persistent bytes
  usize overflow_bytes = 0;  // the rest of the persistent bytes
  usize zeroed_bytes = 0;
  usize shared_bytes = 0;  // of each block
  bool residency = false;  // whether all blocks of a launch must run at once
};

/// graph/format/instructions.cuh has the format, and its `flow_view` explains the members of the same names.
struct program {
  flow_needs needs;
  zeroed_vector<u128> words;  // the pages of instructions
  u32 first_page_words = 0;
  u32 slot_bytes = 0;
  u32 mbarriers_at = 0;
  large_vector<u8> pending;  // empty unless the program is for implicit clusters
  u32 pending_bytes = 0;
  join_table<> joins;
  large_vector<u32> mailbox_senders;  // by mailbox: the task that fills it
  node_lists mbarrier_senders;        // by strand: for each of its mbarriers, the task whose output arrives there
};

/// A block's shared memory has the slots and then the page. In an implicit cluster the counts of sent messages, the
/// mbarriers and the entry slot follow. The owner refuses a program whose size does not fit into a block.
inline void lay_out_shared_memory(program& made, usize slot_bytes, u32 page_words, usize slack) {
  const u32 mbarriers = made.mbarrier_senders.longest();
  const usize page_at = round_up(slot_bytes, sizeof(u128));
  const usize at = page_at + page_words * sizeof(u128) + (mbarriers == 0 ? 0 : sent_count_bytes);
  const usize end = round_up(at + mbarriers * sizeof(u64), sizeof(u128)) + (mbarriers == 0 ? 0 : sizeof(entry_slot));
  made.slot_bytes = static_cast<u32>(page_at);
  made.mbarriers_at = static_cast<u32>(at);
  made.needs.shared_bytes = slack + end;
}

/// A block that leaves its cluster early must know what it still has to send and to receive. So each block gets a row
/// with a `pending_sends` and the `routes` of its strand. The blocks that only fill the last cluster have rows of
/// zeros.
template <class = on_use>
void write_pending_sends(program& made, const std::vector<std::vector<route>>& routes, u32 cluster_blocks) {
  usize most = 0;
  for (const std::vector<route>& own : routes) most = std::max(most, own.size());
  made.pending_bytes = static_cast<u32>(sizeof(pending_sends) + most * sizeof(route));
  made.pending.resize(round_up<usize>(routes.size(), cluster_blocks) * made.pending_bytes);
  for (u32 strand = 0; strand < routes.size(); ++strand) {
    const std::vector<route>& own = routes[strand];
    auto* row = reinterpret_cast<pending_sends*>(&made.pending[usize{strand} * made.pending_bytes]);
    row->receives = static_cast<u8>(made.mbarrier_senders[strand].size());
    row->sends = static_cast<u8>(own.size());
    std::copy(own.begin(), own.end(), reinterpret_cast<route*>(row + 1));
  }
}

}  // namespace interblock::detail
