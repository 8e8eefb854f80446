// Plans a graph of messages.
//
// No single way to cut a graph suits trees, wavefronts and wide layers alike. So the planner makes several cuts, asks
// the cost model how long each would take, and keeps the quickest. Each cut takes linear time and their number has a
// bound, so planning is linear too.
#pragma once

#include <limits>

#include <interblock/graph/plan/cluster_cuts.hpp>
#include <interblock/graph/plan/cost_model.hpp>
#include <interblock/graph/plan/planned.hpp>

namespace interblock::detail {

/// The planner's constructor does the search, and leaves the result in `best`.
template <class = on_use>
class planner {
 public:
  planner(const graph& tasks, const plan_options& options)
      : best{topology{tasks}, {}, 1}, model_{options.ordered}, resident_(static_cast<u32>(options.resident_blocks)) {
    const large_vector<u32> deep = walk_depth_first(best.shape);
    node_lists levels = walk_levels(best.shape, deep);
    const u32 width = std::max(levels.longest(), 1U);  // of the widest level

    try_depth_first(deep, width);
    consider(cut_levels(best.shape, levels, resident_));
    // The order within a level decides whether a wavefront is cut into rows or into columns, so try the reverse too.
    for (u32 level = 0; level < levels.size(); ++level) {
      std::reverse(levels.nodes.begin() + levels.starts[level], levels.nodes.begin() + levels.starts[level + 1]);
    }
    if (2 * width <= resident_) consider(cut_levels(best.shape, levels, resident_));
    choose_blocks(width);
    if (options.cluster_blocks > 1) try_clusters(deep, width, static_cast<u32>(options.cluster_blocks));
  }

  planned best;

 private:
  // In average tasks. Larger groups save little more, and balance worse if fewer blocks fit than planned.
  static constexpr u32 largest_group = 64;
  // For a group that waits. More work in series would cost more than the hand-off that the group saves.
  static constexpr float upper_limit = cost_model::hop;

  /// Keeps `cut` if it is the quickest so far. Returns its predicted time.
  double consider(schedule cut) {
    const double time = model_.predict(best.shape, cut, resident_);
    if (time < best_time_) {
      best_time_ = time;
      best.cut = std::move(cut);
    }
    return time;
  }

  /// The limit on a group's work that leaves room for about `tasks` average tasks.
  [[nodiscard]] float limit_for(u32 tasks) const { return (static_cast<float>(tasks) - 0.5F) * mean_cost_; }

  /// Doubles the size of the task groups for as long as that pays, starting below the size that would leave one strand
  /// for each resident block.
  void try_depth_first(const large_vector<u32>& deep, u32 width) {
    const int most_tries = is_tree_like_ ? 4 : 1;  // only trees have groups whose size matters
    u32 tasks = 2;
    while (tasks < largest_group / 2 && u64{tasks} * resident_ <= width) tasks *= 2;
    double previous = std::numeric_limits<double>::infinity();
    for (int i = 0; i < most_tries && tasks <= largest_group; ++i, tasks *= 2) {
      const double time = consider(cut_depth_first(best.shape, deep, {limit_for(tasks), upper_limit}));
      if (time >= previous) break;
      previous = time;
    }
  }

  /// Tries cuts for implicit clusters of up to `size` blocks. Such a launch needs a block for each strand, and an SM
  /// holds only a quarter as many blocks when they are in clusters. A few more strands do no harm, since the last ones
  /// come late in any case. Other launches are slower on a plan for clusters, so that plan must promise some gain.
  void try_clusters(const large_vector<u32>& deep, u32 width, u32 size) {
    const u32 most_strands = resident_ / 4 + resident_ / 64;
    best_time_ *= 0.97;
    const auto consider_if_fits = [&](schedule cut) {
      if (cut.cluster_blocks > 1 && cut.strands.size() <= most_strands) consider(std::move(cut));
    };
    if (!is_tree_like_ && best.cut.strands.size() <= most_strands) {
      const schedule plain = best.cut;
      for (const u32 batch : {1, 2, 4}) consider_if_fits(cluster_neighbours(best.shape, plain, size, batch));
      if (!model_.ordered && plain.strands.size() > size) consider_if_fits(cluster_with_relays(plain, size));
    }
    for (u32 tasks = 2, tries = 0; is_tree_like_ && tasks <= largest_group && tries < 3; tasks *= 2) {
      if (u64{tasks} * most_strands < u64{2} * width) continue;
      consider_if_fits(cut_subtrees(best.shape, deep, {limit_for(tasks), 0}, size));
      if (model_.ordered) consider_if_fits(cut_subtrees(best.shape, deep, {limit_for(tasks), upper_limit}, size));
      ++tries;
    }
    if (best.cut.cluster_blocks > 1) best.blocks = best.cut.strands.size();
  }

  /// Waiting blocks slow the working ones, so a launch uses fewer blocks than fit where the model predicts little loss.
  /// Twice the graph's width is enough for the next level's blocks to fetch their instructions in time. Outside trees
  /// most blocks poll, and the polls of a full device crowd L2, so three quarters of the device are tried as well.
  void choose_blocks(u32 width) {
    constexpr double tolerance = 1.05;
    const u32 strands = std::max(best.cut.strands.size(), 1U);
    best.blocks = std::min(strands, resident_);
    if (strands <= resident_ / 4) return;  // a block for each strand needs no tickets
    const auto make_do_with = [&](u32 few) {
      if (few < best.blocks && model_.predict(best.shape, best.cut, few) <= tolerance * best_time_) best.blocks = few;
    };
    make_do_with(2 * width);
    if (strands > resident_ && !is_tree_like_) make_do_with(resident_ - resident_ / 4);
  }

  float mean_cost_ = static_cast<float>(best.shape.total_cost() / std::max(best.shape.tasks(), 1U));
  bool is_tree_like_ = 2 * best.shape.nodes_with_one_consumer() > best.shape.nodes();
  cost_model model_;
  u32 resident_;
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace interblock::detail
