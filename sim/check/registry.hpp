// The kernels and the variables that a program has registered, by their addresses on the host.
#pragma once

#include <cuda_runtime_api.h>

#include "../ptx/kernel.hpp"

namespace interblock::check {

struct known_kernel {
  sim::ptx::kernel& code;
  cudaFuncAttributes attributes;
  bool is_from_triton = false;
};

known_kernel describe_kernel(sim::ptx::kernel& code);

/// Both load the PTX at their first call for a source file. They give nothing for an address that is not registered.
known_kernel* kernel_at(const void* address);
sim::detail::span variable_at(const void* address);

}  // namespace interblock::check
