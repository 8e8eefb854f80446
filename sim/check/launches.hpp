// Launches a kernel of PTX.
#pragma once

#include "registry.hpp"

namespace interblock::check {

/// As `cudaLaunchKernelExC`, with its checks.
cudaError_t launch(const cudaLaunchConfig_t& config, const known_kernel& kernel, const void* const* arguments);

}  // namespace interblock::check
