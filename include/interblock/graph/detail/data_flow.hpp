// A graph with arrays that is planned, encoded and copied to the device.
//
// How many blocks of a kernel fit is known only when it is launched. So the flow may hold two programs. The *list* runs
// on any grid. The *paths* are quicker, but only with a block for each strand, and they may need implicit clusters. If
// they are lanes, the blocks themselves fall back on the list unless all of them start.
#pragma once

#include <interblock/graph/detail/arrays_owner.hpp>
#include <interblock/graph/run/single_walk.cuh>

namespace interblock::detail {

/// The slots of a block take at most this much shared memory, unless the caller has made the plan.
inline constexpr u32 most_slot_bytes = 24576;

/// The members of `dataflow<>` that do not depend on a kernel's types.
template <class = on_use>
class data_flow : public arrays_owner<> {
 public:
  /// The plan that the dataflow runs.
  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 protected:
  /// Plans the graph for the current device.
  data_flow(const graph& tasks, cudaStream_t stream, const dataflow_options& options)
      : data_flow(plan_for_device(tasks, options.clusters), stream, options) {}

  /// Takes the caller's plan.
  data_flow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options)
      : data_flow(std::make_shared<programs>(chosen, options.clusters), stream, options) {}

  /// The kernel's first argument for a launch on any grid, with the bindings that are among the `arguments`.
  template <class... Arguments>
  [[nodiscard]] data_workspace bound_arguments(const Arguments&... arguments) const {
    data_workspace made{};
    static_cast<flow_arguments&>(made) = list_;
    made.arrays = bound_arrays(arguments...);
    made.arrays.program = program_choice::list;
    made.arrays.list = list_.flow.program;
    made.arrays.list_strands = list_.flow.strands;
    made.arrays.list_first_page_words = list_.flow.first_page_words;
    return made;
  }

  /// As `planned_flow::start`. `own` comes from `bound_arguments`.
  template <class Enqueue>
  void start(const void* kernel, const block_config& block, cudaStream_t stream, const launch_arguments& given,
             data_workspace& own, const Enqueue& enqueue) const {
    const checked_kernel plain =
        check_launch(kernel, block, stream, given, own.arrays, "; plan with fewer plan_options::operand_bytes");
    if (paths_) {
      const u32 size = paths_->flow.mbarriers == 0 ? 1 : access::view(plan_)->paths->cluster_blocks;
      const int blocks = round_up(static_cast<int>(paths_->flow.strands), static_cast<int>(size));
      const usize bytes = round_up(block.shared_bytes, sizeof(u128)) + paths_->flow.shared_bytes;
      if (const auto all_fit = plain.in_implicit_clusters(size, bytes, blocks);
          all_fit && blocks % plain.grid_multiple() == 0) {
        static_cast<flow_arguments&>(own) = *paths_;
        own.arrays.program = access::view(plan_)->paths->are_lanes ? program_choice::open : program_choice::paths;
        return given.start(*all_fit, blocks, overlaps_, enqueue);
      }
    }
    const planned& source = *access::view(plan_);
    auto blocks = static_cast<int>(source.blocks);
    if (source.busy_blocks != 0) {
      // Small blocks must be several to keep an SM busy.
      const auto threads = static_cast<int>(block.threads.x * block.threads.y * block.threads.z);
      const int step = device_attribute(cudaDevAttrMultiProcessorCount) * divide_up(128, threads);
      blocks = std::min(round_up(static_cast<int>(source.busy_blocks), step), blocks);
    }
    given.start(plain, grid_for(plain, blocks, /*must_fit=*/!source.is_separated), overlaps_, enqueue);
  }

 private:
  friend struct access;

  /// The programs of a plan. The workspace's log keeps them, to restate the flow's faults.
  struct programs final : object_interpreter {
    programs(const interblock::plan& chosen, clustering clusters) : whole(chosen), source(access::view(chosen)) {
      if (source->steps)
        fail(errc::invalid_argument, "the plan is that of a streaming_dataflow<>; make one from the graph");
      if (!source->data) {
        fail(errc::invalid_argument, "the plan is of a graph that has no array, so it needs a dataflow<void>, or one ",
             "with the type of its messages");
      }
      list = data_encoder<>{*source, source->cut, false}.run();
      if (source->paths) paths = data_encoder<>{*source, *source->paths, clusters == clustering::automatic}.run();
      // A program without remote stores is launched without clusters.
      if (paths && source->paths->needs_clusters && paths->mbarrier_senders.nodes.empty()) paths.reset();
      if (paths) {
        list.needs.mailboxes = std::max(list.needs.mailboxes, paths->needs.mailboxes);  // one workspace serves both
        if (source->paths->are_lanes) {  // a launch on lanes may go on to run the list
          const usize page_bytes =
              std::max(list.needs.shared_bytes - list.slot_bytes, paths->needs.shared_bytes - paths->slot_bytes);
          paths->slot_bytes = std::max(list.slot_bytes, paths->slot_bytes);
          paths->needs.shared_bytes = paths->slot_bytes + page_bytes;
        }
        list.needs.zeroed_bytes = std::max(list.needs.zeroed_bytes, paths->needs.zeroed_bytes);
      }
    }

    void restate(fault_record& found) const override {
      const bool in_paths = paths && found.expected == static_cast<u32>(program_choice::paths);
      interpret_data_flow(*source, in_paths ? *source->paths : source->cut, in_paths ? *paths : list, found);
    }

    interblock::plan whole;
    std::shared_ptr<const planned> source;
    data_program list;
    std::optional<data_program> paths;
  };

  data_flow(const std::shared_ptr<programs>& encoded, cudaStream_t stream, const dataflow_options& options)
      : arrays_owner(encoded->source->data, encoded->list.needs, stream, options),
        plan_(encoded->whole),
        overlaps_(options.overlaps) {
    const planned& source = *encoded->source;
    view_ = prepare(source.shape.tasks(), options.has_trace, overlaps_, stream);
    list_ = upload_program(encoded->list, source.cut.strands.size(), view_, overlaps_, stream);
    if (encoded->paths)
      paths_ = upload_program(*encoded->paths, source.paths->strands.size(), view_, overlaps_, stream);
    access::view(workspace())->log().interpret_with(where().object, encoded);
  }

  /// A graph without declarations is planned as one with them, so that any graph suits a `dataflow<>`. The slots of
  /// neighbouring tasks add up, so the graph is planned again with less staging if they leave the kernel too little.
  static std::shared_ptr<programs> plan_for_device(const graph& tasks, clustering clusters) {
    const int resident = most_resident_blocks();
    const bool has_clusters = clusters == clustering::automatic && device_attribute(cudaDevAttrClusterLaunch) != 0;
    for (plan_options options{resident, true, has_clusters ? std::min<int>(resident, most_blocks_in_cluster) : 1};;
         options.operand_bytes /= 2) {
      auto made = std::make_shared<programs>(interblock::plan{plan_with_data(access::view(tasks), options)}, clusters);
      if (made->list.slot_bytes <= most_slot_bytes) return made;
    }
  }

  interblock::plan plan_;
  overlap overlaps_;
  trace_record* view_ = nullptr;  // on the device, with INTERBLOCK_TRACE
  flow_arguments list_{};
  std::optional<flow_arguments> paths_;
};

}  // namespace interblock::detail
