// The host's owner of a graph that is ready to run.
#pragma once

#include <interblock/core/launch.hpp>
#include <interblock/core/workspace.hpp>
#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/flow_report.hpp>

namespace interblock {

struct dataflow_options : workspace_options {
  std::string name = "dataflow";  ///< in reports
};

/// The blocks of a dataflow's kernel: their shape, and the dynamic shared memory that the kernel wants for itself.
struct block_config {
  extent threads;
  std::size_t shared_bytes = 0;

  template <class Shape, std::enable_if_t<std::is_convertible_v<Shape, extent>, int> = 0>
  block_config(Shape shape, std::size_t own_shared_bytes = 0) : threads(shape), shared_bytes(own_shared_bytes) {}
};

/// A graph whose tasks hand on messages of type `T`, planned and copied to the current device. With `T = void`, edges
/// only order. It owns a workspace, so it serves one launch at a time. Making one allocates and waits for `stream`.
template <class T, class Ordering = ordered>
class dataflow {
  using message = detail::message_traits<T>;
  static constexpr bool is_ordered = detail::is_ordered<Ordering>::value;
  static constexpr std::size_t message_words = detail::words_for(message::bytes);

 public:
  using ref_type = dataflow_ref<T, Ordering>;

  dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : dataflow(plan_for_device(tasks), stream, options) {}

  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : plan_(chosen), name_(options.name), program_(encode(chosen)), workspace_(make_layout(), stream, options) {
    steps_ = buffer<detail::u128>{std::exchange(program_->words, {}), stream};
#if defined(INTERBLOCK_TRACE)
    trace_ = buffer<detail::trace_record>{detail::access::view(plan_)->shape.tasks(), stream};
#endif
    detail::u8* base = workspace_.view().base + sizeof(detail::header);
    ref_.workspace_ = workspace_.ref();
    ref_.view_ = {steps_.data(),
                  reinterpret_cast<detail::u32*>(base),
                  reinterpret_cast<detail::u128*>(base + detail::cache_line),
                  base + spill_offset(),
                  trace_.data(),
                  static_cast<detail::u32>(plan_.strands()),
                  program_->first_page_words,
                  program_->joins.counter_to_marks(),
                  static_cast<detail::u32>(slot_bytes(*program_)),
                  static_cast<detail::u32>(flow_shared_bytes(*program_))};
    workspace_.interpret_ = [chosen = detail::access::view(plan_), encoded = program_](detail::witness& found) {
      detail::interpret_flow(*chosen, *encoded, found);
    };
  }

  /// Starts `kernel(ref(), args...)` on a grid of the plan's choosing. Does not wait, and can be captured. Blocks may
  /// start while the stream's previous kernel ends, so the kernel must call `enter` before it touches memory.
  /// `interblock::launch` with `ref()` does not overlap.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, cudaStream_t stream,
              Args&&... args) const {
    const detail::checked_kernel checked{detail::platform::kernel_address(kernel), block.threads,
                                         shared_bytes(block.shared_bytes)};
    const int blocks =
        plan_.blocks() >= plan_.strands() ? plan_.blocks() : std::min(plan_.blocks(), checked.blocks_at_once(stream));
    detail::start(kernel, checked, std::max(blocks, 1), true, stream, ref_, std::forward<Args>(args)...);
  }

  /// For a launch of the caller's own, on any grid: `kernel<<<grid, threads, flow.shared_bytes(),
  /// stream>>>(flow.ref())`.
  [[nodiscard]] ref_type ref() const noexcept { return ref_; }

