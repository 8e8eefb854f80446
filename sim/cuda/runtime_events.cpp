// The CUDA runtime's calls about events.
#include "runtime.hpp"

namespace sim = interblock::sim::detail;

namespace {

/// A wait refers to the record that was the latest when the wait was submitted. So each record makes a new mark, which
/// the stream sets on reaching that record, and a wait keeps the mark that it found.
struct event {
  std::shared_ptr<sim::event_mark> mark = std::make_shared<sim::event_mark>(sim::event_mark{true, {}, 0});
  std::shared_ptr<sim::graph> capture;  // in which it was recorded
};

event& event_at(cudaEvent_t handle) { return *reinterpret_cast<event*>(handle); }

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = reinterpret_cast<cudaEvent_t>(new ::event);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete &event_at(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  sim::stream_set& streams = sim::stream_set::instance();
  sim::stream& queue = streams.find(stream);
  event_at(event) = {std::make_shared<sim::event_mark>(), queue.capture};
  streams.submit(queue, sim::event_record{event_at(event).mark});
  return cudaSuccess;
}

// A wait for an event of a capture makes the stream a part of that capture.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  sim::stream_set& streams = sim::stream_set::instance();
  sim::stream& queue = streams.find(stream);
  const auto& [mark, capture] = event_at(event);
  if (mark->is_reached && queue.capture) return cudaSuccess;
  if (capture && capture->id == 0) return sim::result(cudaErrorCapturedEvent);
  if (capture && !queue.capture) std::tie(queue.capture, queue.in_capture) = std::pair{capture, capture->streams++};
  if (queue.capture != capture) return sim::result(cudaErrorStreamCaptureIsolation);
  streams.submit(queue, sim::event_wait{mark});
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady) status = cudaEventQuery(event);
  return status;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (event_at(event).capture) return sim::result(cudaErrorCapturedEvent);
  const bool& is_reached = event_at(event).mark->is_reached;
  if (!is_reached) sim::stream_set::instance().run(nullptr, sim::one_query);
  return is_reached ? cudaSuccess : cudaErrorNotReady;
}

// Virtual time passes only while threads sleep. The microsecond more is for programs that divide by the time.
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const sim::event_mark &first = *event_at(start).mark, &last = *event_at(end).mark;
  if (!first.is_reached || !last.is_reached) return cudaErrorNotReady;
  *ms = static_cast<float>(static_cast<std::int64_t>(last.nanoseconds - first.nanoseconds) + 1000) / 1e6F;
  return cudaSuccess;
}
