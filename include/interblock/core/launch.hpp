// Starts a kernel on the GPU or the simulator, and says why if it cannot.
#pragma once

#include <type_traits>
#include <utility>

#include <interblock/core/detail/kernel.hpp>
#include <interblock/core/detail/workspace_state.hpp>

namespace interblock {

enum class overlap : detail::u8 {
  none,             ///< the kernel starts once the stream's previous kernel has ended
  previous_kernel,  ///< from sm_90 on it may start sooner, and `enter` waits. It must touch no memory before `enter`.
};

struct launch_config {
  extent grid;
  extent block;
  std::size_t shared_bytes = 0;  ///< the kernel's own dynamic shared memory; more than 48 KB needs nothing further
  packing sms = packing::dense;
  overlap overlaps = overlap::none;  ///< a cooperative launch never does
  clustering clusters = clustering::automatic;
};

namespace detail {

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

template <class Param, class = void>
inline constexpr bool is_object = false;
template <class Param>
inline constexpr bool is_object<Param, std::void_t<decltype(access::place_of(std::declval<const Param&>()))>> = true;

/// The workspaces among a launch's arguments. As a rule there is one.
template <class = on_use>
class basic_launch_workspaces {
 public:
  template <class Param>
  void add([[maybe_unused]] Param& argument) {
    if constexpr (has_workspace<Param>) {
      auto* state = static_cast<workspace_state*>(access::view(access::workspace_of(argument)).host_state);
      // Sorted, so that all host threads lock them in one order.
      const auto place = std::lower_bound(states_.begin(), states_.end(), state, std::less<>{});
      if (state != nullptr && (place == states_.end() || *place != state)) states_.insert(place, state);
    }
  }

  /// Refuses the handle of an object that is in none of them. The device finds those that are inside other arguments.
  template <class Param>
  void require_own([[maybe_unused]] const Param& argument, [[maybe_unused]] int number) const {
    if constexpr (is_object<Param>) {
      const auto has_it = [&](workspace_state* state) {
        return state->view().objects.contain(access::place_of(argument));
      };
      if (states_.empty() || std::any_of(states_.begin(), states_.end(), has_it)) return;
      fail(errc::invalid_argument, "argument ", number,
           " of the kernel is a handle from another layout than its workspace's or dataflow's, or was added to the "
           "layout after the workspace was made");
    }
  }

  /// Calls `launch` behind their earlier launches, whatever streams those were in.
  template <class Launch>
  void launch_in_order(const checked_kernel& checked, extent grid, bool cooperative, Launch launch) const {
    const host_call<> call{loading_a_kernel};
    if (states_.empty()) {
      launch();
    } else {
      const start_needs needs{cooperative ? grid.x * grid.y * grid.z : checked.cluster_blocks(), cooperative,
                              checked.is_banded()};
      launch_from(0, stream_place{checked.stream()}, needs, launch);
    }
    if (checked.is_new()) note_first_launch(checked.stream());
  }

 private:
  template <class Launch>
  void launch_from(usize first, const stream_place& place, const start_needs& needs, Launch& launch) const {
    if (first == states_.size()) return launch();
    states_[first]->launch_in_order(place, needs, [&] { launch_from(first + 1, place, needs, launch); });
  }

