#include "spin_loops.hpp"

#include <algorithm>

#include "allocations.hpp"
#include "digest.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

bool is_spinning(const thread& member) { return member.state == thread::status::spinning; }

std::vector<thread*> spinners_in(const block_list& blocks) {
  std::vector<thread*> found;
  for (const auto& resident : blocks) {
    for (thread& member : resident->threads) {
      if (is_spinning(member)) found.push_back(&member);
    }
  }
  return found;
}

/// The clock never repeats, so a loop that reads the clock may end at any time, even if the thread keeps nothing of
/// what it read. So the hash includes the number of those reads.
u64 digest_of(thread& member) {
  digest all;
  all.add(member.context.state());
  all.add(member.clock_reads);
  all.add(member.timer ? (*member.timer)->first : 0);
  return all.value();
}

/// A hash of all threads, including the values that they have passed to a barrier or a shuffle and will get back. Also
/// notes in each thread whether its state has changed since the last call.
u64 digest_threads(const block_list& blocks) {
  digest all;
  for (const auto& resident : blocks) {
    for (thread& member : resident->threads) {
      if (member.state == thread::status::exited) continue;
      const u64 state = digest_of(member);
      member.changes = std::exchange(member.last_state, state) != state;
      all.add(state);
    }
    for (const block_barrier& at : resident->barriers) all.add(at.yes);
    for (const warp& lanes : resident->warps) {
      for (const warp_collective& at : lanes.collectives) all.add(at.values->of_lane, sizeof at.values->of_lane);
    }
  }
  return all.value();
}

/// Without the checker the engine does not see plain stores. So this hashes all memory that a kernel can write.
u64 digest_memory(const block_list& blocks) {
  scheduler& device = scheduler::instance();
  device.leave_blocks();
  digest all;
  const auto add = [&](span part) { all.add(part.start, part.bytes); };
  for (const auto& [start, memory] : allocations()) add(memory);
  for (const auto& grid : device.launches()) add(grid->variables);
  for (const auto& resident : blocks) {
    all.add(resident->static_shared.data(), resident->static_shared.size());
    add({resident->own_cluster->memory_of(resident->cluster_rank), resident->grid->call.shared_bytes});
  }
  return all.value();
}

}  // namespace

// The bound is meant to limit the time that the detector takes. In a loop with a barrier, one poll makes every thread
// of the block run, so each thread that was woken counts as a step. More than a few wakes for each thread were other
// work of the block, and do not count.
void spin_loop_detector::count_poll(thread& self) {
  constexpr u64 most_per_thread = 8;
  const u64 steps = 1 + std::min(std::exchange(self.owner.wakes, 0), most_per_thread * self.owner.alive);
  round_steps_ -= std::min(steps, round_steps_);
  if (!round_counts_ || !self.tested) return;
  steps_ += steps;
  round_has_polled_ = true;
}

bool spin_loop_detector::start_round(const block_list& blocks, pending timers) {
  const std::vector<thread*> spinners = spinners_in(blocks);
  if (spinners.empty()) {
    if (timers != pending::sleepers) start_afresh();
    return false;
  }
  if (wake_partners(blocks)) return true;
  notice_progress(spinners);
  if (outcome_ == status::repeats) return conclude(blocks, outcome_);

  // A sleeping thread may well write what the loops wait for. So while a thread sleeps, the loops run only briefly
  // before time passes.
  constexpr u64 briefly = 1 << 20;
  const u64 most_steps = timers == pending::sleepers ? std::min(briefly, bound_) : bound_;
  if (timers == pending::sleepers && steps_ >= most_steps) return false;
  const bool skipped = skip_time(blocks, timers);
  if (steps_ >= bound_) {
    if (!skipped) return conclude(blocks, status::out_of_steps);
    run(spinners, 0, 0);
    return true;
  }

  if (next_ == round_kind::compare && compare(blocks, spinners))
    return outcome_ == status::open || conclude(blocks, outcome_);
  if (next_ == round_kind::run_each_loop && run_next_loop(spinners)) return true;
  run_all(spinners, (most_steps - steps_ + 1) / 2);
  return true;
}

void spin_loop_detector::give_short_run(const block_list& blocks) {
  constexpr u64 steps = 1 << 14;
  if (std::exchange(round_has_polled_, false)) return;
  std::vector<thread*> spinners = spinners_in(blocks);
  const auto is_judged = [&](const thread* member) { return member->tested && outcome_ != status::open; };
  if (std::all_of(spinners.begin(), spinners.end(), is_judged)) return;
  run(spinners, steps / spinners.size(), steps);
  round_counts_ = undisturbed_ = false;
}

/// Sets the outcome, and returns false. The outcome covers only the threads that are parked now: any other thread may
/// yet come to a loop that ends.
bool spin_loop_detector::conclude(const block_list& blocks, status reached) {
  outcome_ = reached;
  run({}, 0, 0);
  for (const auto& resident : blocks) {
    for (thread& member : resident->threads) member.tested = is_spinning(member);
  }
  return false;
}

/// Many short loops would use up the bound together. So the count of steps starts again whenever a loop begins or ends.
void spin_loop_detector::notice_progress(const std::vector<thread*>& spinners) {
  bool begun = false;
  for (thread* member : spinners) begun = !std::exchange(member->tested, true) || begun;
  if (!begun && spinners.size() >= fewest_spinners_) return;
  const u64 polls = begun ? first_polls : polls_each_;
  start_afresh();
  polls_each_ = polls;
  fewest_spinners_ = spinners.size();
}

