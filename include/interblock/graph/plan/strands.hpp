// Cuts a walk into *strands*: lists of nodes that one block runs in order.
//
// A message within a strand stays in shared memory, while one between strands costs a hand-off. Long strands therefore
// save hand-offs, and short strands let more blocks work at once. This file has two ways to strike that balance: one
// for trees, which goes depth first, and one for layered graphs, which goes level by level. The planner of
// graph/plan/message_planner.hpp tries both.
//
// Progress rests on one invariant: every input of a node lies earlier in its strand, or in a lower strand. Blocks take
// strands in order, so the lowest unfinished strand never waits, and one resident block is enough to finish. Only
// graph/plan/path_cuts.hpp makes exceptions, which a `schedule` marks.
#pragma once

#include <interblock/graph/model/walks.hpp>

namespace interblock::detail {

/// A graph that is cut into strands.
struct schedule {
  large_vector<u32> strand_of;  // by node
  node_lists strands;
  /// By node, or empty for none. Each wait for another strand costs a trip to L2. So a *batched task* waits together
  /// with the task before it in its strand, and their polls share one trip.
  std::vector<bool> batched;
  u32 cluster_blocks = 1;       // so many strands in a row are meant for one implicit cluster
  bool are_lanes = false;       // whether the invariant does not hold, so that all strands must run at once
  bool needs_clusters = false;  // whether it holds only between clusters, so that those of each must run at once
  // For steps that go in bursts, as graph/format/step_format.cuh describes.
  u32 burst = 1;
  large_vector<u32> lags = {};  // by task, or empty if all are 0

  [[nodiscard]] u32 lag_of(u32 task) const { return lags.empty() ? 0 : lags[task]; }
  /// Whether two strands are in the same cluster.
  [[nodiscard]] bool share_cluster(u32 a, u32 b) const { return a / cluster_blocks == b / cluster_blocks; }
  [[nodiscard]] bool is_batched(u32 node) const { return !batched.empty() && batched[node]; }
};

/// Takes the nodes of a walk in order, and puts each into a strand in a way that keeps the invariant.
template <class = on_use>
class strand_builder {
 public:
  explicit strand_builder(const topology& shape) : shape_(shape), strand_of_(shape.nodes(), nobody) {}

  /// Puts the next `nodes` into the highest strand among their inputs, if an input ends that strand, and otherwise into
  /// a new strand. With `pack` they go into the newest strand in any case.
  void place(node_range nodes, bool pack = false) {
    u32 highest = closed_;
    bool continues = false;
    for (const u32 node : nodes) {
      for (const u32 input : shape_.inputs(node)) {
        const u32 strand = strand_of_[input];
        if (strand == nobody || strand < highest) continue;
        // A join takes no time, so it never needs a strand of its own.
        continues = (continues && strand == highest) || tails_[strand] == input || shape_.is_join(node);
        highest = strand;
      }
    }
    if (!pack && !continues) tails_.emplace_back();
    const u32 strand = continues && !pack ? highest : strands() - 1;
    for (const u32 node : nodes) strand_of_[tails_[strand] = node] = strand;
  }

  /// From now on no node goes into the first `count` strands. If there are fewer so far, empty strands are added.
  void close_strands(u32 count) { tails_.resize(closed_ = count); }

  [[nodiscard]] u32 strands() const { return static_cast<u32>(tails_.size()); }

  /// Each strand has its nodes in the order of the walk `order`.
  schedule finish(const large_vector<u32>& order, std::vector<bool> batched = {}, u32 cluster_blocks = 1) && {
    node_lists lists = sort_nodes(strands(), order, strand_of_);
    return {std::move(strand_of_), std::move(lists), std::move(batched), cluster_blocks};
  }

