// Cuts a walk into strands: lists of nodes that one block runs in order.
//
// The invariant on which progress rests: every input of a node lies earlier in its strand, or in a lower strand. Blocks
// take strands in order, so the lowest unfinished one never waits, and one resident block is enough to finish.
#pragma once

#include <interblock/graph/model/walks.hpp>

namespace interblock::detail {

struct schedule {
  std::vector<u32> strand_of;  // by node
  node_lists strands;
  /// By node, or empty: whether it waits together with the node before it. Their polls then share one trip to L2.
  std::vector<bool> rides;
  u32 band = 1;  // so many strands in a row are meant for one cluster

  [[nodiscard]] bool share_band(u32 strand, u32 other) const { return strand / band == other / band; }
  [[nodiscard]] bool is_rider(u32 node) const { return !rides.empty() && rides[node]; }
};

template <class = on_use>
class cutter {
 public:
  explicit cutter(const topology& shape) : shape_(shape), strand_of_(shape.nodes(), nobody) {}

  /// Puts the next nodes of a walk into the highest strand among their inputs, if an input ends that strand, and
  /// otherwise into a new one. With `pack` they go into the newest strand in any case.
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

  /// No node goes into the first `count` strands any more. Those that are missing stay empty.
  void close_strands(u32 count) { tails_.resize(closed_ = count); }

  [[nodiscard]] u32 strands() const { return static_cast<u32>(tails_.size()); }

  schedule finish(const std::vector<u32>& order) && {
    node_lists lists = group_nodes(
        strands(), order.size(), [&](usize i) { return strand_of_[order[i]]; }, [&](usize i) { return order[i]; });
    return {std::move(strand_of_), std::move(lists), {}};
  }

 private:
  const topology& shape_;
  std::vector<u32> strand_of_;
  std::vector<u32> tails_;  // by strand
  u32 closed_ = 0;
};

/// The most work, in nanoseconds, that a cluster of `cluster_depth_first` may hold.
struct grain {
  float bottom;  // one that waits for nothing
  float upper;   // one that waits
};

/// Merges each task with the clusters that feed it alone, from the leaves up and as far as the grain allows. In a tree
/// that packs the bottom into subtrees, and lets one hop cover several of the levels above. Clusters come after
/// their inputs.
template <class = on_use>
node_lists cluster_depth_first(const topology& shape, const std::vector<u32>& order, grain most) {
  struct cluster {
    float work;
    bool waits;
  };
  std::vector<cluster> under(shape.nodes());
  std::vector<u32> leader(shape.nodes());  // at first the consumer that took it in, and then its cluster's last node
  for (const u32 node : order) {
    cluster merged{shape.cost(node), false};
    bool closes_bottom = false;
    for (const u32 input : shape.inputs(node)) {
      const bool private_input = shape.is_only_consumer(node, input);
      merged = {merged.work + (private_input ? under[input].work : 0),
                merged.waits || !private_input || under[input].waits};
      closes_bottom = closes_bottom || (private_input && !under[input].waits);
    }
    const bool fits = merged.waits ? merged.work <= most.upper && !closes_bottom : merged.work <= most.bottom;
    under[node] = fits ? merged : cluster{shape.cost(node), shape.inputs(node).size() != 0};
    leader[node] = node;
    for (const u32 input : shape.inputs(node)) {
      if (fits && shape.is_only_consumer(node, input)) leader[input] = node;
    }
  }

  // Only a cluster's last node has consumers outside it, so clusters can go in the order of those nodes.
  auto number =
      static_cast<u32>(std::count_if(order.begin(), order.end(), [&](u32 node) { return leader[node] == node; }));
  const u32 count = number;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    leader[*node] = leader[*node] == *node ? --number : leader[leader[*node]];
  }
  return group_nodes(count, order.size(), [&](usize i) { return leader[order[i]]; }, [&](usize i) { return order[i]; });
}

/// A cluster's nodes wait together with its first.
template <class = on_use>
std::vector<bool> riders_of(const topology& shape, const node_lists& clusters) {
  std::vector<bool> rides(shape.nodes());
  for (u32 i = 0; i < clusters.size(); ++i) {
    const node_range members = clusters[i];
    usize edges = 0;
    for (const u32 node : members) edges += shape.inputs(node).size();
    if (edges < members.size()) continue;  // a tree that takes nothing from outside
    for (const u32 node : node_range{members.first + 1, members.last}) rides[node] = true;
  }
  return rides;
}

template <class = on_use>
schedule cut_depth_first(const topology& shape, const std::vector<u32>& order, grain most) {
  const node_lists clusters = cluster_depth_first(shape, order, most);
  cutter<> cut{shape};
  for (u32 i = 0; i < clusters.size(); ++i) cut.place(clusters[i]);
  schedule made = std::move(cut).finish(clusters.nodes);
  made.rides = riders_of(shape, clusters);
  return made;
}

/// Packs neighbours in a level that has more than `spread` nodes, so that it opens about that many strands.
template <class = on_use>
schedule cut_levels(const topology& shape, const node_lists& levels, u32 spread) {
  constexpr u32 longest_pack = 32;  // longer ones save little more, and balance worse
  cutter<> cut{shape};
  for (u32 level = 0; level < levels.size(); ++level) {
    const u32 pack = std::min(divide_up(levels[level].size(), spread), longest_pack);
    u32 room = 0;  // in the newest strand
    for (const u32& node : levels[level]) {
      const u32 opened = cut.strands();
      cut.place({&node, &node + 1}, room != 0);
      room = cut.strands() != opened ? pack - 1 : room - std::min(room, 1U);
    }
  }
  return std::move(cut).finish(levels.nodes);
}

}  // namespace interblock::detail
