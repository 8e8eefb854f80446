// The fault codes of dataflows. graph/detail/messages.hpp and graph/detail/flow_report.hpp put them into words.
#pragma once

#include <interblock/report/detail/fault_log.cuh>

namespace interblock::detail {

enum class flow_fault : u32 {
  empty_mailbox = first_code("dataflow"),  // the element is the mailbox
  open_join,                               // the element is the join's counter, and `expected` the first missing mark
  no_remote_input,                         // the element is the number of the block's mbarrier
  missing_step,                            // in a streaming dataflow: the element is the task, and `wanted` its step
  slow_reader,                             // likewise: another block has yet to read what would be overwritten
  unfinished,                              // the element is the task
  past_the_inputs,
  other_enter,
  no_operand,         // the element is the number asked for, `wanted` how many there are, and `seen` their key
  undeclared_cancel,  // by a task that has not declared it
  slow_step,          // the block waits for all blocks to finish so many steps as the element says
  may_cancel_step,    // the block waits to learn whether the step in the element is to run
  late_output,        // the element is the task
  slow_burst,         // as `slow_step`, but the element counts passes
  mixed_loops,        // some blocks go in bursts, and others do not
};

}  // namespace interblock::detail
