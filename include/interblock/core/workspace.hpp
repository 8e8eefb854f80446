// The host's owner of a workspace.
#pragma once

#include <interblock/core/detail/host_wait.hpp>
#include <interblock/core/workspace_ref.cuh>

namespace interblock {

/// The type of `assume_resident`.
struct assume_resident_t {
  explicit assume_resident_t() = default;
};
/// The caller's promise that all blocks that wait for each other run at once, though the launch is not cooperative.
inline constexpr assume_resident_t assume_resident{};

namespace detail {

/// The epoch of the last launch in `stream`, or 0 before the first. Waits.
template <class = on_use>
u64 latest_epoch(const workspace_view& workspace, cudaStream_t stream) {
  header head{};
  copy_now(&head, workspace.base, sizeof head, cudaMemcpyDeviceToHost, stream);
  return head.lines[entry_word::launch_count(head.entry) & 1].epoch_record.low;
}

/// The members of `workspace`.
template <class = on_use>
class basic_workspace {
 public:
  static constexpr std::size_t alignment = cache_line;  ///< of memory that the caller provides

  /// Allocates the bytes, and zeroes them in `stream`.
  basic_workspace(const layout& objects, cudaStream_t stream, const workspace_options& options = {}) {
    require_valid(objects);
    adopt(objects, nullptr, stream, options);
  }

  /// Uses the caller's `size` bytes of device memory, and zeroes the first `objects.bytes()` of them in `stream`.
  basic_workspace(const layout& objects, void* memory, std::size_t size, cudaStream_t stream,
                  const workspace_options& options = {}) {
    require_valid(objects);
    if (memory == nullptr || size < objects.bytes()) {
      fail(errc::invalid_argument, "the layout needs a workspace of ", objects.bytes(), " bytes, but got ",
           memory == nullptr ? "a null pointer" : std::to_string(size));
    }
    if (const std::size_t past = reinterpret_cast<std::uintptr_t>(memory) % alignment; past != 0) {
      fail(errc::invalid_argument, "a workspace must be aligned to ", alignment, " bytes, but this one starts ", past,
           " bytes past that");
    }
    adopt(objects, memory, stream, options);
  }

  basic_workspace(basic_workspace&&) noexcept = default;
  basic_workspace& operator=(basic_workspace&&) noexcept = default;

  /// The handle for a kernel. It stays valid for as long as the workspace lives, also when that is moved.
  [[nodiscard]] workspace_ref ref() const {
    workspace_ref made{};
    access::view(made) = state().view();
    return made;
  }

  /// For a kernel whose waiting blocks the caller knows to run at once, though `launch` does not start it
  /// cooperatively.
  [[nodiscard]] workspace_ref ref(assume_resident_t /*promise*/) const {
    workspace_ref made = ref();
    access::view(made).lacks_residency = false;
    return made;
  }

  /// The device memory that the workspace uses.
  [[nodiscard]] std::size_t bytes() const noexcept { return view_ ? view_->bytes() : 0; }

  /// Waits for `stream` and for the latest `launch`, and throws the report if a launch has failed since the last
  /// `reset`. While a block is busy it waits on, and after the limit prints once who waits for that block. It throws
  /// `errc::stalled`, and leaves the stream as it is, if for the limit the kernel waits for the host or cannot start.
  void check(cudaStream_t stream) const { host_wait{state(), stream, "waits in check"}.check(); }

  /// The report so far, if a launch has failed; while the kernel still runs, more blocks may add to it. Otherwise, with
  /// `failed` false, the waits that have outlasted the limit because a block is busy. Makes no CUDA call and does not
  /// wait.
  [[nodiscard]] std::optional<report> poll() const {
    std::optional<report> found = state().log().failure();
    return found ? found : state().log().slow_waits();
  }

  /// Makes the workspace and its log as new, in the order of `stream`. Can be captured. Handles and graphs stay valid.
  void reset(cudaStream_t stream) { state().reset(stream); }

 private:
  friend struct access;

  [[nodiscard]] workspace_state& state() const {
    if (!view_) fail(errc::invalid_argument, "a workspace is used after it was moved from");
    return *view_;
  }

  void adopt(const layout& objects, void* memory, cudaStream_t stream, const workspace_options& options) {
    const host_call<> call{"making a workspace"};
    view_ = std::make_shared<workspace_state>(objects, memory, options);
    reset(stream);
  }

  std::shared_ptr<workspace_state> view_;  // shared with its connections to the host
};

}  // namespace detail

/// The device memory that a layout's objects live in, and the log that their faults are reported in.
///
/// It serves one launch at a time, on any grid, and needs no clearing between launches or graph replays. `launch`
/// orders those in different streams. Making one allocates the log, 1 MB of pinned host memory, so it cannot be
/// captured. Destroying one waits for the device, unless a kernel may be waiting for the host: its memory is then freed
/// later.
class workspace : public detail::basic_workspace<> {
 public:
  using basic_workspace::basic_workspace;
};

}  // namespace interblock
