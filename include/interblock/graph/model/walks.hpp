// Walks over a graph: orders in which every node comes after its inputs.
//
// The planner cuts such an order into strands, and the order decides how good the cut can be. Trees are best cut depth
// first, since that keeps each subtree together. Layered graphs are best cut level by level.
#pragma once

#include <numeric>

#include <interblock/graph/model/topology.hpp>

namespace interblock::detail {

/// A node whose inputs a search is going through.
struct search_frame {
  u32 node;
  u32 next_input;
};

/// A depth-first search from `root`, against the direction of the edges. A chain of millions of tasks would overflow
/// the call stack, so the search keeps its own stack in `path`, where each node is an input of the node before it.
///
/// `meet(node)` is called for the root and for each edge, and returns whether the search should enter the node.
/// `leave(node)` is called once the search has met all inputs of a node that it entered.
template <class Meet, class Leave>
void search_inputs(const topology& shape, u32 root, std::vector<search_frame>& path, Meet meet, Leave leave) {
  if (meet(root)) path.push_back({root, 0});
  while (!path.empty()) {
    search_frame& top = path.back();
    if (const node_range inputs = shape.inputs(top.node); top.next_input == inputs.size()) {
      leave(top.node);
      path.pop_back();
    } else if (const u32 input = inputs.first[top.next_input++]; meet(input)) {
      path.push_back({input, 0});
    }
  }
}

/// Throws for a search that has met the node `again`, which is still on its `path`. `advice` ends the message.
template <class Path>
[[noreturn]] void fail_with_cycle(const topology& shape, const Path& path, u32 again, const char* advice) {
  std::vector<u32> cycle{again};
  for (auto at = path.rbegin(); at->node != again; ++at) cycle.push_back(at->node);
  const auto name = [&](u32 node) { return node_name(shape.id_of(node)); };
  fail(errc::cycle, "the graph has a cycle: ", abridged(cycle, " -> ", name), " -> ", name(again), advice);
}

/// Searches that together enter each node once. They throw if there is a cycle, and `advice` ends that message.
template <class = on_use>
class input_walk {
 public:
  input_walk(const topology& shape, const char* advice)
      : shape_(shape), advice_(advice), marks_(shape.nodes(), mark::unseen) {
    order.reserve(shape.nodes());
  }

  /// Calls `enter(node)` before the search enters a node.
  template <class Enter>
  void search_from(u32 root, Enter enter) {
    const auto meet = [&](u32 node) {
      if (marks_[node] == mark::on_path) fail_with_cycle(shape_, path_, node, advice_);
      if (marks_[node] == mark::done) return false;
      enter(node);
      marks_[node] = mark::on_path;
      return true;
    };
    const auto leave = [&](u32 node) {
      marks_[node] = mark::done;
      order.push_back(node);
    };
    search_inputs(shape_, root, path_, meet, leave);
  }

  large_vector<u32> order;  // in which the searches have left the nodes

 private:
  enum class mark : u8 { unseen, on_path, done };

  const topology& shape_;
  const char* advice_;
  large_vector<mark> marks_;
  std::vector<search_frame> path_;
};

/// The order in which searches from the sinks leave the nodes. Throws if there is a cycle.
template <class = on_use>
large_vector<u32> walk_depth_first(const topology& shape, const char* advice = "") {
  input_walk<> walk{shape, advice};
  // A node that no search from a sink reaches leads into a cycle. The second round finds that cycle.
  for (const bool sinks_only : {true, false}) {
    for (u32 node = 0; node < shape.nodes() && walk.order.size() < shape.nodes(); ++node) {
      if (shape.is_sink(node) || !sinks_only) walk.search_from(node, [](u32 /*entered*/) {});
    }
  }
  return std::move(walk.order);
}

/// The tasks in the order of adding, with each join before its first consumer. A graph with arrays promises the result
/// of that order, so this throws if an edge leads back to an earlier task.
template <class = on_use>
large_vector<u32> walk_as_added(const topology& shape) {
  if (shape.is_sorted()) {
    large_vector<u32> order(shape.nodes());
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  input_walk<> walk{shape, ""};
  for (u32 root = 0; root < shape.nodes(); ++root) {
    walk.search_from(root, [&](u32 node) {
      if (shape.is_join(node) || node == root) return;
      fail(errc::cycle, "task ", root, " comes after task ", node,
           ", which was added later; in a graph with arrays, tasks run as if in the order of adding, and only an edge "
           "with a delay can lead back");
    });
  }
  return std::move(walk.order);
}

/// The nodes of each level, in the order of the walk `order`. A node's *level* is the length of the longest path to it.
template <class = on_use>
node_lists walk_levels(const topology& shape, const large_vector<u32>& order) {
  large_vector<u32> level(shape.nodes(), 0);
  u32 levels = 0;
  for (const u32 node : order) {
    for (const u32 input : shape.inputs(node)) level[node] = std::max(level[node], level[input] + 1);
    levels = std::max(levels, level[node] + 1);
  }
  return sort_nodes(levels, order, level);
}

}  // namespace interblock::detail
