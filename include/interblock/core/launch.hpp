// Starts a kernel on the GPU or the simulator, and says why if it cannot.
#pragma once

#include <interblock/core/detail/launch_arguments.hpp>

namespace interblock {

/// As `kernel<<<grid, block, shared_bytes, stream>>>(args...)`, but it also runs on the simulator, and throws an error
/// that names the cause if the launch is refused. Does not wait, and can be captured.
///
/// If an argument is the `ref()` of a workspace, the launch comes after that workspace's earlier ones in other streams
/// too, and is refused with the report if one is known to have failed. If the workspace needs residency, the launch is
/// cooperative, and the grid must fit. An argument that needs shared memory or clusters, as `roles` does, gets them.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), const launch_config& config, cudaStream_t stream, Args&&... args) {
  const auto start = [&](const detail::launch_arguments& given, const auto& enqueue, const auto&... /*converted*/) {
    given.launch(detail::platform::kernel_address(kernel), config, stream, enqueue);
  };
  detail::with_arguments(kernel, start, std::forward<Args>(args)...);
}

/// How many blocks of `kernel` fit at once on the SMs that `stream` can use: the largest grid for a cooperative launch.
/// A kernel that takes `roles` or `cluster_shared` needs that argument here too, after the packing.
template <class... Params, class... Roles>
[[nodiscard]] int resident_blocks(void (*kernel)(Params...), extent block, std::size_t shared_bytes,
                                  cudaStream_t stream, packing sms = packing::dense, Roles... roles) {
  static_assert((int{detail::has_grid_multiple<Params>()} + ... + 0) == sizeof...(Roles) &&
                    (detail::has_grid_multiple<Roles>() && ...),
                "after the packing, pass the kernel's roles or cluster_shared, and nothing else");
  const detail::launch_arguments given{std::vector<detail::launch_needs>{detail::needs_of(roles)...}};
  return given.check(detail::platform::kernel_address(kernel), block, shared_bytes, sms, stream).blocks_at_once();
}

}  // namespace interblock
