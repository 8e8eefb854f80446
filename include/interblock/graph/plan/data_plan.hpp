// Chooses which arrays of a graph are staged in shared memory, and which are used in place.
//
// graph/model/data_edges.hpp explains the two ways. A staged piece reaches its reader with no fence, but each version
// is copied, and tagged words double its size. That pays for small pieces. No result depends on the choice.
#pragma once

#include <numeric>

#include <interblock/graph/model/data_edges.hpp>

namespace interblock::detail {

/// How many bytes of a staged array travel in one tagged word: 8, unless a piece can end between two such words.
inline u32 payload_bytes(const array_shape& shape) {
  return (shape.bytes_before(1) | shape.bytes_before(shape.pieces())) % 8 == 0 ? 8 : 4;
}

/// How much of a graph's data may be under way at once.
enum class in_flight : bool { little, most };

/// What a plan knows of a graph's data.
template <class = on_use>
class basic_data_plan {
 public:
  /// A task's staged operands take at most `operand_bytes`. `in_place` has a bit for each array that must be used so.
  basic_data_plan(const graph_contents& source, usize operand_bytes, in_flight data, u32 in_place = 0)
      : arrays(source.arrays),
        uses(source.uses),
        cancelling(source.cancelling),
        tasks(source.tasks),
        written(source.written) {
    // Operands that overlap only in part, and of which one is written, are one memory only at home.
    for (u32 a = 0; a < arrays.size(); ++a) {
      if (has_small_pieces(arrays[a])) staged |= written & ~source.overlapped & ~in_place & 1U << a;
    }
    if (staged != 0) limit_versions(data);
    for (u32 task = 0; staged != 0 && task < source.tasks.size(); ++task) limit_operands(task, operand_bytes);
  }

  [[nodiscard]] bool is_staged(const data_use& use) const { return (staged >> use.array & 1) != 0; }
  [[nodiscard]] usize bytes_of(const data_use& use) const { return arrays[use.array].bytes_of(use.first, use.count); }
  /// The use that stands for `use`: the first of its task that names the same pieces.
  [[nodiscard]] u32 first_naming(u32 use) const { return use - uses[use].repeats; }

  /// Keeps the versions, and returns the graph with its edges.
  topology take_edges(const graph_contents& source, derived_edges&& derived) {
    topology shape{source, std::move(derived.ordering).into_inputs(derived.of_versions, source, derived.joins)};
    versions = std::move(derived.versions);
    if (staged != 0) version_inputs.resize(shape.nodes());
    derived.of_versions.for_each_run(
        [&](task_id to, node_range all) { version_inputs[shape.node_of(to)] += all.size(); });
    return shape;
  }

  std::vector<array_shape> arrays;
  append_list<data_use> uses;
  std::vector<task_id> cancelling;
  append_list<stored_task> tasks;
  u32 written;                        // a bit for each array
  u32 staged = 0;                     // likewise
  bool wants_more_in_flight = false;  // whether that would let a further array be staged

  // `take_edges` fills these in.
  data_versions versions;
  large_vector<u32> version_inputs;  // by node, or empty: how many of its last inputs are no ordering edges

 private:
  // Of a task. Each may take two links, of an instruction that has at most 4,095 words.
  static constexpr u32 most_staged_pieces = 1024;

  static bool has_small_pieces(const array_shape& shape) {
    const usize bytes = shape.bytes_before(shape.pieces());
    return !shape.is_matrix && shape.alignment <= sizeof(u128) && (shape.bytes_before(1) | bytes) % 4 == 0 &&
           bytes / 4 <= nobody;
  }

  /// Every version may take a mailbox of its own, though it is needed only while it is under way. So all versions
  /// together stay small beside L2, and the arrays with the fewest go first. Only if most `data` is in flight may an
  /// array have versions of twice its size besides.
  void limit_versions(in_flight data) {
    usize left = 8 << 20;
    usize bytes[most_arrays] = {};
    for (const data_use& use : uses) {
      if (use.mode == use_mode::reads || !is_staged(use)) continue;
      bytes[use.array] += bytes_of(use);
      if (bytes_of(use) > most_written_bytes) staged &= ~(1U << use.array);
    }
    std::vector<u32> order(arrays.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_before = [&](u32 a, u32 b) { return bytes[a] != bytes[b] ? bytes[a] < bytes[b] : a < b; };
    std::sort(order.begin(), order.end(), is_before);
    usize words = 0;
    for (const u32 a : order) {
      if ((staged >> a & 1) == 0) continue;
      const usize own = bytes[a] / payload_bytes(arrays[a]);
      const bool is_small = bytes[a] <= left;
      const bool is_few = bytes[a] <= 2 * arrays[a].bytes_before(arrays[a].pieces()) && words + own < nobody;
      if (is_small || (is_few && data == in_flight::most)) {
        words += own;
        left -= is_small ? bytes[a] : 0;
      } else {
        staged &= ~(1U << a);
        wants_more_in_flight |= is_few;
      }
    }
  }

  /// For as long as the task has too much, the array of its largest operand goes back to being used in place.
  void limit_operands(u32 task, usize operand_bytes) {
    for (;;) {
      usize bytes = 0;
      usize pieces = 0;
      const data_use* largest = nullptr;
      for (u32 i = tasks[task].first_use; i < tasks[task].end_use(); ++i) {
        if (!is_staged(uses[i]) || first_naming(i) != i) continue;
        bytes += round_up(bytes_of(uses[i]), sizeof(u128));
        pieces += uses[i].count;
        if (largest == nullptr || bytes_of(uses[i]) > bytes_of(*largest)) largest = &uses[i];
      }
      if (largest == nullptr || (bytes <= operand_bytes && pieces <= most_staged_pieces)) return;
      staged &= ~(1U << largest->array);
    }
  }
};

using data_plan = basic_data_plan<>;

}  // namespace interblock::detail
