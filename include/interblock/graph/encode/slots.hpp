// The first stage of the encoder: decides in which slot each message lies, and which messages also need a mailbox.
//
// A message is cheapest if it never leaves shared memory. So a task writes its output straight into the inputs of its
// first consumer in the strand, and later consumers there copy it from that slot. A message gets a mailbox in device
// memory only if the host needs it, or another strand that no remote store reaches, or a task with overflow inputs, or
// if no slot can hold it until its last consumer runs.
#pragma once

#include <interblock/graph/encode/program.hpp>
#include <interblock/graph/encode/slot_map.hpp>

namespace interblock::detail {

/// The places of one task's output.
struct output_place {
  u32 mailbox = nobody;         // the index of its first word
  u32 first_consumer = nobody;  // of the consumers in its strand that take the message from a slot
  u32 held_until = 0;           // the position of the last of those; once placed, the last at which `slot` has it
  u8 input_index = 0;           // the message's index among the inputs of the first consumer
  u8 slot = 0;
  bool leaves_strand = false;   // whether another block polls for it
  bool feeds_overflow = false;  // whether a task of its own strand has it among overflow inputs
};

/// The caller goes through the schedule in order, with `start_strand` for each strand and `place` for each task. The
/// later stages read the public members.
template <class = on_use>
class message_places {
 public:
  /// Given the `portable` program of the same plan, it places the messages of the program for implicit clusters. Either
  /// program may run on the same workspace. So they share the mailboxes of the kept tasks, which the host reads, and
  /// the other mailboxes of the second program come after those of the first.
  message_places(const planned& chosen, const message_shape& carried, usize shared_bytes, const program* portable)
      : shape(chosen.shape),
        cut(chosen.cut),
        message(carried),
        budget(slot_budget::for_messages(message.bytes, shared_bytes)),
        stores(shape, cut, {budget.inputs, portable != nullptr ? budget.remote : 0, message.ordered}) {
    for (const u32 task : kept) open_mailbox(task);
    if (portable != nullptr) mailbox_senders = portable->mailbox_senders;
    for (const u32 node : cut.strands.nodes) note_consumer(node);
  }

  [[nodiscard]] bool has_messages() const { return message.bytes != 0; }
  /// How many messages the task finds in `inputs()`.
  [[nodiscard]] u32 inputs_of(u32 task) const { return has_messages() ? shape.messages(task) : 0; }
  /// Whether those are too many for shared memory, and are gathered in device memory instead.
  [[nodiscard]] bool overflows(u32 task) const { return inputs_of(task) > budget.inputs; }

  /// Gives the task the next mailbox, unless it has one.
  void open_mailbox(u32 task) {
    if (outputs[task].mailbox != nobody) return;
    const usize words = words_for(message.bytes);
    if ((mailbox_senders.size() + 1) * words > nobody) {
      fail(errc::too_large, "the messages that cross strands need more than 64 GB of mailboxes; split the graph");
    }
    outputs[task].mailbox = static_cast<u32>(mailbox_senders.size() * words);
    mailbox_senders.push_back(task);
  }

  void start_strand(u32 strand) {
    slots.start_strand(stores.of_strand(strand).slots);
    held_limit_ = stores.of_strand(strand).slots + budget.held;
  }

  /// Settles the input slots, the output slot and the mailbox of the task at the position `now`.
  void place(u32 task, u32 now) {
    if (has_messages()) place_output(task, now);
    slots.reserve_inputs(task, overflows(task) ? 0 : inputs_of(task), now);
    if (outputs[task].leaves_strand || outputs[task].feeds_overflow) open_mailbox(task);
  }

  /// Reserves the input slots of a later task of the strand from `now` on. Returns false if the budget has no room.
  bool hold_inputs(u32 task, u32 now) { return slots.reserve_inputs(task, inputs_of(task), now, held_limit_); }

  const topology& shape;
  const schedule& cut;
  message_shape message;
  slot_budget budget;
  remote_store_table<> stores;
  slot_map<> slots{cut};
  large_vector<u32> kept = has_messages() ? shape.kept() : large_vector<u32>{};  // the tasks with a result for the host
  large_vector<output_place> outputs = large_vector<output_place>(shape.tasks());  // by task
  large_vector<u32> mailbox_senders;                                               // by mailbox

 private:
  /// Notes at each of the task's producers how the task will get that producer's message. A join has no producers.
  void note_consumer(u32 task) {
    const u32 strand = cut.strand_of[task];
    const bool has_overflow = overflows(task);

    shape.for_each_message(task, [&](u32 producer, u32 index) {
      output_place& output = outputs[producer];
      if (stores.is_remote(task, index)) {
        slots.first_input[task] = stores.of_task(task).input_slot;
        output.leaves_strand |= !cut.share_cluster(cut.strand_of[producer], strand);  // a relay block polls for it
      } else if (cut.strand_of[producer] != strand) {
        output.leaves_strand = true;
      } else if (has_overflow) {
        output.feeds_overflow = true;
      } else {
        if (output.first_consumer == nobody) output.first_consumer = task, output.input_index = static_cast<u8>(index);
        output.held_until = slots.position[task];
      }
    });
  }

  /// An output keeps its slot at least through the next task, since the block's last warp may still be sending it when
  /// that task's inputs arrive. Joins pass no barrier, so they do not count as the next task. Only a slot within the
  /// budget may be held for longer than that, and otherwise the later consumers read a mailbox.
  void place_output(u32 task, u32 now) {
    u32 next = now + 1;
    while (next < shape.nodes() && shape.is_join(cut.strands.nodes[next])) ++next;
    output_place& output = outputs[task];
    const u32 consumer = output.first_consumer;
    const bool in_place = consumer != nobody && hold_inputs(consumer, now);
    const u32 slot = in_place ? slots.first_input[consumer] + output.input_index : slots.take(1, now, next);
    const u32 until = slot < held_limit_ ? std::max(next, output.held_until) : next;
    slots.extend(slot, until);
    if (output.held_until > until) open_mailbox(task);
    output.held_until = until;
    output.slot = static_cast<u8>(slot);
  }

  u32 held_limit_ = 0;  // only the slots below it may hold a message for a later task
};

}  // namespace interblock::detail
