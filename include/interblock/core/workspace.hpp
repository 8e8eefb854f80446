// The host's owner of a workspace.
#pragma once

#include <sched.h>

#include <chrono>
#include <optional>

#include <interblock/core/buffer.hpp>
#include <interblock/core/diagnosis.hpp>
#include <interblock/core/entry_word.cuh>

namespace interblock {

struct assume_resident_t {
  explicit assume_resident_t() = default;
};
inline constexpr assume_resident_t assume_resident{};

struct workspace_options {
  /// A wait gives up when its object has shown no progress for this long. From 1 ms to a year.
  std::chrono::nanoseconds wait_limit = std::chrono::seconds{10};
  on_fault action = on_fault::drain;
};

namespace detail {

template <class>
class flow_owner;
template <class>
class basic_host_end;

template <class = on_use>
void require_valid(const layout& objects) {
  if (access::objects_in(objects) > layout::max_objects) {
    fail(errc::too_large, "a layout of ", access::objects_in(objects), " objects, but the limit is ",
         layout::max_objects, "; every object is an array, so merge those of one type");
  }
  require_within("a layout with", access::broken_in(objects));
}

/// Sets a zeroed header as if launches had run up to `epoch`. Byte by byte, so that it can be captured.
template <class = on_use>
void start_at(const workspace_view& workspace, u64 turn, u64 epoch, cudaStream_t stream) {
  header head{};
  head.entry = turn << entry_word::turn_shift;
  head.lines[turn & 1].stamp = {epoch, seal(workspace.fingerprint, turn)};
  const auto* bytes = reinterpret_cast<const u8*>(&head);
  const auto copy = [&](usize from, usize count) {
    for (usize i = from; i < from + count; ++i) {
      check_cuda(cudaMemsetAsync(workspace.base + i, bytes[i], 1, stream), "setting a workspace's epoch");
    }
  };
  copy(offsetof(header, entry), sizeof head.entry);
  copy(offsetof(header, lines) + (turn & 1) * sizeof(header::line), sizeof(u128));
}

/// The epoch of the last launch in `stream`, or 0 before the first. Waits.
template <class = on_use>
u64 latest_epoch(const workspace_view& workspace, cudaStream_t stream) {
  header head{};
  copy_now(&head, workspace.base, sizeof head, cudaMemcpyDeviceToHost, stream);
  return head.lines[entry_word::turn(head.entry) & 1].stamp.low;
}

/// The members of `workspace`.
template <class = on_use>
class basic_workspace {
 public:
  static constexpr std::size_t alignment = cache_line;

  /// Allocates the bytes, and zeroes them in `stream`.
  basic_workspace(const layout& objects, cudaStream_t stream, const workspace_options& options = {}) {
    describe(objects, options);
    owned_ = buffer<u8>{objects.bytes(), stream};
    adopt(owned_.data(), stream);
  }

  /// Uses the caller's `size` bytes of device memory, and zeroes the first `objects.bytes()` of them in `stream`.
  basic_workspace(const layout& objects, void* memory, std::size_t size, cudaStream_t stream,
                  const workspace_options& options = {}) {
    describe(objects, options);
    if (memory == nullptr || size < objects.bytes()) {
      fail(errc::invalid_argument, "the layout needs a workspace of ", objects.bytes(), " bytes, but got ",
           memory == nullptr ? "a null pointer" : std::to_string(size));
    }
    if (const std::size_t past = reinterpret_cast<std::uintptr_t>(memory) % alignment; past != 0) {
      fail(errc::invalid_argument, "a workspace must be aligned to ", alignment, " bytes, but this one starts ", past,
           " bytes past that");
    }
    adopt(memory, stream);
  }

  [[nodiscard]] workspace_ref ref() const noexcept { return ref_; }

  /// For a kernel whose waiting blocks the caller knows to run at once, though `launch` does not start it
  /// cooperatively.
  [[nodiscard]] workspace_ref ref(assume_resident_t /*promise*/) const noexcept { return as_resident(ref_); }

  [[nodiscard]] std::size_t bytes() const noexcept { return view().banks + 2 * view().bank_bytes; }

