// Writes a task's operands, and the operand starts that lead to them. graph/format/data_instructions.cuh has the
// format.
//
// Neighbours in a strand are as a rule tasks of one kind, whose operands have the same keys. So the order that sorts
// one task's operands is kept for the next.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include <interblock/graph/format/data_instructions.cuh>
#include <interblock/graph/plan/data_plan.hpp>

namespace interblock::detail {

template <class = on_use>
class data_operands {
 public:
  explicit data_operands(const data_plan& data) : arrays_(data.arrays) { sort(nullptr, 0); }

  /// Writes these `uses` of a task into its instruction, all as if they were used in place.
  [[gnu::always_inline]] void write(const data_use* uses, u32 count, u128* out) {
    if (count != count_) sort(uses, count);
    while (!try_to_place(uses, count, out)) sort(uses, count);
    constexpr usize in_counts = sizeof data_counts::operand_starts;
    std::memcpy(reinterpret_cast<u8*>(out) + operand_starts_at, starts_, in_counts);
    for (u32 word = 2; word < first_word_; ++word)
      std::memcpy(out + word, starts_ + in_counts + (word - 2) * sizeof(u128), sizeof(u128));
  }

  /// The word of the latest instruction that has the task's use number `i`.
  [[nodiscard]] u32 word_of(u32 i) const { return words_[i]; }

 private:
  static u32 key_of(const data_use& use) { return operand_key(use.array, use.mode); }

  /// Half of an `operand_place`: the first of some rows or columns, and their number.
  static u64 span(u32 first, u32 count) { return first | u64{count} << 32; }

  /// Compilers store an `operand_place` in fewer instructions if it comes in halves.
  static u128 place_of(const array_shape& shape, const data_use& use) {
    static_assert(sizeof(operand_place) == sizeof(u128) && offsetof(operand_place, column) == sizeof(u64));
    if (!shape.is_matrix) {
      const u32 first = shape.element_at(use.first);
      return {span(first, shape.element_at(use.end()) - first), span(0, 1)};
    }
    if (use.count != 1) return {span(0, shape.rows), span(0, shape.columns)};
    const u32 row = use.first / shape.grid_columns * shape.piece_rows;
    const u32 column = use.first % shape.grid_columns * shape.piece_columns;
    return {span(row, std::min(shape.piece_rows, shape.rows - row)),
            span(column, std::min(shape.piece_columns, shape.columns - column))};
  }

  /// Gives up at the first use whose key is not as in the kept order.
  [[gnu::always_inline]] bool try_to_place(const data_use* uses, u32 count, u128* out) const {
    const array_shape* const arrays = arrays_.data();
    for (usize i = 0; i != count; ++i) {
      const data_use& use = uses[i];
      if (key_of(use) != keys_[i]) return false;
      out[words_[i]] = place_of(arrays[use.array], use);
    }
    return true;
  }

  /// A counting sort by the keys.
  [[gnu::noinline]] void sort(const data_use* uses, u32 count) {
    const usize keys = arrays_.size() * use_modes;
    count_ = count;
    std::fill_n(starts_, keys + 1, 0);
    for (u32 i = 0; i < count; ++i) ++starts_[keys_[i] = static_cast<u8>(key_of(uses[i]))];
    for (u32 key = 0, word = first_word_; key <= keys; ++key) starts_[key] = static_cast<u8>(word += starts_[key]);
    for (u32 i = count; i-- != 0;) words_[i] = --starts_[keys_[i]];
  }

  const std::vector<array_shape>& arrays_;
  u32 first_word_ = operands_at(static_cast<u32>(arrays_.size()));

  // The kept order.
  u32 count_ = 0;
  u8 keys_[most_operands] = {};   // by use of the task
  u8 words_[most_operands] = {};  // likewise
  u8 starts_[operands_at(most_arrays) * sizeof(u128) - operand_starts_at] = {};
};

}  // namespace interblock::detail
