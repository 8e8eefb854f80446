// Decides which block runs which tasks of a streaming dataflow, and in which pass.
// graph/format/stream_format.cuh defines passes, bursts and lags.
//
// All blocks of a streaming dataflow work at once, so the slowest strand sets the pace, and not the longest path. The
// planner limits the length of a burst, packs task groups into strands of about equal work, and gives each task a lag,
// so that a message between blocks is as a rule there by the time that its reader wants it.
#pragma once

#include <limits>

#include <interblock/graph/model/delayed_graph.hpp>
#include <interblock/graph/plan/cost_model.hpp>
#include <interblock/graph/plan/strand_packing.hpp>

namespace interblock::detail {

inline constexpr u32 most_burst = 16;  // in passes

/// The burst for a launch of `steps` steps, at most `longest`. A longer burst shares the cost of fetching and sending
/// among more steps. But each level of strands starts a burst after the level before, so the pipeline takes longer to
/// fill. `path_time` is the time that one step takes through all levels.
inline u32 burst_for(u32 steps, double path_time, u32 longest) {
  constexpr double overhead = 800;  // of a task in each burst, in nanoseconds
  u32 burst = longest;
  while (burst > 1 && path_time * burst * burst > 2 * overhead * steps) burst /= 2;
  return burst;
}

/// The constructor makes the plan, and leaves the result in the public members.
template <class = on_use>
class stream_plan {
 public:
  /// `burst_with_room` is the longest burst for whose messages a block has shared memory.
  stream_plan(const graph& tasks, u32 most_strands, u32 burst_with_room = most_burst)
      : source(tasks), shape(source.without_feedback()) {
    limit_bursts(burst_with_room);
    // Larger task groups keep more edges in shared memory, and smaller ones pack more evenly, so three sizes are tried.
    const large_vector<u32> deep = walk_depth_first(shape, "; in a streaming dataflow, give one of its edges a delay");
    const auto share = static_cast<float>(std::max(quickest_pass(), shape.total_cost() / most_strands));
    for (const float most : {share / 2, share, 2 * share})
      consider(group_tasks(shape, deep, {most, most / 2}), most_strands, /*fills_gaps=*/false);
    // The groups at the bottom of a tree are alike, and may leave a gap in every strand. Single tasks from above fill
    // it.
    if (longest_burst > 1) consider(group_tasks(shape, deep, {share, 0}), most_strands, /*fills_gaps=*/true);
    // Comparing progress takes time, and doing so less often needs longer rings.
    constexpr u32 few_strands = 512;  // whose rings stay in L2 at twice the length
    period = pass_time_ >= 4 * cost_model::hop ? 2 : cut.strands.size() > few_strands ? 4 : 8;
    choose_lags(longest_burst);
  }

  /// An edge's *age*: how many passes lie between the send of a message and its receive.
  [[nodiscard]] u32 age(u32 edge) const { return lag[edges[edge].to] + source.delays[edge] - lag[edges[edge].from]; }
  /// Whether both ends of the edge are in one strand.
  [[nodiscard]] bool is_local(u32 i) const { return cut.strand_of[edges[i].from] == cut.strand_of[edges[i].to]; }

  delayed_graph<> source;
  const large_vector<graph_edge>& edges = source.edges;
  topology shape;         // of the source without its feedback
  schedule cut;           // one after the other, the strands have every task after its inputs of the same pass
  large_vector<u32> lag;  // by task
  u32 period = 1;         // a block compares its progress with that of its readers once in so many passes
  u32 longest_burst = 1;
  double path_time = 0;  // of one step along the longest path, in nanoseconds

 private:
  /// Sets `longest_burst` to a power of two that is at most `most`. Long tasks gain nothing from a burst. In a feedback
  /// loop, a task must not wait for the outputs of its own burst, and all tasks of the loop should have work at once.
  void limit_bursts(double most) {
    constexpr double longest_work = 32000;  // of a task in one burst, in nanoseconds
    large_vector<u32> members(source.loops, 0);
    for (u32 task = 0; task < shape.tasks(); ++task) {
      ++members[source.loop_of[task]];
      most = std::min(most, longest_work / std::max(shape.cost(task), 1.0F));
    }
    for (u32 i = 0; i < edges.size(); ++i) {
      if (source.delays[i] == 0 || !source.is_in_loop(i)) continue;
      most = std::min(most, static_cast<double>(source.delays[i]) / members[source.loop_of[edges[i].to]]);
    }
    while (longest_burst < most_burst && 2 * longest_burst <= most) longest_burst *= 2;
  }

  /// The time that one step of a task takes, with its share of what the task does once in a burst.
  [[nodiscard]] double step_time(u32 task, bool receives, bool sends) const {
    constexpr double stepping = 30;  // in nanoseconds, as are the next two
    constexpr double fetching = 40;
    constexpr double sending = 20;
    return shape.cost(task) + stepping + (receives ? fetching + cost_model::trip / longest_burst : 0) +
           (sends ? sending : 0);
  }

  /// A burst takes at least about one hand-off, so no pass is much shorter than this.
  [[nodiscard]] double quickest_pass() const { return cost_model::hop / longest_burst; }

