// Keeps the launches on one workspace from overlapping, whatever their streams.
#pragma once

#include <memory>
#include <tuple>

#include <interblock/report/detail/cuda_error.hpp>

namespace interblock::detail {

struct handle_deleter {
  void operator()(cudaEvent_t event) const noexcept { cudaEventDestroy(event); }
  void operator()(cudaStream_t stream) const noexcept { cudaStreamDestroy(stream); }
};

using owned_event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, handle_deleter>;

inline owned_event make_event() {
  cudaEvent_t made = nullptr;
  check_cuda(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "making an event");
  return owned_event{made};
}

/// Querying an event or freeing memory ruins any capture in the process, even of a stream that has no part in it,
/// unless the thread declares such calls safe. An object of this class declares that for as long as it lives.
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

/// A stream, and the capture that it is in.
struct stream_place {
  explicit stream_place(cudaStream_t handle) : stream(handle) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check_cuda(cudaStreamGetCaptureInfo(handle, &status, &capture), "asking about a stream");
    is_captured = status != cudaStreamCaptureStatusNone;
    // One handle can name several streams: each thread's default one, or a destroyed one and its successor.
    if (is_captured) {
      id = reinterpret_cast<std::uintptr_t>(handle);
    } else {
      capture = 0;
      check_cuda(cudaStreamGetId(handle, &id), "asking about a stream");
    }
  }

  cudaStream_t stream;
  unsigned long long id = 0;
  unsigned long long capture = 0;
  bool is_captured;
};

/// Each use of the workspace is followed by an event, which the next use waits for if it is in another stream. A
/// capture cannot wait for work outside it, so it has an event of its own, and a graph's replays are the caller's to
/// order. The device reports those that overlap (core/detail/activity.cuh).
template <class = on_use>
class stream_order {
 public:
  void before_use(const stream_place& place) const {
    const latest_use& latest = place.is_captured ? captured_ : direct_;
    if (!latest.exists || latest.capture != place.capture || latest.stream == place.id) return;
    check_cuda(cudaStreamWaitEvent(place.stream, latest.event.get()), "ordering two streams");
  }

  void after_use(const stream_place& place) {
    latest_use& latest = place.is_captured ? captured_ : direct_;
    check_cuda(cudaEventRecord(latest.event.get(), place.stream), "recording an event");
    latest.stream = place.id;
    latest.capture = place.capture;
    latest.exists = true;
  }

  /// Asks about, or waits for, the latest use that was not captured.
  [[nodiscard]] cudaError_t query() const { return cudaEventQuery(direct_.event.get()); }

  void wait() const { cudaEventSynchronize(direct_.event.get()); }

  /// Drops CUDA's handles without destroying them, for when the context is gone.
  void forget_handles() { std::ignore = direct_.event.release(), std::ignore = captured_.event.release(); }

 private:
  struct latest_use {
    owned_event event = make_event();
    unsigned long long stream = 0;
    unsigned long long capture = 0;
    bool exists = false;
  };

  latest_use direct_, captured_;
};

}  // namespace interblock::detail
