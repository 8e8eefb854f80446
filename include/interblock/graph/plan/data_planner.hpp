// Plans a graph whose tasks declare their data.
//
// Such tasks do real work, whose cost nobody knows. So the graph gets only cuts that are good for any costs, and the
// launch chooses among those by how many blocks fit.
#pragma once

#include <interblock/graph/plan/list_cut.hpp>
#include <interblock/graph/plan/path_cuts.hpp>
#include <interblock/graph/plan/planned.hpp>

namespace interblock::detail {

/// Tasks with much data take long.
template <class = on_use>
bool has_long_tasks(const graph_contents& source) {
  constexpr double much_data = 8192;  // bytes a task
  return source.named_bytes >= much_data * static_cast<double>(source.tasks.size());
}

/// Plans a graph with arrays. For short tasks, four times the graph's width in blocks let some draw and fetch their
/// tasks while others work. But a long task is slowed by others on its SM, and with it the critical path. So long tasks
/// get only as many blocks as are busy on average, and the launch rounds that up to fill the SMs evenly.
template <class = on_use>
planned plan_with_data(const graph_contents& source, const plan_options& options,
                       in_flight flying = in_flight::little) {
  require_no_delay(source);
  if (source.delayed_reader != nobody)
    fail(errc::invalid_argument, "task ", source.delayed_reader,
         " reads with a delay, so the graph needs a streaming_dataflow<>");
  auto data = std::make_shared<data_plan>(source, options.operand_bytes, flying);
  planned made{data->take_edges(source, data_edges<>{source, data->staged}), {}, 1, data};

  const large_vector<u32> order = walk_as_added(made.shape);
  list_cut<> list{made.shape, order};
  if (data->wants_more_in_flight && 4 * usize{list.width} >= made.shape.tasks())  // as in a tree
    return plan_with_data(source, options, in_flight::most);
  made.cut = std::move(list.cut);
  const auto resident = static_cast<u32>(options.resident_blocks);
  if (data->staged == 0 && has_long_tasks(source)) made.busy_blocks = std::max(list.mean_width(), 1U);
  made.blocks = std::max(std::min({made.cut.strands.size(), 4 * list.width, resident}), 1U);
  if (data->staged != 0)
    made.paths = cut_paths(made.shape, data->version_inputs, list.width, resident, options.cluster_blocks);
  return separated_if_asked(std::move(made));
}

}  // namespace interblock::detail
