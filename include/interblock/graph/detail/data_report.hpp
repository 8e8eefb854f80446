// Restates the fault records of a graph with arrays, as graph/detail/flow_report.hpp does for one with messages.
#pragma once

#include <interblock/graph/encode/step_encoder.hpp>
#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

/// Whose `word` it is, given the first word of each owner in rising order.
template <class = on_use>
u32 owner_of_word(const large_vector<std::pair<u32, u32>>& starts, u32 word) {
  return std::prev(std::upper_bound(starts.begin(), starts.end(), std::pair{word, nobody}))->second;
}

/// A wait that has given up, in the terms that a single evaluation and steps have in common.
struct stalled_wait {
  u32 word;             // of the mailboxes or the counters of one step, or the number of an mbarrier
  u32 actors;           // the strand s belongs to the actor s % `actors`
  const char* held_by;  // what a report calls an actor
  std::string waits;    // how its sentence starts
};

/// In steps a block has its strands for good, and the record's `expected` has the number of blocks.
template <class = on_use>
stalled_wait wait_of(const fault_record& found, const schedule& cut, const steps_view* steps) {
  const auto word = static_cast<u32>(found.what.element);
  if (steps == nullptr) return {word, cut.strands.size(), " in strand ", "waits for "};
  return {word % (flow_fault{found.code} == flow_fault::open_join ? steps->counter_words : steps->mailbox_words),
          found.expected & ~placed_in_bursts, " on rank ", concat("waits in step ", found.what.element >> 32, " for ")};
}

template <class = on_use>
void say_no_operand(fault_record& found, const array_shape& array) {
  constexpr const char* verbs[] = {"reads", "writes", "updates"};
  found.say("asked for operand ", static_cast<std::int16_t>(found.what.element), " of those that it ",
            verbs[found.what.seen % use_modes], " in ", array.quoted(), ", but it has declared ", found.what.wanted);
}

/// `steps` is null for a graph that runs once.
template <class = on_use>
void interpret_data_flow(const planned& chosen, const schedule& cut, const data_program& encoded, fault_record& found,
                         const steps_view* steps = nullptr) {
  fault& f = found.what;
  const flow_fault code{found.code};
  if (code == flow_fault::no_operand && f.kind == fault_kind::out_of_range)
    say_no_operand(found, chosen.data->arrays[f.seen / use_modes]);
  const bool is_between_steps =
      code == flow_fault::slow_step || code == flow_fault::slow_burst || code == flow_fault::may_cancel_step;
  if (f.kind != fault_kind::stalled || is_between_steps) return;
  const topology& shape = chosen.shape;
  const stalled_wait wait = wait_of(found, cut, steps);
  const auto actor_of = [&](u32 node) { return cut.strand_of[node] % wait.actors; };
  found.actor = actor_of(shape.node_of(f.task.value_or(0)));
  if (f.task >= first_join) f.task.reset();  // the block was passing a join on, between two tasks
  f.expected_rank.reset();
  found.source.clear();

  const u32 source = code == flow_fault::open_join ? owner_of_word(encoded.counter_nodes, wait.word)
                     : code == flow_fault::empty_mailbox
                         ? chosen.data->uses[owner_of_word(encoded.mailbox_starts, wait.word)].task
                         : encoded.mbarrier_senders[found.actor].first[wait.word];
  f.element = static_cast<u64>(shape.id_of(source));
  if (shape.is_join(source)) {
    // The counter says only how many members are missing.
    std::vector<std::string> members;
    for (const u32 node : shape.inputs(source)) members.push_back(node_name(shape.id_of(node)));
    for (usize i = 0; chosen.steps && i < chosen.steps->edges.size(); ++i) {
      const delayed_edge& edge = chosen.steps->edges[i];
      if (edge.to == shape.id_of(source)) members.push_back(concat(node_name(edge.from), " of an earlier step"));
    }
    found.say(wait.waits, static_cast<u32>(f.wanted - f.seen), " of ",
              abridged(members, ", ", [](const std::string& name) { return name; }));
    found.blocker = nobody;
    return;
  }
  found.say(wait.waits, code == flow_fault::empty_mailbox ? "an operand" : "an earlier task");
  if (code == flow_fault::empty_mailbox && steps == nullptr) found.waits_for_epoch("an operand");
  found.blocker = actor_of(source);
  f.expected_task = static_cast<int>(source);
  found.source = concat("task ", source, wait.held_by, found.blocker);
}

}  // namespace interblock::detail
