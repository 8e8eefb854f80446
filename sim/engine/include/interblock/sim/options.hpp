// The options of the simulator. Programs get them from <interblock/sim.hpp>.
#pragma once

#include <cstdint>

namespace interblock::sim {

/// The simulated device. The same options replay the same run.
struct options {
  int resident_blocks = 8;  ///< how many blocks run at once, from 1 to 4,096
  std::uint64_t seed = 1;   ///< decides the order in which blocks start and threads run, and which loads are stale
  int blocks_per_sm = 1;    ///< from 1 to 32. A block with over half of an SM's shared memory takes all its places.
  bool clusters = true;     ///< false stands for a GPU before sm_90
  /// Whether the plans that are made from now on give each task a block of its own. Then no race between two tasks can
  /// hide behind the order in which one block runs them.
  bool separate_tasks = false;
  bool blocks_in_order = false;  ///< whether blocks start in the order of `blockIdx`, which CUDA does not promise
};

}  // namespace interblock::sim
