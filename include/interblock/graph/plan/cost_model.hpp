// Predicts how long a schedule takes, well enough to choose between schedules. Times are an H100's, in nanoseconds.
#pragma once

#include <algorithm>

#include <interblock/graph/plan/remote_stores.hpp>

namespace interblock::detail {

struct cost_model {
  static constexpr double trip = 280;          // to L2 and back: a poll that succeeds, a ticket, a page of steps
  static constexpr double hop = 450;           // from a send until a block that already polls has the message
  static constexpr double push = 95;           // the same inside a band
  static constexpr double release = 400;       // the fence of an ordered send
  static constexpr double band_release = 300;  // of an ordered push
  static constexpr double dispatch = 2;        // between the starts of two blocks, anywhere on the device
  static constexpr double ticket = 0.75;       // likewise between two tickets
  static constexpr double bookkeeping = 65;    // a task's barrier and step
  static constexpr double gate = 50;           // passing one that is open, or making a push
  static constexpr double load = 120;          // what a task without inputs spends on fetching its data

  bool ordered;

  /// Plays the schedule on `blocks` blocks, each taking the next strand when it is free.
  template <class = on_use>
  [[nodiscard]] double predict(const topology& shape, const schedule& cut, u32 blocks) const {
    const double start_up = cut.strands.size() <= blocks ? trip : 2 * trip;
    const double latency = ordered ? hop + release : hop;
    const double fence = ordered ? band_release : 0;
    std::vector<double> finished(shape.nodes());
    std::vector<double> free_at;  // a heap, with the earliest on top
    const auto is_later = [](double a, double b) { return a > b; };
    const push_table<> pushes =
        cut.band > 1 ? push_table<>{shape, cut, {max_links, push_table<>::most_slots, ordered}} : push_table<>{};
    // When the last input from outside `strand` is sent, of those that are `pushed` or of the others; -1 for none.
    const auto last_sent = [&](u32 node, u32 strand, bool pushed = false) {
      double sent = -1;
      u32 place = 0;
      for (const u32 input : shape.inputs(node)) {
        const bool is_message = !shape.is_join(input);
        if ((is_message && !shape.is_join(node) && pushes.is_pushed(node, place++)) != pushed) continue;
        const double forwarding = pushed && !cut.share_band(cut.strand_of[input], strand) ? hop : 0;
        if (cut.strand_of[input] != strand || !is_message) sent = std::max(sent, finished[input] + forwarding);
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
        if (!cut.is_rider(*at)) {
          double sent = last_sent(*at, strand);
          for (const u32* rider = at + 1; rider != nodes.last && cut.is_rider(*rider); ++rider) {
            sent = std::max(sent, last_sent(*rider, strand));
          }
          if (sent >= 0) now = std::max(now + trip, sent + latency);
        }
        if (const double sent = pushes.empty() ? -1 : last_sent(*at, strand, true); sent >= 0)
          now = std::max(now + gate, sent + push + fence) + gate * (pushes.of(*at).gates() - 1);
        if (shape.inputs(*at).size() == 0) now += load;
        finished[*at] = now += bookkeeping + shape.cost(*at);
        if (pushes.of(*at).routes[0].exists()) now += std::max(fence, gate);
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