  /// The dynamic shared memory of a launch whose kernel uses the first `own_bytes` itself.
  [[nodiscard]] std::size_t shared_bytes(std::size_t own_bytes = 0) const noexcept {
    return detail::round_up(own_bytes, sizeof(detail::u128)) + ref_.view_.shared_bytes;
  }

  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    return workspace_.bytes() + steps_.size() * sizeof(detail::u128) + trace_.size() * sizeof(detail::trace_record);
  }

  [[nodiscard]] const interblock::plan& plan() const noexcept { return plan_; }

  /// As those of `workspace`.
  void check(cudaStream_t stream) const { workspace_.check(stream); }
  [[nodiscard]] std::optional<report> poll() const { return workspace_.poll(); }
  void reset(cudaStream_t stream) { workspace_.reset(stream); }

  /// Calls `check`, and returns the output of a kept task from the latest launch.
  [[nodiscard]] T result(task_id task, cudaStream_t stream) const {
    const auto first = program_->senders.begin();
    const auto found = std::lower_bound(first, first + program_->results, static_cast<detail::u32>(task));
    if (found == first + program_->results || *found != static_cast<detail::u32>(task)) {
      detail::fail(errc::invalid_argument, "the output of ", detail::node_name(task), " is not kept",
                   task >= 0 && static_cast<detail::u32>(task) < detail::access::view(plan_)->shape.tasks()
                       ? "; call graph::keep before planning"
                       : ": the graph has no such task");
    }
    return read_mailboxes(found - first, 1, stream).front();
  }

  /// Likewise the outputs of all kept tasks, in the order of their ids.
  [[nodiscard]] auto results(cudaStream_t stream) const { return read_mailboxes(0, program_->results, stream); }

 private:
  friend struct detail::access;

  static interblock::plan plan_for_device(const graph& tasks) {
    const int resident = detail::device_attribute(cudaDevAttrMultiProcessorCount) *
                         detail::device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
    return interblock::plan{tasks, {resident, is_ordered}};
  }

  static std::size_t slot_bytes(const detail::program& encoded) {
    return detail::round_up(encoded.slots * message::bytes, sizeof(detail::u128));
  }

  static std::size_t flow_shared_bytes(const detail::program& encoded) {
    const std::size_t slack = message::alignment > sizeof(detail::u128) ? message::alignment : 0;
    return slack + slot_bytes(encoded) + encoded.page_words * sizeof(detail::u128);
  }

  static std::shared_ptr<detail::program> encode(const interblock::plan& chosen) {
    const detail::planned& planned = *detail::access::view(chosen);
    if (!is_ordered && planned.shape.joins() != 0) {
      detail::fail(errc::invalid_argument, "a join carries no message, so it would hand nothing on in a message_only ",
                   "dataflow; use the default ordering, or direct edges");
    }
    const auto most = static_cast<std::size_t>(detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    auto encoded =
        std::make_shared<detail::program>(detail::encoder{planned, {message::bytes, is_ordered, most}}.run());
    if (const std::size_t needed = flow_shared_bytes(*encoded) + sizeof(detail::block_state); needed > most) {
      detail::fail(errc::too_large, "messages of ", message::bytes, " bytes need ", needed,
                   " bytes of shared memory, but this device allows a block ", most,
                   "; pass large data through device memory, in an ordered dataflow");
    }
    return encoded;
  }

  /// The flow's kept bytes are its pulse, on a line of its own, then the mailboxes, then the spill area.
  [[nodiscard]] std::size_t spill_offset() const {
    const std::size_t mailbox_bytes = program_->senders.size() * message_words * sizeof(detail::u128);
    return detail::cache_line + detail::round_up(mailbox_bytes, detail::cache_line);
  }

  [[nodiscard]] layout make_layout() const {
    const std::size_t kept = spill_offset() + program_->spilled_messages * message::bytes;
    layout objects;
    detail::access::place(objects, {"dataflow", message::bytes, kept, program_->joins.bytes()}, 1, name_.c_str());
    return objects;
  }

  [[nodiscard]] auto read_mailboxes(std::size_t first, std::size_t count, cudaStream_t stream) const {
    static_assert(!std::is_void_v<T>, "the tasks of a dataflow<void> have no outputs");
    check(stream);
    const detail::u64 epoch = detail::latest_epoch(workspace_.view(), stream);
    std::vector<detail::u128> words(count * message_words);
    detail::copy_now(words.data(), ref_.view_.mailboxes + first * message_words, words.size() * sizeof(detail::u128),
                     cudaMemcpyDeviceToHost, stream);
    std::vector<T> outputs;
    outputs.reserve(count);
    const auto output = std::make_unique<std::aligned_storage_t<sizeof(T), alignof(T)>>();  // T may lack a constructor
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (epoch == 0 || detail::tag_of(words[i]) != epoch) {
        detail::fail(errc::invalid_argument, "task ", program_->senders[first + i / message_words],
                     " has no output: the dataflow was not launched since it was made or reset, or the kernel did not ",
                     "run its loop of tasks");
      }
      const auto piece = static_cast<detail::u32>(i % message_words);
      detail::pieces<sizeof(T), alignof(T)>::write(output.get(), piece, detail::piece_of(words[i]));
      if (piece + 1 == message_words) outputs.push_back(*reinterpret_cast<const T*>(output.get()));
    }
    return outputs;
  }

  interblock::plan plan_;
  std::string name_;
  std::shared_ptr<detail::program> program_;  // without its words, which are on the device
  workspace workspace_;
  buffer<detail::u128> steps_;
  buffer<detail::trace_record> trace_;
  ref_type ref_{};
};

}  // namespace interblock
