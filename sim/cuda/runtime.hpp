// What the files that stand in for the CUDA runtime share.
#pragma once

#include "streams.hpp"

namespace interblock::sim::detail {

/// Remembers a failure for `cudaGetLastError`, and returns it.
cudaError_t result(cudaError_t status);

/// Runs until `only`, or the whole device if null, is idle. Fails if there are new findings.
cudaError_t wait_for(const stream* only);

/// Whether the address lies in memory from `cudaMalloc` or one of its relatives.
bool is_allocated(const void* address);
std::vector<span> allocations();

}  // namespace interblock::sim::detail
