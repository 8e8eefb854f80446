// When a workspace's waits give up, and what happens then.
#pragma once

#include <chrono>
#include <optional>

#include <interblock/platform/base.cuh>

namespace interblock {

/// What a kernel does once it has logged a fault.
enum class on_fault : detail::u8 {
  drain,  ///< its blocks leave and the CUDA context lives, so only `check`, `poll` and the next `launch` tell
  trap,   ///< the default: it traps as a failed `assert` does, and every later CUDA call fails
};

/// The settings of a workspace.
struct workspace_options {
  /// The waits give up when every block that has started has exited or waited for this long. From 1 ms to a year.
  std::chrono::nanoseconds wait_limit = std::chrono::seconds{10};
  /// What a kernel does after a fault.
  on_fault action = on_fault::trap;
  /// Any one wait gives up after this long, even if it is for a busy block or for the host. From 1 ms to a year.
  std::optional<std::chrono::nanoseconds> deadline = std::nullopt;
};

}  // namespace interblock
