// Also has the CUDA runtime's calls that launch.
#include "launches.hpp"

#include "../cuda/runtime.hpp"
#include "../engine/scheduler.hpp"
#include "session.hpp"

namespace interblock::check {
namespace {

namespace simulator = sim::detail;

/// The others are hints, or are implemented.
void refuse_unknown_attributes(const cudaLaunchConfig_t& config) {
  for (const auto id : {cudaLaunchAttributeProgrammaticEvent, cudaLaunchAttributeLaunchCompletionEvent,
                        cudaLaunchAttributeMemSyncDomain}) {
    if (simulator::find_attribute(config, id) != nullptr)
      give_up("a launch has the attribute " + std::to_string(id) +
              " of cudaLaunchAttributeID, which is not implemented");
  }
}

cudaError_t check_shape(const simulator::kernel_call& call, const known_kernel& kernel) {
  const auto volume = [](dim3 sides) { return std::uint64_t{sides.x} * sides.y * sides.z; };
  const sim::ptx::function& entry = kernel.code.entry;
  const std::uint64_t resident = simulator::scheduler::instance().settings().resident_blocks;
  if (volume(call.block) > entry.most_threads || call.block.z > 64 || std::max(call.grid.y, call.grid.z) > 65535 ||
      call.shared_bytes > static_cast<std::size_t>(kernel.attributes.maxDynamicSharedSizeBytes) ||
      (entry.required_block && entry.required_block != std::array{call.block.x, call.block.y, call.block.z})) {
    return cudaErrorInvalidValue;
  }
  if (call.grid.x % call.cluster.x != 0 || call.grid.y % call.cluster.y != 0 || call.grid.z % call.cluster.z != 0 ||
      volume(call.cluster) > (kernel.attributes.nonPortableClusterSizeAllowed != 0 ? 16 : 8)) {
    return cudaErrorInvalidClusterSize;
  }
  // A GPU would have room, and a program that ignores the error would seem clean.
  if (const std::uint64_t together = volume(call.cooperative ? call.grid : call.cluster); together > resident)
    refuse("a launch needs " + std::to_string(together) + " blocks at once, but --blocks is " +
           std::to_string(resident));
  return cudaSuccess;
}

std::vector<cudaLaunchConfig_t>& pushed_configurations() {
  static auto* const stack =
      new std::vector<cudaLaunchConfig_t>;  // never destroyed: static objects may launch until the very end
  return *stack;
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, const known_kernel& kernel, const void* const* arguments) {
  refuse_unknown_attributes(config);
  std::optional<simulator::kernel_call> call = simulator::call_for(config);
  if (call && kernel.code.entry.required_cluster)
    call->cluster = std::make_from_tuple<dim3>(*kernel.code.entry.required_cluster);
  if (const cudaError_t status = call ? check_shape(*call, kernel) : cudaErrorInvalidValue; status != cudaSuccess) {
    note_failed_launch(kernel.code, cudaGetErrorName(status));
    return simulator::result(status);
  }
  const auto* overlap = simulator::find_attribute(config, cudaLaunchAttributeProgrammaticStreamSerialization);
  call->may_overlap = overlap != nullptr && overlap->programmaticStreamSerializationAllowed != 0;
  sim::ptx::launch_options options = note_launch(kernel.code);
  options.is_from_triton = kernel.is_from_triton;
  kernel.code.prepare(*call, arguments, options);
  simulator::stream_set& streams = simulator::stream_set::instance();
  streams.submit(streams.find(config.stream), std::move(*call));
  return cudaSuccess;
}

}  // namespace interblock::check

namespace check = interblock::check;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the toolkit's declarations have these names
extern "C" {

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  const check::known_kernel* kernel = check::kernel_at(func);
  return kernel != nullptr ? check::launch(*config, *kernel, args)
                           : interblock::sim::detail::result(cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  const cudaLaunchConfig_t config{gridDim, blockDim, sharedMem, stream, nullptr, 0};
  return cudaLaunchKernelExC(&config, func, args);
}

cudaError_t cudaLaunchCooperativeKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                                        cudaStream_t stream) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{gridDim, blockDim, sharedMem, stream, &attribute, 1};
  return cudaLaunchKernelExC(&config, func, args);
}

// nvcc turns `<<<>>>` into the next calls. A kernel's handle is its address on the host.
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  check::pushed_configurations().push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  if (check::pushed_configurations().empty()) return cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t& last = check::pushed_configurations().back();
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(last.gridDim, last.blockDim, last.dynamicSmemBytes, last.stream);
  check::pushed_configurations().pop_back();
  return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t* kernelPtr, const void* entryFuncAddr) {
  *kernelPtr = static_cast<cudaKernel_t>(const_cast<void*>(entryFuncAddr));
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* address) { return cudaGetKernel(kernel, address); }

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
