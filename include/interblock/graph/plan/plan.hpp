// Decides which block runs which tasks of a dataflow, and how many blocks to launch. Planning needs no GPU and no CUDA
// header.
#pragma once

#include <interblock/graph/plan/data_planner.hpp>
#include <interblock/graph/plan/message_planner.hpp>

namespace interblock {
namespace detail {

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
