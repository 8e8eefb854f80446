// How the library's variants and the peers launch clusters.
#pragma once

#include "one_object.hpp"

namespace bench {

/// Launches `kernel(workspace, shared, args...)`.
template <class Kernel, class Shared, class... Args>
std::vector<setting> in_clusters(cudaStream_t stream, Kernel kernel, const ib::launch_config& config, Shared shared,
                                 Args... args) {
  const auto ws = std::make_shared<ib::workspace>(ib::layout{}, stream);
  return {{"", [=] { ib::launch(kernel, config, stream, ws->ref(), shared, args...); }, [=] { ws->check(stream); }}};
}

template <class... Params, class... Args>
setting peer_in_clusters(const char* label, cudaStream_t stream, void (*kernel)(Params...), int blocks, int threads,
                         unsigned cluster, Args... args) {
  const std::size_t bytes = example::most_shared_bytes() * 7 / 8;  // keeps the blocks apart
  example::must(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes)));
  example::must(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  return {label, [=] {
            cudaLaunchAttribute shape{};
            shape.id = cudaLaunchAttributeClusterDimension;
            shape.val.clusterDim = {cluster, 1, 1};
            const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), bytes, stream, &shape, 1};
            example::must(cudaLaunchKernelEx(&config, kernel, args...));
          }};
}

inline constexpr auto apart = ib::packing::one_block_per_sm;

}  // namespace bench
