// How a block goes through a graph with arrays, step after step. graph/format/step_format.cuh defines the terms, and
// graph/run/single_walk.cuh says what a walk and a clock are.
//
// With n blocks, the block of rank r has the strands r, r + n, r + 2n, ..., and runs them in that order in each step.
// Every wait is thus for an earlier step, or for a lower strand, and the launch finishes if all blocks run at once.
//
// A quick block must not overwrite a set of a ring that a slow one still reads. So the blocks keep within a *window*:
// each arrives at a counter at the end of a period, and starts a period only when all have arrived for the last but
// one. As a rule that was long ago. The arrival releases and the wait acquires, so all use of a set happens before its
// reuse.
//
// In bursts the window is relaxed. Their rings have only tagged words, each with one writer. A block arrives only once
// it has seen the tag of every word that it reads. So it has also seen a word's previous lap before it polls for the
// next.
//
// If a task may cancel, no step starts before those tasks of the step before have finished. A launch that is cancelled
// then ends with that step, and no later step has touched the user's data.
#pragma once

#include <interblock/graph/run/earlier_values.cuh>
#include <interblock/graph/run/single_walk.cuh>

namespace interblock::detail {

using no_cluster = implicit_cluster<0, /*Ordered=*/true>;

/// The launch arguments of a graph with arrays that runs step after step.
struct steps_workspace : arrays_workspace<no_cluster> {
  steps_view steps;
  // A second program, which a kernel may run in place of the first. There is none if its `burst` is 0.
  flow_view burst_flow;
  steps_view bursts;
  array_histories histories;
};

struct step_clock {
  static constexpr bool sends_directly = false;

  const steps_view& view;
  u32 now;
  u32 set;
  u32 lap;

  [[nodiscard]] INTERBLOCK_DEVICE u32 step() const { return now; }
  /// Only the last step's values must reach the homes of staged arrays. But with a cancel, any step can be the last.
  [[nodiscard]] INTERBLOCK_DEVICE bool stores_homes() const { return (now + 1 == view.steps) | (view.cancels.to != 0); }

