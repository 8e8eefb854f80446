// The second stage of the encoder: lists the *links* of each node, which are what its block must do around the task.
//
// A message that is not written straight into its consumer's inputs has to be brought there: by a *receive* from a
// mailbox, or by a *copy* from another slot. A task after a join has an *await* on the join's counter, and a member of
// a join has a *signal*. This stage derives all four from the places of the messages and from the table of joins.
// graph/encode/output.hpp then moves the links from these lists into instructions.
#pragma once

#include <interblock/graph/encode/slots.hpp>

namespace interblock::detail {

template <class = on_use>
class link_lists {
 public:
  explicit link_lists(message_places<>& places)
      : joins(places.shape, places.cut, places.slots.position), places_(places), awaited_in_(shape_.joins(), nobody) {}

  /// About how many links the task will have. The estimate needs no message to have been placed.
  [[nodiscard]] u32 estimate(u32 task) const {
    u32 links = joins.count_signals(task);
    u32 previous = nobody;
    u32 index = 0;
    for (const u32 input : shape_.inputs(task)) {
      const bool local = !shape_.is_join(input) && cut_.strand_of[input] == cut_.strand_of[task];
      const bool in_place =
          local && (!places_.has_messages() || (places_.outputs[input].first_consumer == task && input != previous));
      const bool remote = !shape_.is_join(input) && places_.stores.is_remote(task, index++);
      links += in_place || remote ? 0 : 1;
      previous = input;
    }
    return links;
  }

  /// Lists the links of the task at the position `now`, which has been placed.
  void collect_task(u32 task, u32 strand, u32 now) {
    for (const u32 input : shape_.inputs(task)) {
      if (shape_.is_join(input)) await(input, strand);
    }
    const bool overflows = places_.overflows(task);
    for_each_linked(task, [&](u32 producer, u32 slot) {
      const output_place& output = places_.outputs[producer];
      if (cut_.strand_of[producer] != strand) {
        if (now >= received_below_) receives.push_back({output.mailbox, slot});
      } else if (places_.has_messages() && (overflows || now > output.held_until)) {
        receives.push_back({output.mailbox, slot});
      } else if (places_.has_messages() && output.slot != slot) {
        copies.push_back({output.slot, slot});
      }
    });
    if (!overflows && !cut_.is_batched(task)) receive_for_batch(strand, now);
    joins.append_signals(task, signals);
  }

  /// Tasks wait on a join's counter themselves. So a join has links only if it is a member of another join: its block
  /// then waits for it, and signals the other.
  void collect_join(u32 join, u32 strand) {
    joins.append_signals(join, signals);
    if (!signals.empty()) await(join, strand);
  }

  join_table<> joins;
  std::vector<link> receives, copies, awaits, signals;  // the caller empties them after each node

 private:
  /// Calls `visit(producer, slot)` for each of the task's messages that does not arrive by a remote store.
  template <class Visit>
  void for_each_linked(u32 task, Visit visit) const {
    shape_.for_each_message(task, [&](u32 producer, u32 index) {
      if (!places_.stores.is_remote(task, index)) visit(producer, places_.slots.first_input[task] + index);
    });
  }

  /// A strand waits for a join only once, and not at all for a join without members.
  void await(u32 join, u32 strand) {
    const bool is_new = std::exchange(awaited_in_[join - shape_.tasks()], strand) != strand;
    if (const link counter = joins.await(join); is_new && counter.to != 0) awaits.push_back(counter);
  }

  /// Adds the receives of the batched tasks behind the position `now`, as far as there are links and slots for them.
  /// Those messages are all from lower strands, so waiting for them early cannot deadlock.
  void receive_for_batch(u32 strand, u32 now) {
    for (u32 at = now + 1; at < cut_.strands.starts[strand + 1] && cut_.is_batched(cut_.strands.nodes[at]); ++at) {
      const u32 task = cut_.strands.nodes[at];
      const bool has_links = receives.size() + copies.size() + shape_.messages(task) <= max_links;
      if (places_.overflows(task) || !has_links || !places_.hold_inputs(task, now)) return;
      for_each_linked(task, [&](u32 producer, u32 slot) {
        if (cut_.strand_of[producer] != strand) receives.push_back({places_.outputs[producer].mailbox, slot});
      });
      received_below_ = at + 1;
    }
  }

  message_places<>& places_;
  const topology& shape_ = places_.shape;
  const schedule& cut_ = places_.cut;
  large_vector<u32> awaited_in_;  // by join: the last strand that has waited for it
  u32 received_below_ = 0;        // the tasks before this position have their messages from other strands already
};

}  // namespace interblock::detail
