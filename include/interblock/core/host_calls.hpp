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

#include <interblock/core/error.hpp>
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
/// for the host sees the mark, and gives up if it stays for the limit (core/patience.cuh). That ends the call.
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

/// Watches a wait of the host's for a kernel that is itself waiting for the host.
template <class = on_use>
class silence_watch {
 public:
  /// Counts `nanoseconds` more of the wait. Throws once the channels that `matter` have had no traffic for the limit,
  /// and the kernel waits on one of them. `doing` completes "while the host".
  template <class Matters>
  void pass(u64 nanoseconds, const char* doing, Matters matters) {
    u64 messages = 0;
    std::string text;
    silence_ += nanoseconds;
    host_channel_list<>::of_process().for_each([&](const channel_status& channel) {
      if (!matters(channel)) return;
      messages += channel.messages;
      const char* awaited = silence_ >= channel.limit && text.empty() ? channel.awaited() : nullptr;
      if (awaited == nullptr) return;
      text = concat("the kernel waits for ", awaited, " on \"", channel.name, "\", which is open, while the host ",
                    doing, ", and nothing has passed for the wait limit of ", channel.limit / 1'000'000,
                    " ms. The kernel is still running: serve the channel, or close it first");
    });
    if (std::exchange(messages_, messages) != messages) {
      silence_ = 0;
    } else if (!text.empty()) {
      fail(errc::stalled, text);
    }
  }

 private:
  u64 silence_ = 0;
  u64 messages_ = 0;
};

/// While it lives, this thread's questions about streams and events do not break a capture that another has begun.
class beside_captures {
 public:
  beside_captures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~beside_captures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  beside_captures(const beside_captures&) = delete;
  beside_captures& operator=(const beside_captures&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// Whether work in one stream waits for earlier work in the other.
inline bool take_turns(cudaStream_t one, cudaStream_t other) {
  const auto is_legacy = [](cudaStream_t stream) { return stream == nullptr || stream == cudaStreamLegacy; };
  if (one == other) return true;
  unsigned flags = 0;
  return (is_legacy(one) || is_legacy(other)) &&
         cudaStreamGetFlags(is_legacy(one) ? other : one, &flags) == cudaSuccess &&
         (flags & cudaStreamNonBlocking) == 0;
}

/// As `cudaStreamSynchronize`, but it throws where a kernel in the stream waits for the host.
template <class = on_use>
void wait_for_stream(cudaStream_t stream) {
  cudaError_t status = cudaErrorNotReady;
  for (silence_watch<> watch; status == cudaErrorNotReady && !host_channel_list<>::of_process().empty();) {
    watch.pass(platform::time_of([&] { status = cudaStreamQuery(stream); }), "waits for its stream",
               [&](const channel_status& channel) {
                 return status == cudaErrorNotReady && take_turns(stream, channel.stream);
               });
  }
  check_cuda(status == cudaErrorNotReady ? cudaStreamSynchronize(stream) : status, "waiting for the stream");
}

}  // namespace interblock::detail
