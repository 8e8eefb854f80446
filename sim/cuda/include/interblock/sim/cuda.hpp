// Lets a host compiler build CUDA source for the simulator: CUDA's keywords, built-in variables and functions, and a
// launch. Include this header before any kernel. docs/reference/simulator.md lists what is covered.
#pragma once

#include <cuda_runtime_api.h>
#include <vector_functions.h>

#include <cmath>
#include <cstring>

#include <interblock/sim/cuda/atomics.hpp>
#include <interblock/sim/cuda/intrinsics.hpp>
#include <interblock/sim/cuda/launch.hpp>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are CUDA's names

// Each block needs its own copy of a `__shared__` variable. All simulated threads run on one thread of the host, so the
// variable is thread-local, and the engine swaps the thread-local storage whenever another block gets to run.
#undef __shared__
#define __shared__ static thread_local
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

extern const uint3& threadIdx;
extern const uint3& blockIdx;
extern const dim3& blockDim;
extern const dim3& gridDim;

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace interblock::sim {

/// The start of the block's dynamic shared memory. This takes the place of `extern __shared__ T name[]`.
template <class T>
T* dynamic_shared() {
  return reinterpret_cast<T*>(detail::dynamic_shared());
}

namespace detail {

/// A finding should name a line that the reader can change, not a line of a header that only wraps an instruction.
/// After this call, an access in a file whose path contains `part` is reported at the line of its caller. Returns true,
/// so that a header can make the call in the initialiser of a variable.
bool hide_source_path(const char* part);

}  // namespace detail
}  // namespace interblock::sim
