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
      : dataflow(interblock::plan{tasks, options_for_device()}, stream, options) {}

  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : dataflow(chosen, encode(chosen), stream, options) {}

  /// Starts `kernel(ref(), args...)` on a grid of the plan's choosing. Does not wait, and can be captured. Blocks may
  /// start while the stream's previous kernel ends, so the kernel must call `enter` before it touches memory or
  /// triggers the next launch. Only this launch forms the plan's clusters, and only if seven eighths of them fit at
  /// once.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, cudaStream_t stream,
              Args&&... args) const {
    const detail::checked_kernel checked = owner::checked(kernel, block, stream, args...);
    if (const auto banded = in_bands(checked, block.shared_bytes)) {
      return detail::start(kernel, *banded, banded_blocks(), overlap::previous_kernel, banded_ref_,
                           std::forward<Args>(args)...);
    }
    const int blocks =
        plan_.blocks() >= plan_.strands() ? plan_.blocks() : std::min(plan_.blocks(), checked.blocks_at_once());
    detail::start(kernel, checked, std::max(blocks, 1), overlap::previous_kernel, ref_, std::forward<Args>(args)...);
  }

  /// For a launch of the caller's own, on any grid: `kernel<<<grid, threads, flow.shared_bytes(),
  /// stream>>>(flow.ref())`.
  [[nodiscard]] ref_type ref() const noexcept { return ref_; }

  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    return owner::workspace().bytes() + (steps_.size() + banded_steps_.size()) * sizeof(detail::u128) +
           ledgers_.size() + trace_.size() * sizeof(detail::trace_record);
  }

  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 private:
  friend struct detail::access;

  /// The plan for any launch, and for one in bands if it has pushes. The later has the mailboxes of both.
  struct programs {
    detail::program portable;
    std::optional<detail::program> banded;

    [[nodiscard]] const detail::program& later() const { return banded ? *banded : portable; }
    [[nodiscard]] std::size_t spill_at() const { return owner::behind_mailboxes(later().senders.size()); }
  };

  dataflow(const interblock::plan& chosen, const std::shared_ptr<programs>& encoded, cudaStream_t stream,
           const dataflow_options& options)
      : owner(needs_of(chosen, *encoded), stream, options),
        plan_(chosen),
        steps_(std::exchange(encoded->portable.words, {}), stream) {
#if defined(INTERBLOCK_TRACE)
    trace_ = buffer<detail::trace_record>{detail::access::view(plan_)->shape.tasks(), stream};
#endif
    ref_ = ref_to(encoded->portable, steps_, encoded->spill_at());
    if (encoded->banded) {
      detail::program& banded = *encoded->banded;
      banded_steps_ = {std::exchange(banded.words, {}), stream};
      ledgers_ = {detail::ledgers_of(banded, banded_blocks()), stream};
      banded_ref_ = ref_to(banded, banded_steps_, encoded->spill_at());
    }
    owner::interpret_with([planned = detail::access::view(plan_), encoded](detail::witness& found) {
      detail::interpret_flow(*planned, encoded->later(), found);
    });
  }

  static plan_options options_for_device() {
    const int resident = detail::most_resident_blocks();
    const bool bands = detail::can_push(message::bytes) && detail::device_attribute(cudaDevAttrClusterLaunch) != 0;
    return {resident, is_ordered, bands ? std::min<int>(resident, detail::most_blocks_in_cluster) : 1};
  }

  [[nodiscard]] int band() const { return static_cast<int>(detail::access::view(plan_)->cut.band); }
  [[nodiscard]] int banded_blocks() const { return detail::round_up(plan_.strands(), band()); }

  [[nodiscard]] std::optional<detail::checked_kernel> in_bands(const detail::checked_kernel& plain,
                                                               std::size_t own_bytes) const {
    if (ledgers_.size() == 0) return std::nullopt;
    const std::size_t bytes = detail::round_up(own_bytes, sizeof(detail::u128)) + banded_ref_.door_.flow.shared_bytes;
    return plain.in_bands(band(), bytes, banded_blocks() - banded_blocks() / 8);
  }

  [[nodiscard]] ref_type ref_to(const detail::program& encoded, const buffer<detail::u128>& steps,
                                std::size_t spill_at) const {
    const detail::shared_plan shared{encoded, message::bytes, message::alignment};
    ref_type made{};
    static_cast<workspace_ref&>(made.door_) = owner::workspace().ref();
    made.door_.flow = {steps.data(),
                       reinterpret_cast<detail::u32*>(owner::kept_bytes()),
                       owner::mailboxes(),
                       owner::kept_bytes() + spill_at,
                       trace_.data(),
                       static_cast<detail::u32>(plan_.strands()),
                       encoded.first_page_words,
                       encoded.joins.counter_to_marks(),
                       static_cast<detail::u32>(shared.page_at),
                       static_cast<detail::u32>(shared.bytes),
                       static_cast<detail::u32>(shared.gates_at),
                       shared.gates,
                       detail::ledger_bytes_of(encoded),
                       ledgers_.data()};
    return made;
  }

  static std::size_t flow_shared_bytes(const detail::program& encoded) {
    return detail::shared_plan{encoded, message::bytes, message::alignment}.bytes;
  }

  static std::shared_ptr<programs> encode(const interblock::plan& chosen) {
    const detail::planned& planned = *detail::access::view(chosen);
    if (!is_ordered && planned.shape.joins() != 0) {
      detail::fail(errc::invalid_argument, "a join carries no message, so it would hand nothing on in a message_only ",
                   "dataflow; use the default ordering, or direct edges");
    }
    const detail::message_format format{message::bytes, is_ordered, detail::most_shared_bytes()};
    auto encoded = std::make_shared<programs>(programs{detail::encoder{planned, format}.run(), {}});
    const std::size_t needed = flow_shared_bytes(encoded->portable) + detail::entry_shared_bytes;
    if (needed > format.shared_bytes) {
      detail::fail(errc::too_large, "messages of ", message::bytes, " bytes need ", needed,
                   " bytes of shared memory, but this device allows a block ", format.shared_bytes,
                   "; pass large data through device memory, in an ordered dataflow");
    }
    if (planned.cut.band > 1 && detail::can_push(message::bytes)) {
      encoded->banded = detail::encoder{planned, format, &encoded->portable}.run();
      if (encoded->banded->gates.nodes.empty()) encoded->banded.reset();
    }
    return encoded;
  }

  /// The spill area lies behind the mailboxes.
  static detail::flow_needs needs_of(const interblock::plan& chosen, const programs& encoded) {
    const detail::program& portable = encoded.portable;
    return {{"dataflow", message::bytes, encoded.spill_at() + portable.spilled_messages * message::bytes,
             portable.joins.bytes()},
            flow_shared_bytes(portable),
            detail::access::view(chosen)->shape.tasks(),
            {portable.senders.begin(), portable.senders.begin() + portable.results}};
  }

  interblock::plan plan_;
  buffer<detail::u128> steps_, banded_steps_;
  buffer<detail::u8> ledgers_;
  buffer<detail::trace_record> trace_;
  ref_type ref_{}, banded_ref_{};
};

}  // namespace interblock
