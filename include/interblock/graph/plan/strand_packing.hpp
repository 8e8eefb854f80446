// Packs the task groups of a streaming dataflow into strands that each take at most a given time.
#pragma once

#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

/// For each group, the other groups that take its outputs, once for each edge.
template <class = on_use>
node_lists consumers_of(const topology& shape, const task_groups& groups) {
  large_vector<u32> from;
  large_vector<u32> to;
  for (const u32 task : groups.members.nodes) {
    for (const u32 input : shape.inputs(task)) {
      if (groups.group_of[input] == groups.group_of[task]) continue;
      from.push_back(groups.group_of[input]);
      to.push_back(groups.group_of[task]);
    }
  }
  return sort_into_lists(
      groups.members.size(), from.size(), [&](usize i) { return from[i]; }, [&](usize i) { return to[i]; });
}

/// The constructor fills one strand after the other with the groups of `wanted`, up to the time `room`. A longer group
/// gets a strand to itself. `wanted` has every group after its inputs, and so has the result.
///
/// Given the groups' `consumers`, a strand that is too full for the next group takes later ones that fit. Those are
/// tried in the order in which their last inputs were placed.
template <class = on_use>
struct strand_packing {
  strand_packing(const large_vector<u32>& wanted, const std::vector<double>& times, double room,
                 const node_lists& consumers)
      : strand_of(wanted.size(), nobody) {
    large_vector<u32> missing(wanted.size(), 0);  // by group: its inputs that have no strand yet
    for (const u32 consumer : consumers.nodes) ++missing[consumer];
    large_vector<u32> ready;
    usize next_ready = 0;
    double packed = 0;
    const auto place = [&](u32 group) {
      if (strands == 0 || packed + times[group] > room) ++strands, packed = 0;
      packed += times[group];
      strand_of[group] = strands - 1;
      order.push_back(group);
      if (consumers.nodes.empty()) return;
      for (const u32 consumer : consumers[group]) {
        if (--missing[consumer] == 0) ready.push_back(consumer);
      }
    };
    for (const u32 group : wanted) {
      for (; strand_of[group] == nobody && packed + times[group] > room && next_ready < ready.size(); ++next_ready) {
        const u32 later = ready[next_ready];
        if (strand_of[later] != nobody) continue;
        if (packed + times[later] > room) break;
        place(later);
      }
      if (strand_of[group] == nobody) place(group);
    }
  }

  u32 strands = 0;
  large_vector<u32> strand_of;  // by group
  large_vector<u32> order;      // of the groups, strand by strand
};

}  // namespace interblock::detail
