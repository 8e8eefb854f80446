// A graph with arrays that runs step after step: planned, encoded and copied to the device.
//
// The flow may hold a second program, which goes in bursts. That is much quicker for short tasks. But each level of the
// graph starts a burst behind the one before, which costs long tasks time. So a launch takes it only if it has many
// steps.
#pragma once

#include <interblock/graph/detail/arrays_owner.hpp>
#include <interblock/graph/encode/burst_encoder.hpp>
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
    const int blocks = grid_for(checked, plan_.blocks(), /*must_fit=*/true);
    if (suits_bursts(own.steps.steps)) {
      const u32 bytes = std::max(own.flow.shared_bytes, burst_flow_.shared_bytes);
      const usize in_all = round_up(block.shared_bytes, sizeof(u128)) + bytes;
      if (const auto all_fit = checked.in_implicit_clusters(1, in_all, blocks)) {
        own.flow.shared_bytes = bytes;
        own.burst_flow = burst_flow_;
        own.bursts = bursts_;
        own.bursts.steps = own.steps.steps;
        return given.start(*all_fit, blocks, overlap::none, enqueue);
      }
    }
    given.start(checked, blocks, overlap::none, enqueue);
  }

 private:
  friend struct access;

  /// The workspace's log keeps it, to restate the flow's faults.
  struct encoded_steps final : object_interpreter {
    encoded_steps(const graph& tasks, const dataflow_options& options)
        : whole(plan_steps(access::view(tasks))),
          made(encode_steps(source(), source().cut, options.ring_bytes.value_or(cache_bytes() / 4))) {
      // At an object of the user's, a task might wait for the effect of a result that a burst holds back.
      if (access::view(options.objects).count != 0) return;
      bursts =
          encode_bursts(source(), {static_cast<u32>(device_attribute(cudaDevAttrMultiProcessorCount)),
                                   static_cast<usize>(device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor)),
                                   options.ring_bytes.value_or(cache_bytes())});
      if (!bursts) return;
      made.needs.mailboxes = std::max(made.needs.mailboxes, bursts->made.needs.mailboxes);  // one workspace serves both
      made.needs.zeroed_bytes = std::max(made.needs.zeroed_bytes, bursts->made.needs.zeroed_bytes);
    }

    [[nodiscard]] const planned& source() const { return *access::view(whole); }
    static usize cache_bytes() { return static_cast<usize>(device_attribute(cudaDevAttrL2CacheSize)); }

    void restate(fault_record& found) const override {
      if (bursts && (found.expected & placed_in_bursts) != 0)
        return interpret_data_flow(source(), bursts->cut, bursts->made, found, &bursts->made.view);
      interpret_data_flow(source(), source().cut, made, found, &made.view);
    }

    interblock::plan whole;
    step_program made;
    std::optional<burst_program> bursts;
  };

  step_flow(const std::shared_ptr<encoded_steps>& encoded, cudaStream_t stream, const dataflow_options& options)
      : arrays_owner(encoded->source().data, encoded->made.needs, stream, options),
        plan_(encoded->whole),
        steps_(encoded->made.view) {
    view_ = prepare(usize{steps_.tasks} * traced_steps, options.has_trace, overlap::none, stream);
    arguments_ = upload_program(encoded->made, plan_.strands(), view_, overlap::none, stream);
    steps_.initial = upload(std::exchange(encoded->made.initial, {}), stream);
    std::copy_n(encoded->made.histories, most_arrays, histories_);
    if (encoded->bursts) {
      burst_flow_ =
          upload_program(encoded->bursts->made, encoded->bursts->cut.strands.size(), view_, overlap::none, stream).flow;
      bursts_ = encoded->bursts->made.view;
    }
    access::view(workspace())->log().interpret_with(where().object, encoded);
  }

  /// Whatever the tasks cost, the lags then add at most a third to the time. A burst would hold back a result to which
  /// the host is to reply.
  [[nodiscard]] bool suits_bursts(u32 steps) const {
    return bursts_.burst != 0 && steps / 3 >= bursts_.most_lag && !access::view(workspace())->has_connections();
  }

  /// The histories lie behind the mailboxes. Their exact places and leading dimensions follow those of the homes.
  void place_histories(steps_workspace& launch) const {
    const planned& chosen = *access::view(plan_);
    auto next = reinterpret_cast<usize>(launch.flow.overflow);
    for (u32 a = 0; a < launch.arrays.count; ++a) {
      if ((launch.steps.histories >> a & 1) == 0) continue;
      const array_shape& shape = chosen.data->arrays[a];
      const array_home& home = launch.arrays.homes[a];
      const bool by_rows = home.row_stride != 1;
      const u32 least = by_rows ? shape.columns : shape.rows;
      array_history& history = launch.histories[a] = histories_[a];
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
  array_histories histories_{};
  flow_view burst_flow_{};
  steps_view bursts_{};
};

}  // namespace interblock::detail
