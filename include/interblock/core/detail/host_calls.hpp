// The host's calls that wait for a kernel, while a kernel may be waiting for the host.
//
// A kernel with an open host channel runs until the host closes it. Many CUDA calls wait for running kernels: freeing
// memory, loading a kernel on its first use, and waiting for a stream. Each would then never return. So the process has
// a list of its host channels, and the library makes those calls through this file.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <interblock/core/detail/stream_order.hpp>
#include <interblock/platform/host.hpp>

namespace interblock::detail {

/// What other calls need to know of a host channel. Its workspace keeps it, and outlives it.
struct channel_status {
  std::string name;
  cudaStream_t stream;
  fault_log* log;
  u32 number;  // in its workspace
  u64 limit;   // the workspace's, in nanoseconds
  std::atomic<bool> is_open{true};
  std::atomic<u64> messages{0};            // that the host has sent or received
  std::atomic<const char*> host_call{""};  // the latest that may have waited for the kernel

  // The latest stream with a first launch since the kernel began, and an event behind that launch
  // (core/detail/silence.hpp). The list's mutex guards both.
  cudaStream_t first_launch_stream = nullptr;
  owned_event after_first_launch = nullptr;

  /// What the kernel has waited for on this channel for the limit, with no block busy, or null.
  [[nodiscard]] const char* awaited() const {
    const u32 place = number % fault_log::host_notices;
    const log_record& notice = log->notices[fault_log::block_notices + place];
    const u64 what = platform::load_from_device(&notice.what);
    if (!is_open || what == 0 || platform::load_from_device(&log->is_idle[place]) == 0 ||
        platform::load_from_device(&notice.element) != number) {
      return nullptr;
    }
    return static_cast<awaiting>(what >> 32 & 0xFF) == awaiting::message ? "a message" : "room";
  }
};

template <class = on_use>
class host_channel_list {
 public:
  static host_channel_list& of_process() {
    static auto* const list = new host_channel_list;  // never destroyed: static objects may free memory until the end
    return *list;
  }

  void add(channel_status& channel) {
    const std::lock_guard lock{mutex_};
    channels_.push_back(&channel);
    count_ = channels_.size();
  }

  void remove(channel_status& channel) {
    {
      const std::lock_guard lock{mutex_};
      channels_.erase(std::find(channels_.begin(), channels_.end(), &channel));
      count_ = channels_.size();
    }
    free_unless(is_open);
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }

  template <class Visit>
  void for_each(Visit visit) {
    if (empty()) return;
    const std::lock_guard lock{mutex_};
    for (channel_status* channel : channels_) visit(*channel);
  }

  /// Calls `release(memory)`, which waits for the device, or puts that off while a channel is open. It asks no stream
  /// whether a kernel runs, since a program that is ending may have destroyed its streams.
  void free_when_possible(void* memory, void (*release)(void*)) {
    {
      const std::lock_guard lock{mutex_};
      garbage_.push_back({memory, release});
    }
    free_unless(is_open);
  }

  /// Frees what was put off, unless a kernel may be waiting for the host.
  void free_before_allocating() {
    free_unless([](const channel_status* channel) {
      return channel->is_open && cudaStreamQuery(channel->stream) == cudaErrorNotReady;
    });
  }

 private:
  struct garbage {
    void* memory;
    void (*release)(void*);
  };

  static bool is_open(const channel_status* channel) { return channel->is_open; }

  void free_unless(bool (*forbids)(const channel_status*)) {
    std::vector<garbage> due;
    {
      const std::lock_guard lock{mutex_};
      if (!garbage_.empty() && std::none_of(channels_.begin(), channels_.end(), forbids)) due.swap(garbage_);
    }
    for (const garbage& item : due) item.release(item.memory);
  }

  std::mutex mutex_;
  std::vector<channel_status*> channels_;
  std::atomic<usize> count_{0};
  std::vector<garbage> garbage_;
};

/// Marks calls inside which CUDA may wait for all running kernels, and which cannot be interrupted. A kernel that waits
/// for the host sees the mark, and gives up if it stays for the limit (core/detail/timeout.cuh). That ends the call.
template <class = on_use>
class host_call {
 public:
  explicit host_call(const char* doing) {
    static std::atomic<u64> calls{0};
    host_channel_list<>::of_process().for_each([&](channel_status& channel) {
      if (number_ == 0) number_ = ++calls;
      channel.host_call = doing;
      platform::store_for_device(channel.log->host_call, number_);
    });
  }

  ~host_call() {
    host_channel_list<>::of_process().for_each([&](channel_status& channel) {
      u64& mark = channel.log->host_call;
      if (platform::load_from_device(&mark) == number_) platform::store_for_device(mark, 0);
    });
  }

  host_call(const host_call&) = delete;
  host_call& operator=(const host_call&) = delete;

 private:
  u64 number_ = 0;
};

}  // namespace interblock::detail
