// Whether the device can run a kernel in the shape that was asked for, and how many of its blocks fit.
#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include <interblock/core/detail/silence.hpp>

namespace interblock {

/// A `dim3` that any integer converts to, so that `{blocks, 128}` needs no cast.
struct extent {
  long long x, y, z;

  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  extent(Integer count) : x(static_cast<long long>(count)), y(1), z(1) {}
  extent(dim3 shape) : x(shape.x), y(shape.y), z(shape.z) {}
};

enum class packing : detail::u8 {
  dense,             ///< as many blocks on an SM as fit
  one_block_per_sm,  ///< of this launch. Each takes over half of the SM's shared memory, which leaves less for L1.
};

enum class clustering : detail::u8 {
  automatic,  ///< from sm_90 on, a chain or a dataflow runs in clusters of up to 16 blocks, each of which starts as a
              ///< whole
  none,       ///< they run without, more slowly, and finish even where other kernels leave room for only one block
};

namespace detail {

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, current_device()), "asking about the GPU");
  return value;
}

inline usize most_shared_bytes() {
  return static_cast<usize>(device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
}

template <class = on_use>
std::string shape_text(extent shape) {
  return shape.y == 1 && shape.z == 1 ? concat(shape.x) : concat(shape.x, " x ", shape.y, " x ", shape.z);
}

template <class = on_use>
dim3 checked_shape(extent shape, extent most, long long most_in_all, const char* whole, const char* parts) {
  if (shape.x < 1 || shape.y < 1 || shape.z < 1) {
    fail(errc::invalid_argument, "a ", whole, " of ", shape_text(shape), " ", parts, "; it needs at least one");
  }
  if (shape.x > most.x || shape.y > most.y || shape.z > most.z || shape.x * shape.y * shape.z > most_in_all) {
    fail(errc::too_large, "a ", whole, " of ", shape_text(shape), " ", parts, ", but this kernel can have at most ",
         most_in_all, ", within ", shape_text(most));
  }
  return {static_cast<unsigned>(shape.x), static_cast<unsigned>(shape.y), static_cast<unsigned>(shape.z)};
}

/// Whether it is `roles` or `cluster_shared`.
template <class Arg>
inline constexpr bool is_casting = std::is_base_of_v<casting_tag, Arg>;

/// Whether it is a dataflow's handle.
template <class Arg>
inline constexpr bool is_flow = std::is_base_of_v<flow_tag, Arg>;

template <class Arg>
inline constexpr bool is_chain = std::is_base_of_v<chain_tag, Arg>;

/// What a kernel's arguments ask of its launch.
struct demands {
  usize shared_bytes = 0;
  usize band_bytes = 0;  // of shared memory, if a chain's blocks are put into bands
  u64 run = 1;           // the grid is a multiple of so many blocks
  bool clustered = false;
  bool any_grid = false;  // a workspace is among them, and it needs no residency
  packing sms = packing::dense;

  template <class... Args>
  explicit demands(packing chosen, const Args&... args) : sms(chosen) {
    static_assert(
        (int{is_casting<Args> || is_chain<Args>} + ... + int{(is_flow<Args> || ...)}) <= 1,
        "roles, cluster_shared, a chain and a dataflow each take the end of shared memory, so a kernel has only one");
    (note(args), ...);
  }

  /// For roles with so many blocks each, which need `bytes` of shared memory.
  template <class Counts>
  void cast(const Counts& counts, usize bytes, bool in_cluster) {
    run = 0;
    for (const long long count : counts) {
      require_within("a role for", {"blocks", static_cast<u64>(count), 1, max_blocks});
      run += count;
    }
    shared_bytes = bytes;
    clustered = in_cluster;
  }

 private:
  template <class Arg>
  void note([[maybe_unused]] const Arg& arg) {
    if constexpr (std::is_same_v<Arg, workspace_ref>) any_grid = !access::view(arg).needs_residency;
    if constexpr (is_chain<Arg>) band_bytes = access::band_bytes_of<Arg>;
    if constexpr (is_casting<Arg>) cast(access::counts_of(arg), Arg::shared_bytes, access::is_clustered<Arg>);
  }
};

/// A kernel with a block shape, shared memory and clusters that the device can run on a stream.
template <class = on_use>
class basic_checked_kernel {
 public:
  basic_checked_kernel(const void* kernel, extent threads, usize dynamic_bytes, const demands& asked,
                       cudaStream_t stream)
      : address_(kernel), asked_(asked), stream_(stream), is_new_(is_first_use(kernel)) {
    const host_call<> call{loading_a_kernel};
    check_cuda(cudaFuncGetAttributes(&traits_, kernel), "loading a kernel");
    block_ = checked_shape(threads, dim3{1024, 1024, 64}, traits_.maxThreadsPerBlock, "block", "threads");
    if (asked.clustered) require_clusters();
    provide_shared(dynamic_bytes);
    if (asked.clustered || traits_.requiredClusterWidth != 0) form_clusters();
  }

  /// The kernel in bands of `size` blocks with `dynamic_bytes` of shared memory, if `least` blocks then fit at once.
  [[nodiscard]] std::optional<basic_checked_kernel> in_bands(u32 size, usize dynamic_bytes, long long least) const {
    if (asked_.clustered || !has_sm_90_code() || device_attribute(cudaDevAttrClusterLaunch) == 0) return std::nullopt;
    if (dynamic_bytes > most_shared_bytes() - traits_.sharedSizeBytes) return std::nullopt;
    basic_checked_kernel banded = *this;
    banded.provide_shared(dynamic_bytes);
    allow_large_clusters();
    if (banded.largest_cluster() < size) return std::nullopt;
    banded.cluster_.x = size;
    banded.asked_.clustered = banded.is_banded_ = true;
    return banded.blocks_at_once() >= least ? std::optional{banded} : std::nullopt;
  }

  [[nodiscard]] bool is_banded() const { return is_banded_; }

  /// Whether CUDA may not have loaded it before.
  [[nodiscard]] bool is_new() const { return is_new_; }

  [[nodiscard]] u32 cluster_blocks() const { return cluster_.x * cluster_.y * cluster_.z; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// Whether it has the instructions for clusters, and the one that waits for the previous grid.
  [[nodiscard]] bool has_sm_90_code() const { return traits_.ptxVersion >= 90; }

  /// Other kernels may hold some of the stream's SMs.
  [[nodiscard]] int blocks_at_once() const {
    const auto run = static_cast<int>(std::min(asked_.run, max_blocks));
    int fit = 0;
    if (asked_.clustered) {
      cudaLaunchAttribute attributes[2] = {};
      const cudaLaunchConfig_t one = config(cluster_, attributes);
      check_cuda(cudaOccupancyMaxActiveClusters(&fit, address_, &one), "asking how many clusters fit");
      return fit * static_cast<int>(cluster_blocks()) / run * run;
    }
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                   &fit, address_, static_cast<int>(block_.x * block_.y * block_.z), shared_bytes_),
               "asking how many blocks fit");
    const int partition = platform::partition_sms(stream_);
    return fit * (partition != 0 ? partition : device_attribute(cudaDevAttrMultiProcessorCount)) / run * run;
  }

  [[nodiscard]] dim3 checked_grid(extent grid) const {
    const dim3 blocks = checked_shape(grid, dim3{max_blocks, 65535, 65535}, max_blocks, "grid", "blocks");
    if (blocks.x % cluster_.x != 0 || blocks.y % cluster_.y != 0 || blocks.z % cluster_.z != 0) {
      fail(errc::invalid_argument, "a grid of ", shape_text(grid), " blocks, which clusters of ", shape_text(cluster_),
           " do not divide along ", blocks.x % cluster_.x != 0 ? "x" : "y and z",
           "; round it up, and let the spare blocks do no work");
    }
    if (grid.x * grid.y * grid.z % asked_.run != 0) {
      fail(errc::invalid_argument, "a grid of ", shape_text(grid), " blocks, but its roles are for a multiple of ",
           asked_.run);
    }
    return blocks;
  }

  /// Uses up to two `attributes`. By default the hardware leaves SMs half empty, to spread a cluster's blocks.
  cudaLaunchConfig_t config(dim3 grid, cudaLaunchAttribute* attributes) const {
    attributes->id = cudaLaunchAttributeClusterDimension;
    attributes->val.clusterDim = {cluster_.x, cluster_.y, cluster_.z};
    attributes[1].id = cudaLaunchAttributeClusterSchedulingPolicyPreference;
    attributes[1].val.clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicyLoadBalancing;
    return {grid, block_, shared_bytes_, stream_, attributes, is_banded_ ? 2U : asked_.clustered ? 1U : 0U};
  }

 private:
  void require_clusters() const {
    const bool in_device = device_attribute(cudaDevAttrClusterLaunch) != 0;
    if (in_device && has_sm_90_code()) return;
    fail(errc::unsupported, in_device ? "the kernel was not compiled for clusters" : "this GPU has no clusters",
         without_clusters);
  }

  void provide_shared(usize own_bytes) {
    shared_bytes_ = std::max(own_bytes + asked_.shared_bytes, own_bytes);  // the sum may have wrapped
    if (asked_.sms == packing::one_block_per_sm) {
      const usize over_half = device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 2 + sizeof(u128);
      shared_bytes_ = std::max(shared_bytes_, over_half - std::min(over_half, traits_.sharedSizeBytes));
    }
    if (shared_bytes_ <= static_cast<usize>(traits_.maxDynamicSharedSizeBytes)) return;

    const usize most = most_shared_bytes();
    if (shared_bytes_ > most - traits_.sharedSizeBytes) {
      fail(errc::too_large, "a block with ", shared_bytes_, " bytes of dynamic and ", traits_.sharedSizeBytes,
           " of static shared memory, but this device allows ", most, " in all",
           asked_.shared_bytes != 0 ? concat("; its largest role takes ", asked_.shared_bytes) : "");
    }
    // To the most that is possible, so that launches from several host threads cannot lower it for each other.
    check_cuda(cudaFuncSetAttribute(address_, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(most - traits_.sharedSizeBytes)),
               "raising a kernel's shared memory");
  }

  void allow_large_clusters() const {
    if (traits_.nonPortableClusterSizeAllowed != 0) return;
    check_cuda(cudaFuncSetAttribute(address_, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
               "allowing large clusters");
  }

  [[nodiscard]] u32 largest_cluster() const {
    int most = 0;
    const cudaLaunchConfig_t any{most_blocks_in_cluster, block_, shared_bytes_, stream_, nullptr, 0};
    check_cuda(cudaOccupancyMaxPotentialClusterSize(&most, address_, &any), "asking how large a cluster can be");
    return std::min<u32>(most, most_blocks_in_cluster);
  }

  /// Along x, unless the kernel has `__cluster_dims__`.
  void form_clusters() {
    allow_large_clusters();
    if (traits_.requiredClusterWidth != 0) {
      cluster_ = dim3(traits_.requiredClusterWidth, traits_.requiredClusterHeight, traits_.requiredClusterDepth);
      const bool was_asked = std::exchange(asked_.clustered, true);
      if (!was_asked || cluster_blocks() == asked_.run) return;
      fail(errc::invalid_argument, "a cluster of ", asked_.run, " blocks, but the kernel's __cluster_dims__ are ",
           shape_text(cluster_));
    }
    if (const u32 most = largest_cluster(); asked_.run > most) {
      fail(errc::too_large, "a cluster of ", asked_.run, " blocks, but on this stream this kernel can have at most ",
           most, platform::simulated ? " (no more than the simulator's resident blocks)" : "",
           "; blocks of different clusters can use interblock::channels");
    }
    cluster_.x = static_cast<unsigned>(asked_.run);
  }

  const void* address_;
  demands asked_;
  cudaStream_t stream_;
  bool is_new_;
  dim3 block_;
  dim3 cluster_;
  usize shared_bytes_ = 0;
  cudaFuncAttributes traits_{};
  bool is_banded_ = false;
};

using checked_kernel = basic_checked_kernel<>;

}  // namespace detail
}  // namespace interblock
