// What the host's owners of a dataflow and of a streaming dataflow have in common.
//
// Both kinds put their device state into a workspace, behind any objects of the user's. Both copy constant tables to
// the device, and leave the outputs of the kept tasks in the first mailboxes. None of that depends on the type of a
// message. So `flow_owner` does it on bytes, which is compiled once and serves Python too, and `typed_flow` adds the
// type.
#pragma once

#include <cstring>

#include <interblock/core/launch.hpp>
#include <interblock/core/ordering.cuh>
#include <interblock/core/workspace.hpp>
#include <interblock/graph/dataflow_options.hpp>
#include <interblock/graph/encode/program.hpp>
#include <interblock/graph/run/flow_entry.cuh>

namespace interblock::detail {

/// The most blocks of any kernel that the current device holds at once.
inline int most_resident_blocks() {
  return device_attribute(cudaDevAttrMultiProcessorCount) * device_attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
}

inline void require_no_declarations(bool has_some) {
  if (!has_some) return;
  fail(errc::invalid_argument,
       "the graph has arrays or a task that may cancel, so it needs a dataflow<> or a streaming_dataflow<>");
}

/// The members that `dataflow` and `streaming_dataflow` share.
template <class = on_use>
class flow_owner {
 public:
  /// The dynamic shared memory of a launch whose kernel uses the first `own_bytes` itself.
  [[nodiscard]] std::size_t shared_bytes(std::size_t own_bytes = 0) const noexcept {
    return round_up(own_bytes, sizeof(u128)) + needs_.shared_bytes;
  }

  /// All device memory that the dataflow holds.
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    std::size_t bytes = workspace_.bytes();
    for (const buffer<u8>& table : tables_) bytes += table.size();
    return bytes;
  }

  /// The dataflow's workspace, as a host channel to its kernel needs it.
  [[nodiscard]] const interblock::workspace& workspace() const noexcept { return workspace_; }

  /// As `workspace::check`: waits, and throws the report if a launch has failed.
  void check(cudaStream_t stream) const { workspace_.check(stream); }
  /// As `workspace::poll`.
  [[nodiscard]] std::optional<report> poll() const { return workspace_.poll(); }
  /// As `workspace::reset`. It resets the objects of `dataflow_options::objects` too.
  void reset(cudaStream_t stream) { workspace_.reset(stream); }

 protected:
  /// Adds the flow to the user's layout, and makes the workspace for both.
  flow_owner(flow_needs needs, cudaStream_t stream, dataflow_options options)
      : needs_(std::move(needs)),
        where_(access::view(options.objects).place(footprint_of(), 1, options.name.c_str())),
        workspace_(options.objects, stream, options) {}

  /// Copies a table to device memory that lives as long as the flow. An empty table has a null address.
  template <class Row, class Allocator>
  Row* upload(const std::vector<Row, Allocator>& rows, cudaStream_t stream) {
    u8* bytes = tables_.emplace_back(rows.size() * sizeof(Row), stream).data();
    copy_now(bytes, rows.data(), rows.size() * sizeof(Row), cudaMemcpyHostToDevice, stream);
    return reinterpret_cast<Row*>(bytes);
  }

  /// Readies a flow of instructions. Returns the device memory for the `records` of its trace, if it has one.
  trace_record* prepare(usize records, bool has_trace, overlap overlaps, cudaStream_t stream) {
    access::view(workspace_)->view().admits_early = overlaps != overlap::none;
#if defined(INTERBLOCK_TRACE)
    has_trace = true;
#endif
    return has_trace ? upload(std::vector<trace_record>(records), stream) : nullptr;
  }

  /// Moves a program's instructions and pending sends to the device, and returns the launch arguments that run it.
  flow_arguments upload_program(program& encoded, u32 strands, trace_record* trace, overlap overlaps,
                                cudaStream_t stream) {
    const u128* words = upload(std::exchange(encoded.words, {}), stream);
    const u8* pending = upload(std::exchange(encoded.pending, {}), stream);
    return {workspace_.ref(),
            {words, mailboxes(), reinterpret_cast<u8*>(mailboxes()) + mailbox_bytes(), trace, pending, where_.zeroed,
             where_.object, strands, encoded.first_page_words, encoded.joins.counter_to_marks(), encoded.slot_bytes,
             static_cast<u32>(encoded.needs.shared_bytes), encoded.mbarriers_at, encoded.mbarrier_senders.longest(),
             encoded.pending_bytes, overlaps != overlap::none}};
  }

