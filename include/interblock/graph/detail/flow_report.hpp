// Restates a dataflow's log records in terms of its graph: the log has mailboxes and counters, a report has tasks.
#pragma once

#include <interblock/graph/encode/encoder.hpp>
#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

/// The task at or after `waiter` in its strand that takes `source` as an input: a step also receives for its riders.
template <class = on_use>
int consumer_in_strand(const planned& chosen, u32 source, u32 waiter) {
  const node_range strand = chosen.cut.strands[chosen.cut.strand_of[waiter]];
  const u32* consumer = std::find_if(std::find(strand.begin(), strand.end(), waiter), strand.end(), [&](u32 node) {
    return std::count(chosen.shape.inputs(node).begin(), chosen.shape.inputs(node).end(), source) != 0;
  });
  return static_cast<int>(consumer != strand.end() ? *consumer : waiter);
}

template <class = on_use>
void interpret_flow(const planned& chosen, const program& encoded, fault_record& found) {
  fault& f = found.what;
  if (f.kind != fault_kind::stalled) return;
  const topology& shape = chosen.shape;
  found.actor = chosen.cut.strand_of[shape.node_of(f.task.value_or(0))];
  if (f.task >= first_join) f.task.reset();  // the block was passing a join on, between tasks
  f.expected_rank.reset();
  found.source.clear();

  u32 source = nobody;
  if (flow_fault{found.code} == flow_fault::open_join) {
    const u32 join = encoded.joins.join_at(static_cast<u32>(f.element));
    if (found.expected != nobody) source = encoded.joins.member_at(join, found.expected);
    f.element = static_cast<u64>(shape.id_of(join));
    found.say("waits for ", node_name(shape.id_of(join)), " (wanted ", f.wanted, " strands, saw ", f.seen, ")");
  } else if (flow_fault{found.code} == flow_fault::no_remote_input) {
    f.element = source = encoded.gates[found.actor].first[static_cast<u32>(f.element)];
    found.say("waits for an input");
  } else {
    f.element = source = encoded.senders[f.element];
    f.task = consumer_in_strand(chosen, source, static_cast<u32>(f.task.value_or(0)));
    found.waits_for_epoch("an input");
  }
  found.blocker = source == nobody ? nobody : chosen.cut.strand_of[source];
  if (source == nobody) return;
  if (!shape.is_join(source)) f.expected_task = static_cast<int>(source);
  found.source = concat(node_name(shape.id_of(source)), " in strand ", found.blocker);
}

}  // namespace interblock::detail
