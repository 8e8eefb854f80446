// A graph that is planned, encoded and copied to the device, for messages of a given size.
#pragma once

#include <interblock/graph/detail/flow_owner.hpp>
#include <interblock/graph/detail/flow_report.hpp>
#include <interblock/graph/run/flow_entry.cuh>

namespace interblock::detail {

/// All that the host needs to know of a dataflow's type.
struct message_shape {
  usize bytes;
  usize alignment;
  bool ordered;
};

/// How a dataflow's kernel is started, and with which first argument.
struct flow_launch {
  checked_kernel kernel;
  int blocks;
  flow_arguments entrance;
};

template <class = on_use>
class planned_flow : public flow_owner<> {
 public:
  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    return workspace().bytes() + (steps_.size() + banded_steps_.size()) * sizeof(u128) + ledgers_.size() +
           trace_.size() * sizeof(trace_record);
  }

  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 protected:
  planned_flow(const graph& tasks, const message_shape& message, cudaStream_t stream, const dataflow_options& options)
      : planned_flow(interblock::plan{tasks, options_for_device(message, options.clusters)}, message, stream, options) {
  }

  planned_flow(const interblock::plan& chosen, const message_shape& message, cudaStream_t stream,
               const dataflow_options& options)
      : planned_flow(chosen, message, std::make_shared<programs>(chosen, message, options.clusters), stream, options) {}

  [[nodiscard]] overlap overlaps() const noexcept { return overlaps_; }

  /// For a launch on any grid.
  [[nodiscard]] const flow_arguments& entrance() const noexcept { return entrance_; }

  /// Chooses the quickest launch of a kernel with the `given` arguments. Its grid is a multiple of what they ask for.
  [[nodiscard]] flow_launch launch_of(const void* kernel, const block_config& block, cudaStream_t stream,
                                      const launch_arguments& given) const {
    const checked_kernel plain = check_kernel(kernel, block, stream, given);
    const int run = plain.grid_multiple();
    if (ledgers_.size() != 0 && banded_blocks() % run == 0) {
      const usize bytes = round_up(block.shared_bytes, sizeof(u128)) + banded_entrance_.flow.shared_bytes;
      const int least = banded_blocks() - (given.needs_residency() ? 0 : banded_blocks() / 8);
      if (const auto banded = plain.in_implicit_clusters(band(), bytes, least))
        return {*banded, banded_blocks(), banded_entrance_};
    }
    const int wanted = round_up(plan_.blocks(), run);
    const bool may_exceed = plan_.blocks() >= plan_.strands() && !given.needs_residency();
    return {plain, std::max(may_exceed ? wanted : std::min(wanted, plain.blocks_at_once()), run), entrance_};
  }

 private:
  friend const buffer<trace_record>& trace_of(const planned_flow& flow) { return flow.trace_; }

  /// The plan for any launch, and for one in bands if it has pushes. The later has the mailboxes of both.
  struct programs final : object_interpreter {
    programs(const interblock::plan& chosen, const message_shape& message, clustering clusters)
        : source(access::view(chosen)) {
      if (!message.ordered && source->shape.joins() != 0) {
        fail(errc::invalid_argument, "a join carries no message, so it would hand nothing on in a message_only ",
             "dataflow; use the default ordering, or direct edges");
      }
      const message_format format{message.bytes, message.ordered, most_shared_bytes(),
                                  static_cast<usize>(device_attribute(cudaDevAttrL2CacheSize))};
      portable = encoder<>{*source, format}.run();
      shared_bytes = shared_plan{portable, message.bytes, message.alignment}.bytes;
      if (const usize needed = shared_bytes + flow_static_bytes; needed > format.shared_bytes) {
        fail(errc::too_large, "messages of ", message.bytes, " bytes need ", needed,
             " bytes of shared memory, but this device allows a block ", format.shared_bytes,
             "; pass large data through device memory, in an ordered dataflow");
      }
      if (clusters == clustering::automatic && source->cut.band > 1 && can_store_remotely(message.bytes)) {
        banded = encoder<>{*source, format, &portable}.run();
        if (banded->gates.nodes.empty()) banded.reset();
      }
      spill_at = behind_mailboxes(later().senders.size(), message.bytes);
    }

    [[nodiscard]] const program& later() const { return banded ? *banded : portable; }
    void restate(fault_record& found) const override { interpret_flow(*source, later(), found); }

    std::shared_ptr<const planned> source;
    program portable;
    std::optional<program> banded;
    usize shared_bytes;  // of the portable one
    usize spill_at;      // in the kept bytes
  };

  planned_flow(const interblock::plan& chosen, const message_shape& message, const std::shared_ptr<programs>& encoded,
               cudaStream_t stream, const dataflow_options& options)
      : flow_owner(needs_of(*encoded, message.bytes), stream, options),
        plan_(chosen),
        overlaps_(options.overlaps),
        steps_(std::exchange(encoded->portable.words, {}), stream) {
#if defined(INTERBLOCK_TRACE)
    trace_ = buffer<trace_record>{encoded->source->shape.tasks(), stream};
#endif
    entrance_ = entrance_to(encoded->portable, message, steps_, encoded->spill_at);
    if (encoded->banded) {
      program& banded = *encoded->banded;
      banded_steps_ = {std::exchange(banded.words, {}), stream};
      ledgers_ = {ledgers_of(banded, banded_blocks()), stream};
      banded_entrance_ = entrance_to(banded, message, banded_steps_, encoded->spill_at);
    }
    interpret_with(encoded);
  }

  static plan_options options_for_device(const message_shape& message, clustering clusters) {
    const int resident = most_resident_blocks();
    const bool bands = clusters == clustering::automatic && can_store_remotely(message.bytes) &&
                       device_attribute(cudaDevAttrClusterLaunch) != 0;
    return {resident, message.ordered, bands ? std::min<int>(resident, most_blocks_in_cluster) : 1};
  }

  static flow_needs needs_of(const programs& encoded, usize message_bytes) {
    const program& portable = encoded.portable;
    return {{"dataflow", message_bytes, encoded.spill_at + portable.spilled_messages * message_bytes,
             portable.joins.bytes()},
            encoded.shared_bytes,
            message_bytes,
            encoded.source->shape.tasks(),
            {portable.senders.begin(), portable.senders.begin() + portable.results}};
  }

  [[nodiscard]] int band() const { return static_cast<int>(access::view(plan_)->cut.band); }
  [[nodiscard]] int banded_blocks() const { return round_up(plan_.strands(), band()); }

  [[nodiscard]] flow_arguments entrance_to(const program& encoded, const message_shape& message,
                                           const buffer<u128>& steps, usize spill_at) const {
    const shared_plan shared{encoded, message.bytes, message.alignment};
    return {workspace().ref(),
            {steps.data(), mailboxes(), persistent_bytes() + spill_at, trace_.data(), ledgers_.data(), where().zeroed,
             where().object, static_cast<u32>(plan_.strands()), encoded.first_page_words,
             encoded.joins.counter_to_marks(), static_cast<u32>(shared.page_at), static_cast<u32>(shared.bytes),
             static_cast<u32>(shared.gates_at), shared.gates, ledger_bytes_of(encoded), overlaps_ != overlap::none}};
  }

  interblock::plan plan_;
  overlap overlaps_;
  buffer<u128> steps_, banded_steps_;
  buffer<u8> ledgers_;
  buffer<trace_record> trace_;
  flow_arguments entrance_{}, banded_entrance_{};
};

}  // namespace interblock::detail
