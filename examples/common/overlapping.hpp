// The options of a dataflow that is timed beside kernels which use programmatic dependent launch.
#pragma once

#include <interblock/interblock.cuh>

namespace example {

/// Each launch may then start while the one before ends, as theirs do. Its kernel must call `enter` first.
inline interblock::dataflow_options overlapping() {
  interblock::dataflow_options options;
  options.overlaps = interblock::overlap::previous_kernel;
  return options;
}

}  // namespace example
