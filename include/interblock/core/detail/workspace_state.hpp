// All that the host keeps for a workspace. Its handle leads here, so that `launch` finds it.
#pragma once

#include <interblock/core/detail/log_owner.hpp>
#include <interblock/core/detail/start_watch.hpp>
#include <interblock/core/detail/workspace_view.cuh>
#include <interblock/core/layout.cuh>
#include <interblock/core/workspace_options.hpp>

namespace interblock::detail {

template <class = on_use>
void require_valid(const layout& objects) {
  const object_list& list = access::view(objects);
  if (list.count > most_objects) {
    fail(errc::too_large, "a layout of ", list.count, " objects, but the limit is ", most_objects,
         "; every object is an array, so merge those of one type");
  }
  require_within("a layout with", list.broken);
}

template <class = on_use>
u64 checked_time(const char* what, std::chrono::nanoseconds time) {
  if (time < std::chrono::milliseconds{1} || time > std::chrono::hours{24 * 366}) {
    fail(time < std::chrono::milliseconds{1} ? errc::invalid_argument : errc::too_large, what, " of ", time.count(),
         " ns, but it must lie between 1 ms and a year");
  }
  return time.count();
}

/// Sets a zeroed header as if so many `launches` had run, up to `epoch`, which lets tests reach the wraps. It writes
/// byte by byte, so that it can be captured.
template <class = on_use>
void start_at(const workspace_view& workspace, u64 launches, u64 epoch, cudaStream_t stream) {
  header head{};
  head.entry = launches << entry_word::count_shift;
  head.exits = launches * exit_word::whole_launch;
  head.lines[launches & 1].epoch_record = {epoch, check_value(workspace.fingerprint, launches)};
  const auto* bytes = reinterpret_cast<const u8*>(&head);
  const auto copy = [&](usize from, usize count) {
    for (usize i = from; i < from + count; ++i) {
      check_cuda(cudaMemsetAsync(workspace.base + i, bytes[i], 1, stream), "setting a workspace's epoch");
    }
  };
  copy(offsetof(header, entry), sizeof head.entry);
  copy(offsetof(header, exits), sizeof head.exits);
  copy(offsetof(header, lines) + (launches & 1) * sizeof(header::line), sizeof(u128));
}

template <class>
class basic_host_wait;

template <class = on_use>
class basic_workspace_state {
 public:
  /// Allocates the bytes if `memory` is null.
  basic_workspace_state(const layout& objects, void* memory, const workspace_options& options)
      : limit_(checked_time("a wait limit", options.wait_limit)),
        deadline_(options.deadline ? checked_time("a deadline", *options.deadline) : 0),
        log_(names_in(access::view(objects))),
        owned_(memory == nullptr ? allocate_on_device(objects.bytes()) : nullptr) {
    const object_list& list = access::view(objects);
    view_ = {static_cast<u8*>(memory != nullptr ? memory : owned_.get()),
             log_.on_device(),
             this,
             list.fingerprint,
             list.persistent,
             list.zeroed,
             object_ids::of(list),
             0,
             0,
             0,
             options.action == on_fault::trap,
             list.residency,
             list.residency,
             false};
    pace_looks(limit_);
  }

  /// Makes waiters look round often enough for the limits, and for one more of so many nanoseconds.
  void pace_looks(u64 other_limit) {
    constexpr u64 longest_interval = u64{1} << 30;
    constexpr u64 most_looks = u64{1} << 31;
    const u64 shortest = std::min({limit_, other_limit, deadline_ != 0 ? deadline_ : limit_});
    const u64 interval = std::clamp(shortest / looks_per_limit, divide_up(deadline_, most_looks), longest_interval);
    view_.look_interval = static_cast<u32>(interval);
    view_.limit_looks = static_cast<u32>(std::min(divide_up(limit_, interval), most_looks));
    view_.deadline_looks = static_cast<u32>(divide_up(deadline_, interval));
  }

