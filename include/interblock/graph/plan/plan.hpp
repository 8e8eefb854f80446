// Who runs what.
#pragma once

#include <limits>

#include <interblock/graph/plan/cluster_cuts.hpp>
#include <interblock/graph/plan/cost_model.hpp>
#include <interblock/platform/access.cuh>

namespace interblock {

struct plan_options {
  int resident_blocks = 4224;  ///< how many blocks the device holds at once; the default is an H100's most
  bool ordered = true;         ///< whether sends pay for a fence
  /// How many blocks, up to 16, `dataflow::launch` may put into a cluster. Such a plan is slower under other launches.
  int cluster_blocks = 1;
};

namespace detail {

/// Tries a few cuts of a graph against the cost model. Each takes linear time, and their number has a bound.
template <class = on_use>
class planner {
 public:
  planner(const topology& shape, const plan_options& options)
      : shape_(shape), model_{options.ordered}, resident_(static_cast<u32>(options.resident_blocks)) {
    if (options.resident_blocks < 1) {
      fail(errc::invalid_argument, "a plan for ", options.resident_blocks, " resident blocks; it needs at least one");
    }
    require_within("a plan for clusters of",
                   {"blocks", static_cast<u64>(options.cluster_blocks), 1, most_blocks_in_cluster});
    const std::vector<u32> deep = walk_depth_first(shape);
    node_lists levels = walk_levels(shape, deep);
    const u32 width = std::max(levels.longest(), 1U);

    try_depth_first(deep, width);
    consider(cut_levels(shape, levels, resident_));
    // The order within a level decides whether a wavefront is cut into rows or into columns.
    for (u32 level = 0; level < levels.size(); ++level) {
      std::reverse(levels.nodes.begin() + levels.starts[level], levels.nodes.begin() + levels.starts[level + 1]);
    }
    if (2 * width <= resident_) consider(cut_levels(shape, levels, resident_));
    choose_blocks(width);
    if (options.cluster_blocks > 1) try_bands(deep, width, static_cast<u32>(options.cluster_blocks));
  }

  schedule best;
  u32 blocks = 1;

 private:
  // Longer strands save little more, and balance worse if fewer blocks fit than planned.
  static constexpr u32 largest_grain = 64;
  static constexpr float upper_grain = cost_model::hop;  // more work in series would cost more than the hop it saves

  double consider(schedule cut) {
    const double time = model_.predict(shape_, cut, resident_);
    if (time < best_time_) {
      best_time_ = time;
      best = std::move(cut);
    }
    return time;
  }

  [[nodiscard]] bool is_tree_like() const { return 2 * shape_.nodes_with_one_consumer() > shape_.nodes(); }

  /// Room for about `tasks` average tasks.
  [[nodiscard]] float grain_of(u32 tasks) const { return (static_cast<float>(tasks) - 0.5F) * mean_cost_; }

  static float mean_cost_of(const topology& shape) {
    double work = 0;
    for (u32 task = 0; task < shape.tasks(); ++task) work += shape.cost(task);
    return static_cast<float>(work / std::max(shape.tasks(), 1U));
  }

  /// Doubles the grain for as long as that pays, starting below the one that would leave a strand for each block.
  void try_depth_first(const std::vector<u32>& deep, u32 width) {
    const int most_tries = is_tree_like() ? 4 : 1;  // the grain matters in trees
    u32 tasks = 2;
    while (tasks < largest_grain / 2 && u64{tasks} * resident_ <= width) tasks *= 2;
    double previous = std::numeric_limits<double>::infinity();
    for (int i = 0; i < most_tries && tasks <= largest_grain; ++i, tasks *= 2) {
      const double time = consider(cut_depth_first(shape_, deep, {grain_of(tasks), upper_grain}));
      if (time >= previous) break;
      previous = time;
    }
  }

