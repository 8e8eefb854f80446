// What the library tells the simulator's checker of the memory that a task has declared.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// Memory that the checker is to watch: `lines` runs of `line_bytes` each, which start `stride` apart.
struct checked_region {
  const u8* start;
  usize line_bytes;
  usize lines;
  usize stride;
  const char* name;  // of its array, or null for the slots in shared memory
};

/// What a task may do in a region.
struct checked_operand {
  checked_region region;
  bool has_values;  // if not, the task must fill it, and may read only what it has written
  bool is_writable;
  bool is_constant;  // no task writes it, so it may be read before the wait
  usize fill_bytes;  // a task has filled it if it has written some byte in every run of so many
  usize element_bytes;
};

}  // namespace interblock::detail
