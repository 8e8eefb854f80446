// Starts a kernel on the GPU or the simulator, and says why if it cannot.
#pragma once

#include <type_traits>
#include <utility>

#include <interblock/core/error.hpp>
#include <interblock/platform/host.hpp>

namespace interblock {

/// A `dim3` that any integer converts to, so that `{blocks, 128}` needs no cast.
struct extent {
  long long x, y, z;

  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  extent(Integer count) : x(static_cast<long long>(count)), y(1), z(1) {}
  extent(dim3 shape) : x(shape.x), y(shape.y), z(shape.z) {}
};

struct launch_config {
  extent grid;
  extent block;
  std::size_t shared_bytes = 0;  ///< dynamic shared memory; more than 48 KB needs nothing further
};

namespace detail {

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&device), "finding the GPU");
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "asking about the GPU");
  return value;
}

inline std::string shape_text(extent shape) {
  return shape.y == 1 && shape.z == 1 ? concat(shape.x) : concat(shape.x, " x ", shape.y, " x ", shape.z);
}

inline dim3 checked_shape(extent shape, extent most, long long most_in_all, const char* whole, const char* parts) {
  if (shape.x < 1 || shape.y < 1 || shape.z < 1) {
    fail(errc::invalid_argument, "a ", whole, " of ", shape_text(shape), " ", parts, "; it needs at least one");
  }
  if (shape.x > most.x || shape.y > most.y || shape.z > most.z || shape.x * shape.y * shape.z > most_in_all) {
    fail(errc::too_large, "a ", whole, " of ", shape_text(shape), " ", parts, ", but this kernel can have at most ",
         most_in_all, ", within ", shape_text(most));
  }
  return {static_cast<unsigned>(shape.x), static_cast<unsigned>(shape.y), static_cast<unsigned>(shape.z)};
}

/// A kernel with a block shape and shared memory that the device can run.
struct checked_kernel {
  const void* address = nullptr;
  dim3 block;
  usize shared_bytes = 0;
  bool can_overlap = false;  // whether its `enter` has the instruction that waits for the previous grid

  checked_kernel(const void* kernel, extent threads, usize dynamic_bytes)
      : address(kernel), shared_bytes(dynamic_bytes) {
    cudaFuncAttributes traits{};
    check_cuda(cudaFuncGetAttributes(&traits, kernel), "loading a kernel");
    block = checked_shape(threads, dim3{1024, 1024, 64}, traits.maxThreadsPerBlock, "block", "threads");
    can_overlap = traits.ptxVersion >= 90;
    if (shared_bytes <= static_cast<usize>(traits.maxDynamicSharedSizeBytes)) return;

    const auto most = static_cast<usize>(device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    if (shared_bytes > most - traits.sharedSizeBytes) {
      fail(errc::too_large, "a block with ", shared_bytes, " bytes of dynamic and ", traits.sharedSizeBytes,
           " of static shared memory, but this device allows ", most, " in all");
    }
    // To the most that is possible, so that launches from several host threads cannot lower it for each other.
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(most - traits.sharedSizeBytes)),
               "raising a kernel's shared memory");
  }

  /// Other kernels may hold some of the stream's SMs.
  [[nodiscard]] int blocks_at_once(cudaStream_t stream) const {
    int per_sm = 0;
    const auto threads = static_cast<int>(block.x * block.y * block.z);
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, address, threads, shared_bytes),
               "asking how many blocks fit");
    const int partition = platform::partition_sms(stream);
    return per_sm * (partition != 0 ? partition : device_attribute(cudaDevAttrMultiProcessorCount));
  }
};

template <class Param, class = void>
inline constexpr bool has_workspace = false;
template <class Param>
inline constexpr bool has_workspace<Param, std::void_t<decltype(access::workspace_of(std::declval<Param&>()))>> = true;

/// Promises residency to an argument's workspace, and returns whether that was lacking.
template <class Param>
bool vouch_for(Param& argument) {
  if constexpr (has_workspace<Param>) {
    return std::exchange(access::view(access::workspace_of(argument)).lacks_residency, false);
  } else {
    return false;
  }
}

/// `overlap` lets the blocks start while the previous kernel ends. The kernel must then call `enter` first.
template <class... Params, class... Args>
void start(void (*kernel)(Params...), const checked_kernel& checked, extent grid, bool overlap, cudaStream_t stream,
           Args&&... args) {
  static_assert(sizeof...(Params) == sizeof...(Args), "the kernel takes another number of arguments");
  constexpr int most_blocks = 0x7FFF'FFFF;
  const dim3 blocks = checked_shape(grid, dim3{most_blocks, 65535, 65535}, most_blocks, "grid", "blocks");
  const auto typed = [&](Params... converted) {
    const bool cooperative = (int{vouch_for(converted)} + ... + 0) != 0;
    cudaLaunchAttribute attribute{};
    if (cooperative) {
      if (const int fit = checked.blocks_at_once(stream); grid.x * grid.y * grid.z > fit) {
        fail(errc::too_large, "a grid of ", shape_text(grid),
             " blocks, but its workspace has objects that need them all at once, and only ", fit,
             " of this kernel fit on this stream; see resident_blocks and assume_resident");
      }
      attribute.id = cudaLaunchAttributeCooperative;
      attribute.val.cooperative = 1;
    } else {
      attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
      attribute.val.programmaticStreamSerializationAllowed = 1;
    }
    const bool special = cooperative || (overlap && checked.can_overlap);
    const cudaLaunchConfig_t config{blocks, checked.block, checked.shared_bytes, stream, &attribute, special ? 1U : 0U};
    return platform::start_kernel<Params...>(config, kernel, converted...);
  };
  check_cuda(typed(std::forward<Args>(args)...), "launching a kernel");
}

}  // namespace detail

/// As `kernel<<<grid, block, shared_bytes, stream>>>(args...)`, but it also runs on the simulator, and throws an error
/// that names the cause if the launch is refused. Does not wait, and can be captured.
///
/// If an argument is the `ref()` of a workspace that needs residency, the launch is cooperative, and the grid must fit.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), const launch_config& config, cudaStream_t stream, Args&&... args) {
  const detail::checked_kernel checked{detail::platform::kernel_address(kernel), config.block, config.shared_bytes};
  detail::start(kernel, checked, config.grid, false, stream, std::forward<Args>(args)...);
}

/// How many blocks of `kernel` fit at once on the SMs that `stream` can use: the largest grid for a cooperative launch.
template <class... Params>
[[nodiscard]] int resident_blocks(void (*kernel)(Params...), extent block, std::size_t shared_bytes,
                                  cudaStream_t stream) {
  return detail::checked_kernel{detail::platform::kernel_address(kernel), block, shared_bytes}.blocks_at_once(stream);
}

}  // namespace interblock
