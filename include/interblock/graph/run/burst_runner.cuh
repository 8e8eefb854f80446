// One block's way through a graph with arrays, burst after burst. graph/format/step_format.cuh defines the terms, and
// graph/run/task_loop.cuh says when each of the public calls is made.
//
// The runner gathers a task's inputs for a whole burst before the kernel sees the task, and sends the results before it
// goes on to the next. The calls for a single step then have nothing left to do but a barrier.
//
// A task has no steps before the first, but later tasks may read as if it had. So in those passes the runner sends the
// initial values in its place.
#pragma once

#include <interblock/graph/run/burst_moves.cuh>
#include <interblock/graph/run/data_runner.cuh>

namespace interblock::detail {

class burst_runner : public data_runner<step_walk</*InBursts=*/true>> {
 public:
  using data_runner::data_runner;

  /// Calls `tasks.run(body)` for each step of the task in this burst. The compiler makes one copy of its code for the
  /// first and one for the others, and in that as a rule no lookup is left. With two calls it might not inline them.
  template <class Iterator, class Body>
  INTERBLOCK_DEVICE void run_steps(Iterator& tasks, Body& body) {
    read_ = written_ = updated_ = {};
    INTERBLOCK_UNROLL
    for (int copy = 0; copy != 2; ++copy) {
      is_first_step_ = copy == 0;
      INTERBLOCK_NO_UNROLL
      do tasks.run(body);
      while (!is_first_step_ && has_steps());
      if (!has_steps()) break;
    }
  }

  /// As `operand_finder::find`, for an array that may be staged. A kernel tends to ask for the same operands in every
  /// step, so the runner keeps the first answer for each mode.
  template <use_mode Mode>
  [[nodiscard]] INTERBLOCK_DEVICE located_operand recall(u32 array, u32 hash, u32 i, usize element_bytes) {
    lookup& first = Mode == use_mode::reads ? read_ : Mode == use_mode::writes ? written_ : updated_;
    answer found = first.found;
    if (is_first_step_ || !first.exists || first.array != array || first.hash != hash || first.i != i) {
      const operand_finder<step_walk<true>> in_first_pass{walk_, table(), slots(), any_slots_};
      const located_operand now = in_first_pass.find(lookups_, array, hash, Mode, i, false, element_bytes);
      found = {now.start, now.place.column == 0 ? 0 : view().pass_bytes, now.place};
      if (is_first_step_ && !first.exists) first = {true, array, hash, i, found};
    }
    return {found.start + walk_.in_burst * found.stride, found.place, 0, 0};
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the loop of tasks knows the type of its runner
  INTERBLOCK_DEVICE bool find_task() {
    do {
      if (!is_at_jump()) end_burst();
      if (is_at_jump() && !is_at_task(follow_jumps())) return false;
    } while (!start_burst());
    return true;
  }

  INTERBLOCK_DEVICE void start_task() { note_start(); }

  INTERBLOCK_DEVICE void wait() const { static_cast<void>(wait_as(block_)); }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool wait_as(const Group& group) const {
    require_operands();
    group.sync();
    platform::for_checker([](auto checker) { checker.task_is_ready(); });
    trace(group, &trace_record::ready);
    return true;
  }

  INTERBLOCK_DEVICE void publish() const {
    platform::for_checker([](auto checker) { checker.end_task(); });
    trace(block_, &trace_record::finished);
  }

  INTERBLOCK_DEVICE void leave_task() { ++walk_.in_burst; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  struct answer {
    u8* start;   // in the burst's first pass
    u32 stride;  // in bytes, from one pass to the next
    operand_place place;
  };

  struct lookup {
    bool exists;
    u32 array, hash, i;
    answer found;
  };

  [[nodiscard]] INTERBLOCK_DEVICE const steps_view& view() const { return walk_.view(); }
  [[nodiscard]] INTERBLOCK_DEVICE burst_moves moves() const { return burst_moves{links(block_)}; }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_steps() const { return walk_.in_burst != end_; }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_at_jump() const { return head_.control.has(control_word::jumps); }

  /// How many passes of the burst come before that of the task's `step`.
  [[nodiscard]] INTERBLOCK_DEVICE u32 passes_before(u32 step) const {
    const u32 pass = step + walk_.lag;
    const u32 start = walk_.clock().step();
    return pass <= start ? 0 : pass - start < view().burst ? pass - start : view().burst;
  }

  /// The first in which the task has results to send.
  [[nodiscard]] INTERBLOCK_DEVICE u32 earliest_pass() const { return passes_before(0 - view().longest_delay); }

  INTERBLOCK_DEVICE bool follow_jumps() {
    do {
      const instruction* target = at();
      if (!walk_.follow(block_, head_, page(), target)) return false;
      go_to(target);
    } while (is_at_jump());
    return true;
  }

  /// Returns whether the task has steps in this burst.
  INTERBLOCK_DEVICE bool start_burst() {
    walk_.lag = links(block_).counts().lag;
    walk_.in_burst = passes_before(0);
    end_ = passes_before(view().steps);
    if (head_.control.has(data_flag::gathers) | (walk_.in_burst != 0)) {
      const unchecked_scope unchecked;
      chaos_delay(access::view(block_).epoch, id());
      if (walk_.in_burst != earliest_pass()) moves().load_initial_values({earliest_pass(), walk_.in_burst});
      if (has_steps()) moves().gather({walk_.in_burst, end_});
      require_whole(block_);
    }
    return has_steps();
  }

  /// Sends the task's results, and goes on to the next instruction. The block has passed a barrier since the last step.
  INTERBLOCK_DEVICE void end_burst() {
    const bool has_last_step = walk_.step() == view().steps;
    if ((head_.control.has(data_flag::hands_on) | has_last_step) && earliest_pass() != end_) {
      const unchecked_scope unchecked;
      chaos_delay(access::view(block_).epoch, ~u64{id()});
      moves().send({earliest_pass(), end_}, has_last_step);
      block_.sync();
    }
    go_to(platform::pointer_to<instruction>(at_ + instruction_bytes(head_)));
    if (is_at_jump()) {  // fast paths of `follow_jumps`: to the next strand of the batch, and to the next burst
      if (fast_paths && (head_.word == 0) & (head_.places != 0)) go_to(at() + head_.places);
      if (walk_.starts_over(head_)) go_to(page());
    }
  }

  u32 end_ = 0;  // of the task's passes in this burst
  bool is_first_step_ = true;
  lookup read_{}, written_{}, updated_{};
};

template <>
inline constexpr bool runs_steps<burst_runner> = true;

}  // namespace interblock::detail
