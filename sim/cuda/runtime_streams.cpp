// The CUDA runtime's calls about streams, and about captured graphs.
#include "runtime.hpp"

namespace sim = interblock::sim::detail;

namespace {

sim::stream& find(cudaStream_t handle) { return sim::stream_set::instance().find(handle); }

template <class Handle>
sim::graph* graph_at(Handle graph) {
  return reinterpret_cast<sim::graph*>(graph);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the toolkit's declarations have these names
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  *pStream = sim::stream_set::instance().create((flags & cudaStreamNonBlocking) == 0);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaStreamCreate(cudaStream_t* pStream) { return cudaStreamCreateWithFlags(pStream, cudaStreamDefault); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (&find(stream) == &find(nullptr)) return sim::result(cudaErrorInvalidValue);
  find(stream).destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long* streamId) {
  *streamId = find(hStream).id;
  return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned* flags) {
  *flags = find(hStream).blocking ? cudaStreamDefault : cudaStreamNonBlocking;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return sim::wait_for(&find(stream)); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const sim::stream& queue = find(stream);
  if (!queue.capture && !sim::stream_set::instance().run(&queue, sim::one_query)) return cudaErrorNotReady;
  return sim::wait_for(&queue);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  sim::stream& queue = find(stream);
  if (&queue == &find(nullptr) || queue.capture) return sim::result(cudaErrorStreamCaptureUnsupported);
  queue.capture = std::make_shared<sim::graph>(sim::graph{{}, 1, sim::stream_set::instance().new_id()});
  queue.in_capture = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  *pCaptureStatus = find(stream).capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

// The simulator's captures forbid nothing outside their own stream, so the mode is stored but has no effect.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  static thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(*mode, current);
  return cudaSuccess;
}

// CUDA 13 has added a parameter.
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* captureStatus_out,
                                     unsigned long long* id_out, cudaGraph_t* /*graph_out*/,
                                     const cudaGraphNode_t** /*dependencies_out*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edgeData_out*/,
#endif
                                     size_t* /*numDependencies_out*/) {
  if (id_out != nullptr && find(stream).capture) *id_out = find(stream).capture->id;
  return cudaStreamIsCapturing(stream, captureStatus_out);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const std::shared_ptr<sim::graph> captured = find(stream).capture;
  if (!captured || find(stream).in_capture != 0) return sim::result(cudaErrorInvalidValue);
  sim::stream_set::instance().end_capture(*captured);
  captured->id = 0;
  *pGraph = reinterpret_cast<cudaGraph_t>(new sim::graph{std::move(*captured)});
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph, unsigned long long /*flags*/) {
  *pGraphExec = reinterpret_cast<cudaGraphExec_t>(new sim::graph{*graph_at(graph)});
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  sim::stream_set::instance().replay(*graph_at(graphExec), find(stream));
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph_at(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  delete graph_at(graphExec);
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