  /// Waits for the kernels before the log is destroyed, which then prints a failure that nobody has asked about.
  ~basic_workspace_state() {
    if (!log_.context_lives()) {
      order_.forget_handles();
      starts_.forget_handles();
      log_.forget_handles();
    } else if (!owned_) {  // the caller may reuse its memory at once, even while the library's frees are put off
      const host_call<> call{"destroying a workspace in the caller's memory"};
      order_.wait();
    }
    starts_.wait_for_device();
  }

  basic_workspace_state(const basic_workspace_state&) = delete;
  basic_workspace_state& operator=(const basic_workspace_state&) = delete;

  [[nodiscard]] workspace_view& view() { return view_; }
  [[nodiscard]] usize bytes() const { return view_.scratch_at + 2 * view_.scratch_bytes; }
  [[nodiscard]] log_owner<>& log() { return log_; }

  void reset(cudaStream_t stream) {
    const host_call<> call{"zeroing a workspace"};
    const stream_place place{stream};
    const std::lock_guard lock{mutex_};
    require_own_device();
    order_.before_use(place);
    check_cuda(cudaMemsetAsync(view_.base, 0, bytes(), stream), "zeroing a workspace");
    log_.clear(stream, place.is_captured);
#if defined(INTERBLOCK_CHAOS)
    constexpr u64 first_count = entry_word::count_mask - 2;
    start_at(view_, first_count, ~u64{0} - 3, stream);
#else
    constexpr u64 first_count = 0;
#endif
    starts_.after_reset(first_count);
    has_captured_reset_ = has_captured_reset_ || place.is_captured;
    order_.after_use(place);
  }

  /// Calls `launch`, which puts a kernel into the stream, behind the workspace's earlier launches. If one of those is
  /// known to have failed, it throws that report instead.
  template <class Launch>
  void launch_in_order(const stream_place& place, const start_needs& needs, Launch launch) {
    const std::lock_guard lock{mutex_};
    require_own_device();
    // A graph is replayed later, and one that is under way may be about to reset the workspace.
    if (!place.is_captured && log_.has_failed() &&
        (!has_captured_reset_ || cudaStreamQuery(place.stream) != cudaErrorNotReady)) {
      if (std::optional<report> found = log_.failure()) throw error(std::move(*found));
    }
    order_.before_use(place);
    starts_.before_launch(place, needs);
    launch();
    starts_.after_launch(place);
    order_.after_use(place);
  }

  /// The connection's `memory` goes with the workspace, since a kernel or a graph may use it after the host's end is
  /// gone.
  host_connection& add_connection(const std::string& name, const char* kind, const char* awaited, cudaStream_t stream,
                                  std::initializer_list<std::shared_ptr<void>> memory) {
    const std::lock_guard lock{mutex_};
    connection_memory_.insert(connection_memory_.end(), memory);
    return log_.add_connection(name, kind, awaited, stream, limit_);
  }

  [[nodiscard]] bool has_connections() {
    const std::lock_guard lock{mutex_};
    return !connection_memory_.empty();
  }

  platform::kernel_starter starter = nullptr;  // if CUDA's own launch does not do for the workspace's kernels

 private:
  template <class>
  friend class basic_host_wait;

  static std::vector<std::string> names_in(const object_list& objects) {
    std::vector<std::string> names;
    for (u32 i = 0; i < objects.count; ++i) {
      const char* name = objects.names[i];
      names.push_back(name != nullptr && *name != 0 ? name : concat(objects.kinds[i], " #", i));
    }
    return names;
  }

  void require_own_device() const {
    if (const int now = current_device(); now != device_) {
      fail(errc::invalid_argument, "a workspace or dataflow of GPU ", device_, " is used while GPU ", now,
           " is the current one");
    }
  }

  u64 limit_;     // nanoseconds
  u64 deadline_;  // likewise, or 0
  int device_ = current_device();
  std::vector<std::shared_ptr<void>> connection_memory_;
  log_owner<> log_;
  device_memory owned_;
  workspace_view view_{};

  std::mutex mutex_;  // for the rest, and the connections' memory
  stream_order<> order_;
  start_watch<> starts_;
  bool has_captured_reset_ = false;
};

using workspace_state = basic_workspace_state<>;

}  // namespace interblock::detail
