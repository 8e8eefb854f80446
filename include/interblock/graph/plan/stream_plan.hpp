// Who runs what in a streaming dataflow, and in which pass. graph/format/stream_format.cuh has the terms.
#pragma once

#include <interblock/graph/model/delayed_graph.hpp>
#include <interblock/graph/plan/cost_model.hpp>

namespace interblock::detail {

inline constexpr u32 most_burst = 16;

/// Longer bursts share the cost of a turn among more steps, but each level of strands starts a burst after the last.
/// `ramp` is the time of a step through all levels.
inline u32 burst_for(u32 steps, double ramp, u32 longest) {
  constexpr double turn = 800;  // in nanoseconds
  u32 burst = longest;
  while (burst > 1 && ramp * burst * burst > 2 * turn * steps) burst /= 2;
  return burst;
}

template <class = on_use>
class stream_plan {
 public:
  stream_plan(const delayed_graph<>& source, u32 most_strands, u32 burst_with_room = most_burst)
      : shape(source.forward()), source_(source) {
    limit_bursts(burst_with_room);
    const double pass_time = cut(most_strands);
    // Comparing progress takes time, and doing it less often takes longer rings.
    constexpr u32 few_strands = 512;  // whose rings stay in L2 at twice the length
    period = pass_time >= 4 * cost_model::hop ? 2 : strands.size() > few_strands ? 4 : 8;
    choose_lags(longest_burst);
  }

  /// How many passes lie between an edge's send and its receive.
  [[nodiscard]] u32 age(const delayed_graph<>::edge& link) const { return lag[link.to] + link.delay - lag[link.from]; }

  topology shape;
  node_lists strands;          // one after the other, they have every task after its inputs of the same pass
  std::vector<u32> strand_of;  // by task, as is the next
  std::vector<u32> lag;
  u32 period = 1;
  u32 longest_burst = 1;
  double ramp = 0;  // the time of a step along the longest path

 private:
  /// Long tasks gain nothing from a burst. In a loop, a task must not wait for its own burst's outputs, and all tasks
  /// should have work at once.
  void limit_bursts(double most) {
    constexpr double longest_turn = 32000;  // in nanoseconds
    std::vector<u32> members(source_.loops(), 0);
    for (u32 task = 0; task < shape.tasks(); ++task) {
      ++members[source_.loop_of(task)];
      most = std::min(most, longest_turn / std::max(shape.cost(task), 1.0F));
    }
    for (const delayed_graph<>::edge& link : source_.edges()) {
      if (link.delay == 0 || !source_.is_in_loop(link)) continue;
      most = std::min(most, static_cast<double>(link.delay) / members[source_.loop_of(link.to)]);
    }
    while (longest_burst < most_burst && 2 * longest_burst <= most) longest_burst *= 2;
  }

  /// The time that a task's step takes, with its share of the turn.
  [[nodiscard]] double load(u32 task, bool receives, bool sends) const {
    constexpr double stepping = 30;  // in nanoseconds, as are the next
    constexpr double fetching = 40;
    constexpr double sending = 20;
    return shape.cost(task) + stepping + (receives ? fetching + cost_model::trip / longest_burst : 0) +
           (sends ? sending : 0);
  }

  /// No pass is shorter than this by much.
  [[nodiscard]] double quickest_pass() const { return cost_model::hop / longest_burst; }

  struct cutting {
    node_lists strands;
    double pass_time;  // of the slowest
    double ramp;
  };

  /// Larger clusters keep more edges on chip, and smaller ones pack more evenly, so it tries both. Returns the time of
  /// a pass.
  double cut(u32 most_strands) {
    const std::vector<u32> deep = walk_depth_first(shape, "; in a streaming dataflow, give one of its edges a delay");
    double costs = 0;
    for (u32 task = 0; task < shape.tasks(); ++task) costs += shape.cost(task);
    const auto share = static_cast<float>(std::max(quickest_pass(), costs / most_strands));
    cutting best = cut(deep, share / 2, most_strands);
    for (const float most_cost : {share, 2 * share}) {
      if (cutting other = cut(deep, most_cost, most_strands); other.pass_time < best.pass_time) best = std::move(other);
    }
    strands = std::move(best.strands);
    ramp = best.ramp;
    strand_of.resize(shape.tasks());
    for (u32 strand = 0; strand < strands.size(); ++strand) {
      for (const u32 task : strands[strand]) strand_of[task] = strand;
    }
    return best.pass_time;
  }

  /// Packs clusters into strands, level by level, so that no strand waits for the end of its neighbour.
  [[nodiscard]] cutting cut(const std::vector<u32>& deep, float most_cost, u32 most_strands) const {
    const node_lists clusters = cluster_depth_first(shape, deep, {most_cost, most_cost / 2});
    std::vector<u32> cluster_of(shape.tasks());
    std::vector<u32> level(clusters.size(), 0);
    std::vector<double> loads(clusters.size());
    std::vector<double> ends(clusters.size());
    double work = 0;
    cutting made{};
    for (u32 i = 0; i < clusters.size(); ++i) {
      for (const u32 task : clusters[i]) {
        cluster_of[task] = i;
        bool receives = source_.inputs(task).size() != shape.inputs(task).size();
        for (const u32 input : shape.inputs(task)) {
          if (cluster_of[input] == i) continue;
          level[i] = std::max(level[i], level[cluster_of[input]] + 1);
          ends[i] = std::max(ends[i], ends[cluster_of[input]]);
          receives = true;
        }
        loads[i] += load(task, receives, task == clusters[i].last[-1]);
      }
      work += loads[i];
      made.pass_time = std::max(made.pass_time, loads[i]);
      made.ramp = std::max(made.ramp, ends[i] += loads[i]);
    }
    const node_lists by_level = group_nodes(
        clusters.size(), clusters.size(), [&](usize i) { return level[i]; },
        [](usize i) { return static_cast<u32>(i); });

    double room = std::max(quickest_pass(), work / most_strands);  // a longer cluster gets a strand to itself
    for (constexpr double growth = 1.05; !pack(clusters, by_level.nodes, loads, room, most_strands, made.strands);)
      room *= growth;
    made.pass_time = std::max(made.pass_time, room);
    return made;
  }

  static bool pack(const node_lists& clusters, const std::vector<u32>& order, const std::vector<double>& loads,
                   double pass_time, u32 most_strands, node_lists& strands) {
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
    const std::vector<delayed_graph<>::edge>& edges = source_.edges();
    const node_lists into = group_nodes(
        source_.loops(), edges.size(), [&](usize i) { return source_.loop_of(edges[i].to); },
        [](usize i) { return static_cast<u32>(i); });
    const auto gap = [&](const delayed_graph<>::edge& link) {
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
    for (const delayed_graph<>::edge& link : edges) {
      slots += age(link);
      allowed += link.delay + spare_slots_each;
    }
    if (slots > allowed) lag.assign(shape.tasks(), 0);
  }

  const delayed_graph<>& source_;
};

}  // namespace interblock::detail
