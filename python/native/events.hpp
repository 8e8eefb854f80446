// Orders work in a stream with other streams.
#pragma once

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

/// `wait_for` from inside a capture, for a stream `outside` it. The graph gets a node that waits for an event, so this
/// must live as long as the graph.
class wait_in_graph {
 public:
  wait_in_graph(cudaStream_t waiter, cudaStream_t outside) {
    const beside_captures guard;
    if (forgiven(cudaStreamQuery(outside)) != cudaSuccess) event_ = wait_for(waiter, outside, cudaEventWaitExternal);
  }

 private:
  owned_event event_;
};

}  // namespace interblock::detail::python