  /// Bands need a block for each strand, and an SM holds only a quarter as many blocks in clusters. A few more do no
  /// harm: the last strands come late in any case. Other launches are slower on such a plan, so it must promise some
  /// gain.
  void try_bands(const std::vector<u32>& deep, u32 width, u32 size) {
    const u32 most_strands = resident_ / 4 + resident_ / 64;
    best_time_ *= 0.97;
    const auto consider_banded = [&](schedule cut) {
      if (cut.band > 1 && cut.strands.size() <= most_strands) consider(std::move(cut));
    };
    if (!is_tree_like() && best.strands.size() <= most_strands) {
      const schedule plain = best;
      for (const u32 batch : {1, 2, 4}) consider_banded(band_neighbours(shape_, plain, size, batch));
      if (!model_.ordered && plain.strands.size() > size) consider_banded(band_with_forwarders(plain, size));
    }
    for (u32 tasks = 2, tries = 0; is_tree_like() && tasks <= largest_grain && tries < 3; tasks *= 2) {
      if (u64{tasks} * most_strands < u64{2} * width) continue;
      consider_banded(cut_subtrees(shape_, deep, {grain_of(tasks), 0}, size));
      if (model_.ordered) consider_banded(cut_subtrees(shape_, deep, {grain_of(tasks), upper_grain}, size));
      ++tries;
    }
    if (best.band > 1) blocks = best.strands.size();
  }

  /// Waiting blocks slow the working ones. Twice the width lets the next level's blocks fetch their steps in time.
  /// Outside trees most blocks poll, and the polls of a full device crowd L2.
  void choose_blocks(u32 width) {
    constexpr double tolerance = 1.05;
    const u32 strands = std::max(best.strands.size(), 1U);
    blocks = std::min(strands, resident_);
    if (strands <= resident_ / 4) return;  // a block for each strand needs no tickets
    const auto make_do_with = [&](u32 few) {
      if (few < blocks && model_.predict(shape_, best, few) <= tolerance * best_time_) blocks = few;
    };
    make_do_with(2 * width);
    if (strands > resident_ && !is_tree_like()) make_do_with(resident_ - resident_ / 4);
  }

  const topology& shape_;
  float mean_cost_ = mean_cost_of(shape_);
  cost_model model_;
  u32 resident_;
  double best_time_ = std::numeric_limits<double>::infinity();
};

/// What a plan holds. Tests and tuning make one from a cut of their own.
struct planned {
  topology shape;
  schedule cut;
  u32 blocks;
};

}  // namespace detail

/// A graph cut into strands, and a grid to run them on. Needs no GPU, and takes time and memory linear in the graph.
/// The options affect only speed: every plan finishes on any number of blocks. Copies share their contents.
class plan {
 public:
  /// Throws `errc::cycle`, naming the tasks, if the graph has a cycle.
  template <class = detail::on_use>
  explicit plan(const graph& tasks, const plan_options& options = {})
      : plan(choose(detail::topology{tasks}, options)) {}

  [[nodiscard]] int strands() const noexcept { return static_cast<int>(view_->cut.strands.size()); }

  /// How many blocks are worth launching.
  [[nodiscard]] int blocks() const noexcept { return static_cast<int>(view_->blocks); }

  [[nodiscard]] int strand_of(task_id task) const {
    if (task < 0 || static_cast<detail::u32>(task) >= view_->shape.tasks()) {
      detail::fail(errc::invalid_argument, detail::node_name(task), " is not among the plan's ", view_->shape.tasks(),
                   " tasks");
    }
    return static_cast<int>(view_->cut.strand_of[task]);
  }

 private:
  friend struct detail::access;

  template <class = detail::on_use>
  explicit plan(detail::planned chosen) : view_(std::make_shared<const detail::planned>(std::move(chosen))) {}

  template <class = detail::on_use>
  static detail::planned choose(detail::topology shape, const plan_options& options) {
    detail::planner<> search{shape, options};
    return {std::move(shape), std::move(search.best), search.blocks};
  }

  std::shared_ptr<const detail::planned> view_;
};

}  // namespace interblock
