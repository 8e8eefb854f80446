// The CUDA runtime's calls about events. Events order streams, but record no times.
#include "runtime.hpp"

namespace sim = interblock::sim::detail;

namespace {

/// A wait refers to the record that was the latest when the wait was submitted. So each record makes a new flag, which
/// the stream sets on reaching that record, and a wait keeps the flag that it found.
struct event {
  std::shared_ptr<bool> reached = std::make_shared<bool>(true);
};

event& event_at(cudaEvent_t handle) { return *reinterpret_cast<event*>(handle); }

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = reinterpret_cast<cudaEvent_t>(new ::event);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete &event_at(event);
  return cudaSuccess;
}

// A capture has only one stream, so an event within a capture orders nothing.
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  sim::stream_set& streams = sim::stream_set::instance();
  sim::stream& queue = streams.find(stream);
  const auto reached = event_at(event).reached = std::make_shared<bool>(queue.capture.has_value());
  if (!queue.capture) streams.submit(queue, [reached] { *reached = true; });
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  sim::stream_set& streams = sim::stream_set::instance();
  sim::stream& queue = streams.find(stream);
  if (queue.capture && !*event_at(event).reached) return sim::result(cudaErrorStreamCaptureUnsupported);
  if (!queue.capture) streams.submit(queue, sim::event_wait{event_at(event).reached});
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  while (cudaEventQuery(event) == cudaErrorNotReady) {
  }
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const bool& reached = *event_at(event).reached;
  if (!reached) sim::stream_set::instance().run(nullptr, sim::one_query);
  return reached ? cudaSuccess : cudaErrorNotReady;
}
