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
  std::vector<u32> kept;     // the tasks that have the first mailboxes, in rising order
  usize mailboxes = 0;       // they are the first of the flow's persistent bytes
  usize overflow_bytes = 0;  // the rest of the persistent bytes
  usize zeroed_bytes = 0;
  usize shared_bytes = 0;  // of each block
  bool residency = false;  // whether all blocks of a launch must run at once
};

/// graph/format/instructions.cuh has the format, and its `flow_view` explains the members of the same names.
struct program {
  flow_needs needs;
  std::vector<u128> words;  // the pages of instructions
  u32 first_page_words = 0;
  u32 slot_bytes = 0;
  u32 mbarriers_at = 0;
  std::vector<u8> pending;  // empty unless the program is for implicit clusters
  u32 pending_bytes = 0;
  join_table<> joins;
  std::vector<u32> mailbox_senders;  // by mailbox: the task that fills it
  node_lists mbarrier_senders;       // by strand: for each of its mbarriers, the task whose output arrives there
};

}  // namespace interblock::detail
