// The words in which a report describes the faults of dataflows.
//
// The fault log holds only numbers, and the layers below know nothing of graphs. So this file registers an interpreter,
// which turns each code of graph/format/flow_fault.cuh into a sentence.
#pragma once

#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

/// A wait for a mailbox, a join or a remote input needs the plan, and gets its words in graph/detail/flow_report.hpp.
inline void explain_flow(flow_fault code, fault_record& record) {
  fault& f = record.what;
  if (code == flow_fault::past_the_inputs) f.object = "inputs";
  if (code == flow_fault::unfinished)
    record.say("skipped wait or finish, skipped the loop of tasks or left it early, or ran it twice. All threads call ",
               "finish, and either all call wait(block) or only smaller groups wait. ",
               "A graph with arrays can stop early, by cancel");
  if (code == flow_fault::other_enter) record.say("runs the loop of tasks, but did not enter by enter(flow)");
  if (code == flow_fault::mixed_loops)
    record.say("runs another form of the loop of tasks than some other block. Use for_each in all blocks, or in none");
  if (code == flow_fault::late_output) record.say("called output after finish");
  if (code == flow_fault::undeclared_cancel)
    record.say("called cancel after finish, or was not added with interblock::may_cancel");
  if (code == flow_fault::slow_reader) record.say("waits for a block that takes its outputs to catch up");
  if (code == flow_fault::slow_step)
    f.element == 0 ? record.say("waits for all blocks to start, but the grid may not fit at once")
                   : record.say("waits for all blocks to finish step ", f.element - 1);
  if (code == flow_fault::slow_burst) record.say("waits for the slowest block to catch up");
  if (code == flow_fault::may_cancel_step)
    record.say("waits for the tasks of step ", f.element - 1, " that may cancel");
  if (code != flow_fault::missing_step) return;
  f.expected_task = static_cast<int>(f.element);
  record.say("waits for step ", f.wanted, " of task ", f.element);
}
inline const interpreter flow_interpreter{flow_fault::unfinished, explain_flow};

}  // namespace interblock::detail