  /// Packs task groups into at most `most_strands` strands, and keeps the result if its slowest strand is the quickest
  /// so far. The groups are packed level by level, so that no strand waits for the end of its neighbour.
  void consider(task_groups groups, u32 most_strands, bool fills_gaps) {
    const u32 count = groups.members.size();
    large_vector<u32> level(count, 0);
    std::vector<double> times(count);  // by group: the time of one step
    std::vector<double> ends(count);   // by group: the same along the longest path that ends with it
    double work = 0;
    double slowest = 0;
    double longest_path = 0;
    for (u32 i = 0; i < count; ++i) {
      for (const u32 task : groups.members[i]) {
        bool receives = source.inputs[task].size() != shape.inputs(task).size();  // through a feedback edge
        for (const u32 input : shape.inputs(task)) {
          if (groups.group_of[input] == i) continue;
          level[i] = std::max(level[i], level[groups.group_of[input]] + 1);
          ends[i] = std::max(ends[i], ends[groups.group_of[input]]);
          receives = true;
        }
        times[i] += step_time(task, receives, task == groups.members[i].last[-1]);
      }
      work += times[i];
      slowest = std::max(slowest, times[i]);
      longest_path = std::max(longest_path, ends[i] += times[i]);
    }
    const large_vector<u32> by_level = sort_indices(count, count, [&](usize i) { return level[i]; }).nodes;

    // The time that each strand has room for grows until the strands are few enough.
    constexpr double growth = 1.05;
    double room = std::max(quickest_pass(), work / most_strands);
    const node_lists consumers = fills_gaps ? consumers_of(shape, groups) : node_lists{};
    const auto pack = [&] { return strand_packing<>{by_level, times, room, consumers}; };
    strand_packing<> packed = pack();
    while (packed.strands > most_strands) room *= growth, packed = pack();
    constexpr double least_gain = 1.1;  // that is worth the messages of the tasks in the gaps
    if (std::max(slowest, room) * (fills_gaps ? least_gain : 1) >= pass_time_) return;
    pass_time_ = std::max(slowest, room);
    path_time = longest_path;
    large_vector<u32> order;
    for (const u32 i : packed.order) order.insert(order.end(), groups.members[i].begin(), groups.members[i].end());
    cut.strand_of = std::move(groups.group_of);
    for (u32& entry : cut.strand_of) entry = packed.strand_of[entry];
    cut.strands = sort_nodes(packed.strands, order, cut.strand_of);
  }

  /// Makes an edge between strands at least `slack` passes old, so that its reader seldom waits. Makes an edge within a
  /// strand as young as it can be, since at the age 0 its message stays in shared memory, whatever the delay. The tasks
  /// of a feedback loop share one lag, so the edges within a loop are as old as their delays.
  ///
  /// A forward sweep finds the earliest lag that each loop can have. A backward sweep then moves each loop as late as
  /// its consumers allow, which keeps the edges young and their rings short.
  void choose_lags(u32 slack) {
    const large_vector<u32>& loop_of = source.loop_of;
    const node_lists into = sort_indices(source.loops, edges.size(), [&](usize i) { return loop_of[edges[i].to]; });
    // The least by which the lag of an edge's consumer must exceed that of its producer.
    const auto gap = [&](u32 edge) {
      constexpr u32 most_made_up = 4;  // a block goes through all passes between its tasks' lags, even for one step
      return (is_local(edge) ? 0LL : slack) - std::min(source.delays[edge], most_made_up);
    };
    constexpr long long unset = std::numeric_limits<long long>::max();
    std::vector<long long> earliest(source.loops, 0);
    std::vector<long long> latest(source.loops, unset);
    for (const u32 i : into.nodes) {
      long long& later = earliest[loop_of[edges[i].to]];
      if (!source.is_in_loop(i)) later = std::max(later, earliest[loop_of[edges[i].from]] + gap(i));
    }
    for (u32 loop = source.loops; loop-- != 0;) {
      if (latest[loop] == unset) latest[loop] = earliest[loop];
      for (const u32 i : into[loop]) {
        long long& before = latest[loop_of[edges[i].from]];
        if (!source.is_in_loop(i)) before = std::min(before, latest[loop] - gap(i));
      }
    }
    lag.assign(shape.tasks(), 0);
    if (lag.empty()) return;
    const auto [least, most] = std::minmax_element(latest.begin(), latest.end());
    if (constexpr long long widest = 1 << 30; *most - *least > widest) return;  // a pass must fit into 32 bits
    for (u32 task = 0; task < shape.tasks(); ++task) lag[task] = static_cast<u32>(latest[loop_of[task]] - *least);

    // Edges that skip many levels need long rings. Past a point it is better to do without the slack.
    constexpr u64 spare_slots_each = 16;
    u64 allowed = 1 << 16;
    u64 slots = 0;
    for (u32 edge = 0; edge < edges.size(); ++edge) {
      slots += age(edge);
      allowed += source.delays[edge] + spare_slots_each;
    }
    if (slots > allowed) lag.assign(shape.tasks(), 0);
  }

  double pass_time_ = std::numeric_limits<double>::infinity();  // of the slowest strand of `cut`
};

}  // namespace interblock::detail
