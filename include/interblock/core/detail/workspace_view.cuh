// What a kernel knows of a workspace.
#pragma once

#include <interblock/core/detail/footprint.cuh>

namespace interblock::detail {

/// A waiter looks at the other blocks at least this many times within the wait limit. Its wait counts as a long one
/// after the time of two such looks.
inline constexpr u64 looks_per_limit = 32;
inline constexpr u32 looks_in_short_wait = 2;

/// All of it travels in the kernel's arguments, so that a kernel can report even a workspace that is full of rubbish.
struct workspace_view {
  u8* base;
  fault_log* log;
  void* host_state;  // for `launch`
  u64 fingerprint;
  usize scratch_at;     // where the two scratch copies start
  usize scratch_bytes;  // the size of each
  object_ids objects;
  u32 look_interval;   // nanoseconds
  u32 limit_looks;     // the wait limit, in such intervals
  u32 deadline_looks;  // likewise; 0 if there is none
  bool traps;          // after a fault
  bool needs_residency;
  // The layout needs residency, and neither `launch` nor the caller has promised it. The device cannot tell by itself:
  // the registers that show a cooperative launch keep their value through later ordinary launches of the same kernel.
  bool lacks_residency;
  bool admits_early;  // whether some launch may enter before the previous one has ended

  [[nodiscard]] INTERBLOCK_HOST_DEVICE header& head() const { return *reinterpret_cast<header*>(base); }
};

}  // namespace interblock::detail
