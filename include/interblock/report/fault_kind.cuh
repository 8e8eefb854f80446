// The kinds of fault that a report tells apart.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock {

/// Why a launch failed.
enum class fault_kind : detail::u8 {
  stalled = 1,        ///< a wait gave up
  unfinished_task,    ///< a block skipped `wait`, `finish` or its loop of tasks, or left that loop early
  out_of_range,       ///< an index was past the end of its object
  written_twice,      ///< a cell was filled twice in one launch, or in one round
  too_many_arrivals,  ///< more groups arrived at a counter than were expected
  out_of_turn,        ///< a group passed on or skipped a turn that it did not have
  missing_warps,      ///< a group of warps reaches past the last whole warp of its block, or warp roles do not fill it
  bad_shape,          ///< the launch's grid or clusters are not those of its `roles` or `cluster_shared`
  not_resident,       ///< an object needs all blocks at once, but the launch does not promise that
  bad_team,           ///< a group joined a team, or made a call on it, against the rules
  bad_job,            ///< a group left a loop of phases early, or gave other numbers than the rest
  bad_channel,        ///< a group opened an end of a channel, or made a call on it, against the rules
  bad_queue,          ///< a group left a work queue's loop early, or produced for it against the rules
  overflow,           ///< a work queue was full
  too_little_shared,  ///< the launch has less dynamic shared memory than its dataflow or its roles need
  overlap,            ///< two launches used the workspace at once
  foreign_workspace,  ///< the bytes were overwritten, or used with another layout
  too_many_blocks,    ///< the grid has more blocks than a rank can count
  not_reset,          ///< an earlier launch failed, and `reset` was not called
  partial_group,      ///< a call was made for a group of which some threads had returned, or with a thread's own memory
  second_loop,        ///< a group ran a second loop over a dispenser of tickets, or over a job of phases
  silent_pe,          ///< another PE gave no sign of life for the limit
  bad_pe,             ///< a call named a PE that does not exist, or the PEs did not make the same calls
};

}  // namespace interblock