  [[nodiscard]] INTERBLOCK_DEVICE u32 source(u32 far) const {
    return target(far) + (target(far) >> 31) * (view.depth * view.mailbox_words);
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 target(u32 far) const { return set * view.mailbox_words + far; }
  [[nodiscard]] INTERBLOCK_DEVICE u64 source_tag(u32 far, u64 epoch) const {
    return target_tag(epoch) ^ (u64{target(far)} << 32 & odd_lap);
  }
  [[nodiscard]] INTERBLOCK_DEVICE u64 target_tag(u64 epoch) const { return epoch ^ lap * odd_lap; }

  /// A counter gains its count once in each lap. So a wait for a step before the first is for 0.
  [[nodiscard]] INTERBLOCK_DEVICE link awaited(link given) const {
    const u32 laps_back = signalled(given.from) >> 31;
    return {signalled(given.from) + laps_back * (view.depth * view.counter_words), given.to * (lap + 1 - laps_back)};
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 signalled(u32 counter) const { return set * view.counter_words + counter; }

  [[nodiscard]] INTERBLOCK_DEVICE u32 placement() const {
    return blocks_in_grid() | (view.burst != 1 ? placed_in_bursts : 0);
  }
};

/// `InBursts` says which of the two programs it goes through.
template <bool InBursts>
class step_walk {
 public:
  static constexpr bool draws_strands = false;
  using cluster = no_cluster;
  using clock_type = step_clock;
  using workspace = steps_workspace;

  INTERBLOCK_DEVICE explicit step_walk(const workspace& given) : given_(given) {}

  /// The block starts as if it had just ended the burst before the first. A barrier must follow, for the jump in
  /// `page`.
  INTERBLOCK_DEVICE void begin(const block_group& block, instruction* page) {
    platform::for_checker([&](auto checker) {
      for (u32 a = 0; a < given_.arrays.count; ++a) {
        const array_history& history = given_.histories[a];
        if (has_history(a))
          checker.guard(
              {history.start, history.depth * history.bytes - sizeof(u128), 1, 0, given_.arrays.notes[a].name});
      }
    });
    if (access::view(block).workspace.lacks_residency) abandon(block, {fault_kind::not_resident, {}, flow().object});
    if (given_.bursts.burst != 0) require_same_program(block);
    if (access::view(block).rank >= flow().strands) {
      pass_ = passes() - 1;
    } else if (!InBursts && (view().initial_count | view().histories) != 0) {
      const unchecked_scope unchecked;
      save_initial_values(block, working_blocks(), flow(), given_.arrays, view(), given_.histories);
      block.sync();
      arrive(block, period_counters);
      await_blocks(block, period_counters, 1, 0);
    }
    if (block.thread_rank() == 0) *page = batch_end(nobody);
  }

  /// `page` holds a *batch* of the block's first pages. If one batch has them all, it is fetched only once.
  INTERBLOCK_DEVICE bool follow(const block_group& block, const instruction& jump, instruction* page,
                                const instruction*& at) {
    sync_or_end(block);  // no thread still reads the pages
    if (!jump.control.has(data_flag::ends_batch)) {
      if (jump.places != 0) next_page_ = static_cast<u32>(at - page) + jump.places;
      at = page + (jump.word == 0 ? next_page_ : view().batch_words + 1);
      if (jump.word != 0) fetch_page(flow(), jump.id, jump.word, page + view().batch_words + 1, block.thread_rank());
    } else {
      const bool ends_burst = jump.id >= flow().strands;
      if (ends_burst && !start_burst(block)) return false;
      if (!jump.control.has(data_flag::only_batch))
        fetch_batch(block, ends_burst ? access::view(block).rank : jump.id, page);
      at = page;
    }
    return block.sync(), true;
  }

  /// Fast path of `follow`: goes on to the next pass, if that needs no wait and starts at the start of the page.
  INTERBLOCK_DEVICE bool starts_over(const instruction& next) {
    const bool is_quiet = pass_ + burst() < next_event_;
    if (!(fast_paths & next.control.has(data_flag::only_batch) & is_quiet)) return false;
    return count_passes(), true;
  }

  INTERBLOCK_DEVICE void mark_uniform() {
    pass_ = platform::same_in_warp(pass_);
    set_ = platform::same_in_warp(set_);
    lap_ = platform::same_in_warp(lap_);
    next_event_ = platform::same_in_warp(next_event_);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 bytes_to_next(const instruction& head) const {
    return head.control.has(data_flag::fills_page) ? flow().first_page_words * u32{sizeof(u128)}
                                                   : instruction_bytes(head);
  }

  [[nodiscard]] INTERBLOCK_DEVICE step_clock clock() const { return {view(), pass_, set_, lap_}; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 step() const { return InBursts ? pass_ - lag + in_burst : pass_; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 slot_offset() const { return InBursts ? in_burst * view().pass_bytes : 0; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 trace_index(u32 task) const {
    return step() % traced_steps * view().tasks + task;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_history(u32 array) const {
    return !InBursts && (view().histories >> array & 1) != 0;
  }
  [[nodiscard]] INTERBLOCK_DEVICE array_home memory_of(const operand_table& table, u32 array, u32 number) const {
    const array_home& home = given_.arrays.homes[array];
    const u32 delay = table.history_byte(number);
    const array_history& history = given_.histories[array];
    return delay == 0 ? home : copy_in(history, home, (pass_ + history.depth - delay) % history.depth);
  }

  /// Copies the operands that the task has written last in this step into their histories. A barrier follows each, so
  /// the task's signals cover the copies too.
  INTERBLOCK_DEVICE void save(const block_group& block, const operand_table& table) const {
    if (view().histories == 0) return;
    const copy_share mine{access::view(block).thread, static_cast<u32>(block.size())};
    INTERBLOCK_NO_UNROLL
    for (u32 a = 0; a < given_.arrays.count; ++a) {
      INTERBLOCK_NO_UNROLL
      for (u32 n = table.start(operand_key(a, use_mode::reads) + 1); n < table.start((a + 1) * use_modes); ++n) {
        if (table.history_byte(n) == 0) continue;
        save_place(given_.histories[a], given_.arrays.homes[a], pass_ % given_.histories[a].depth, table.place(n),
                   mine);
        block.sync();  // the next operand may overlap this one
      }
    }
  }

  /// Relaxed, like the cancel word. All tasks that cancel are of one step.
  INTERBLOCK_DEVICE void note_cancel(const block_group& block) const {
    platform::store_relaxed(word_at(block, cancel_step_at), pass_ + 1);
  }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_cancel_current(const block_group& block) const {
    return platform::load_relaxed(word_at(block, cancel_step_at)) == pass_ + 1;
  }

  [[nodiscard]] INTERBLOCK_DEVICE const steps_view& view() const { return InBursts ? given_.bursts : given_.steps; }
  [[nodiscard]] INTERBLOCK_DEVICE const flow_view& flow() const { return InBursts ? given_.burst_flow : given_.flow; }

  // In bursts, the runner sets these.
  u32 lag = 0;       // of its task
  u32 in_burst = 0;  // the task's pass, from the start of the burst

 private:
  [[nodiscard]] static INTERBLOCK_DEVICE instruction batch_end(u32 next_strand, bool is_only = false) {
    return {
        next_strand, 0, {u32{control_word::jumps} | data_flag::ends_batch | (is_only ? data_flag::only_batch : 0U)}, 0};
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 burst() const { return InBursts ? view().burst : 1; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 passes() const { return view().steps + (InBursts ? view().most_lag : 0); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 working_blocks() const {
    return has_block_per_strand(flow()) ? flow().strands : blocks_in_grid();
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32* word_at(const block_group& block, u32 index) const {
    return access::view(block).zeroed<u32>(flow().zeroed_at) + index;
  }
  [[nodiscard]] INTERBLOCK_DEVICE u32 window_counter(u32 number) const {
    return view().depth * view().counter_words + number * line_words;
  }

  /// Ends the block if one that came before it runs the other program. The word of the choice counts the blocks of
  /// each in one of its halves. Relaxed: it carries no data.
  INTERBLOCK_DEVICE void require_same_program(const block_group& block) const {
    if (block.thread_rank() == 0) {
      const u32 before = platform::fetch_add_relaxed(word_at(block, choice_at), InBursts ? 1U : 1U << 16);
      if ((InBursts ? before >> 16 : before & 0xFFFF) != 0)
        abandon(block, {fault_kind::unfinished_task, flow_fault::mixed_loops, flow().object});
    }
    sync_or_end(block);
  }

  INTERBLOCK_DEVICE void fetch_batch(const block_group& block, u32 first_strand, instruction* page) const {
    const u32 words = flow().first_page_words;
    const u32 left = (flow().strands - 1 - first_strand) / blocks_in_grid() + 1;
    const u32 count = left < view().batch_words / words ? left : view().batch_words / words;
    const auto* source = reinterpret_cast<const instruction*>(flow().program);
    INTERBLOCK_NO_UNROLL
    for (u32 i = access::view(block).thread; i < count * words; i += block.size())
      page[i] = source[(first_strand + i / words * blocks_in_grid()) * words + i % words];
    const bool is_only = count == left && first_strand == access::view(block).rank;
    if (block.thread_rank() == 0) page[count * words] = batch_end(first_strand + count * blocks_in_grid(), is_only);
  }

  INTERBLOCK_DEVICE void count_passes() {
    pass_ += burst();
    lap_ += (set_ += burst()) == view().depth ? 1 : 0;
    set_ = set_ == view().depth ? 0 : set_;
  }

  /// Goes on to the next burst, which may be of one pass. Returns false if the launch has none. The block has passed a
  /// barrier since its last access.
  INTERBLOCK_DEVICE bool start_burst(const block_group& block) {
    count_passes();
    if (pass_ >= passes()) return false;
    const u32 finished = pass_ / view().period;
    if (pass_ != 0 && pass_ == finished * view().period) start_period(block, finished);
    const u32 period_end = (finished + 1) * view().period;
    next_event_ = view().cancels.to != 0 ? pass_ + 1 : period_end < passes() ? period_end : passes();
    return InBursts || view().cancels.to == 0 || !has_been_cancelled(block);
  }

  /// A block can be at most three arrivals ahead of one that still waits, so four counters are enough.
  INTERBLOCK_DEVICE void start_period(const block_group& block, u32 finished) const {
    arrive(block, (finished - 1) % period_counters);
    if (finished >= 2)
      await_blocks(block, (finished - 2) % period_counters, (finished - 2) / period_counters + 1,
                   pass_ - view().period);
  }

  INTERBLOCK_DEVICE void arrive(const block_group& block, u32 number) const {
    chaos_delay(access::view(block).epoch, pass_);
    if (block.thread_rank() + 1 != block.size()) return;
    if (!InBursts) platform::fence_release();  // edge "window": publishes the block's use of the rings to await()
    platform::add_relaxed(word_at(block, window_counter(number)), 1);
  }

  /// Waits until all blocks have arrived at a counter so many `times`, by when they have finished so many passes.
  INTERBLOCK_DEVICE void await_blocks(const block_group& block, u32 number, u32 times, u32 done) const {
    const flow_fault code = InBursts ? flow_fault::slow_burst : flow_fault::slow_step;
    await(block, {window_counter(number), times * working_blocks()}, code, done);
    require_whole(block);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_been_cancelled(const block_group& block) const {
    await(block, clock().awaited(view().cancels), flow_fault::may_cancel_step, pass_);
    require_whole(block);
    return block.any(block.thread_rank() == 0 && platform::load_relaxed(word_at(block, cancel_step_at)) - 1 < pass_);
  }

  /// The block's first thread waits for a counter.
  INTERBLOCK_DEVICE void await(const block_group& block, link wanted, flow_fault code, u32 element) const {
    if (block.thread_rank() != 0) return;
    const auto ready = [&] { return platform::load_relaxed(word_at(block, wanted.from)) == wanted.to; };
    const auto describe = [&] { return fault_site{fault_kind::stalled, code, flow().object, element}; };
    // A block at the end of the window is far ahead, and its polls would only slow the others. So all such blocks
    // together poll at most once in a nanosecond.
    const auto nap = [&] {
      const u32 blocks = working_blocks();
      return code == flow_fault::may_cancel_step || element == 0 ? 0 : blocks > 512 ? blocks : 512;
    };
    wait_loop(block, ready, describe, [&](u64 flags) { return abandon(block, describe(), flags), false; }, nap);
    if (!InBursts)
      platform::fence_acquire();  // edge "window": receives from every arrive(), or from the tasks that may cancel
  }

  const workspace& given_;  // among the kernel's arguments
  u32 pass_ = 0 - burst();  // the first of the burst
  u32 set_ = pass_;
  u32 lap_ = 0;
  u32 next_event_ = 0;  // the next pass that needs more than `count_passes`
  u32 next_page_ = 0;   // a word of the batch, behind a strand that has further pages
};

}  // namespace interblock::detail
