// Kernels that only take time.
#pragma once

#include "testing.cuh"

namespace test {

[[maybe_unused]] static __global__ void hold_stream(unsigned microseconds) { pause_for(microseconds); }

[[maybe_unused]] static __global__ void enter_and_pause(ib::workspace_ref ws, unsigned microseconds) {
  const auto block = ib::enter(ws);
  pause_for(microseconds);
}

}  // namespace test
