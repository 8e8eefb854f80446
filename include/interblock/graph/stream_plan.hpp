// Who runs what in a streaming dataflow, and in which pass. graph/stream_format.cuh has the terms.
#pragma once

#include <interblock/graph/cost_model.hpp>
#include <interblock/graph/delayed_graph.hpp>

namespace interblock::detail {

class stream_plan {
 public:
  stream_plan(const delayed_graph& source, u32 most_strands) : shape(source.forward()), source_(source) {
    const double pass_time = cut(most_strands);
    // Comparing progress takes time, and doing it less often takes longer rings.
    constexpr u32 few_strands = 512;  // whose rings stay in L2 at twice the length
    period = pass_time >= 4 * cost_model::hop ? 2 : strands.size() > few_strands ? 4 : 8;
    // A word is asked for a task ahead, and must have had a hop's time to arrive by then.
    choose_lags(pass_time < 2 * cost_model::hop ? 3 : 2);
  }

  /// How many passes lie between an edge's send and its receive.
  [[nodiscard]] u32 age(const delayed_graph::edge& link) const { return lag[link.to] + link.delay - lag[link.from]; }

  topology shape;
  node_lists strands;          // one after the other, they have every task after its inputs of the same pass
  std::vector<u32> strand_of;  // by task, as is the next
  std::vector<u32> lag;
  u32 period = 1;

 private:
  static constexpr double bookkeeping = 130;  // of a task, in nanoseconds

  /// Packs clusters into strands, level by level, so that no strand waits for the end of its neighbour. Returns the
  /// time of a pass.
  double cut(u32 most_strands) {
    const std::vector<u32> deep = walk_depth_first(shape, "; in a streaming dataflow, give one of its edges a delay");
    double costs = 0;
    for (u32 task = 0; task < shape.tasks(); ++task) costs += shape.cost(task);
    const double work = costs + shape.tasks() * bookkeeping;
    constexpr double quickest = cost_model::hop;  // no pass is shorter than that by much
    const auto most_cost =
        static_cast<float>(std::max(quickest, work / most_strands / 2) * costs / std::max(work, 1.0));
    const node_lists clusters = cluster_depth_first(shape, deep, {most_cost, most_cost / 2});

    std::vector<u32> cluster_of(shape.tasks());
    std::vector<u32> level(clusters.size(), 0);
    std::vector<double> loads(clusters.size());
    for (u32 i = 0; i < clusters.size(); ++i) {
      for (const u32 task : clusters[i]) {
        cluster_of[task] = i;
        bool waits = false;
        for (const u32 input : shape.inputs(task)) {
          if (cluster_of[input] != i) level[i] = std::max(level[i], level[cluster_of[input]] + 1);
          waits = waits || cluster_of[input] != i;
        }
        waits = waits || source_.inputs(task).size() != shape.inputs(task).size();
        loads[i] += shape.cost(task) + bookkeeping + (waits ? cost_model::trip : 0);
      }
    }
    const node_lists levels = group_nodes(
        clusters.size(), clusters.size(), [&](usize i) { return level[i]; },
        [](usize i) { return static_cast<u32>(i); });

    double pass_time = std::max(quickest, work / most_strands);  // a longer cluster gets a strand to itself
    for (constexpr double growth = 1.05; !pack(clusters, levels.nodes, loads, pass_time, most_strands);)
      pass_time *= growth;
    strand_of.resize(shape.tasks());
    for (u32 strand = 0; strand < strands.size(); ++strand) {
      for (const u32 task : strands[strand]) strand_of[task] = strand;
    }
    return pass_time;
  }

  bool pack(const node_lists& clusters, const std::vector<u32>& order, const std::vector<double>& loads,
            double pass_time, u32 most_strands) {
    strands = {};
    double packed = 0;
    for (const u32 i : order) {
      packed += loads[i];
      if (strands.size() == 0 || packed > pass_time) {
        if (strands.size() == most_strands) return false;
        strands.starts.emplace_back();
        packed = loads[i];
      }
      strands.nodes.insert(strands.nodes.end(), clusters[i].begin(), clusters[i].end());
      strands.starts.back() = static_cast<u32>(strands.nodes.size());
    }
    return true;
  }

  /// Makes an edge between strands at least `slack` passes old, and one within a strand as young as it can: at the age
  /// 0 it stays on chip, whatever its delay. The tasks of a loop share one lag, so its edges are as old as their
  /// delays.
  void choose_lags(u32 slack) {
    const std::vector<delayed_graph::edge>& edges = source_.edges();
    const node_lists into = group_nodes(
        source_.loops(), edges.size(), [&](usize i) { return source_.loop_of(edges[i].to); },
        [](usize i) { return static_cast<u32>(i); });
    const auto gap = [&](const delayed_graph::edge& link) {
      constexpr u32 most_made_up = 4;  // a block goes through all passes between its tasks' lags, even for one step
      return (strand_of[link.from] == strand_of[link.to] ? 0LL : slack) - std::min(link.delay, most_made_up);
    };
    constexpr long long unset = std::numeric_limits<long long>::max();
    std::vector<long long> earliest(source_.loops(), 0);
    std::vector<long long> latest(source_.loops(), unset);
    for (const u32 i : into.nodes) {
      if (source_.is_in_loop(edges[i])) continue;
      long long& later = earliest[source_.loop_of(edges[i].to)];
      later = std::max(later, earliest[source_.loop_of(edges[i].from)] + gap(edges[i]));
    }
    for (u32 loop = source_.loops(); loop-- != 0;) {
      if (latest[loop] == unset) latest[loop] = earliest[loop];
      for (const u32 i : into[loop]) {
        long long& before = latest[source_.loop_of(edges[i].from)];
        if (!source_.is_in_loop(edges[i])) before = std::min(before, latest[loop] - gap(edges[i]));
      }
    }
    lag.assign(shape.tasks(), 0);
    if (lag.empty()) return;
    const auto [least, most] = std::minmax_element(latest.begin(), latest.end());
    if (constexpr long long widest = 1 << 30; *most - *least > widest) return;
    for (u32 task = 0; task < shape.tasks(); ++task)
      lag[task] = static_cast<u32>(latest[source_.loop_of(task)] - *least);

    // Edges that skip many levels need long rings. Past a point it is better to do without the slack.
    constexpr u64 spare_slots_each = 16;
    constexpr u64 spare_slots = 1 << 16;
    u64 slots = 0;
    u64 allowed = spare_slots;
    for (const delayed_graph::edge& link : edges) {
      slots += age(link);
      allowed += link.delay + spare_slots_each;
    }
    if (slots > allowed) lag.assign(shape.tasks(), 0);
  }

  const delayed_graph& source_;
};

}  // namespace interblock::detail
