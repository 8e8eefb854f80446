// The host's calls that wait for a kernel, while a kernel may be waiting for the host.
//
// A kernel with an open *connection* to the host, such as a host channel, runs until the host closes it. Many CUDA
// calls wait for running kernels: freeing memory, loading a kernel on its first use, and waiting for a stream. Each
// would then never return. So the process has a list of its connections, and the library makes those calls through this
// file.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include <interblock/core/detail/stream_order.hpp>
#include <interblock/platform/host.hpp>
#include <interblock/report/detail/fault_log.cuh>

namespace interblock::detail {

/// What other calls need to know of a connection. Its workspace owns this struct, and outlives the connection.
struct host_connection {
  std::string name;
  const char* awaited;  // what the kernel waits for on it, such as "a message"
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

  /// Whether the kernel has waited on this connection for the limit, with no block busy.
  [[nodiscard]] bool is_awaited() const {
    const u32 place = number % fault_log::host_notices;
    const log_entry& notice = log->notices[fault_log::block_notices + place];
    return is_open && platform::load_from_device(&notice.what) != 0 &&
           platform::load_from_device(&log->is_idle[place]) != 0 &&
           platform::load_from_device(&notice.element) == number;
  }
};

/// The connections of the process, and the memory that could not be freed because of them.
template <class = on_use>
class host_connection_list {
 public:
  static host_connection_list& of_process() {
    // Never destroyed: static objects may free memory until the end.
    static auto* const list = new host_connection_list;
    return *list;
  }

  void add(host_connection& connection) {
    const std::lock_guard lock{mutex_};
    connections_.push_back(&connection);
    count_ = connections_.size();
  }

  void remove(host_connection& connection) {
    {
      const std::lock_guard lock{mutex_};
      connections_.erase(std::find(connections_.begin(), connections_.end(), &connection));
      count_ = connections_.size();
    }
    free_unless(is_open);
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }

  template <class Visit>
  void for_each(Visit visit) {
    if (empty()) return;
    const std::lock_guard lock{mutex_};
    for (host_connection* connection : connections_) visit(*connection);
  }

  /// Calls `release(memory)`, which waits for the device, or puts that off while a connection is open. It asks no
  /// stream whether a kernel runs, since a program that is ending may have destroyed its streams.
  void free_when_possible(void* memory, void (*release)(void*)) {
    {
      const std::lock_guard lock{mutex_};
      garbage_.push_back({memory, release});
    }
    free_unless(is_open);
  }

  /// Frees what was put off, unless a kernel may be waiting for the host.
  void free_before_allocating() {
    free_unless([](const host_connection* connection) {
      return connection->is_open && cudaStreamQuery(connection->stream) == cudaErrorNotReady;
    });
  }

 private:
  struct garbage {
    void* memory;
    void (*release)(void*);
  };

  static bool is_open(const host_connection* connection) { return connection->is_open; }

  void free_unless(bool (*forbids)(const host_connection*)) {
    std::vector<garbage> due;
    {
      const std::lock_guard lock{mutex_};
      if (!garbage_.empty() && std::none_of(connections_.begin(), connections_.end(), forbids)) due.swap(garbage_);
    }
    for (const garbage& item : due) item.release(item.memory);
  }

  std::mutex mutex_;
  std::vector<host_connection*> connections_;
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
    host_connection_list<>::of_process().for_each([&](host_connection& connection) {
      if (number_ == 0) number_ = ++calls;
      connection.host_call = doing;
      platform::store_for_device(connection.log->host_call, number_);
    });
  }

  ~host_call() {
    host_connection_list<>::of_process().for_each([&](host_connection& connection) {
      u64& mark = connection.log->host_call;
      if (platform::load_from_device(&mark) == number_) platform::store_for_device(mark, 0);
    });
  }

  host_call(const host_call&) = delete;
  host_call& operator=(const host_call&) = delete;

 private:
  u64 number_ = 0;
};

}  // namespace interblock::detail
