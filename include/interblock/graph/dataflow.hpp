// The host's owner of a graph that is ready to run.
#pragma once

#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/flow_owner.hpp>
#include <interblock/graph/flow_report.hpp>

namespace interblock {

/// A graph whose tasks hand on messages of type `T`, planned and copied to the current device. With `T = void`, edges
/// only order. It owns a workspace, so it serves one launch at a time. Making one allocates and waits for `stream`.
template <class T, class Ordering = ordered>
class dataflow : public detail::flow_owner<T> {
  using owner = detail::flow_owner<T>;
  using typename owner::message;
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;

 public:
  using ref_type = dataflow_ref<T, Ordering>;

  dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : dataflow(interblock::plan{tasks, {detail::most_resident_blocks(), is_ordered}}, stream, options) {}

  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : dataflow(chosen, encode(chosen), stream, options) {}

  /// Starts `kernel(ref(), args...)` on a grid of the plan's choosing. Does not wait, and can be captured. Blocks may
  /// start while the stream's previous kernel ends, so the kernel must call `enter` before it touches memory.
  /// `interblock::launch` with `ref()` does not overlap.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, cudaStream_t stream,
              Args&&... args) const {
    const detail::checked_kernel checked = owner::checked(kernel, block, stream, args...);
    const int blocks =
        plan_.blocks() >= plan_.strands() ? plan_.blocks() : std::min(plan_.blocks(), checked.blocks_at_once());
    detail::start(kernel, checked, std::max(blocks, 1), overlap::previous_kernel, ref_, std::forward<Args>(args)...);
  }

  /// For a launch of the caller's own, on any grid: `kernel<<<grid, threads, flow.shared_bytes(),
  /// stream>>>(flow.ref())`.
  [[nodiscard]] ref_type ref() const noexcept { return ref_; }

  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    return owner::workspace().bytes() + steps_.size() * sizeof(detail::u128) +
           trace_.size() * sizeof(detail::trace_record);
  }

  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 private:
  friend struct detail::access;

  dataflow(const interblock::plan& chosen, const std::shared_ptr<detail::program>& encoded, cudaStream_t stream,
           const dataflow_options& options)
      : owner(needs_of(chosen, *encoded), stream, options),
        plan_(chosen),
        steps_(std::exchange(encoded->words, {}), stream) {
#if defined(INTERBLOCK_TRACE)
    trace_ = buffer<detail::trace_record>{detail::access::view(plan_)->shape.tasks(), stream};
#endif
    ref_.workspace_ = owner::workspace().ref();
    ref_.view_ = {steps_.data(),
                  reinterpret_cast<detail::u32*>(owner::kept_bytes()),
                  owner::mailboxes(),
                  owner::kept_bytes() + owner::behind_mailboxes(encoded->senders.size()),
                  trace_.data(),
                  static_cast<detail::u32>(plan_.strands()),
                  encoded->first_page_words,
                  encoded->joins.counter_to_marks(),
                  static_cast<detail::u32>(slot_bytes(*encoded)),
                  static_cast<detail::u32>(owner::shared_bytes())};
    owner::interpret_with([planned = detail::access::view(plan_), encoded](detail::witness& found) {
      detail::interpret_flow(*planned, *encoded, found);
    });
  }

  static std::size_t slot_bytes(const detail::program& encoded) {
    return detail::round_up(encoded.slots * message::bytes, sizeof(detail::u128));
  }

  static std::size_t flow_shared_bytes(const detail::program& encoded) {
    return detail::alignment_slack(message::alignment) + slot_bytes(encoded) +
           encoded.page_words * sizeof(detail::u128);
  }

  static std::shared_ptr<detail::program> encode(const interblock::plan& chosen) {
    const detail::planned& planned = *detail::access::view(chosen);
    if (!is_ordered && planned.shape.joins() != 0) {
      detail::fail(errc::invalid_argument, "a join carries no message, so it would hand nothing on in a message_only ",
                   "dataflow; use the default ordering, or direct edges");
    }
    const std::size_t most = detail::most_shared_bytes();
    auto encoded =
        std::make_shared<detail::program>(detail::encoder{planned, {message::bytes, is_ordered, most}}.run());
    if (const std::size_t needed = flow_shared_bytes(*encoded) + sizeof(detail::block_state); needed > most) {
      detail::fail(errc::too_large, "messages of ", message::bytes, " bytes need ", needed,
                   " bytes of shared memory, but this device allows a block ", most,
                   "; pass large data through device memory, in an ordered dataflow");
    }
    return encoded;
  }

  /// The spill area lies behind the mailboxes.
  static detail::flow_needs needs_of(const interblock::plan& chosen, const detail::program& encoded) {
    const std::size_t kept =
        owner::behind_mailboxes(encoded.senders.size()) + encoded.spilled_messages * message::bytes;
    return {{"dataflow", message::bytes, kept, encoded.joins.bytes()},
            flow_shared_bytes(encoded),
            detail::access::view(chosen)->shape.tasks(),
            {encoded.senders.begin(), encoded.senders.begin() + encoded.results}};
  }

  interblock::plan plan_;
  buffer<detail::u128> steps_;
  buffer<detail::trace_record> trace_;
  ref_type ref_{};
};

}  // namespace interblock
