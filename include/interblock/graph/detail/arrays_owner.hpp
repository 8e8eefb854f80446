// What the host's owners of a graph with arrays have in common, whether it runs once in a launch or step after step.
#pragma once

#include <interblock/graph/detail/bindings.hpp>
#include <interblock/graph/detail/data_report.hpp>
#include <interblock/graph/detail/flow_owner.hpp>

namespace interblock {

/// The task that has cancelled a launch, and what it passed to `cancel`.
struct cancellation {
  task_id task;  ///< the earliest in the order of adding, if several have
  int value;     ///< of one of its threads that called `cancel`
  int step;      ///< in which it did; 0 in a dataflow that does not stream
};

namespace detail {

/// The members that `dataflow<>` and `streaming_dataflow<>` share.
template <class = on_use>
class arrays_owner : public flow_owner<> {
 public:
  /// Calls `check`, and returns the task that has cancelled the latest launch, if one has.
  [[nodiscard]] std::optional<cancellation> cancelled(cudaStream_t stream) const {
    check(stream);
    const workspace_view& view = access::view(workspace())->view();
    u64 entry = 0;
    copy_now(&entry, view.base, sizeof entry, cudaMemcpyDeviceToHost, stream);
    const usize copy = view.scratch_at + (entry_word::launch_count(entry) % 2 == 0 ? view.scratch_bytes : 0);
    struct {
      u64 word;
      u32 steps;
    } found{};
    static_assert(cancel_step_at == cancel_word_at + 2);
    copy_now(&found, view.base + copy + where().zeroed + cancel_word_at * sizeof(u32), sizeof found,
             cudaMemcpyDeviceToHost, stream);
    if (found.word == 0) return std::nullopt;
    return cancellation{static_cast<task_id>(~found.word >> 32), static_cast<int>(static_cast<u32>(~found.word)),
                        static_cast<int>(std::max(found.steps, 1U) - 1)};
  }

 protected:
  /// As that of `flow_owner`, for a graph with this `data`.
  arrays_owner(std::shared_ptr<const data_plan> data, const flow_needs& needs, cudaStream_t stream,
               const dataflow_options& options)
      : flow_owner(needs, stream, options), data_(std::move(data)) {
    notes_->names.reserve(data_->arrays.size());
    for (const array_shape& shape : data_->arrays) {
      notes_->all.push_back({notes_->names.emplace_back(shape.name).c_str(), shape.element_bytes, shape.alignment,
                             shape.rows, shape.columns, shape.is_matrix,
                             (data_->written >> notes_->all.size() & 1) != 0});
    }
    platform::keep_for_checker(notes_);
  }

  /// What the kernel is told of the arrays, from the bindings that are among the `arguments`.
  template <class... Arguments>
  [[nodiscard]] arrays_view bound_arrays(const Arguments&... arguments) const {
    arrays_view made{};
    made.notes = notes_->all.data();
    made.count = static_cast<u32>(notes_->all.size());
    made.operands_at = operands_at(made.count);
    made.are_aligned = 1;
    binder<> bindings{*data_, made};
    (bindings.take(arguments), ...);
    bindings.finish();
    return made;
  }

  /// As `check_kernel`, and checks the memory that the arrays are `bound` to. `advice` ends the error about too
  /// much shared memory.
  [[nodiscard]] checked_kernel check_launch(const void* kernel, const block_config& block, cudaStream_t stream,
                                            const launch_arguments& given, arrays_view& bound,
                                            const char* advice) const {
    // Memory that a CUDA graph allocates does not exist yet while that graph is captured.
    if (!stream_place{stream}.is_captured) binder<>{*data_, bound}.require_device_memory();
    if (const usize most = most_shared_bytes(); block.shared_bytes <= most && shared_bytes(block.shared_bytes) > most) {
      fail(errc::too_large, "a block with ", block.shared_bytes, " bytes of dynamic shared memory of its own and ",
           shared_bytes(), " for the graph, but this device allows ", most, advice);
    }
    return check_kernel(kernel, block, stream, given);
  }

 private:
  struct notes {
    std::vector<std::string> names;
    std::vector<array_note> all;
  };

  std::shared_ptr<const data_plan> data_;
  std::shared_ptr<notes> notes_ = std::make_shared<notes>();
};

}  // namespace detail
}  // namespace interblock
