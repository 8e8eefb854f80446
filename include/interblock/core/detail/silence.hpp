// The host's waits for a stream, while a kernel may be waiting for the host.
//
// A stream is held up by such a kernel if that runs in it. With CUDA's lazy loading any other stream is too, from a
// kernel's first launch on: the launch returns, but the new kernel starts only once the running ones have ended.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string_view>

#include <interblock/core/detail/host_connections.hpp>

namespace interblock::detail {

inline constexpr const char* loading_a_kernel =
    "loading or launching another kernel (with CUDA's lazy loading a kernel's first launch waits for those that run; "
    "call resident_blocks for it beforehand, or set CUDA_MODULE_LOADING=EAGER)";

/// Whether CUDA may have yet to load `kernel`: true only once for each.
template <class = on_use>
bool is_first_use(const void* kernel) {
  struct kernel_list {
    std::mutex mutex;
    std::set<const void*> used;
  };
  static auto* const kernels = new kernel_list;  // never destroyed: static objects may launch until the very end
  const std::lock_guard lock{kernels->mutex};
  if (!kernels->used.insert(kernel).second) return false;
  const char* loading = std::getenv("CUDA_MODULE_LOADING");
  return loading == nullptr || std::string_view{loading} != "EAGER";
}

/// Records an event behind a kernel's first launch, for each open connection whose kernel that launch must wait for.
template <class = on_use>
void note_first_launch(cudaStream_t stream) {
  host_connection_list<>::of_process().for_each([&](host_connection& connection) {
    if (!connection.is_open || take_turns(stream, connection.stream)) return;
    if (stream_place{stream}.is_captured || stream_place{connection.stream}.is_captured) return;
    const beside_captures scope;
    if (cudaStreamQuery(connection.stream) != cudaErrorNotReady) return;
    if (!connection.after_first_launch) connection.after_first_launch = make_event();
    check_cuda(cudaEventRecord(connection.after_first_launch.get(), stream), "recording an event");
    connection.first_launch_stream = stream;
  });
}

/// Watches one wait of the host for a stream, so that it does not go on for ever behind a kernel that waits for the
/// host.
template <class = on_use>
class silence_watch {
 public:
  /// `doing` completes "while the host". The connections of the workspace that has the `log` hold the wait up, whatever
  /// their streams.
  silence_watch(cudaStream_t stream, const char* doing, const fault_log* log = nullptr)
      : stream_(stream), doing_(doing), log_(log) {}

  /// Counts `nanoseconds` more of the wait. Throws once the connections that hold it up have had no traffic for the
  /// limit, and the kernel waits on one of them. If it waits on another, the stream may be busy, or behind a first
  /// launch that the library did not make: that is printed once.
  void pass(u64 nanoseconds) {
    u64 messages = 0;
    std::string stall;
    std::string doubt;
    silence_ += nanoseconds;
    host_connection_list<>::of_process().for_each([&](host_connection& connection) {
      const bool is_awaited = silence_ >= connection.limit && connection.is_awaited();
      if (is_awaited) forget_launch_that_ended(connection);
      const bool is_behind = connection.log == log_ || take_turns(stream_, connection.stream);
      const bool is_loading = connection.after_first_launch && stream_ == connection.first_launch_stream;
      if (is_behind || is_loading) messages += connection.messages;
      std::string& text = is_behind || is_loading ? stall : doubt;
      if (!is_awaited || !text.empty()) return;
      text = concat(is_behind ? "the kernel" : "a kernel in another stream", " waits for ", connection.awaited,
                    " on \"", connection.name, "\", which is open, while the host ", doing_,
                    ", and nothing has passed for the wait limit of ", connection.limit / 1'000'000, " ms. ",
                    is_behind ? "" : concat("It ", is_loading ? "holds" : "may hold", " up ", loading_a_kernel, ". "));
    });
    if (std::exchange(messages_, messages) != messages) {
      silence_ = 0;
    } else if (!stall.empty()) {
      fail(errc::stalled, stall, "The kernel is still running: serve the channel, or close it first");
    } else if (!doubt.empty() && !std::exchange(has_spoken_, true)) {
      std::fprintf(stderr, "interblock: %sThe host waits on\n", doubt.c_str());
    }
  }

 private:
  static void forget_launch_that_ended(host_connection& connection) {
    const beside_captures scope;
    owned_event& after = connection.after_first_launch;
    if (after && cudaEventQuery(after.get()) != cudaErrorNotReady) after.reset();
  }

  cudaStream_t stream_;
  const char* doing_;
  const fault_log* log_;
  u64 silence_ = 0;
  u64 messages_ = 0;
  bool has_spoken_ = false;
};

/// As `cudaStreamSynchronize`, but it throws where a kernel that waits for the host holds the stream up.
template <class = on_use>
void wait_for_stream(cudaStream_t stream) {
  silence_watch<> watch{stream, "waits for its stream"};
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady && !host_connection_list<>::of_process().empty()) {
    const u64 taken = platform::time_of([&] { status = cudaStreamQuery(stream); });
    if (status == cudaErrorNotReady) watch.pass(taken);
  }
  check_cuda(status == cudaErrorNotReady ? cudaStreamSynchronize(stream) : status, "waiting for the stream");
}

}  // namespace interblock::detail
