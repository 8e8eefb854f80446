// Predicts how long a schedule takes.
//
// The planner must choose between cuts without running any. So the model plays a schedule through once, strand by
// strand, and adds a fixed time for each thing that a block does. The result need only be good enough to rank
// schedules. All times are those of an H100, in nanoseconds.
#pragma once

#include <interblock/graph/plan/remote_stores.hpp>

namespace interblock::detail {

struct cost_model {
  static constexpr double trip = 280;       // to L2 and back: a poll that succeeds, a ticket, a page of instructions
  static constexpr double hop = 450;        // from a send until a block that already polls has the message
  static constexpr double remote_hop = 95;  // the same for a remote store
  static constexpr double release = 400;    // the fence of an ordered send
  static constexpr double remote_release = 300;  // the fence of an ordered remote store
  static constexpr double dispatch = 2;          // between the starts of two blocks, anywhere on the device
  static constexpr double ticket = 0.75;         // likewise between two tickets
  static constexpr double bookkeeping = 65;      // a task's barrier, and reading its instruction
  static constexpr double mbarrier = 50;         // passing an mbarrier whose phase has ended, or making a remote store
  static constexpr double load = 120;            // what a task without inputs spends on fetching its data

  bool ordered;  // whether sends pay for a fence

  /// The time at which the last of `blocks` blocks ends, if each takes the next strand when it is free. Inputs lie in
  /// the same or a lower strand, so one pass in the order of the strands knows when each input was sent.
  template <class = on_use>
  [[nodiscard]] double predict(const topology& shape, const schedule& cut, u32 blocks) const {
    const double start_up = cut.strands.size() <= blocks ? trip : 2 * trip;  // the first page, and perhaps a ticket
    const double latency = ordered ? hop + release : hop;
    const double fence = ordered ? remote_release : 0;
    large_vector<double> finished(shape.nodes());
    std::vector<double> free_at;  // when each busy block ends its strand: a heap, with the earliest on top
    const auto is_later = [](double a, double b) { return a > b; };
    const remote_store_table<> stores{shape, cut, {max_links, most_remote_slots, ordered}};
    // When the node's last input from outside `strand` is sent, or -1 if it has none. The search covers either the
    // `remote` inputs or at the others. A relayed message is sent only once the relay block has it.
    const auto last_sent = [&](u32 node, u32 strand, bool remote = false) {
      double sent = -1;
      u32 bits = shape.is_join(node) ? 0 : stores.of_task(node).remote_inputs;  // the next message has the lowest
      for (const u32 input : shape.inputs(node)) {
        const bool is_message = !shape.is_join(input);
        if ((is_message && (std::exchange(bits, bits >> 1) & 1) != 0) != remote) continue;
        const double relaying = remote && !cut.share_cluster(cut.strand_of[input], strand) ? hop : 0;
        if (cut.strand_of[input] != strand || !is_message) sent = std::max(sent, finished[input] + relaying);
      }
      return sent;
    };
    double dispatched = 0;
    double end = 0;
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
      dispatched += strand < blocks ? dispatch : ticket;
      if (strand >= blocks) {
        std::pop_heap(free_at.begin(), free_at.end(), is_later);
        dispatched = std::max(dispatched, free_at.back());
        free_at.pop_back();
      }
      double now = dispatched + start_up;
      const node_range nodes = cut.strands[strand];
      for (const u32* at = nodes.first; at != nodes.last; ++at) {
        if (shape.is_join(*at)) {
          finished[*at] = std::max(last_sent(*at, nobody), 0.0);
          continue;
        }
        // A task polls L2 for itself and for the batched tasks behind it, then waits at its mbarriers, and works.
        if (!cut.is_batched(*at)) {
          double sent = last_sent(*at, strand);
          for (const u32* next = at + 1; next != nodes.last && cut.is_batched(*next); ++next) {
            sent = std::max(sent, last_sent(*next, strand));
          }
          if (sent >= 0) now = std::max(now + trip, sent + latency);
        }
        if (const double sent = stores.empty() ? -1 : last_sent(*at, strand, true); sent >= 0)
          now = std::max(now + mbarrier, sent + remote_hop + fence) + mbarrier * (stores.of_task(*at).mbarriers() - 1);
        if (shape.inputs(*at).size() == 0) now += load;
        finished[*at] = now += bookkeeping + shape.cost(*at);
        if (stores.of_task(*at).sends != 0) now += std::max(fence, mbarrier);
      }
      if (cut.strands.size() > blocks) {
        free_at.push_back(now);
        std::push_heap(free_at.begin(), free_at.end(), is_later);
      }
      end = std::max(end, now);
    }
    return end;
  }
};

}  // namespace interblock::detail
