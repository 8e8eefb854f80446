// Whether the device can run a kernel in the shape that was asked for, and how many of its blocks fit.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include <interblock/core/detail/launch_needs.cuh>
#include <interblock/core/detail/silence.hpp>
#include <interblock/core/launch_config.hpp>

namespace interblock::detail {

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

/// What CUDA has said of a kernel on one GPU, for a caller that knows that nothing else changes the kernel's
/// attributes.
using known_traits = std::optional<cudaFuncAttributes>;

/// A kernel with a block shape, shared memory and clusters that the device can run on a stream.
template <class = on_use>
class basic_checked_kernel {
 public:
  /// `asked` is the sum of what the kernel's arguments need, and `dynamic_bytes` is the shared memory beside that.
  basic_checked_kernel(const void* kernel, extent threads, usize dynamic_bytes, const launch_needs& asked, packing sms,
                       cudaStream_t stream, known_traits* known)
      : address_(kernel),
        known_(known),
        asked_(asked),
        run_(std::max(asked.grid_multiple, u64{1})),
        sms_(sms),
        stream_(stream),
        is_new_((known == nullptr || !*known) && is_first_use(kernel)) {
    const host_call<> call{loading_a_kernel};
    if (known != nullptr && *known) {
      traits_ = **known;
    } else {
      check_cuda(cudaFuncGetAttributes(&traits_, kernel), "loading a kernel");
      if (known != nullptr) *known = traits_;
    }
    block_ = checked_shape(threads, dim3{1024, 1024, 64}, traits_.maxThreadsPerBlock, "block", "threads");
    if (asked.in_clusters) require_clusters();
    provide_shared(dynamic_bytes);
    if (asked.in_clusters || traits_.requiredClusterWidth != 0) form_clusters();
  }

  /// The same kernel in implicit clusters of `size` blocks, with `dynamic_bytes` of shared memory beside what its
  /// arguments need. There is none unless at `least` so many blocks then fit at once. A size of 1 forms no clusters.
  [[nodiscard]] std::optional<basic_checked_kernel> in_implicit_clusters(u32 size, usize dynamic_bytes,
                                                                         long long least) const {
    if (size > 1 && (asked_.in_clusters || !has_sm_90_code() || device_attribute(cudaDevAttrClusterLaunch) == 0))
      return std::nullopt;
    if (dynamic_bytes + asked_.shared_bytes > most_shared_bytes() - traits_.sharedSizeBytes) return std::nullopt;
    basic_checked_kernel clustered = *this;
    clustered.provide_shared(dynamic_bytes);
    if (size > 1) {
      allow_large_clusters();
      if (clustered.largest_cluster() < size) return std::nullopt;
      clustered.cluster_.x = size;
      clustered.asked_.in_clusters = clustered.is_implicit_ = true;
    }
    return clustered.blocks_at_once() >= least ? std::optional{clustered} : std::nullopt;
  }

  [[nodiscard]] bool has_implicit_clusters() const { return is_implicit_; }
  [[nodiscard]] int grid_multiple() const { return static_cast<int>(std::min(run_, max_blocks)); }

  /// Whether CUDA may not have loaded the kernel before.
  [[nodiscard]] bool is_new() const { return is_new_; }

  [[nodiscard]] u32 cluster_blocks() const { return cluster_.x * cluster_.y * cluster_.z; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// Whether the kernel has the instructions for clusters, and the one that waits for the previous grid.
  [[nodiscard]] bool has_sm_90_code() const { return traits_.ptxVersion >= 90; }

  /// How many blocks fit on the stream's SMs, if no other kernel holds any of those.
  [[nodiscard]] int blocks_at_once() const {
    const int run = grid_multiple();
    int fit = 0;
    if (asked_.in_clusters) {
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
    if (grid.x * grid.y * grid.z % run_ != 0) {
      fail(errc::invalid_argument, "a grid of ", shape_text(grid), " blocks, but its roles are for a multiple of ",
           run_);
    }
    return blocks;
  }

  /// Uses up to two `attributes`. By default the hardware leaves SMs half empty, to spread a cluster's blocks. Implicit
  /// clusters ask it not to, so that as many blocks run as would without them.
  cudaLaunchConfig_t config(dim3 grid, cudaLaunchAttribute* attributes) const {
    attributes->id = cudaLaunchAttributeClusterDimension;
    attributes->val.clusterDim = {cluster_.x, cluster_.y, cluster_.z};
    attributes[1].id = cudaLaunchAttributeClusterSchedulingPolicyPreference;
    attributes[1].val.clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicyLoadBalancing;
    return {grid, block_, shared_bytes_, stream_, attributes, is_implicit_ ? 2U : asked_.in_clusters ? 1U : 0U};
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
    if (sms_ == packing::one_block_per_sm) {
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
    set(cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(most - traits_.sharedSizeBytes),
        "raising a kernel's shared memory");
  }

  void allow_large_clusters() const {
    if (traits_.nonPortableClusterSizeAllowed == 0)
      set(cudaFuncAttributeNonPortableClusterSizeAllowed, 1, "allowing large clusters");
  }

  void set(cudaFuncAttribute attribute, int value, const char* doing) const {
    check_cuda(cudaFuncSetAttribute(address_, attribute, value), doing);
    if (known_ != nullptr) known_->reset();
  }

  [[nodiscard]] u32 largest_cluster() const {
    int most = 0;
    const cudaLaunchConfig_t any{most_blocks_in_cluster, block_, shared_bytes_, stream_, nullptr, 0};
    check_cuda(cudaOccupancyMaxPotentialClusterSize(&most, address_, &any), "asking how large a cluster can be");
    return std::min<u32>(most, most_blocks_in_cluster);
  }

  /// A cluster lies along x, unless the kernel has `__cluster_dims__`.
  void form_clusters() {
    allow_large_clusters();
    if (traits_.requiredClusterWidth != 0) {
      cluster_ = dim3(traits_.requiredClusterWidth, traits_.requiredClusterHeight, traits_.requiredClusterDepth);
      const bool was_asked = std::exchange(asked_.in_clusters, true);
      if (!was_asked || cluster_blocks() == run_) return;
      fail(errc::invalid_argument, "a cluster of ", run_, " blocks, but the kernel's __cluster_dims__ are ",
           shape_text(cluster_));
    }
    if (const u32 most = largest_cluster(); run_ > most) {
      fail(errc::too_large, "a cluster of ", run_, " blocks, but on this stream this kernel can have at most ", most,
           platform::simulated ? " (no more than the simulator's resident blocks)" : "",
           "; blocks of different clusters can use interblock::channels");
    }
    cluster_.x = static_cast<unsigned>(run_);
  }

  const void* address_;
  known_traits* known_;  // or null
  launch_needs asked_;
  u64 run_;  // the grid is a multiple of so many blocks
  packing sms_;
  cudaStream_t stream_;
  bool is_new_;
  dim3 block_;
  dim3 cluster_;
  usize shared_bytes_ = 0;
  cudaFuncAttributes traits_{};
  bool is_implicit_ = false;
};

using checked_kernel = basic_checked_kernel<>;

}  // namespace interblock::detail
