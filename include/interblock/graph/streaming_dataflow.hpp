// The host's owner of a graph that runs step after step in one launch.
//
// The tables that the blocks read do not depend on the number of steps, so they are made and copied once. A launch only
// adds its number of steps, and the length of a burst that suits that number.
#pragma once

#include <interblock/graph/detail/step_flow.hpp>
#include <interblock/graph/encode/stream_encoder.hpp>
#include <interblock/graph/streaming_ref.cuh>

namespace interblock {

/// As `dataflow`, but a launch runs any number of steps of the graph, pipelined, in the same memory. In step s an edge
/// with the delay d brings the output of step s - d, and before step d its initial value. The results are those of a
/// serial run. The graph has no joins, and every cycle in it has a delay.
template <class T = declared, class Ordering = ordered>
class streaming_dataflow : public detail::typed_flow<T, Ordering, detail::flow_owner<>> {
  using owner = detail::typed_flow<T, Ordering, detail::flow_owner<>>;

 public:
  /// What the kernel takes as its first parameter.
  using ref_type = streaming_ref<T, Ordering>;

  /// Plans the graph, allocates, and waits for `stream`. Every initial value is all zeros.
  streaming_dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : streaming_dataflow(encode(tasks, false), nullptr, stream, options) {}

  /// The same, where `initial(from, to)` returns the initial value of each delayed edge.
  template <class Initial, std::enable_if_t<std::is_invocable_r_v<T, Initial&, task_id, task_id>, int> = 0>
  streaming_dataflow(const graph& tasks, Initial initial, cudaStream_t stream, const dataflow_options& options = {})
      : streaming_dataflow(encode(tasks, true), std::move(initial), stream, options) {}

  /// Starts `kernel(ref(steps), args...)` cooperatively, on as many blocks as are useful and fit. Every launch begins
  /// at step 0. Does not wait, and can be captured.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, long long steps, cudaStream_t stream,
              Args&&... args) const {
    const auto begin = [&](const detail::launch_arguments& given, const auto& enqueue, const auto&... /*converted*/) {
      const auto checked = owner::check_kernel(detail::platform::kernel_address(kernel), block, stream, given);
      given.start(checked, owner::grid_for(checked, strands(), /*must_fit=*/true), overlap::none, enqueue);
    };
    detail::with_arguments(kernel, begin, ref(steps), std::forward<Args>(args)...);
  }

  /// The handle for `interblock::launch` on a grid of the caller's choosing, which must fit at once. A launch has from
  /// 1 to 2^31 - 1 steps.
  [[nodiscard]] ref_type ref(long long steps) const {
    detail::require_within("a launch of", {"steps", static_cast<detail::u64>(steps), 1, INT32_MAX});
    ref_type made{};
    detail::stream_view& flow = (detail::access::view(made) = {owner::workspace().ref(), view_}).flow;
    flow.steps = static_cast<detail::u32>(steps);
    flow.burst = detail::burst_for(flow.steps, path_time_, flow.burst);
    return made;
  }

  /// The same, for a launch that is not cooperative, but whose blocks the caller knows to run at once.
  [[nodiscard]] ref_type ref(long long steps, assume_resident_t promise) const {
    ref_type made = ref(steps);
    static_cast<workspace_ref&>(detail::access::view(made)) = owner::workspace().ref(promise);
    return made;
  }

  /// The most blocks that get work.
  [[nodiscard]] int strands() const noexcept { return static_cast<int>(view_.strands); }

 private:
  template <class Initial>
  streaming_dataflow(const detail::stream_program& encoded, Initial initial, cudaStream_t stream,
                     const dataflow_options& options)
      : owner(encoded.needs, stream, options), path_time_(encoded.path_time), view_(encoded.view) {
    view_.tasks = owner::upload(encoded.tasks, stream);
    view_.inputs = owner::upload(encoded.inputs, stream);
    view_.strand_table = owner::upload(encoded.strands, stream);
    view_.readers = owner::upload(encoded.readers, stream);
    view_.initial = owner::upload(initial_values(encoded.delayed, initial), stream);
    view_.mailboxes = owner::mailboxes();
    view_.zeroed_at = owner::where().zeroed;
    view_.object = owner::where().object;
  }

