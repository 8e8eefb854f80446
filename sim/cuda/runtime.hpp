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

/// As `cudaFree`, but with no wait for the device.
cudaError_t release_memory(void* address);

const cudaLaunchAttributeValue* find_attribute(const cudaLaunchConfig_t& config, cudaLaunchAttributeID id);

/// A call with no kernel yet, unless the launch is beyond the device's limits.
std::optional<kernel_call> call_for(const cudaLaunchConfig_t& config);

/// If it is set, it finds the attributes of a kernel, which the caller may change, or returns null for what is no
/// kernel. A kernel that a host compiler has built has none of its own.
inline cudaFuncAttributes* (*attributes_of)(const void* kernel) = nullptr;

/// The cluster dimensions of a launch, which are 1 by 1 by 1 unless an attribute sets them.
dim3 cluster_of(const cudaLaunchConfig_t& config);

}  // namespace interblock::sim::detail
