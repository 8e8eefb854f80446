// How a block goes through a graph with arrays that runs once in a launch.
//
// graph/run/data_runner.cuh carries out instructions, and leaves it to a *walk* to fetch them. A walk also has the
// *clock*, which says where the current step's mailboxes and counters are. graph/run/step_walk.cuh has the other walk.
#pragma once

#include <interblock/graph/run/program_choice.cuh>
#include <interblock/graph/run/strand_pages.cuh>
#include <interblock/graph/run/task_operands.cuh>

namespace interblock::detail {

/// Moves differ in length, so the sender of each arrives at its mbarrier and announces the bytes. An ordered message
/// does the same, and so the two share the protocol for entering and leaving a cluster.
using data_cluster = implicit_cluster<sizeof(u32), /*Ordered=*/true>;

/// The launch arguments of a graph with arrays.
template <class Cluster>
struct arrays_workspace : flow_workspace<Cluster, sizeof(u128)> {
  arrays_view arrays;
};

using data_workspace = arrays_workspace<data_cluster>;

/// With a single step, a link holds its mailbox or counter as it is.
struct single_clock {
  static constexpr bool sends_directly = true;  // whether a move can lead straight into a slot

  [[nodiscard]] static INTERBLOCK_DEVICE u32 step() { return 0; }
  [[nodiscard]] static INTERBLOCK_DEVICE bool stores_homes() { return true; }

  /// The word of the mailboxes that a move of this step receives from, and the word that it sends to.
  [[nodiscard]] static INTERBLOCK_DEVICE u32 source(u32 far) { return far; }
  [[nodiscard]] static INTERBLOCK_DEVICE u32 target(u32 far) { return far; }
  /// The tags of those words.
  [[nodiscard]] static INTERBLOCK_DEVICE u64 source_tag(u32 /*far*/, u64 epoch) { return epoch; }
  [[nodiscard]] static INTERBLOCK_DEVICE u64 target_tag(u64 epoch) { return epoch; }

  /// The counter and the count for which an await of this step waits, and the counter to which a signal adds.
  [[nodiscard]] static INTERBLOCK_DEVICE link awaited(link given) { return given; }
  [[nodiscard]] static INTERBLOCK_DEVICE u32 signalled(u32 counter) { return counter; }

  /// What a report needs to find the block that has a strand.
  [[nodiscard]] static INTERBLOCK_DEVICE u32 placement() { return static_cast<u32>(chosen_program()); }
};

class single_walk {
 public:
  static constexpr bool draws_strands = true;
  using cluster = data_cluster;
  using clock_type = single_clock;
  using workspace = data_workspace;

  INTERBLOCK_DEVICE explicit single_walk(const workspace& given) : given_(given) {}

  /// `page` has what `enter` has fetched. This leaves the block's first instruction at its start, once a barrier
  /// follows.
  INTERBLOCK_DEVICE void begin(const block_group& block, instruction* page) const {
    if (given_.arrays.program != program_choice::open || block.thread_rank() != 0) return;
    chosen_program() = choose_program(block, given_.flow);
    if (chosen_program() == program_choice::list) *page = jump_to(0, 0);
  }

  /// Follows the `jump` at which `at` points. Returns false if the block has no instruction left.
  INTERBLOCK_DEVICE bool follow(const block_group& block, const instruction& jump, instruction* page,
                                const instruction*& at) const {
    return jump.id != nobody && turn_page(block, chosen_pages(given_.flow, given_.arrays), jump.id, page, at);
  }

  /// Whether the walk goes on at the start of the page, and not with `next`.
  [[nodiscard]] static INTERBLOCK_DEVICE bool starts_over(const instruction& /*next*/) { return false; }

  /// Passes the walk's own state through `same_in_warp`.
  static INTERBLOCK_DEVICE void mark_uniform() {}

  /// How far the next instruction lies behind this one.
  [[nodiscard]] static INTERBLOCK_DEVICE u32 bytes_to_next(const instruction& head) { return instruction_bytes(head); }

  [[nodiscard]] INTERBLOCK_DEVICE const flow_view& flow() const { return given_.flow; }
  [[nodiscard]] static INTERBLOCK_DEVICE single_clock clock() { return {}; }
  [[nodiscard]] static INTERBLOCK_DEVICE u32 step() { return 0; }
  /// Where the slots of that step start.
  [[nodiscard]] static INTERBLOCK_DEVICE u32 slot_offset() { return 0; }
  [[nodiscard]] static INTERBLOCK_DEVICE u32 trace_index(u32 task) { return task; }

  /// Whether some reads of the array are not from its home, and the memory of one that may be such a read.
  [[nodiscard]] static INTERBLOCK_DEVICE bool has_history(u32 /*array*/) { return false; }
  [[nodiscard]] INTERBLOCK_DEVICE array_home memory_of(const operand_table& /*table*/, u32 array,
                                                       u32 /*number*/) const {
    return given_.arrays.homes[array];
  }

  static INTERBLOCK_DEVICE void save(const block_group& /*block*/, const operand_table& /*table*/) {}
  static INTERBLOCK_DEVICE void note_cancel(const block_group& /*block*/) {}
  /// Whether a cancel word that is set belongs to the current step.
  [[nodiscard]] static INTERBLOCK_DEVICE bool is_cancel_current(const block_group& /*block*/) { return true; }

 private:
  const workspace& given_;  // among the kernel's arguments
};

}  // namespace interblock::detail
