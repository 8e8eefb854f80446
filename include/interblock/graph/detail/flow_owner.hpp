// What the host's owners of a dataflow and of a streaming one have in common.
#pragma once

#include <cstring>

#include <interblock/core/launch.hpp>
#include <interblock/core/workspace.hpp>
#include <interblock/graph/dataflow_options.hpp>
#include <interblock/graph/model/graph.hpp>
#include <interblock/transport/word_formats.cuh>

namespace interblock::detail {

inline int most_resident_blocks() {
  return device_attribute(cudaDevAttrMultiProcessorCount) * device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
}

/// Where a flow's persistent bytes go on behind `count` mailboxes.
inline usize behind_mailboxes(usize count, usize message_bytes) {
  return round_up(count * words_for(message_bytes) * sizeof(u128), cache_line);
}

/// What a flow needs on the device.
struct flow_needs {
  footprint bytes;        // its persistent ones start with the mailboxes
  usize shared_bytes;     // of each block
  usize message_bytes;    // of each task's output
  u32 tasks;              // in the graph
  std::vector<u32> kept;  // the tasks that have the first mailboxes, in rising order
};

template <class = on_use>
class flow_owner {
 public:
  /// The dynamic shared memory of a launch whose kernel uses the first `own_bytes` itself.
  [[nodiscard]] std::size_t shared_bytes(std::size_t own_bytes = 0) const noexcept {
    return round_up(own_bytes, sizeof(u128)) + needs_.shared_bytes;
  }

  /// For a host channel to the flow's kernel.
  [[nodiscard]] const interblock::workspace& workspace() const noexcept { return workspace_; }

  /// As `workspace::check`: waits, and throws the report if a launch has failed.
  void check(cudaStream_t stream) const { workspace_.check(stream); }
  /// As `workspace::poll`.
  [[nodiscard]] std::optional<report> poll() const { return workspace_.poll(); }
  /// As `workspace::reset`. It resets the objects of `dataflow_options::objects` too.
  void reset(cudaStream_t stream) { workspace_.reset(stream); }

 protected:
  flow_owner(flow_needs needs, cudaStream_t stream, dataflow_options options)
      : needs_(std::move(needs)),
        where_(access::view(options.objects).place(needs_.bytes, 1, options.name.c_str())),
        workspace_(options.objects, stream, options) {}

  /// The kernel, with the flow's shared memory and whatever its other arguments need.
  [[nodiscard]] checked_kernel check_kernel(const void* kernel, const block_config& block, cudaStream_t stream,
                                            const launch_arguments& given) const {
    if (given.needs_clusters())
      fail(errc::invalid_argument,
           "a dataflow's kernel cannot take cluster_shared, since each has an enter of its own; use roles");
    return given.check(kernel, block.threads, shared_bytes(block.shared_bytes), packing::dense, stream);
  }

  /// The flow's place in its workspace, behind the user's objects.
  [[nodiscard]] const placement& where() const noexcept { return where_; }
  [[nodiscard]] u8* persistent_bytes() const noexcept {
    return access::view(workspace_)->view().base + where_.persistent;
  }
  [[nodiscard]] u128* mailboxes() const noexcept { return reinterpret_cast<u128*>(persistent_bytes()); }

  void interpret_with(std::shared_ptr<const object_interpreter> chosen) {
    access::view(workspace_)->log().interpret_with(where_.object, std::move(chosen));
  }

  /// The bytes of a kept task's output from the latest launch.
  [[nodiscard]] std::vector<u8> output_of(task_id task, cudaStream_t stream) const {
    const auto found = std::lower_bound(needs_.kept.begin(), needs_.kept.end(), static_cast<u32>(task));
    if (found == needs_.kept.end() || *found != static_cast<u32>(task)) {
      fail(errc::invalid_argument, "the output of ", node_name(task), " is not kept",
           task >= 0 && static_cast<u32>(task) < needs_.tasks ? "; keep it in the graph before planning"
                                                              : ": the graph has no such task");
    }
    return read_mailboxes(found - needs_.kept.begin(), 1, stream);
  }

  /// Those of all kept tasks, end to end.
  [[nodiscard]] std::vector<u8> outputs(cudaStream_t stream) const {
    return read_mailboxes(0, needs_.kept.size(), stream);
  }

 private:
  [[nodiscard]] std::vector<u8> read_mailboxes(usize first, usize count, cudaStream_t stream) const {
    check(stream);
    const u64 epoch = latest_epoch(access::view(workspace_)->view(), stream);
    const usize each = words_for(needs_.message_bytes);
    std::vector<u128> words(count * each);
    copy_now(words.data(), mailboxes() + first * each, words.size() * sizeof(u128), cudaMemcpyDeviceToHost, stream);
    std::vector<u8> bytes(count * needs_.message_bytes);
    for (usize i = 0; i < words.size(); ++i) {
      if (epoch == 0 || long_tag::tag(words[i]) != epoch) {
        fail(errc::invalid_argument, "task ", needs_.kept[first + i / each],
             " has no output: the dataflow was not launched since it was made or reset, or the kernel did not ",
             "run its loop of tasks");
      }
      const u64 piece = long_tag::piece(words[i]);
      const usize at = i % each * sizeof piece;
      std::memcpy(&bytes[i / each * needs_.message_bytes + at], &piece,
                  std::min(sizeof piece, needs_.message_bytes - at));
    }
    return bytes;
  }

  flow_needs needs_;
  placement where_;
  interblock::workspace workspace_;
};

/// Gives an `Owner`'s outputs the type `T`.
template <class T, class Owner>
class with_results : public Owner {
 public:
  /// Calls `check`, and returns the last output of a kept task from the latest launch.
  [[nodiscard]] T result(task_id task, cudaStream_t stream) const {
    return typed(Owner::output_of(task, stream)).front();
  }

  /// Likewise the outputs of all kept tasks, in the order of their ids.
  [[nodiscard]] auto results(cudaStream_t stream) const { return typed(Owner::outputs(stream)); }

 protected:
  template <class... Args>
  explicit with_results(const Args&... args) : Owner(args...) {}

 private:
  static auto typed(const std::vector<u8>& bytes) {
    static_assert(!std::is_void_v<T>, "the tasks of a dataflow<void> have no outputs");
    std::vector<T> all;
    all.reserve(bytes.size() / sizeof(T));
    const auto one = std::make_unique<std::aligned_storage_t<sizeof(T), alignof(T)>>();  // T may lack a constructor
    for (usize at = 0; at < bytes.size(); at += sizeof(T)) {
      std::memcpy(one.get(), &bytes[at], sizeof(T));
      all.push_back(*reinterpret_cast<const T*>(one.get()));
    }
    return all;
  }
};

}  // namespace interblock::detail
