// Puts kernels into streams, and gives them their built-in variables.
#include <algorithm>

#include <interblock/sim/cuda.hpp>

#include "../engine/scheduler.hpp"
#include "runtime.hpp"

namespace interblock::sim::detail {
namespace {

bool is_valid(const cudaLaunchConfig_t& config) {
  const auto divides = [](unsigned part, unsigned whole) { return part != 0 && whole != 0 && whole % part == 0; };
  const auto is_side = [](unsigned threads) { return threads >= 1 && threads <= most_threads; };
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  const dim3 cluster = cluster_of(config);
  return is_side(block.x) && is_side(block.y) && is_side(block.z) && is_side(block.x * block.y * block.z) &&
         config.dynamicSmemBytes <= most_shared && divides(cluster.x, grid.x) && divides(cluster.y, grid.y) &&
         divides(cluster.z, grid.z) &&
         (scheduler::instance().settings().clusters || cluster.x * cluster.y * cluster.z == 1);
}

}  // namespace

const cudaLaunchAttributeValue* find_attribute(const cudaLaunchConfig_t& config, cudaLaunchAttributeID id) {
  const cudaLaunchAttribute* end = config.attrs + config.numAttrs;
  const auto* found =
      std::find_if<const cudaLaunchAttribute*>(config.attrs, end, [&](auto& given) { return given.id == id; });
  return found != end ? &found->val : nullptr;
}

dim3 cluster_of(const cudaLaunchConfig_t& config) {
  const auto* given = find_attribute(config, cudaLaunchAttributeClusterDimension);
  return given != nullptr ? dim3{given->clusterDim.x, given->clusterDim.y, given->clusterDim.z} : dim3{};
}

std::optional<kernel_call> call_for(const cudaLaunchConfig_t& config) {
  if (!is_valid(config)) return std::nullopt;
  const auto* cooperative = find_attribute(config, cudaLaunchAttributeCooperative);
  return kernel_call{config.gridDim,
                     config.blockDim,
                     config.dynamicSmemBytes,
                     nullptr,
                     {},
                     cooperative != nullptr && cooperative->cooperative != 0,
                     cluster_of(config)};
}

cudaError_t enqueue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body) {
  std::optional<kernel_call> call = call_for(config);
  if (!call) return result(cudaErrorInvalidValue);
  call->kernel = kernel;
  call->body = std::move(body);
  stream_set& streams = stream_set::instance();
  streams.submit(streams.find(config.stream), std::move(*call));
  return cudaSuccess;
}

}  // namespace interblock::sim::detail

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
const uint3& threadIdx = interblock::sim::detail::position.thread;
const uint3& blockIdx = interblock::sim::detail::position.block;
const dim3& blockDim = interblock::sim::detail::position.block_shape;
const dim3& gridDim = interblock::sim::detail::position.grid_shape;
// NOLINTEND(readability-identifier-naming)
