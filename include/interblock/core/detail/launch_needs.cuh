// How a kernel's argument tells `launch` what the launch must provide.
//
// An argument with needs has a private member `launch_needs needs()`. So `launch` names none of the types that have
// one, and a new one needs no change here. The Python package reads the same values.
#pragma once

#include <interblock/core/detail/workspace_view.cuh>
#include <interblock/platform/access.cuh>

namespace interblock::detail {

/// The pointers lead into the argument, which `launch` has copied and may change.
struct launch_needs {
  workspace_view* workspace = nullptr;  // the launch is ordered with others on it, and cooperative if it needs that
  const placement* object = nullptr;    // must be an object of that workspace

  usize shared_bytes = 0;    // of dynamic shared memory, beside the kernel's own
  u64 grid_multiple = 0;     // unless 0: the grid consists of runs of so many blocks
  bool in_clusters = false;  // each such run is a cluster
  bound broken = {};         // a limit that the argument does not keep, if any

  // The argument is faster in *implicit clusters*, which `launch` forms if it can, and which the kernel knows nothing
  // of.
  bool* has_implicit_clusters = nullptr;  // set if it does
  usize implicit_cluster_bytes = 0;       // the dynamic shared memory that they then take
};

template <class Argument, class = void>
inline constexpr bool has_needs = false;
template <class Argument>
inline constexpr bool has_needs<Argument, decltype(void(access::needs(*static_cast<Argument*>(nullptr))))> = true;

template <class Argument>
INTERBLOCK_HOST_DEVICE constexpr launch_needs needs_of([[maybe_unused]] Argument& argument) {
  if constexpr (has_needs<Argument>) {
    return access::needs(argument);
  } else {
    return {};
  }
}

/// Whether every value of this type has a `grid_multiple`, as the one that its default constructor makes shows.
template <class Argument>
INTERBLOCK_HOST_DEVICE constexpr bool has_grid_multiple() {
  if constexpr (has_needs<Argument> && standard::is_default_constructible_v<Argument>) {
    Argument any{};
    return needs_of(any).grid_multiple != 0;
  }
  return false;
}

}  // namespace interblock::detail
