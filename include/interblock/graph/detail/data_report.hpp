// Restates the fault records of a graph with arrays, as graph/detail/flow_report.hpp does for one with messages.
#pragma once

#include <interblock/graph/encode/data_encoder.hpp>
#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

/// The node of the last entry that starts at or before `word`.
template <class = on_use>
u32 node_at(const std::vector<std::pair<u32, u32>>& starts, u64 word) {
  return std::prev(std::upper_bound(starts.begin(), starts.end(), std::pair{static_cast<u32>(word), nobody}))->second;
}

template <class = on_use>
void interpret_data_flow(const planned& chosen, const schedule& cut, const data_program& encoded, fault_record& found) {
  fault& f = found.what;
  const flow_fault code{found.code};
  if (code == flow_fault::no_operand && f.kind == fault_kind::out_of_range) {
    constexpr const char* verbs[] = {"reads", "writes", "updates"};
    found.say("asked for operand ", static_cast<std::int16_t>(f.element), " of those that it ",
              verbs[f.seen % use_modes], " in ", chosen.data->arrays[f.seen / use_modes].quoted(),
              ", but it has declared ", f.wanted);
  }
  if (f.kind != fault_kind::stalled) return;
  const topology& shape = chosen.shape;
  found.actor = cut.strand_of[shape.node_of(f.task.value_or(0))];
  if (f.task >= first_join) f.task.reset();  // the block was passing a join on, between two tasks
  f.expected_rank.reset();
  found.source.clear();

  const u32 source = code == flow_fault::open_join       ? node_at(encoded.counter_nodes, f.element)
                     : code == flow_fault::empty_mailbox ? node_at(encoded.mailbox_starts, f.element)
                                                         : encoded.mbarrier_senders[found.actor].first[f.element];
  f.element = static_cast<u64>(shape.id_of(source));
  code == flow_fault::empty_mailbox ? found.waits_for_epoch("an operand") : found.say("waits for an earlier task");
  if (shape.is_join(source)) {
    // The counter says only how many members are missing.
    const node_range members = shape.inputs(source);
    const auto name = [&](u32 node) { return node_name(shape.id_of(node)); };
    found.say("waits for ", f.wanted - f.seen, " of ",
              abridged(std::vector<u32>{members.begin(), members.end()}, ", ", name));
    found.blocker = nobody;
    return;
  }
  found.blocker = cut.strand_of[source];
  f.expected_task = static_cast<int>(source);
  found.source = concat("task ", source, " in strand ", found.blocker);
}

}  // namespace interblock::detail
