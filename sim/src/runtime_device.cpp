// The CUDA runtime's calls about the device, kernels and errors. The device has an H100's limits, and an SM for each
// resident block.
#include <algorithm>
#include <utility>

#include "runtime.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

constexpr int most_threads = 1024;
constexpr int most_shared = 227 * 1024;

cudaError_t last_error = cudaSuccess;

std::string& failure_text() {
  static auto* const text = new std::string;
  return *text;
}

}  // namespace

cudaError_t result(cudaError_t status) {
  if (status != cudaSuccess) last_error = status;
  return status;
}

cudaError_t wait_for(const stream* only) {
  if (only != nullptr && only->capture) return result(cudaErrorStreamCaptureUnsupported);
  stream_set::instance().run(only);
  std::string text = scheduler::instance().take_unreported();
  if (text.empty()) return cudaSuccess;
  failure_text() = std::move(text);
  return result(cudaErrorLaunchFailure);
}

cudaError_t enqueue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body) {
  const bool cooperative =
      std::any_of(config.attrs, config.attrs + config.numAttrs, [](const cudaLaunchAttribute& given) {
        return given.id == cudaLaunchAttributeCooperative && given.val.cooperative != 0;
      });
  stream_set& streams = stream_set::instance();
  streams.submit(streams.find(config.stream), kernel_call{config.gridDim, config.blockDim, config.dynamicSmemBytes,
                                                          kernel, std::move(body), cooperative});
  return cudaSuccess;
}

}  // namespace interblock::sim::detail

namespace sim = interblock::sim::detail;

cudaError_t cudaGetLastError() { return std::exchange(sim::last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return sim::last_error; }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorLaunchFailure:
      return sim::failure_text().c_str();
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorNotReady:
      return "device not ready";
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    default:
      return "invalid argument";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return sim::result(device == 0 ? cudaSuccess : cudaErrorInvalidValue); }

cudaError_t cudaDeviceSynchronize() { return sim::wait_for(nullptr); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int /*device*/) {
  const std::pair<cudaDeviceAttr, int> known[] = {
      {cudaDevAttrMultiProcessorCount, sim::scheduler::instance().settings().resident_blocks},
      {cudaDevAttrMaxBlocksPerMultiprocessor, 1},
      {cudaDevAttrMaxThreadsPerBlock, sim::most_threads},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, sim::most_shared},
      {cudaDevAttrWarpSize, 32}};
  const auto* found = std::find_if(std::begin(known), std::end(known), [&](auto entry) { return entry.first == attr; });
  if (found == std::end(known)) return sim::result(cudaErrorInvalidValue);
  *value = found->second;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  *attr = {};
  attr->maxThreadsPerBlock = sim::most_threads;
  attr->maxDynamicSharedSizeBytes = sim::most_shared;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* /*func*/, cudaFuncAttribute attr, int value) {
  const bool too_much = attr == cudaFuncAttributeMaxDynamicSharedMemorySize && value > sim::most_shared;
  return sim::result(too_much ? cudaErrorInvalidValue : cudaSuccess);
}

// NOLINTNEXTLINE(readability-identifier-naming): the toolkit's declaration has these names
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, const void* /*func*/, int blockSize,
                                                          size_t dynamicSMemSize) {
  *numBlocks = blockSize <= sim::most_threads && dynamicSMemSize <= sim::most_shared ? 1 : 0;
  return cudaSuccess;
}
