// Puts kernels into streams, and gives them their built-in variables.
#include <algorithm>

#include <interblock/sim/cuda.hpp>

#include "../engine/scheduler.hpp"
#include "runtime.hpp"

namespace interblock::sim::detail {
namespace {

const cudaLaunchAttributeValue* find_attribute(const cudaLaunchConfig_t& config, cudaLaunchAttributeID id) {
  const cudaLaunchAttribute* end = config.attrs + config.numAttrs;
  const auto* found =
      std::find_if<const cudaLaunchAttribute*>(config.attrs, end, [&](auto& given) { return given.id == id; });
  return found != end ? &found->val : nullptr;
}

}  // namespace

dim3 cluster_of(const cudaLaunchConfig_t& config) {
  const auto* given = find_attribute(config, cudaLaunchAttributeClusterDimension);
  return given != nullptr ? dim3{given->clusterDim.x, given->clusterDim.y, given->clusterDim.z} : dim3{};
}

cudaError_t enqueue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body) {
  const auto* cooperative = find_attribute(config, cudaLaunchAttributeCooperative);
  stream_set& streams = stream_set::instance();
  streams.submit(streams.find(config.stream),
                 kernel_call{config.gridDim, config.blockDim, config.dynamicSmemBytes, kernel, std::move(body),
                             cooperative != nullptr && cooperative->cooperative != 0, cluster_of(config)});
  return cudaSuccess;
}

}  // namespace interblock::sim::detail

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
const uint3& threadIdx = interblock::sim::detail::position.thread;
const uint3& blockIdx = interblock::sim::detail::position.block;
const dim3& blockDim = interblock::sim::detail::position.block_shape;
const dim3& gridDim = interblock::sim::detail::position.grid_shape;
// NOLINTEND(readability-identifier-naming)