  /// Plans and encodes the graph for the current device.
  static detail::stream_program encode(const graph& tasks, bool has_initial_values) {
    detail::require_no_declarations(detail::access::view(tasks).has_declarations());
    const std::size_t for_slots = detail::most_shared_bytes() - sizeof(detail::block_state) -
                                  sizeof(detail::stream_bounds) - sizeof(detail::u128) -
                                  detail::alignment_slack(owner::message.alignment);
    // The kernel's registers seldom leave room for more blocks, and blocks that take several strands are less even.
    const auto most_strands = static_cast<detail::u32>(
        std::max(detail::most_resident_blocks() / 4, detail::device_attribute(cudaDevAttrMultiProcessorCount)));
    return detail::stream_encoder<>{tasks, most_strands, owner::message, for_slots}.run(has_initial_values);
  }

  /// The initial values of the `delayed` edges, each padded to whole pieces of 8 bytes.
  template <class Initial>
  static auto initial_values(const detail::large_vector<detail::graph_edge>& delayed,
                             [[maybe_unused]] Initial& initial) {
    constexpr std::size_t pieces = detail::words_for(owner::message.bytes);
    std::vector<detail::u64> all(delayed.size() * pieces);
    if constexpr (!std::is_void_v<T> && !std::is_null_pointer_v<Initial>) {
      for (std::size_t i = 0; i < delayed.size(); ++i) {
        const T value = initial(delayed[i].from, delayed[i].to);
        std::memcpy(&all[i * pieces], static_cast<const void*>(&value), sizeof value);
      }
    }
    return all;
  }

  double path_time_;
  detail::stream_view view_;  // with the longest burst, and no steps
};

/// As `dataflow<>`, but a launch runs any number of steps of the graph. The result is that of running the tasks in the
/// order of adding, so many times over. A read or an edge with a `delay` reaches into an earlier step.
template <class Ordering>
class streaming_dataflow<declared, Ordering> : public detail::step_flow<Ordering> {
  using owner = detail::step_flow<Ordering>;

 public:
  /// What the kernel takes as its first parameter.
  using ref_type = streaming_ref<declared, Ordering>;

  /// Plans the graph, allocates, and waits for `stream`. Throws `errc::cycle` if an edge without a delay leads back to
  /// an earlier task.
  streaming_dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : owner(tasks, stream, options) {}

  /// Starts `kernel(ref(steps, ...), args...)` cooperatively, on as many blocks as are useful and fit. Among the `args`
  /// is a `bind(...)` for each array. Every launch begins at step 0. Does not wait, and can be captured.
  template <class First, class... Params, class Count, class... Args,
            std::enable_if_t<std::is_convertible_v<Count, long long>, int> = 0>
  void launch(void (*kernel)(First, Params...), const block_config& block, Count steps, cudaStream_t stream,
              Args&&... args) const {
    static_assert(std::is_same_v<First, ref_type>, "the first parameter of this kernel must be a streaming_ref<>");
    const auto begin = [&](const detail::launch_arguments& given, const auto& enqueue, ref_type& own,
                           const auto&... /*rest*/) {
      this->start(detail::platform::kernel_address(kernel), block, stream, given, detail::access::view(own), enqueue);
    };
    detail::with_arguments(kernel, begin, ref(steps, args...), std::forward<Args>(args)...);
  }

  /// Only says what is missing.
  template <class Kernel, class... Args>
  void launch(Kernel* /*kernel*/, const block_config& /*block*/, cudaStream_t /*stream*/, Args&&... /*args*/) const {
    static_assert(sizeof(Kernel*) == 0, "give the number of steps before the stream");
  }

  /// The handle for `interblock::launch` on a grid of the caller's choosing, which must fit at once. It takes from 1 to
  /// 2^31 - 1 steps, and a binding for each array. With `assume_resident` among those, it serves a launch that is not
  /// cooperative.
  template <class Count, class... Bindings>
  [[nodiscard]] ref_type ref(Count steps, const Bindings&... bindings) const {
    static_assert(std::is_convertible_v<Count, long long> && !std::is_floating_point_v<Count>,
                  "give the number of steps first, as an integer");
    ref_type made{};
    detail::access::view(made) = owner::bound_arguments(steps, bindings...);
    return made;
  }
};

/// Lets `streaming_dataflow flow{graph, stream}` stand for a `streaming_dataflow<>`.
streaming_dataflow(const graph&, cudaStream_t, const dataflow_options& = {}) -> streaming_dataflow<>;

}  // namespace interblock
