// Cuts for a launch in implicit clusters.
//
// Within a cluster a message goes by a remote store, which is several times quicker than a hand-off through L2. A
// cluster runs consecutive strands, one on each block. So these cuts give consecutive numbers to strands that exchange
// messages, and soften the waits for the messages that must still come through L2.
#pragma once

#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

/// The cut for trees forms task groups as `cut_depth_first` does, and then merges again from the leaves up: a
/// subtree that has at most `size` strands side by side goes into one cluster. Where the next subtree does not fit into
/// what a cluster has left, empty strands fill that cluster.
template <class = on_use>
schedule cut_subtrees(const topology& shape, const large_vector<u32>& order, group_limits most, u32 size) {
  const auto [groups, group_of, batched] = group_tasks(shape, order, most);
  large_vector<u32> width(groups.size());  // by group: the strands side by side in the subtree that it ends
  large_vector<u32> root(groups.size());   // by group: the last group of its subtree; at first the one that took it in
  large_vector<u32> feeders;               // the groups that feed only the group in hand
  for (u32 i = 0; i < groups.size(); ++i) {
    feeders.clear();
    u32 below = 0;
    for (const u32 node : groups[i]) {
      for (const u32 input : shape.inputs(node)) {
        if (group_of[input] == i || !shape.is_only_consumer(node, input)) continue;
        below += width[feeders.emplace_back(group_of[input])];
      }
    }
    if (below > size) feeders.clear();
    width[i] = feeders.empty() ? 1 : below;
    root[i] = i;
    for (const u32 feeder : feeders) root[feeder] = i;
  }
  for (u32 i = groups.size(); i-- != 0;) root[i] = root[root[i]];

  const node_lists subtrees = sort_indices(groups.size(), groups.size(), [&](usize i) { return root[i]; });
  strand_builder<> builder{shape};
  for (u32 top = 0; top < subtrees.size(); ++top) {
    if (root[top] != top) continue;
    const u32 used = builder.strands();
    builder.close_strands(used % size + width[top] > size ? round_up(used, size) : used);
    for (const u32 i : subtrees[top]) builder.place(groups[i]);
  }
  const u32 cluster_blocks = std::min(size, builder.strands());
  return std::move(builder).finish(groups.nodes, batched, cluster_blocks);
}

/// Puts neighbouring strands of `cut` into clusters of `size`. A strand that polls L2 for each of its tasks would slow
/// all the strands behind it to its own pace. So such a strand waits for the inputs of `batch` tasks at a time.
template <class = on_use>
schedule cluster_neighbours(const topology& shape, schedule cut, u32 size, u32 batch) {
  cut.cluster_blocks = std::min(size, cut.strands.size());
  cut.batched.assign(shape.nodes(), false);
  for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
    u32 polling = 0;  // how many tasks in a row have polled L2
    for (const u32 node : cut.strands[strand]) {
      bool polls = false;
      shape.for_each_message(
          node, [&](u32 from, u32 /*index*/) { polls |= !cut.share_cluster(cut.strand_of[from], strand); });
      cut.batched[node] = polls && polling % batch != 0;
      polling = polls ? polling + 1 : 0;
    }
  }
  return cut;
}

/// Solves the same problem without batches: each cluster after the first starts with an empty strand. The block of that
/// strand is a *relay block*, which polls L2 for the other blocks, and passes their messages on by remote stores.
template <class = on_use>
schedule cluster_with_relays(schedule cut, u32 size) {
  const auto moved = [size](u32 strand) { return strand < size ? strand : strand + (strand - 1) / (size - 1); };
  for (u32& strand : cut.strand_of) strand = moved(strand);
  node_lists strands = sort_nodes(moved(cut.strands.size() - 1) + 1, cut.strands.nodes, cut.strand_of);
  return {std::move(cut.strand_of), std::move(strands), {}, size};
}

}  // namespace interblock::detail
