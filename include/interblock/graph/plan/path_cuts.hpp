// The cuts for tasks of unknown cost where each strand can have a block to itself.
//
// A block then draws no ticket, and knows its tasks long before their inputs come. If a task follows only tasks that it
// depends on, it waits for nothing but its inputs, whatever the costs. So both cuts follow the graph's edges.
#pragma once

#include <optional>

#include <interblock/graph/plan/cluster_cuts.hpp>

namespace interblock::detail {

/// Where tasks depend on their neighbours on both sides, as in a stencil or in stages, the invariant of strands would
/// leave each task by itself. *Lanes* are strands that do without the invariant: they keep only to the order of the
/// levels, and so they finish only if all run at once. There are as many as the widest level has tasks.
template <class = on_use>
schedule cut_lanes(const topology& shape, const node_lists& levels) {
  large_vector<u32> lane_of(shape.nodes(), nobody);
  large_vector<u32> taken_in;  // by lane: the latest level in which it has a task
  for (u32 level = 0; level < levels.size(); ++level) {
    for (const u32 node : levels[level]) {
      // Of several inputs, the one nearest to the middle of the list tends to be the task's own earlier self.
      const node_range inputs = shape.inputs(node);
      for (u32 i = 0; i < inputs.size() && lane_of[node] == nobody; ++i) {
        const u32 input = inputs.first[(inputs.size() / 2 + i) % inputs.size()];
        if (shape.is_join(node)) lane_of[node] = lane_of[input];
        if (shape.is_join(node) || shape.is_join(input) || taken_in[lane_of[input]] == level) continue;
        taken_in[lane_of[node] = lane_of[input]] = level;
      }
    }
    u32 lane = 0;
    for (const u32 node : levels[level]) {
      if (lane_of[node] != nobody) continue;
      while (lane < taken_in.size() && taken_in[lane] == level) ++lane;
      if (lane == taken_in.size()) taken_in.push_back(nobody);
      lane_of[node] = lane;
      if (!shape.is_join(node)) taken_in[lane] = level;
    }
  }
  node_lists lanes = sort_nodes(taken_in.size(), levels.nodes, lane_of);
  return {std::move(lane_of), std::move(lanes), {}, 1, /*are_lanes=*/true};
}

/// Blocks at the same place in their clusters tend to share an SM, and a tree has its upper levels at the same places
/// in each cluster. So this turns the strands of each whole cluster by another amount, also where the clusters are
/// eight apart, as those of one GPC tend to be.
template <class = on_use>
void rotate_clusters(large_vector<u32>& placed, const schedule& cut) {
  const u32 size = cut.cluster_blocks;
  for (u32& strand : placed) {
    const u32 cluster = strand / size;
    if (cluster < cut.strands.size() / size) strand = cluster * size + (strand + cluster + cluster / 8) % size;
  }
}

/// A block needs longer to get from one task to the next than a remote store takes. So in a tree a task that merges
/// strands goes to a block of its cluster that has been idle for a level, and is ready for it. That block has run only
/// tasks that this one depends on. A task with an ordering edge stays, since a move would cost a fence.
template <class = on_use>
schedule merge_on_idle_blocks(const topology& shape, const large_vector<u32>& version_inputs, schedule cut) {
  large_vector<u32> placed = cut.strand_of;
  large_vector<u32> idle(shape.nodes(), nobody);  // by task: a strand that has ended before it, for its consumer
  for (const u32 node : cut.strands.nodes) {
    const u32 strand = cut.strand_of[node];
    bool follows = false;  // whether its block has just run one of its inputs
    u32 ended = nobody;    // a strand that ends with one of its inputs
    u32 spare[] = {nobody, nobody};
    for (const u32 input : shape.inputs(node)) {
      const u32 other = cut.strand_of[input];
      if (!shape.is_only_consumer(node, input) || !cut.share_cluster(other, strand)) continue;
      follows |= placed[input] == strand;
      if (cut.strands[other].last[-1] == input) ended = other;
      if (idle[input] != nobody) spare[1] = std::exchange(spare[0], idle[input]);
    }
    const bool has_only_versions = version_inputs[node] == shape.inputs(node).size();
    if (has_only_versions && follows && ended != nobody && spare[0] != nobody)
      placed[node] = std::exchange(spare[0], spare[1]);
    idle[node] = spare[0] != nobody ? spare[0] : ended;
  }
  const bool has_moved = placed != cut.strand_of;
  if (has_moved) rotate_clusters(placed, cut);
  node_lists strands = sort_nodes(cut.strands.size(), cut.strands.nodes, placed);
  return {std::move(placed),  std::move(strands),  {},
          cut.cluster_blocks, /*are_lanes=*/false, /*needs_clusters=*/has_moved};
}

/// Returns nothing if the graph, which has `width` tasks side by side, needs too many blocks. An SM holds only a
/// quarter as many blocks when they are in clusters, and lanes get no more. `version_inputs` is as in a `data_plan`.
template <class = on_use>
std::optional<schedule> cut_paths(const topology& shape, const large_vector<u32>& version_inputs, u32 width,
                                  u32 resident_blocks, u32 cluster_blocks) {
  const u32 most_strands = resident_blocks / 4;
  if (width > 2 * most_strands) return std::nullopt;
  const large_vector<u32> deep = walk_depth_first(shape);
  const node_lists levels = walk_levels(shape, deep);
  schedule cut;
  if (2 * shape.nodes_with_one_consumer() > shape.nodes()) {
    // With very many leaves the blocks are slow to start. It then pays to keep two leaves together, in series.
    const auto three_tasks = static_cast<float>(3.5 * shape.total_cost() / shape.tasks());
    cut = cut_subtrees(shape, deep, {width > resident_blocks / 8 ? three_tasks : -1, -1}, cluster_blocks);
    cut = merge_on_idle_blocks(shape, version_inputs, std::move(cut));
  } else {
    cut = cut_levels(shape, levels, graph::max_nodes);
    cut.cluster_blocks = std::min(cluster_blocks, cut.strands.size());
  }
  if (cut.strands.size() > std::min(most_strands, 4 * width)) cut = cut_lanes(shape, levels);
  return cut.strands.size() <= most_strands ? std::optional{std::move(cut)} : std::nullopt;
}

}  // namespace interblock::detail
