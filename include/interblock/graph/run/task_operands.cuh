// Where a task's operands are: in its instruction, and in memory.
#pragma once

#include <interblock/core/enter.cuh>
#include <interblock/graph/format/data_instructions.cuh>

namespace interblock::detail {

/// Where an operand is. The strides are in elements.
struct located_operand {
  u8* start;
  operand_place place;
  u32 row_stride;
  u32 column_stride;
};

/// The place of an operand in the memory `home`, which is that of its array or of a copy.
INTERBLOCK_DEVICE located_operand locate_in(const array_home& home, const operand_place& place, bool is_matrix,
                                            usize element_bytes) {
  const u64 element = is_matrix ? u64{place.row} * home.row_stride + u64{place.column} * home.column_stride : place.row;
  return {home.start + element * element_bytes, place, home.row_stride, home.column_stride};
}

/// An operand's memory in bytes, as lines of one length at one distance.
INTERBLOCK_DEVICE checked_region region_of(const located_operand& found, bool is_matrix, usize element_bytes,
                                           const char* name = nullptr) {
  const bool by_rows = is_matrix && found.row_stride != 1;
  const usize stride = usize{by_rows ? found.row_stride : found.column_stride} * element_bytes;
  return {found.start, (by_rows ? found.place.columns : found.place.rows) * element_bytes,
          by_rows ? found.place.rows : found.place.columns, stride, name};
}

/// The operands of the instruction `at`. Each is known by its *number*, which is that of its word in the instruction.
struct operand_table {
  const instruction* at;
  const arrays_view& arrays;

  /// The number of the first operand with this key. The next key's is the end of those.
  [[nodiscard]] INTERBLOCK_DEVICE u32 start(u32 key) const {
    return reinterpret_cast<const u8*>(at)[operand_starts_at + key];
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 count(u32 key) const { return start(key + 1) - start(key); }

  [[nodiscard]] INTERBLOCK_DEVICE const operand_place& place(u32 number) const {
    return reinterpret_cast<const operand_place*>(at)[number];
  }

  /// Only in a graph with histories.
  [[nodiscard]] INTERBLOCK_DEVICE u32 history_byte(u32 number) const {
    return reinterpret_cast<const u8*>(&place(start(arrays.count * use_modes)))[number - arrays.operands_at];
  }
};

/// The library's own accesses to homes and slots are none of the task's, so the checker allows them while this lives.
/// It takes no lambda, since nvcc would not inline a large one into a kernel that waits in several places.
struct unchecked_scope {
  INTERBLOCK_DEVICE unchecked_scope() {
    platform::for_checker([](auto checker) { checker.pause(); });
  }
  unchecked_scope(const unchecked_scope&) = delete;
  unchecked_scope& operator=(const unchecked_scope&) = delete;
  INTERBLOCK_DEVICE ~unchecked_scope() {
    platform::for_checker([](auto checker) { checker.resume(); });
  }
};

/// Tells the checker that only operands may reach the arrays.
INTERBLOCK_DEVICE void guard_arrays(const arrays_view& arrays) {
  platform::for_checker([&](auto checker) {
    for (u32 a = 0; a < arrays.count; ++a) {
      const array_note& note = arrays.notes[a];
      const located_operand whole = locate_in(arrays.homes[a], {0, note.rows, 0, note.columns}, note.is_matrix, 0);
      checker.guard(region_of(whole, note.is_matrix, note.element_bytes, note.name));
    }
  });
}

}  // namespace interblock::detail
