// Cuts for blocks in bands, inside which a hop is cheap.
#pragma once

#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

/// As `cut_depth_first`, and then merges again from the leaves up: a subtree that
/// has at most `size` strands side by side goes into one band. Empty strands fill what a band has left.
template <class = on_use>
schedule cut_subtrees(const topology& shape, const std::vector<u32>& order, grain most, u32 size) {
  const node_lists clusters = cluster_depth_first(shape, order, most);
  std::vector<u32> cluster_of(shape.nodes());
  std::vector<u32> width(clusters.size());
  std::vector<u32> root(clusters.size());  // at first the cluster that took it in
  std::vector<u32> feeders;
  for (u32 i = 0; i < clusters.size(); ++i) {
    feeders.clear();
    u32 below = 0;
    for (const u32 node : clusters[i]) {
      cluster_of[node] = i;
      for (const u32 input : shape.inputs(node)) {
        if (cluster_of[input] == i || !shape.is_only_consumer(node, input)) continue;
        feeders.push_back(cluster_of[input]);
        below += width[cluster_of[input]];
      }
    }
    if (below > size) feeders.clear();
    width[i] = feeders.empty() ? 1 : below;
    root[i] = i;
    for (const u32 feeder : feeders) root[feeder] = i;
  }
  for (u32 i = clusters.size(); i-- != 0;) root[i] = root[root[i]];

  const node_lists subtrees = group_nodes(
      clusters.size(), clusters.size(), [&](usize i) { return root[i]; }, [](usize i) { return static_cast<u32>(i); });
  cutter<> cut{shape};
  for (u32 top = 0; top < subtrees.size(); ++top) {
    if (root[top] != top) continue;
    cut.close_strands(cut.strands() % size + width[top] > size ? round_up(cut.strands(), size) : cut.strands());
    for (const u32 i : subtrees[top]) cut.place(clusters[i]);
  }
  schedule made = std::move(cut).finish(clusters.nodes);
  made.rides = riders_of(shape, clusters);
  made.band = std::min(size, made.strands.size());
  return made;
}

/// Puts neighbouring strands into bands. A strand that polls device memory for each task would slow all those behind it
/// to its pace, so it waits for `batch` tasks at a time.
template <class = on_use>
schedule band_neighbours(const topology& shape, schedule cut, u32 size, u32 batch) {
  cut.band = std::min(size, cut.strands.size());
  cut.rides.assign(shape.nodes(), false);
  for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
    u32 polling = 0;  // tasks in a row
    for (const u32 node : cut.strands[strand]) {
      const auto is_far = [&](u32 input) {
        return !shape.is_join(input) && !cut.share_band(cut.strand_of[input], strand);
      };
      const bool polls =
          !shape.is_join(node) && std::any_of(shape.inputs(node).begin(), shape.inputs(node).end(), is_far);
      cut.rides[node] = polls && polling % batch != 0;
      polling = polls ? polling + 1 : 0;
    }
  }
  return cut;
}

/// Likewise, but each band after the first starts with an empty strand. Its block is a *forwarder*: it polls for the
/// others, and pushes their messages on.
template <class = on_use>
schedule band_with_forwarders(schedule cut, u32 size) {
  const auto moved = [size](u32 strand) { return strand < size ? strand : strand + (strand - 1) / (size - 1); };
  for (u32& strand : cut.strand_of) strand = moved(strand);
  const std::vector<u32> order = std::move(cut.strands.nodes);
  cut.strands = group_nodes(
      moved(cut.strands.size() - 1) + 1, order.size(), [&](usize i) { return cut.strand_of[order[i]]; },
      [&](usize i) { return order[i]; });
  cut.rides.clear();
  cut.band = size;
  return cut;
}

}  // namespace interblock::detail
