// Orders work in a stream with other streams, and tells when that work can no longer run.
#pragma once

#include <atomic>
#include <unordered_set>

#include "streams.hpp"

namespace interblock::detail::python {

/// A kernel that has just started may already have failed, and then so does every call. Nothing is left to order, and
/// `check` is the one to say why, so that is no error here.
inline bool succeeded(cudaError_t status, std::string_view doing) {
  const bool kernel_failed = status == cudaErrorIllegalAddress || status == cudaErrorAssert ||
                             (status >= cudaErrorHardwareStackError && status <= cudaErrorLaunchFailure);
  if (!kernel_failed) check_cuda(status, doing);
  return forgiven(status) == cudaSuccess;
}

/// Null if a kernel has failed.
inline owned_event recorded_in(cudaStream_t stream) {
  cudaEvent_t made = nullptr;
  if (!succeeded(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "making an event")) return nullptr;
  owned_event event{made};
  if (!succeeded(cudaEventRecord(made, stream), "recording an event")) return nullptr;
  return event;
}

/// Later work in `waiter` starts after the work that is in `stream` now. The host does not wait.
inline owned_event wait_for(cudaStream_t waiter, cudaStream_t stream, unsigned flags = cudaEventWaitDefault) {
  owned_event event = recorded_in(stream);
  if (event) succeeded(cudaStreamWaitEvent(waiter, event.get(), flags), "ordering two streams");
  return event;
}

/// One launch or reset in a stream.
class use {
 public:
  explicit use(cudaStream_t stream) : stream_(stream) {}
  use(const use&) = delete;
  use& operator=(const use&) = delete;

  /// `wait_for` from inside a capture, for a stream outside it: the graph gets a node that waits for an event.
  void wait_outside(cudaStream_t outside) {
    const beside_captures guard;
    if (forgiven(cudaStreamQuery(outside)) == cudaSuccess) return;
    awaited_.push_back(wait_for(stream_, outside, cudaEventWaitExternal));
  }

  /// Call it once the work is in the stream.
  void mark_end() {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    if (!succeeded(cudaStreamGetCaptureInfo(stream_, &status, nullptr, &graph), "asking about a stream")) return;
    if (status == cudaStreamCaptureStatusNone) end_ = recorded_in(stream_);
    if (status == cudaStreamCaptureStatusActive) tie_to(graph);
  }

  /// For each of `uses`, which are in the order of their launches, whether it has run, or its graph is gone.
  static std::vector<bool> are_over(const std::vector<use*>& uses) {
    const beside_captures guard;
    std::unordered_set<cudaStream_t> busy;
    std::vector<bool> over;
    over.reserve(uses.size());
    for (use* one : uses) {
      if (one->end_ && busy.count(one->stream_) == 0 && !is_pending(one->end_.get())) one->end_.reset();
      if (one->end_) busy.insert(one->stream_);
      over.push_back(!one->end_ && !(one->in_graph_ && *one->in_graph_));
    }
    return over;
  }

 private:
  using flag = std::shared_ptr<std::atomic<bool>>;

  /// Any other error means that the context is lost, and with it the work.
  static bool is_pending(cudaEvent_t event) {
    const cudaError_t status = forgiven(cudaEventQuery(event));
    return status == cudaErrorNotReady || status == cudaErrorStreamCaptureUnsupported ||
           status == cudaErrorStreamCaptureImplicit || status == cudaErrorCapturedEvent;
  }

  /// CUDA destroys a user object once the graph, its copies, its executables and their replays are all gone. It does
  /// so on a thread that must neither call CUDA nor wait for the GIL, so the destructor only lowers a flag.
  void tie_to(cudaGraph_t graph) {
    const auto lower = [](void* given) {
      const std::unique_ptr<flag> owned{static_cast<flag*>(given)};
      **owned = false;
    };
    in_graph_ = std::make_shared<std::atomic<bool>>(true);
    auto* shared = new flag{in_graph_};
    cudaUserObject_t object = nullptr;
    cudaError_t status = cudaUserObjectCreate(&object, shared, lower, 1, cudaUserObjectNoDestructorSync);
    if (status != cudaSuccess) {
      lower(shared);
    } else if (status = cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove); status != cudaSuccess) {
      cudaUserObjectRelease(object);
    }
    check_cuda(status, "tying a launch's arguments to a CUDA graph");
  }

  cudaStream_t stream_;
  owned_event end_;
  flag in_graph_;
  std::vector<owned_event> awaited_;
};

}  // namespace interblock::detail::python