  /// Checks the kernel, with the flow's shared memory and whatever its `given` arguments need.
  [[nodiscard]] checked_kernel check_kernel(const void* kernel, const block_config& block, cudaStream_t stream,
                                            const launch_arguments& given) const {
    if (given.needs_clusters())
      fail(errc::invalid_argument,
           "a dataflow's kernel cannot take cluster_shared, since each has an enter of its own; use roles");
    return given.check(kernel, block.threads, shared_bytes(block.shared_bytes), packing::dense, stream);
  }

  /// A grid of about `wanted` blocks, or of fewer if all `must_fit` at once. The kernel's roles may ask for a multiple.
  static int grid_for(const checked_kernel& kernel, int wanted, bool must_fit) {
    const int blocks = round_up(wanted, kernel.grid_multiple());
    return std::max(must_fit ? std::min(blocks, kernel.blocks_at_once()) : blocks, kernel.grid_multiple());
  }

  /// The flow's place in its workspace, behind the user's objects.
  [[nodiscard]] const placement& where() const noexcept { return where_; }
  /// The start of the flow's persistent bytes, on the device.
  [[nodiscard]] u128* mailboxes() const noexcept {
    return reinterpret_cast<u128*>(access::view(workspace_)->view().base + where_.persistent);
  }
  /// Where the persistent bytes go on behind the mailboxes, with the overflow areas.
  [[nodiscard]] usize mailbox_bytes() const noexcept {
    return round_up(needs_.mailboxes * words_for(needs_.message_bytes) * sizeof(u128), cache_line);
  }

  /// The bytes of a kept task's output from the latest launch.
  [[nodiscard]] std::vector<u8> output_of(task_id task, cudaStream_t stream) const {
    const auto found = std::lower_bound(needs_.kept.begin(), needs_.kept.end(), static_cast<u32>(task));
    if (found == needs_.kept.end() || *found != static_cast<u32>(task)) {
      fail(errc::invalid_argument, "the output of ", node_name(task), " is not kept",
           static_cast<u32>(task) < needs_.tasks ? "; keep it in the graph before planning"
                                                 : ": the graph has no such task");
    }
    return read_mailboxes(found - needs_.kept.begin(), 1, stream);
  }

  /// The same for all kept tasks, end to end.
  [[nodiscard]] std::vector<u8> outputs(cudaStream_t stream) const {
    return read_mailboxes(0, needs_.kept.size(), stream);
  }

 private:
  [[nodiscard]] footprint footprint_of() const {
    return {"dataflow", needs_.message_bytes, mailbox_bytes() + needs_.overflow_bytes, needs_.zeroed_bytes,
            needs_.residency};
  }

  /// Copies mailboxes to the host, and takes the messages out of their tagged words. A tag other than the latest epoch
  /// means that the latest launch did not fill the mailbox.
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
  std::vector<buffer<u8>> tables_;
};

/// Gives the messages of an `Owner` the type `T`.
template <class T, class Ordering, class Owner>
class typed_flow : public Owner {
 public:
  /// Calls `check`, and returns the last output of a kept task from the latest launch.
  [[nodiscard]] T result(task_id task, cudaStream_t stream) const { return typed(Owner::output_of(task, stream))[0]; }

  /// Likewise the outputs of all kept tasks, as a `std::vector<T>` in the order of their ids.
  [[nodiscard]] auto results(cudaStream_t stream) const { return typed(Owner::outputs(stream)); }

 protected:
  /// What the encoders need to know of `T` and `Ordering`.
  static constexpr message_shape message{message_traits<T>::bytes, message_traits<T>::alignment,
                                         is_ordered<Ordering>::value};

  /// Hands its arguments to the constructor of `Owner`.
  template <class... Args>
  explicit typed_flow(const Args&... args) : Owner(args...) {}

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