  /// Waits for `stream`, and throws the report if a launch has failed since the last `reset`. If a block of the failed
  /// launch never ends, it throws all the same, a second after the others have had time to leave.
  void check(cudaStream_t stream) const {
    using clock = std::chrono::steady_clock;
    const auto grace = std::chrono::seconds{1} + std::chrono::nanoseconds{2 * view().limit / looks_per_limit};
    auto healthy_at = clock::now();
    cudaError_t status = cudaStreamQuery(stream);
    for (; status == cudaErrorNotReady; status = cudaStreamQuery(stream)) {
      if (!poll()) healthy_at = clock::now();
      if (clock::now() - healthy_at > grace) break;
      sched_yield();
    }
    if (std::optional<report> found = poll()) {
      found->still_running = status == cudaErrorNotReady;
      cudaGetLastError();
      throw error(std::move(*found));
    }
    check_cuda(status, "running the stream");
  }

  /// The report so far, if a launch has failed. Makes no CUDA call and does not wait. While the kernel still runs, more
  /// blocks may add to it.
  [[nodiscard]] std::optional<report> poll() const {
    if (platform::load_from_device(&log_->awaits_reset) != 0) return std::nullopt;
    std::vector<witness> found = read_log(*log_, names_);
    if (found.empty()) return std::nullopt;
    for (witness& one : found) {
      if (interpreter_) interpreter_->restate(one);
    }
    return diagnosis<>{std::move(found)}.conclude();
  }

  /// Makes the workspace and its log as new, in the order of `stream`. Can be captured. Handles and graphs stay valid.
  void reset(cudaStream_t stream) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check_cuda(cudaStreamIsCapturing(stream, &capture), "asking about a stream");
    if (capture == cudaStreamCaptureStatusNone) platform::store_for_device(log_->awaits_reset, 1);
    check_cuda(cudaMemsetAsync(view().base, 0, bytes(), stream), "zeroing a workspace");
    check_cuda(cudaMemsetAsync(log_.get(), 0, offsetof(fault_log, awaits_reset), stream), "zeroing a fault log");
    check_cuda(cudaMemsetAsync(&log_->awaits_reset, 0, sizeof log_->awaits_reset, stream), "zeroing a fault log");
#if defined(INTERBLOCK_CHAOS)
    start_at(view(), entry_word::turn_mask - 2, ~u64{0} - 3, stream);
#endif
  }

 private:
  template <class>
  friend class flow_owner;
  template <class>
  friend class basic_host_end;

  [[nodiscard]] const workspace_view& view() const noexcept { return access::view(ref_); }

  void describe(const layout& objects, const workspace_options& options) {
    require_valid(objects);
    if (options.wait_limit < std::chrono::milliseconds{1} || options.wait_limit > std::chrono::hours{24 * 366}) {
      fail(options.wait_limit < std::chrono::milliseconds{1} ? errc::invalid_argument : errc::too_large,
           "a wait limit of ", options.wait_limit.count(), " ns, but it must lie between 1 ms and a year");
    }
    for (int i = 0; i < objects.objects_; ++i) {
      const char* name = objects.names_[i];
      names_.push_back(name != nullptr && *name != 0 ? name : concat(objects.kinds_[i], " #", i));
    }
    access::view(ref_) = {
        nullptr,           nullptr,          objects.fingerprint_, static_cast<u64>(options.wait_limit.count()),
        objects.kept_,     objects.cleared_, options.action,       objects.residency_,
        objects.residency_};
  }

  void adopt(void* memory, cudaStream_t stream) {
    log_ = make_mapped<fault_log>();
    access::view(ref_).base = static_cast<u8*>(memory);
    access::view(ref_).log = log_.get();
    reset(stream);
  }

  buffer<u8> owned_;
  std::shared_ptr<fault_log> log_;
  workspace_ref ref_{};
  std::vector<std::string> names_;
  std::shared_ptr<const interpreter> interpreter_;
  // Freeing it waits for the device, so it must wait until every channel is closed.
  mutable std::vector<std::shared_ptr<void>> channel_memory_;
};

}  // namespace detail

/// The device memory that a layout's objects live in, and the log that their faults are reported in.
///
/// It serves one launch at a time, on any grid, and needs no clearing between launches or graph replays. Making one
/// allocates the log, 672 KB of pinned host memory, so it cannot be captured. Destroying one waits for the device.
class workspace : public detail::basic_workspace<> {
 public:
  using basic_workspace::basic_workspace;
};

}  // namespace interblock