  std::vector<workspace_state*> states_;
};

using launch_workspaces = basic_launch_workspaces<>;

template <class Param>
void mark_banded([[maybe_unused]] Param& argument) {
  if constexpr (is_chain<Param>) access::mark_banded(argument);
}

/// The kernel in the largest bands that divide the grid, and keep three quarters as many blocks running, or four on
/// each SM. A grid that may need residency must fit as a whole.
template <class = on_use>
checked_kernel in_largest_bands(const checked_kernel& plain, const launch_config& config, const demands& asked) {
  const dim3 grid = plain.checked_grid(config.grid);
  const long long blocks = 1LL * grid.x * grid.y * grid.z;
  const long long fit = plain.blocks_at_once();
  const long long enough =
      std::min({blocks, divide_up(3 * fit, 4LL), 4LL * device_attribute(cudaDevAttrMultiProcessorCount)});
  const usize dynamic_bytes = round_up(config.shared_bytes, sizeof(u128)) + asked.band_bytes;
  for (u32 size = most_blocks_in_cluster; size > 1; --size) {
    if (grid.x % size != 0) continue;
    if (const auto banded = plain.in_bands(size, dynamic_bytes, asked.any_grid || blocks > fit ? enough : blocks))
      return *banded;
  }
  return plain;
}

template <class = on_use>
checked_kernel checked_for(const void* kernel, const launch_config& config, const demands& asked, cudaStream_t stream) {
  const checked_kernel plain{kernel, config.block, config.shared_bytes, asked, stream};
  return asked.band_bytes != 0 && config.clusters == clustering::automatic ? in_largest_bands(plain, config, asked)
                                                                           : plain;
}

/// Uses up to three `attributes`.
template <class = on_use>
cudaLaunchConfig_t config_for(const checked_kernel& checked, extent grid, overlap overlaps, bool cooperative,
                              cudaLaunchAttribute* attributes) {
  cudaLaunchConfig_t config = checked.config(checked.checked_grid(grid), attributes);
  if (cooperative) {
    if (const int fit = checked.blocks_at_once(); grid.x * grid.y * grid.z > fit) {
      fail(errc::too_large, "a grid of ", shape_text(grid),
           " blocks, but its workspace has objects that need them all at once, and only ", fit,
           " of this kernel fit on this stream; see resident_blocks and assume_resident");
    }
    attributes[config.numAttrs].id = cudaLaunchAttributeCooperative;
    attributes[config.numAttrs++].val.cooperative = 1;
  } else if (overlaps == overlap::previous_kernel && checked.has_sm_90_code()) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  return config;
}

template <class... Params, class... Args>
void start(void (*kernel)(Params...), const checked_kernel& checked, extent grid, overlap overlaps, Args&&... args) {
  static_assert(sizeof...(Params) == sizeof...(Args), "the kernel takes another number of arguments");
  const auto typed = [&](Params... converted) {
    const bool cooperative = (int{vouch_for(converted)} + ... + 0) != 0;
    cudaLaunchAttribute attributes[3] = {};
    const cudaLaunchConfig_t config = config_for(checked, grid, overlaps, cooperative, attributes);
    if (checked.is_banded()) (mark_banded(converted), ...);
    launch_workspaces workspaces;
    (workspaces.add(converted), ...);
    [[maybe_unused]] int number = 0;
    (workspaces.require_own(converted, ++number), ...);
    workspaces.launch_in_order(checked, grid, cooperative, [&] {
      check_cuda(platform::start_kernel<Params...>(config, kernel, converted...), "launching a kernel");
    });
  };
  typed(std::forward<Args>(args)...);
}

}  // namespace detail

/// As `kernel<<<grid, block, shared_bytes, stream>>>(args...)`, but it also runs on the simulator, and throws an error
/// that names the cause if the launch is refused. Does not wait, and can be captured.
///
/// If an argument is the `ref()` of a workspace, the launch comes after that workspace's earlier ones in other streams
/// too, and is refused with the report if one is known to have failed. If the workspace needs residency, the launch is
/// cooperative, and the grid must fit. If one is `roles` or `cluster_shared`, the blocks get its shared memory, and its
/// clusters. Likewise for a `chain`.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), const launch_config& config, cudaStream_t stream, Args&&... args) {
  const detail::demands asked{config.sms, args...};
  const auto checked = detail::checked_for(detail::platform::kernel_address(kernel), config, asked, stream);
  detail::start(kernel, checked, config.grid, config.overlaps, std::forward<Args>(args)...);
}

/// How many blocks of `kernel` fit at once on the SMs that `stream` can use: the largest grid for a cooperative launch.
/// A kernel that takes `roles` or `cluster_shared` needs that argument here too.
template <class... Params, class... Casting>
[[nodiscard]] int resident_blocks(void (*kernel)(Params...), extent block, std::size_t shared_bytes,
                                  cudaStream_t stream, packing sms = packing::dense, const Casting&... casting) {
  static_assert(
      (int{detail::is_casting<Params>} + ... + 0) == sizeof...(Casting) && (detail::is_casting<Casting> && ...),
      "after the packing, pass the kernel's roles or cluster_shared, and nothing else");
  const detail::demands asked{sms, casting...};
  return detail::checked_kernel{detail::platform::kernel_address(kernel), block, shared_bytes, asked, stream}
      .blocks_at_once();
}

}  // namespace interblock
