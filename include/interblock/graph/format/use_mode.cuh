// How a task uses a piece of data. The graph, the encoder and the kernel share this.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

enum class use_mode : u8 { reads, writes, updates };

inline constexpr u32 use_modes = 3;
inline constexpr u32 most_arrays = 32;    // of a graph
inline constexpr u32 most_operands = 64;  // of a task

/// The most bytes that a task writes in one operand of a staged array. Beyond this, the copies cost more than the fence
/// that they save.
inline constexpr usize most_written_bytes = 2048;

}  // namespace interblock::detail
