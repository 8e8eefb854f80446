// Two orders in which every node comes after its inputs. Trees are best cut depth first, layered graphs level by level.
#pragma once

#include <algorithm>

#include <interblock/graph/model/topology.hpp>

namespace interblock::detail {

/// `path` holds the nodes from which `again` was reached once more, each an input of the one before.
template <class Path>
[[noreturn]] void fail_with_cycle(const topology& shape, const Path& path, u32 again, const char* advice) {
  std::vector<u32> cycle{again};
  for (auto at = path.rbegin(); at->node != again; ++at) cycle.push_back(at->node);
  const auto name = [&](u32 node) { return node_name(shape.id_of(node)); };
  fail(errc::cycle, "the graph has a cycle: ", abridged(cycle, " -> ", name), " -> ", name(again), advice);
}

/// Walks back from each node that nothing depends on, with a stack of its own. Throws if there is a cycle.
template <class = on_use>
std::vector<u32> walk_depth_first(const topology& shape, const char* advice = "") {
  enum class mark : u8 { unseen, open, done };
  struct frame {
    u32 node;
    u32 next_input;
  };
  std::vector<mark> marks(shape.nodes(), mark::unseen);

  std::vector<u32> order;
  order.reserve(shape.nodes());
  std::vector<frame> path;
  const auto open = [&](u32 node) {
    marks[node] = mark::open;
    path.push_back({node, 0});
  };
  const auto explore = [&](u32 root) {
    for (open(root); !path.empty();) {
      frame& top = path.back();
      if (const node_range inputs = shape.inputs(top.node); top.next_input < inputs.size()) {
        const u32 input = inputs.first[top.next_input++];
        if (marks[input] == mark::open) fail_with_cycle(shape, path, input, advice);
        if (marks[input] != mark::done) open(input);
      } else {
        marks[top.node] = mark::done;
        order.push_back(top.node);
        path.pop_back();
      }
    }
  };
  // Whatever the sinks do not reach leads into a cycle.
  for (const bool sinks_only : {true, false}) {
    for (u32 node = 0; node < shape.nodes(); ++node) {
      if (marks[node] == mark::unseen && (shape.is_sink(node) || !sinks_only)) explore(node);
    }
  }
  return order;
}

/// The nodes of each level, in the order of `order`. A node's level is the length of the longest path to it.
template <class = on_use>
node_lists walk_levels(const topology& shape, const std::vector<u32>& order) {
  std::vector<u32> level(shape.nodes(), 0);
  u32 levels = 0;
  for (const u32 node : order) {
    for (const u32 input : shape.inputs(node)) level[node] = std::max(level[node], level[input] + 1);
    levels = std::max(levels, level[node] + 1);
  }
  return group_nodes(levels, order.size(), [&](usize i) { return level[order[i]]; }, [&](usize i) { return order[i]; });
}

}  // namespace interblock::detail