 private:
  const topology& shape_;
  large_vector<u32> strand_of_;
  large_vector<u32> tails_;  // by strand: its last node so far
  u32 closed_ = 0;
};

/// The most work, in nanoseconds, that a task group may hold.
struct group_limits {
  float bottom;  // for a group that has no input from outside, and so waits for nothing
  float upper;   // for a group that waits
};

/// A *task group* is a subtree of tasks that stays together in one strand. Only its last task has consumers outside it.
struct task_groups {
  node_lists members;          // every group comes after the groups that feed it
  large_vector<u32> group_of;  // by node
  std::vector<bool> batched;   // the `schedule::batched` with which all tasks of a group wait together with its first
};

/// Merges each task with the groups that feed only that task, from the leaves up and as far as the limits allow. In a
/// tree this packs the bottom into subtrees, and above them lets one hand-off cover several levels. `order` is a
/// depth-first walk.
template <class = on_use>
task_groups group_tasks(const topology& shape, const large_vector<u32>& order, group_limits most) {
  struct subtree {
    float work;
    bool waits;
  };
  large_vector<subtree> under(shape.nodes());  // by node: the group so far that ends with that node
  large_vector<u32> group_of(shape.nodes());   // at first the consumer that took the node in, or else the node itself
  for (const u32 node : order) {
    subtree merged{shape.cost(node), false};
    bool closes_bottom = false;  // whether a group that need not wait would become part of the merged one
    for (const u32 input : shape.inputs(node)) {
      const bool private_input = shape.is_only_consumer(node, input);
      merged = {merged.work + (private_input ? under[input].work : 0),
                merged.waits || !private_input || under[input].waits};
      closes_bottom = closes_bottom || (private_input && !under[input].waits);
    }
    const bool fits = merged.waits ? merged.work <= most.upper && !closes_bottom : merged.work <= most.bottom;
    under[node] = fits ? merged : subtree{shape.cost(node), shape.inputs(node).size() != 0};
    group_of[node] = node;
    for (const u32 input : shape.inputs(node)) {
      if (fits && shape.is_only_consumer(node, input)) group_of[input] = node;
    }
  }

  // Only a group's last node has consumers outside it, so the groups can be numbered in the order of those nodes.
  const auto is_last = [&](u32 node) { return group_of[node] == node; };
  const auto groups = static_cast<u32>(std::count_if(order.begin(), order.end(), is_last));
  u32 number = groups;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    group_of[*node] = is_last(*node) ? --number : group_of[group_of[*node]];
  }
  node_lists members = sort_nodes(groups, order, group_of);

  // A group that takes nothing from outside has no wait to share.
  std::vector<bool> batched(shape.nodes());
  for (u32 i = 0; i < groups; ++i) {
    if (!under[members[i].last[-1]].waits) continue;
    for (const u32 node : node_range{members[i].first + 1, members[i].last}) batched[node] = true;
  }
  return {std::move(members), std::move(group_of), std::move(batched)};
}

/// The cut for trees: it places whole task groups.
template <class = on_use>
schedule cut_depth_first(const topology& shape, const large_vector<u32>& order, group_limits most) {
  task_groups groups = group_tasks(shape, order, most);
  strand_builder<> builder{shape};
  for (u32 i = 0; i < groups.members.size(); ++i) builder.place(groups.members[i]);
  return std::move(builder).finish(groups.members.nodes, std::move(groups.batched));
}

/// The cut for layered graphs: it places single nodes. Strands beyond those that run at once gain nothing. So in a
/// level that has more than `spread` nodes it packs neighbours together, and opens only about `spread` strands.
template <class = on_use>
schedule cut_levels(const topology& shape, const node_lists& levels, u32 spread) {
  constexpr u32 longest_pack = 32;  // longer packs save little more, and balance worse
  strand_builder<> builder{shape};
  for (u32 level = 0; level < levels.size(); ++level) {
    const u32 pack = std::min(divide_up(levels[level].size(), spread), longest_pack);
    u32 room = 0;  // for more nodes in the newest strand
    for (const u32& node : levels[level]) {
      const u32 opened = builder.strands();
      builder.place({&node, &node + 1}, room != 0);
      room = builder.strands() != opened ? pack - 1 : room - std::min(room, 1U);
    }
  }
  return std::move(builder).finish(levels.nodes);
}

}  // namespace interblock::detail
