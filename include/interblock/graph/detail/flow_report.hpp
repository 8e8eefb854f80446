// Restates the fault records of a dataflow in terms of its graph.
//
// A block knows only the mailbox, the counter or the mbarrier at which it waits, but a user wants to know the tasks.
// The program's tables say which task should have filled each of those. The plan then gives the strands of both tasks,
// from which the diagnosis can tell the wait that causes the trouble from those that are queued behind it.
#pragma once

#include <interblock/graph/encode/program.hpp>
#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

/// Restates a wait that gave up. Any other fault already names its task.
template <class = on_use>
void interpret_flow(const planned& chosen, const program& encoded, fault_record& found) {
  fault& f = found.what;
  if (f.kind != fault_kind::stalled) return;
  const topology& shape = chosen.shape;
  found.actor = chosen.cut.strand_of[shape.node_of(f.task.value_or(0))];
  if (f.task >= first_join) f.task.reset();  // the block was passing a join on, between two tasks
  f.expected_rank.reset();
  found.source.clear();

  u32 source = nobody;  // the node that should have sent or signalled
  if (flow_fault{found.code} == flow_fault::open_join) {
    const u32 join = encoded.joins.join_at(static_cast<u32>(f.element));
    if (found.expected != nobody) source = encoded.joins.member_at(join, found.expected);
    f.element = static_cast<u64>(shape.id_of(join));
    found.say("waits for ", node_name(shape.id_of(join)), " (wanted ", f.wanted, " strands, saw ", f.seen, ")");
  } else if (flow_fault{found.code} == flow_fault::no_remote_input) {
    f.element = source = encoded.mbarrier_senders[found.actor].first[static_cast<u32>(f.element)];
    found.say("waits for an input");
  } else {
    f.element = source = encoded.mailbox_senders[f.element];
    // An instruction also receives for the batched tasks behind it, so a later task may be the one that needs the
    // input.
    const node_range strand = chosen.cut.strands[found.actor];
    const auto needs_it = [&](u32 at) { return std::count(shape.inputs(at).begin(), shape.inputs(at).end(), source); };
    const u32* waiter = std::find(strand.begin(), strand.end(), static_cast<u32>(f.task.value_or(0)));
    if (const u32* at = std::find_if(waiter, strand.end(), needs_it); at != strand.end()) f.task = shape.id_of(*at);
    found.waits_for_epoch("an input");
  }
  found.blocker = source == nobody ? nobody : chosen.cut.strand_of[source];
  if (source == nobody) return;
  if (!shape.is_join(source)) f.expected_task = static_cast<int>(source);
  found.source = concat(node_name(shape.id_of(source)), " in strand ", found.blocker);
}

}  // namespace interblock::detail
