// Decides which block runs which tasks of a dataflow, and how many blocks to launch.
//
// No single way to cut a graph suits trees, wavefronts and wide layers alike. So the planner makes several cuts, asks
// the cost model how long each would take, and keeps the quickest. Each cut takes linear time and their number has a
// bound, so planning is linear too.
//
// The tasks of a graph with arrays do real work, whose cost nobody knows. So such a graph gets only cuts that are good
// for any costs, and the launch chooses among those by how many blocks fit. Planning needs no GPU and no CUDA header.
#pragma once

#include <limits>

#include <interblock/graph/plan/cluster_cuts.hpp>
#include <interblock/graph/plan/cost_model.hpp>
#include <interblock/graph/plan/data_plan.hpp>
#include <interblock/graph/plan/list_cut.hpp>
#include <interblock/graph/plan/path_cuts.hpp>
#include <interblock/platform/planning.hpp>

namespace interblock {

/// What the planner assumes about the device and the dataflow. The options affect only speed, never a result.
struct plan_options {
  int resident_blocks = 4224;  ///< how many blocks the device holds at once; the default is an H100's most
  bool ordered = true;         ///< whether sends pay for a fence
  /// How many blocks, up to 16, `dataflow::launch` may put into a cluster. Such a plan is slower under other launches.
  int cluster_blocks = 1;
  /// The most bytes of a task's declared operands that may lie in shared memory, up to 32,768. With 0, all arrays are
  /// used in place.
  int operand_bytes = 20480;
};

namespace detail {

/// What a plan holds. Tests and tuning make one from a cut of their own.
struct planned {
  topology shape;
  schedule cut;
  u32 blocks;
  // Only for a graph with arrays.
  std::shared_ptr<const data_plan> data = {};
  std::optional<schedule> paths = {};  // quicker than `cut` if each of its strands has a block to itself
  u32 busy_blocks = 0;                 // unless 0: the tasks seem long, and keep so many blocks busy on average
  bool is_separated = false;           // whether each task must have a block of its own
};

/// Gives each task a strand and a block of its own, if the platform asks for that.
template <class = on_use>
planned separated_if_asked(planned made) {
  if (!platform::separates_tasks()) return made;
  const std::vector<u32> order = walk_depth_first(made.shape);
  std::vector<u32> strand_of(order.size());
  for (u32 i = 0; i < order.size(); ++i) strand_of[order[i]] = i;
  node_lists strands = sort_nodes(order.size(), order, strand_of);
  const u32 blocks = std::max(strands.size(), 1U);
  return {std::move(made.shape), {std::move(strand_of), std::move(strands), {}}, blocks, made.data, {}, 0, true};
}

/// Tasks with much data take long.
template <class = on_use>
bool has_long_tasks(const data_plan& data, u32 tasks) {
  constexpr double much_data = 8192;  // bytes a task
  double bytes = 0;
  for (const data_use& use : data.uses) {
    const array_shape& shape = data.arrays[use.array];
    bytes += 1.0 * use.count * shape.piece_rows * shape.piece_columns * static_cast<double>(shape.element_bytes);
  }
  return data.staged == 0 && bytes >= much_data * tasks;
}

/// Plans a graph with arrays. For short tasks, four times the graph's width in blocks let some draw and fetch their
/// tasks while others work. But a long task is slowed by others on its SM, and with it the critical path. So long tasks
/// get only as many blocks as are busy on average, and the launch rounds that up to fill the SMs evenly.
template <class = on_use>
planned plan_with_data(const graph_contents& source, const plan_options& options) {
  require_no_delay(source);
  auto data = std::make_shared<data_plan>(source, options.operand_bytes);
  data_edges<> derived{source, data->written, data->staged, data->modes, data->same_as};
  planned made{topology{source, derived.edges, derived.joins}, {}, 1, data};
  data->versions = std::move(derived.versions);
  data->ordering_inputs.resize(made.shape.nodes());
  for (usize i = 0; i < derived.ordering_edges; ++i) ++data->ordering_inputs[made.shape.node_of(derived.edges[i].to)];
  derived.edges = {};

  const std::vector<u32> order = walk_as_added(made.shape);
  const list_cut<> list{made.shape, order};
  made.cut = list.cut();
  const auto resident = static_cast<u32>(options.resident_blocks);
  if (has_long_tasks(*data, made.shape.tasks())) made.busy_blocks = std::max(list.mean_width(), 1U);
  made.blocks = std::max(std::min({made.cut.strands.size(), 4 * list.width, resident}), 1U);
  if (data->staged != 0) made.paths = cut_paths(made.shape, list.width, resident, options.cluster_blocks);
  return separated_if_asked(std::move(made));
}

/// The planner's constructor does the search, and leaves the result in `best`.
template <class = on_use>
class planner {
 public:
  planner(const graph& tasks, const plan_options& options)
      : best{topology{tasks}, {}, 1}, model_{options.ordered}, resident_(static_cast<u32>(options.resident_blocks)) {
    const std::vector<u32> deep = walk_depth_first(best.shape);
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
  void try_depth_first(const std::vector<u32>& deep, u32 width) {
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
  void try_clusters(const std::vector<u32>& deep, u32 width, u32 size) {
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

template <class = on_use>
planned make_plan(const graph& tasks, const plan_options& options) {
  if (options.resident_blocks < 1) {
    fail(errc::invalid_argument, "a plan for ", options.resident_blocks, " resident blocks; it needs at least one");
  }
  require_within("a plan for clusters of",
                 {"blocks", static_cast<u64>(options.cluster_blocks), 1, most_blocks_in_cluster});
  require_within("a plan for", {"bytes of operands", static_cast<u64>(options.operand_bytes), 0, 32768});
  const graph_contents& source = access::view(tasks);
  return source.has_declarations() ? plan_with_data(source, options)
                                   : separated_if_asked(planner<>{tasks, options}.best);
}

}  // namespace detail

/// A graph cut into *strands*, which are lists of tasks that one block runs in order, and a grid to run them on.
/// Planning needs no GPU, and takes time and memory linear in the graph. The options affect only speed: every plan
/// finishes on any number of blocks. Copies share their contents.
class plan {
 public:
  /// Plans the graph. Throws `errc::cycle`, naming the tasks, if the graph has a cycle.
  template <class = detail::on_use>
  explicit plan(const graph& tasks, const plan_options& options = {})
      : view_(std::make_shared<const detail::planned>(detail::make_plan(tasks, options))) {}

  /// A dataflow makes it.
  explicit plan(detail::planned made) : view_(std::make_shared<const detail::planned>(std::move(made))) {}

  /// The number of strands.
  [[nodiscard]] int strands() const noexcept { return static_cast<int>(view_->cut.strands.size()); }

  /// How many blocks are worth launching. For a graph with arrays, `launch` starts no more, unless roles need a
  /// multiple.
  [[nodiscard]] int blocks() const noexcept {
    const auto& paths = view_->paths;
    const detail::u32 on_paths =
        paths ? detail::round_up(paths->strands.size(), std::max(paths->cluster_blocks, 1U)) : 0;
    return static_cast<int>(std::max(view_->blocks, on_paths));
  }

  /// The strand that has `task`, counted from 0. Throws if the plan has no such task.
  [[nodiscard]] int strand_of(task_id task) const {
    if (task < 0 || static_cast<detail::u32>(task) >= view_->shape.tasks()) {
      detail::fail(errc::invalid_argument, detail::node_name(task), " is not among the plan's ", view_->shape.tasks(),
                   " tasks");
    }
    return static_cast<int>(view_->cut.strand_of[task]);
  }

 private:
  friend struct detail::access;

  std::shared_ptr<const detail::planned> view_;
};

}  // namespace interblock
