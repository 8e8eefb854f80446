// What the files that stand in for the CUDA runtime share.
#pragma once

#include "streams.hpp"

namespace interblock::sim::detail {

// The limits of an H100 on one block.
inline constexpr int most_threads = 1024;
inline constexpr int most_shared = 227 * 1024;

/// Returns `status`, and if it is an error also keeps it for `cudaGetLastError`.
cudaError_t result(cudaError_t status);

/// Runs the device until the stream `only` is idle, or all streams if `only` is null. Fails if there are new findings.
cudaError_t wait_for(const stream* only);

/// The cluster dimensions of a launch, which are 1 by 1 by 1 unless an attribute sets them.
dim3 cluster_of(const cudaLaunchConfig_t& config);

}  // namespace interblock::sim::detail
