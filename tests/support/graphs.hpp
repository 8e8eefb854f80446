// Seeded random graphs, and cuts of them that the planner would not choose.
#pragma once

#include <random>

#include <interblock/graph/plan/plan.hpp>

namespace test {

namespace ib = interblock;

struct sample {
  ib::graph graph;
  std::vector<int> order;                // the tasks, each after all that it depends on
  std::vector<std::vector<int>> inputs;  // by task: whose messages it gets
  std::vector<std::vector<int>> before;  // by task: those, and the members of its joins
};

/// A kind and a word that a kernel can check against the id.
inline ib::task_info marked(int id, float cost = 100) {
  return {static_cast<std::uint16_t>(id * 257), ~static_cast<std::uint32_t>(id), cost};
}

inline sample loose_tasks(int count) {
  sample made{{}, {}, std::vector<std::vector<int>>(count), std::vector<std::vector<int>>(count)};
  for (int i = 0; i < count; ++i) made.order.push_back(made.graph.add({}, marked(i)));
  return made;
}

/// Each task comes after two random tasks of the layer before. Every seventh task is kept.
inline sample random_layers(unsigned seed, int layers, int width) {
  std::mt19937 random{seed};
  sample made = loose_tasks(layers * width);
  for (const int task : made.order) {
    if (task % 7 == 0) made.graph.keep(task);
    for (int n = 0; n < 2 && task >= width; ++n) {
      made.inputs[task].push_back((task / width - 1) * width + static_cast<int>(random() % width));
      made.graph.add_edge(made.inputs[task].back(), task);
    }
  }
  made.before = made.inputs;
  return made;
}

/// A plan that the planner would not choose.
inline ib::plan plan_of(ib::detail::planned chosen) {
  ib::plan made{ib::graph{}};
  ib::detail::access::view(made) = std::make_shared<const ib::detail::planned>(std::move(chosen));
  return made;
}

/// Mixes chains, stars, diamonds, loose parts and repeated edges. Ids are shuffled, so edges run both ways in them.
/// Every seventh task is kept.
inline sample random_graph(unsigned seed, int tasks, bool with_joins) {
  std::mt19937 random{seed};
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  sample made{{}, std::vector<int>(tasks), std::vector<std::vector<int>>(tasks), std::vector<std::vector<int>>(tasks)};
  for (int i = 0; i < tasks; ++i) {
    made.graph.add({}, marked(i, static_cast<float>(below(300))));
    if (i % 7 == 0) made.graph.keep(i);
    std::swap(made.order[i] = i, made.order[below(i + 1)]);
  }
  std::vector<std::pair<ib::task_id, std::vector<int>>> joins;
  const int reach = 1 << below(9);
  const int hub = below(tasks / 4 + 1);
  for (int i = 1; i < tasks; ++i) {
    const int task = made.order[i];
    const auto earlier = [&] { return made.order[below(6) == 0 && hub < i ? hub : i - 1 - below(std::min(i, reach))]; };
    const int fan_ins[] = {0, 1, 1, 2, 2, 2, 3, 5};
    for (int n = below(40) == 0 ? below(200) : fan_ins[below(8)]; n > 0; --n) {
      made.inputs[task].push_back(earlier());
      made.graph.add_edge(made.inputs[task].back(), task);
    }
    made.before[task] = made.inputs[task];
    if (!with_joins) continue;
    if (below(8) == 0) {
      std::vector<int> members(below(12));
      std::generate(members.begin(), members.end(), earlier);
      const ib::task_id join = made.graph.join(members);
      for (int n = joins.empty() ? 0 : below(4); n > 0; --n) {
        const auto& [inner, theirs] = joins[below(static_cast<int>(joins.size()))];
        made.graph.add_edge(inner, join);
        members.insert(members.end(), theirs.begin(), theirs.end());
      }
      std::sort(members.begin(), members.end());
      members.erase(std::unique(members.begin(), members.end()), members.end());
      joins.emplace_back(join, members);
    }
    for (int n = joins.empty() ? 0 : below(3); n > 0; --n) {
      const auto& [join, members] = joins[below(static_cast<int>(joins.size()))];
      made.graph.add_edge(join, task);
      made.before[task].insert(made.before[task].end(), members.begin(), members.end());
    }
  }
  return made;
}

/// Any cut must run right if each input lies earlier in its consumer's strand, or in a lower strand. A node opens a new
/// strand `percent_new` times in a hundred, and otherwise goes into a random strand that keeps that invariant. Half of
/// the tasks are batched. With clusters of `cluster_blocks`, every other pair of seeds gives them relay blocks.
inline ib::plan random_plan(const ib::graph& graph, unsigned seed, unsigned percent_new, unsigned cluster_blocks = 1) {
  namespace detail = ib::detail;
  std::mt19937 random{seed};
  detail::topology shape{graph};
  detail::large_vector<detail::u32> order = detail::walk_depth_first(shape);
  if (seed % 2 == 0) order = detail::walk_levels(shape, order).nodes;
  detail::large_vector<detail::u32> strand_of(shape.nodes());
  detail::u32 strands = 0;
  for (const detail::u32 node : order) {
    detail::u32 lowest = 0;
    for (const detail::u32 input : shape.inputs(node)) lowest = std::max(lowest, strand_of[input]);
    strand_of[node] = strands == 0 || random() % 100 < percent_new ? strands++ : lowest + random() % (strands - lowest);
  }
  detail::node_lists lists = detail::sort_nodes(strands, order, strand_of);
  std::vector<bool> batched(shape.nodes());
  for (detail::u32 task = 0; task < shape.tasks(); ++task) batched[task] = random() % 2 == 0;
  detail::schedule cut{std::move(strand_of), std::move(lists), std::move(batched), cluster_blocks};
  if (cluster_blocks > 1 && strands > cluster_blocks && seed % 4 >= 2)
    cut = detail::cluster_with_relays(std::move(cut), cluster_blocks);
  const detail::u32 blocks = std::max(cut.strands.size(), 1U);
  return plan_of({std::move(shape), std::move(cut), blocks});
}

/// A plan in which every edge is a hand-off between blocks.
inline ib::plan strand_per_node(const ib::graph& graph) { return random_plan(graph, 1, 100); }

inline ib::graph chain_of(int tasks) {
  ib::graph chain;
  for (int i = 0; i < tasks; ++i) i == 0 ? chain.add() : chain.add({i - 1});
  return chain;
}

inline ib::graph tree_of(int leaves) {
  ib::graph tree;
  for (int i = 0; i < leaves; ++i) tree.add();
  for (int i = 0; i < leaves - 1; ++i) tree.add({2 * i, 2 * i + 1});
  return tree;
}

/// Each task comes after the one above and the one to its left.
inline ib::graph wavefront_of(int side) {
  ib::graph grid;
  for (int i = 0; i < side * side; ++i) {
    grid.add();
    if (i >= side) grid.add_edge(i - side, i);
    if (i % side != 0) grid.add_edge(i - 1, i);
  }
  return grid;
}

}  // namespace test
