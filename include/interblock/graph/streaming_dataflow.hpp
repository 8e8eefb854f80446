// The host's owner of a graph that runs step after step in one launch.
#pragma once

#include <interblock/graph/detail/flow_owner.hpp>
#include <interblock/graph/encode/stream_encoder.hpp>
#include <interblock/graph/streaming_ref.cuh>

namespace interblock {

/// As `dataflow`, but a launch runs any number of steps of the graph, pipelined, in the same memory. In step s an edge
/// with the delay d brings the output of step s - d, and before step d its initial value. The results are those of a
/// serial run. The graph has no joins, and every cycle in it has a delay.
template <class T, class Ordering = ordered>
class streaming_dataflow : public detail::with_results<T, detail::flow_owner<>> {
  using owner = detail::with_results<T, detail::flow_owner<>>;
  using message = detail::message_traits<T>;

 public:
  using ref_type = streaming_ref<T, Ordering>;

  /// Every initial value is all zeros.
  streaming_dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : streaming_dataflow(encode(tasks, false), nullptr, stream, options) {}

  /// `initial(from, to)` returns the initial value of a delayed edge.
  template <class Initial, std::enable_if_t<std::is_invocable_r_v<T, Initial&, task_id, task_id>, int> = 0>
  streaming_dataflow(const graph& tasks, Initial initial, cudaStream_t stream, const dataflow_options& options = {})
      : streaming_dataflow(encode(tasks, true), std::move(initial), stream, options) {}

  /// Starts `kernel(ref(steps), args...)` cooperatively, on as many blocks as are useful and fit. Every launch begins
  /// at step 0. Does not wait, and can be captured.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, long long steps, cudaStream_t stream,
              Args&&... args) const {
    const auto start = [&](const detail::launch_arguments& given, const auto& enqueue, const auto&... /*converted*/) {
      const detail::checked_kernel checked =
          owner::check_kernel(detail::platform::kernel_address(kernel), block, stream, given);
      const int run = checked.grid_multiple();
      given.start(checked, std::max(std::min(detail::round_up(strands(), run), checked.blocks_at_once()), run),
                  overlap::none, enqueue);
    };
    detail::with_arguments(kernel, start, ref(steps), std::forward<Args>(args)...);
  }

  /// For `interblock::launch` on a grid of the caller's choosing, which must fit at once. From 1 to 2^31 - 1 steps.
  [[nodiscard]] ref_type ref(long long steps) const {
    detail::require_within("a launch of",
                           {"steps", static_cast<detail::u64>(steps), 1, std::numeric_limits<int>::max()});
    ref_type made{};
    detail::stream_view& flow = (detail::access::view(made) = {owner::workspace().ref(), view_}).flow;
    flow.steps = static_cast<detail::u32>(steps);
    flow.burst = detail::burst_for(flow.steps, ramp_, flow.burst);
    return made;
  }

  /// For a launch whose blocks the caller knows to run at once.
  [[nodiscard]] ref_type ref(long long steps, assume_resident_t promise) const {
    ref_type made = ref(steps);
    static_cast<workspace_ref&>(detail::access::view(made)) = owner::workspace().ref(promise);
    return made;
  }

  /// The most blocks that get work.
  [[nodiscard]] int strands() const noexcept { return static_cast<int>(view_.strands); }

  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    std::size_t bytes = owner::workspace().bytes();
    for (const auto& table : tables_) bytes += table.size();
    return bytes;
  }

 private:
  template <class Initial>
  streaming_dataflow(const detail::stream_program& encoded, Initial initial, cudaStream_t stream,
                     const dataflow_options& options)
      : owner(needs_of(encoded), stream, options), ramp_(encoded.ramp) {
    view_ = {upload(encoded.tasks, stream),
             upload(encoded.inputs, stream),
             upload(encoded.strands, stream),
             upload(encoded.readers, stream),
             upload(pieces_of(encoded, initial), stream),
             owner::mailboxes(),
             owner::where().zeroed,
             owner::where().object,
             static_cast<detail::u32>(encoded.strands.size() - 1),
             encoded.period,
             encoded.longest_burst,
             static_cast<detail::u32>(encoded.pass_bytes),
             static_cast<detail::u32>(owner::shared_bytes()),
             0};
  }

  static detail::stream_program encode(const graph& tasks, bool has_initial_values) {
    const std::size_t for_slots = detail::most_shared_bytes() - sizeof(detail::block_state) -
                                  sizeof(detail::stream_course) - sizeof(detail::u128) -
                                  detail::alignment_slack(message::alignment);
    // The kernel's registers seldom leave room for more, and blocks that take several strands are less even.
    const auto most_strands = static_cast<detail::u32>(
        std::max(detail::most_resident_blocks() / 4, detail::device_attribute(cudaDevAttrMultiProcessorCount)));
    return detail::stream_encoder<>{tasks, most_strands, message::bytes, for_slots}.run(has_initial_values);
  }

  static detail::flow_needs needs_of(const detail::stream_program& encoded) {
    const std::size_t cleared = detail::progress_bytes(static_cast<detail::u32>(encoded.strands.size() - 1)) +
                                encoded.ring_words * sizeof(detail::u128);
    return {detail::footprint{"dataflow", message::bytes, detail::behind_mailboxes(encoded.kept.size(), message::bytes),
                              cleared}
                .resident(),
            detail::alignment_slack(message::alignment) + encoded.longest_burst * encoded.pass_bytes, message::bytes,
            static_cast<detail::u32>(encoded.tasks.size() - 1), encoded.kept};
  }

  template <class Initial>
  static std::vector<detail::u64> pieces_of(const detail::stream_program& encoded, [[maybe_unused]] Initial& initial) {
    constexpr detail::usize words = detail::words_for(message::bytes);
    std::vector<detail::u64> all(encoded.delayed.size() * words);
    if constexpr (!std::is_void_v<T> && !std::is_null_pointer_v<Initial>) {
      auto piece = all.begin();
      for (const detail::delayed_graph<>::edge& link : encoded.delayed) {
        const T value = initial(static_cast<task_id>(link.from), static_cast<task_id>(link.to));
        for (detail::u32 w = 0; w < words; ++w) {
          *piece++ = detail::pieces<sizeof(T), alignof(T)>::read(&value, w);
        }
      }
    }
    return all;
  }

  template <class Row>
  const Row* upload(const std::vector<Row>& rows, cudaStream_t stream) {
    detail::u8* bytes = tables_.emplace_back(rows.size() * sizeof(Row), stream).data();
    detail::copy_now(bytes, rows.data(), rows.size() * sizeof(Row), cudaMemcpyHostToDevice, stream);
    return reinterpret_cast<const Row*>(bytes);
  }

  std::vector<buffer<detail::u8>> tables_;
  double ramp_;
  detail::stream_view view_{};
};

}  // namespace interblock
