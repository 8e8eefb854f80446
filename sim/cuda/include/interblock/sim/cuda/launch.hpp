// Launches a kernel on the simulator. A host compiler cannot parse `<<<>>>`, so these functions take its place.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

#include <interblock/sim/cuda/values.hpp>

namespace interblock::sim {
namespace detail {

/// Every thread of the grid calls `body`. `kernel` tells which executable or shared library has the kernel's variables.
cudaError_t enqueue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body);

}  // namespace detail

/// Puts a kernel into `config.stream`, as `cudaLaunchKernelEx` does. Of the attributes, the cooperative launch and the
/// cluster dimensions take effect. The kernel runs when the host next waits for the device. A finding makes that wait
/// return `cudaErrorLaunchFailure`, for which `cudaGetErrorString` then gives the finding's text.
///
/// Returns `cudaErrorInvalidValue`, and launches nothing, for an empty grid or block, a block of more than 1,024
/// threads or 227 KB of dynamic shared memory, or clusters that do not divide the grid or that the options have
/// switched off.
template <class... Params>
cudaError_t launch_kernel(const cudaLaunchConfig_t& config, void (*kernel)(Params...),
                          detail::type_identity_t<Params>... args) {
  return detail::enqueue_kernel(config, reinterpret_cast<const void*>(kernel), [=] { kernel(args...); });
}

/// The same for `kernel<<<grid, block, shared_bytes, stream>>>(args...)`.
template <class... Params>
cudaError_t launch_kernel(void (*kernel)(Params...), dim3 grid, dim3 block, std::size_t shared_bytes,
                          cudaStream_t stream, detail::type_identity_t<Params>... args) {
  return launch_kernel({grid, block, shared_bytes, stream, nullptr, 0}, kernel, args...);
}

}  // namespace interblock::sim
