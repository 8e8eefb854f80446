// The CUDA runtime's calls about the device, the attributes of kernels, and errors.
#include <algorithm>
#include <utility>

#include "../engine/scheduler.hpp"
#include "runtime.hpp"

namespace interblock::sim::detail {
namespace {

cudaError_t last_error = cudaSuccess;

std::string& failure_text() {
  static auto* const text = new std::string;
  return *text;
}

int blocks_at_once(const cudaLaunchConfig_t& config) {
  return scheduler::instance().settings().resident_blocks / static_cast<int>(slots_for(config.dynamicSmemBytes));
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
  const interblock::sim::options& device = sim::scheduler::instance().settings();
  const std::pair<cudaDeviceAttr, int> known[] = {
      {cudaDevAttrMultiProcessorCount, device.resident_blocks / device.blocks_per_sm},
      {cudaDevAttrMaxBlocksPerMultiprocessor, device.blocks_per_sm},
      {cudaDevAttrClusterLaunch, device.clusters ? 1 : 0},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, sim::shared_bytes_of_an_sm},
      {cudaDevAttrMaxThreadsPerBlock, sim::most_threads},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, sim::most_shared},
      {cudaDevAttrL2CacheSize, 6 * 1024},  // tiny, so that a small test can exceed the cache
      {cudaDevAttrPageableMemoryAccess, 0},
      {cudaDevAttrWarpSize, 32}};
  const auto* found = std::find_if(std::begin(known), std::end(known), [&](auto entry) { return entry.first == attr; });
  if (found == std::end(known)) return sim::result(cudaErrorInvalidValue);
  *value = found->second;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  *attr = {};
  attr->ptxVersion = 90;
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
  const bool fits = blockSize <= sim::most_threads && dynamicSMemSize <= sim::most_shared;
  *numBlocks = fits ? sim::scheduler::instance().settings().blocks_per_sm / sim::slots_for(dynamicSMemSize) : 0;
  return cudaSuccess;
}

// NOLINTBEGIN(readability-identifier-naming): the toolkit's declarations have these names
cudaError_t cudaOccupancyMaxPotentialClusterSize(int* clusterSize, const void* /*func*/,
                                                 const cudaLaunchConfig_t* launchConfig) {
  constexpr int most_blocks = 16;
  *clusterSize = std::min(sim::blocks_at_once(*launchConfig), most_blocks);
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int* numClusters, const void* /*func*/,
                                           const cudaLaunchConfig_t* launchConfig) {
  const dim3 shape = sim::cluster_of(*launchConfig);
  *numClusters = sim::blocks_at_once(*launchConfig) / (shape.x * shape.y * shape.z);
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
