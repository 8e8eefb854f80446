// What the files that stand in for the CUDA runtime share.
#pragma once

#include "streams.hpp"

namespace interblock::sim::detail {

// The limits of an H100 on one block.
inline constexpr int most_threads = 1024;
inline constexpr int most_shared = 227 * 1024;

/// Remembers a failure for `cudaGetLastError`, and returns it.
cudaError_t result(cudaError_t status);

/// Runs until `only`, or the whole device if null, is idle. Fails if there are new findings.
cudaError_t wait_for(const stream* only);

/// The cluster dimensions of a launch, which are 1 by 1 by 1 unless an attribute sets them.
dim3 cluster_of(const cudaLaunchConfig_t& config);

}  // namespace interblock::sim::detail
