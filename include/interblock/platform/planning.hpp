// What the platform asks of the planner. This header needs no CUDA header, unless the program is for the simulator.
#pragma once

#include <interblock/platform/base.cuh>

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim/library_checks.hpp>
#endif

namespace interblock::detail::platform {

/// Whether each task is to get a block of its own. The simulator asks for that to find races between tasks that a plan
/// would happen to put on one block.
inline bool separates_tasks() {
#if defined(INTERBLOCK_SIMULATOR)
  return sim::detail::separates_tasks();
#else
  return false;
#endif
}

}  // namespace interblock::detail::platform
