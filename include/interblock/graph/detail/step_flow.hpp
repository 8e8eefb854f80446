// A graph with arrays that runs step after step: planned, encoded and copied to the device.
#pragma once

#include <interblock/graph/detail/arrays_owner.hpp>
#include <interblock/graph/plan/step_planner.hpp>
#include <interblock/graph/run/step_walk.cuh>

namespace interblock::detail {

/// The members of `streaming_dataflow<>` that do not depend on a kernel's types.
template <class = on_use>
class step_flow : public arrays_owner<> {
 public:
  /// The plan of one step, without the edges that have a delay. Each task is a strand of its own.
  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 protected:
  /// Plans the graph for the current device.
  step_flow(const graph& tasks, cudaStream_t stream, const dataflow_options& options)
      : step_flow(std::make_shared<encoded_steps>(tasks, options), stream, options) {}

  /// The kernel's first argument, with the bindings that are among the `arguments`.
  template <class... Arguments>
  [[nodiscard]] steps_workspace bound_arguments(long long steps, const Arguments&... arguments) const {
    require_within("a launch of", {"steps", static_cast<u64>(steps), 1, INT32_MAX});
    steps_workspace made{};
    static_cast<flow_arguments&>(made) = arguments_;
    if constexpr ((std::is_same_v<Arguments, assume_resident_t> || ...))
      static_cast<workspace_ref&>(made) = workspace().ref(assume_resident);
    made.arrays = bound_arrays(arguments...);
    made.steps = steps_;
    made.steps.steps = static_cast<u32>(steps);
    place_histories(made);
    return made;
  }

  /// As `planned_flow::start`. `own` comes from `bound_arguments`.
  template <class Enqueue>
  void start(const void* kernel, const block_config& block, cudaStream_t stream, const launch_arguments& given,
             steps_workspace& own, const Enqueue& enqueue) const {
    const checked_kernel checked = check_launch(kernel, block, stream, given, own.arrays, "");
    given.start(checked, grid_for(checked, plan_.blocks(), /*must_fit=*/true), overlap::none, enqueue);
  }

 private:
  friend struct access;

  /// The workspace's log keeps it, to restate the flow's faults.
  struct encoded_steps final : object_interpreter {
    encoded_steps(const graph& tasks, const dataflow_options& options)
        : whole(plan_steps(access::view(tasks))),
          made(encode_steps(*access::view(whole),
                            options.ring_bytes.value_or(device_attribute(cudaDevAttrL2CacheSize) / 4))) {}

    void restate(fault_record& found) const override {
      interpret_data_flow(*access::view(whole), access::view(whole)->cut, made, found, &made.view);
    }

    interblock::plan whole;
    step_program made;
  };

  step_flow(const std::shared_ptr<encoded_steps>& encoded, cudaStream_t stream, const dataflow_options& options)
      : arrays_owner(access::view(encoded->whole)->data, encoded->made.needs, stream, options),
        plan_(encoded->whole),
        steps_(encoded->made.view) {
    view_ = prepare(usize{steps_.tasks} * traced_steps, options.has_trace, overlap::none, stream);
    arguments_ = upload_program(encoded->made, plan_.strands(), view_, overlap::none, stream);
    steps_.initial = upload(std::exchange(encoded->made.initial, {}), stream);
    access::view(workspace())->log().interpret_with(where().object, encoded);
  }

  /// The histories lie behind the mailboxes. Their exact places and leading dimensions follow those of the homes.
  void place_histories(steps_workspace& launch) const {
    const planned& chosen = *access::view(plan_);
    auto next = reinterpret_cast<usize>(launch.flow.overflow);
    for (u32 a = 0; a < launch.arrays.count; ++a) {
      if ((steps_.histories >> a & 1) == 0) continue;
      const array_shape& shape = chosen.data->arrays[a];
      const array_home& home = launch.arrays.homes[a];
      const bool by_rows = home.row_stride != 1;
      const u32 least = by_rows ? shape.columns : shape.rows;
      array_history& history = launch.steps.history[a];
      history.lead = shape.is_matrix ? least + ((by_rows ? home.row_stride : home.column_stride) - least) % 16 : 1;
      next = round_up(next, history_alignment(shape));
      history.start = launch.flow.overflow + (next - reinterpret_cast<usize>(launch.flow.overflow)) +
                      reinterpret_cast<usize>(home.start) % 16;
      next += history.bytes * history.depth;
    }
  }

  interblock::plan plan_;
  steps_view steps_;
  trace_record* view_ = nullptr;  // on the device, with INTERBLOCK_TRACE
  flow_arguments arguments_{};
};

}  // namespace interblock::detail
