// Answers a kernel's questions about the operands of its task, and describes those to the simulator's checker.
//
// A branch in a lookup would keep a task's lookups from overlapping. So one that fails only notes that, and gives an
// empty operand at the start of the array. The runner then fails the launch before the task's wait ends.
#pragma once

#include <interblock/graph/format/flow_fault.cuh>
#include <interblock/graph/run/task_operands.cuh>

namespace interblock::detail {

/// How one thread's lookups in a task have gone.
class operand_lookups {
 public:
  static constexpr u32 foreign_key = 0xFF;  // stands for any array of another graph

  /// Only a failure reads `missing_`, so the compiler leaves its work to that branch.
  INTERBLOCK_DEVICE void note(bool exists, u32 key, u32 index) {
    have_succeeded_ &= exists;
    missing_ = exists ? missing_ : key << 16 | (index & 0xFFFF);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool have_succeeded() const { return have_succeeded_; }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site failure(const operand_table& table, u32 object, u32 task) const {
    const u32 key = missing_ >> 16;
    const bool is_foreign = key == foreign_key;
    const fault_kind kind = is_foreign ? fault_kind::foreign_workspace : fault_kind::out_of_range;
    const u32 count = is_foreign ? 0 : table.count(key);
    return {kind, flow_fault::no_operand, object, missing_ & 0xFFFF, count, key, nobody, task};
  }

 private:
  bool have_succeeded_ = true;
  u32 missing_ = 0;  // [key 16 | index 16] of an operand that is not there
};

/// The `Walk` is as in graph/run/data_runner.cuh.
template <class Walk>
struct operand_finder {
  const Walk& walk;
  operand_table table;
  u8* slots;
  u8* any_slots;  // the same, in a pointer that could as well lead to device memory

  /// How many operands the task has of this array and mode. `hash` is that of the array's handle.
  [[nodiscard]] INTERBLOCK_DEVICE u32 count(operand_lookups& lookups, u32 array, u32 hash, use_mode mode) const {
    const bool is_own = table.arrays.homes[array % most_arrays].hash == hash;
    lookups.note(is_own, operand_lookups::foreign_key, 0);
    return is_own ? table.count(operand_key(array % most_arrays, mode)) : 0;
  }

  /// Operand `i` of those.
  [[nodiscard]] INTERBLOCK_DEVICE located_operand find(operand_lookups& lookups, u32 array, u32 hash, use_mode mode,
                                                       u32 i, bool is_matrix, usize element_bytes) const {
    const bool is_own = table.arrays.homes[array % most_arrays].hash == hash;
    const u32 key = operand_key(array % most_arrays, mode);
    const u32 number = table.start(key) + (i < most_operands ? i : most_operands);
    const bool exists = is_own & (number < table.start(key + 1));
    lookups.note(exists, is_own ? key : operand_lookups::foreign_key, i);
    const operand_place place = *(exists ? &table.place(number) : &no_operand());
    return locate(array % most_arrays, exists && mode == use_mode::reads, number, place, is_matrix, element_bytes);
  }

  /// The empty operand. The block zeroes it before its first task.
  [[nodiscard]] INTERBLOCK_DEVICE operand_place& no_operand() const { return *reinterpret_cast<operand_place*>(slots); }

  template <class Checker>
  INTERBLOCK_DEVICE void describe(Checker checker) const {
    if (!checker.begin_task(walk.step())) return;
    for (u32 key = 0; key < table.arrays.count * use_modes; ++key) {
      const array_note& note = table.arrays.notes[key / use_modes];
      const auto mode = static_cast<use_mode>(key % use_modes);
      for (u32 number = table.start(key); number < table.start(key + 1); ++number) {
        const located_operand found = locate(key / use_modes, mode == use_mode::reads, number, table.place(number),
                                             note.is_matrix, note.element_bytes);
        checker.allow({region_of(found, note.is_matrix, note.element_bytes, note.name), mode != use_mode::writes,
                       mode != use_mode::reads, !note.is_written, note.alignment, note.element_bytes});
      }
    }
    checker.end_description();
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE located_operand locate(u32 array, bool is_read, u32 number,
                                                         const operand_place& place, bool is_matrix,
                                                         usize element_bytes) const {
    located_operand found = locate_in(table.arrays.homes[array], place, is_matrix, element_bytes);
    if (INTERBLOCK_UNLIKELY(is_read && walk.has_history(array)))
      found = locate_in(walk.memory_of(table, array, number), place, is_matrix, element_bytes);
    // If the compiler can tell that an operand is never in shared memory, it lets its loads pass the kernel's stores
    // there.
    const bool is_never_staged = is_matrix || element_bytes > most_written_bytes;
    found.start = is_never_staged || place.column == 0 ? found.start : any_slots + place.column;
    return found;
  }
};

}  // namespace interblock::detail