/// A loop that waits for the clock takes a million steps for each second. So once such a loop has run for a while, the
/// clock jumps ahead, twice as far each time. The clock does not jump while a timer is set, since a timed wait would
/// then give up too early.
bool spin_loop_detector::skip_time(const block_list& blocks, pending timers) {
  constexpr u64 steps_before = 1 << 18;
  constexpr u64 shortest = 1 << 10;
  constexpr u64 longest = u64{1} << 41;  // all jumps together make more than an hour
  u64 reads = 0;
  for (const auto& resident : blocks) {
    for (const thread& member : resident->threads) reads += member.clock_reads;
  }
  if (!first_clock_reads_) first_clock_reads_ = reads;
  if (reads == first_clock_reads_) return false;
  if (timers != pending::nothing || steps_ < std::min(steps_before, bound_) || next_skip_ >= longest) return false;
  next_skip_ = std::max(shortest, 2 * next_skip_);
  scheduler::instance().skip(next_skip_);
  return true;
}

/// The one thread that runs for its loop may wait at a barrier for threads that are parked. This wakes those threads,
/// and returns whether there were any.
bool spin_loop_detector::wake_partners(const block_list& blocks) const {
  if (!chosen_ || round_steps_ == 0) return false;
  const auto own = std::find_if(blocks.begin(), blocks.end(),
                                [&](const auto& resident) { return resident->slot == chosen_->first; });
  if (own == blocks.end() || chosen_->second >= (*own)->threads.size()) return false;
  const thread& held = (*own)->threads[chosen_->second];
  const auto holds_it = [&](const thread& other) {
    if (held.state == thread::status::at_cluster_barrier) return other.owner.own_cluster == held.owner.own_cluster;
    if (&other.owner != &held.owner) return false;
    return held.state == thread::status::at_barrier ||
           (held.state == thread::status::in_warp_collective && other.number / 32 == held.number / 32);
  };
  bool any = false;
  for (thread* other : spinners_in(blocks)) {
    if (!holds_it(*other)) continue;
    scheduler::instance().wake(*other);
    any = true;
  }
  return any;
}

void spin_loop_detector::run(const std::vector<thread*>& chosen, u64 polls, u64 steps) {
  round_polls_ = polls;
  round_steps_ = steps;
  round_counts_ = undisturbed_ = true;
  chosen_.reset();
  for (thread* member : chosen) scheduler::instance().wake(*member);
}

void spin_loop_detector::run_all(const std::vector<thread*>& spinners, u64 steps_left) {
  constexpr u32 most_period = 16;
  run(spinners, polls_each_, steps_left);
  polls_each_ = std::min(4 * polls_each_, bound_);
  steps_before_all_ = steps_;
  longest_period_ = std::min(longest_period_ + 2, most_period);
  rounds_compared_ = 0;
  first_memory_.reset();
  next_ = round_kind::compare;
}

/// Starts a round of a few polls, and looks for a state that repeats. Returns false once enough such rounds have shown
/// none. Memory may be large, so it is hashed only after the threads have repeated their state, and once more after
/// they have done so again.
bool spin_loop_detector::compare(const block_list& blocks, const std::vector<thread*>& spinners) {
  const u64 threads = digest_threads(blocks);
  bool goes_on = rounds_compared_ <= (first_memory_ ? 2 : 1) * longest_period_;
  if (rounds_compared_ == 0) steps_per_loop_ = steps_ - steps_before_all_;
  if (rounds_compared_++ <= 1) {
    first_threads_ = threads;  // in the very first round the stacks still hold old values of the engine
  } else if (threads == first_threads_) {
    const u64 memory = digest_memory(blocks);
    if (first_memory_ == memory) {
      outcome_ = status::repeats;
      return true;
    }
    goes_on = !std::exchange(first_memory_, memory);
  }
  if (goes_on) {
    run(spinners, 0, 0);
    return true;
  }

  loops_left_.clear();
  for (const thread* member : spinners) {
    const bool listed = std::count(loops_left_.begin(), loops_left_.end(), member->loop) != 0;
    if (member->changes && !listed) loops_left_.push_back(member->loop);
  }
  if (loops_left_.empty()) loops_left_.push_back(spinners.front()->loop);
  steps_per_loop_ /= loops_left_.size();
  next_ = round_kind::run_each_loop;
  return false;
}

/// If thousands of threads shared the bound evenly, none of them might reach the end of its loop. So half of the steps
/// go to one thread in each loop, by preference a thread whose state changes.
bool spin_loop_detector::run_next_loop(const std::vector<thread*>& spinners) {
  while (!loops_left_.empty()) {
    const void* loop = loops_left_.back();
    loops_left_.pop_back();
    thread* best = nullptr;
    for (thread* member : spinners) {
      if (member->loop == loop && (best == nullptr || (member->changes && !best->changes))) best = member;
    }
    if (best == nullptr) continue;
    run({best}, unlimited, std::min(steps_per_loop_, bound_ - steps_));
    chosen_ = {best->owner.slot, best->number};
    return true;
  }
  return false;
}

}  // namespace interblock::sim::detail
