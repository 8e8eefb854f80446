// A dataflow without its type: a graph that is planned, encoded and copied to the device, for messages of a given size.
//
// Remote stores work only if the blocks run in clusters, and whether those fit is known only when the kernel is
// launched. So a flow whose plan has clusters holds two programs. The portable program runs on any grid, and the other
// needs implicit clusters with a block for each strand. Each launch picks one of them by the arguments that it passes.
#pragma once

#include <interblock/graph/detail/flow_owner.hpp>
#include <interblock/graph/detail/flow_report.hpp>
#include <interblock/graph/encode/output.hpp>

namespace interblock::detail {

/// The members of `dataflow` that do not depend on its type.
template <class = on_use>
class planned_flow : public flow_owner<> {
 public:
  /// The plan that the dataflow runs.
  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

 protected:
  /// Plans the graph for the current device.
  planned_flow(const graph& tasks, const message_shape& message, cudaStream_t stream, const dataflow_options& options)
      : planned_flow(plan_for_device(tasks, message, options.clusters), message, stream, options) {}

  /// Takes the caller's plan.
  planned_flow(const interblock::plan& chosen, const message_shape& message, cudaStream_t stream,
               const dataflow_options& options)
      : planned_flow(chosen, std::make_shared<programs>(chosen, message, options.clusters), stream, options) {}

  /// The kernel's first argument, for a launch on any grid.
  [[nodiscard]] const flow_arguments& portable_arguments() const noexcept { return portable_; }

  /// Starts a kernel with the `given` arguments in the quickest way. `own` is the first of them, a copy of
  /// `portable_arguments()`, and is replaced for a launch in clusters. `enqueue` is as in `launch_arguments`.
  template <class Enqueue>
  void start(const void* kernel, const block_config& block, cudaStream_t stream, const launch_arguments& given,
             flow_arguments& own, const Enqueue& enqueue) const {
    const checked_kernel plain = check_kernel(kernel, block, stream, given);
    const auto size = static_cast<int>(access::view(plan_)->cut.cluster_blocks);
    if (const int blocks = round_up(plan_.strands(), size); clustered_ && blocks % plain.grid_multiple() == 0) {
      const usize bytes = round_up(block.shared_bytes, sizeof(u128)) + clustered_->flow.shared_bytes;
      const int least = blocks - (given.needs_residency() ? 0 : blocks / 8);  // that must fit at once
      if (const auto in_clusters = plain.in_implicit_clusters(size, bytes, least)) {
        own = *clustered_;
        return given.start(*in_clusters, blocks, overlaps_, enqueue);
      }
    }
    // With a block for each strand, the blocks that do not fit start later. With tickets, they would find no work.
    const bool must_fit = plan_.blocks() < plan_.strands() || given.needs_residency();
    given.start(plain, grid_for(plain, plan_.blocks(), must_fit), overlaps_, enqueue);
  }

 private:
  friend struct access;

  /// The programs of a plan. The workspace's log keeps them, to restate the flow's faults.
  struct programs final : object_interpreter {
    programs(const interblock::plan& chosen, const message_shape& message, clustering clusters)
        : source(access::view(chosen)) {
      require_no_declarations(source->data != nullptr);
      if (!message.ordered && source->shape.joins() != 0) {
        fail(errc::invalid_argument, "a join carries no message, so it would hand nothing on in a message_only ",
             "dataflow; use the default ordering, or direct edges");
      }
      const device_limits device{most_shared_bytes(), static_cast<usize>(device_attribute(cudaDevAttrL2CacheSize))};
      portable = encoder<>{*source, message, device}.run();
      if (const usize needed = portable.needs.shared_bytes + flow_static_bytes; needed > device.shared_bytes) {
        fail(errc::too_large, "messages of ", message.bytes, " bytes need ", needed,
             " bytes of shared memory, but this device allows a block ", device.shared_bytes,
             "; pass large data through device memory, in an ordered dataflow");
      }
      if (source->cut.cluster_blocks == 1 || !may_cluster(message, clusters)) return;
      clustered = encoder<>{*source, message, device, &portable}.run();
      if (clustered->mbarrier_senders.nodes.empty()) clustered.reset();
      if (clustered) portable.needs.mailboxes = clustered->needs.mailboxes;  // one workspace serves both programs
    }

    /// The program for clusters lists the mailboxes of both programs, and so can restate the faults of either.
    void restate(fault_record& found) const override {
      interpret_flow(*source, clustered ? *clustered : portable, found);
    }

    std::shared_ptr<const planned> source;
    program portable;
    std::optional<program> clustered;  // only if it has a remote store
  };

  planned_flow(const interblock::plan& chosen, const std::shared_ptr<programs>& encoded, cudaStream_t stream,
               const dataflow_options& options)
      : flow_owner(encoded->portable.needs, stream, options), plan_(chosen), overlaps_(options.overlaps) {
    const auto strands = static_cast<u32>(chosen.strands());
    view_ = prepare(encoded->source->shape.tasks(), options.has_trace, overlaps_, stream);
    portable_ = upload_program(encoded->portable, strands, view_, overlaps_, stream);
    if (encoded->clustered) clustered_ = upload_program(*encoded->clustered, strands, view_, overlaps_, stream);
    access::view(workspace())->log().interpret_with(where().object, encoded);
  }

  static bool may_cluster(const message_shape& message, clustering clusters) {
    return clusters == clustering::automatic && can_store_remotely(message.bytes);
  }

  static interblock::plan plan_for_device(const graph& tasks, const message_shape& message, clustering clusters) {
    const int resident = most_resident_blocks();
    const bool has_clusters = may_cluster(message, clusters) && device_attribute(cudaDevAttrClusterLaunch) != 0;
    const int cluster_blocks = has_clusters ? std::min<int>(resident, most_blocks_in_cluster) : 1;
    return interblock::plan{tasks, {resident, message.ordered, cluster_blocks}};
  }

  interblock::plan plan_;
  overlap overlaps_;
  trace_record* view_ = nullptr;  // on the device, with INTERBLOCK_TRACE
  flow_arguments portable_{};
  std::optional<flow_arguments> clustered_;
};

}  // namespace interblock::detail
