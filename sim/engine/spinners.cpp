#include "spinners.hpp"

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

/// The clock is an input that never repeats, even if the thread keeps nothing of what it read there.
u64 digest_of(thread& member) {
  digest all;
  all.add(member.context.state());
  all.add(member.clock_reads);
  all.add(member.alarm ? (*member.alarm)->first : 0);
  return all.value();
}

/// Includes what the threads have handed to a barrier or a shuffle and will get back. Notes in each if it has changed.
u64 digest_threads(const block_list& blocks) {
  digest all;
  for (const auto& resident : blocks) {
    for (thread& member : resident->threads) {
      if (member.state == thread::status::exited) continue;
      const u64 state = digest_of(member);
      member.changes = std::exchange(member.last_state, state) != state;
      all.add(state);
    }
    for (const meeting& at : resident->barriers) all.add(at.yes);
    for (const warp& lanes : resident->warps) {
      for (const warp_meeting& at : lanes.meetings) all.add(at.values->of_lane, sizeof at.values->of_lane);
    }
  }
  return all.value();
}

/// Ordinary stores are invisible without the checker, so this reads all that a kernel can write.
u64 digest_memory(const block_list& blocks) {
  scheduler& device = scheduler::instance();
  device.leave_blocks();
  digest all;
  const auto add = [&](span part) { all.add(part.start, part.bytes); };
  for (const auto& [start, allocation] : allocations()) add(allocation);
  for (const auto& grid : device.launches()) add(grid->variables);
  for (const auto& resident : blocks) {
    all.add(resident->static_shared.data(), resident->static_shared.size());
    add({resident->peers->memory_of(resident->place), resident->grid->call.shared_bytes});
  }
  return all.value();
}

}  // namespace

// A poll behind a barrier costs a turn of every thread in the block, and the bound is meant to limit the cost. Turns
// beyond a few for each thread were other work of the block.
void spinner_test::count_poll(thread& self) {
  constexpr u64 most_per_thread = 8;
  const u64 steps = 1 + std::min(std::exchange(self.owner.wakes, 0), most_per_thread * self.owner.alive);
  round_steps_ -= std::min(steps, round_steps_);
  if (!round_counts_ || !self.tested) return;
  steps_ += steps;
  round_has_polled_ = true;
}

bool spinner_test::start_round(const block_list& blocks, pending timers) {
  const std::vector<thread*> spinners = spinners_in(blocks);
  if (spinners.empty()) {
    if (timers != pending::sleepers) start_afresh();
    return false;
  }
  if (wake_partners(blocks)) return true;
  notice_progress(spinners);
  if (outcome_ == verdict::repeats) return conclude(blocks, outcome_);

  // A sleeper may well bring what the loops wait for, so they hold up the clock only briefly.
  constexpr u64 briefly = 1 << 20;
  const u64 most_steps = timers == pending::sleepers ? std::min(briefly, bound_) : bound_;
  if (timers == pending::sleepers && steps_ >= most_steps) return false;
  const bool skipped = skip_time(blocks, timers);
  if (steps_ >= bound_) {
    if (!skipped) return conclude(blocks, verdict::out_of_steps);
    run(spinners, 0, 0);
    return true;
  }

  if (next_ == stage::compare && compare(blocks, spinners))
    return outcome_ == verdict::open || conclude(blocks, outcome_);
  if (next_ == stage::run_each_loop && run_next_loop(spinners)) return true;
  run_all(spinners, (most_steps - steps_ + 1) / 2);
  return true;
}

void spinner_test::give_short_run(const block_list& blocks) {
  constexpr u64 steps = 1 << 14;
  if (std::exchange(round_has_polled_, false)) return;
  std::vector<thread*> spinners = spinners_in(blocks);
  const auto is_judged = [&](const thread* member) { return member->tested && outcome_ != verdict::open; };
  if (std::all_of(spinners.begin(), spinners.end(), is_judged)) return;
  run(spinners, steps / spinners.size(), steps);
  round_counts_ = undisturbed_ = false;
}

/// The verdict is about the threads that are parked now. Any other may yet come to a loop that ends. Returns false.
bool spinner_test::conclude(const block_list& blocks, verdict reached) {
  outcome_ = reached;
  run({}, 0, 0);
  for (const auto& resident : blocks) {
    for (thread& member : resident->threads) member.tested = is_spinning(member);
  }
  return false;
}

/// The bound holds for the time in which no loop begins or ends. Otherwise many short loops would use it up.
void spinner_test::notice_progress(const std::vector<thread*>& spinners) {
  bool begun = false;
  for (thread* member : spinners) begun = !std::exchange(member->tested, true) || begun;
  if (!begun && spinners.size() >= fewest_spinners_) return;
  const u64 polls = begun ? first_polls : polls_each_;
  start_afresh();
  polls_each_ = polls;
  fewest_spinners_ = spinners.size();
}

/// A loop that ends at a time takes a million steps for each second. So once it has run for a while, and if no wait of
/// the library would give up over it, the clock jumps, twice as far each time.
bool spinner_test::skip_time(const block_list& blocks, pending timers) {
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

/// The one thread that runs for its loop may be held up at a barrier by others that are parked.
bool spinner_test::wake_partners(const block_list& blocks) const {
  if (!chosen_ || round_steps_ == 0) return false;
  const auto own = std::find_if(blocks.begin(), blocks.end(),
                                [&](const auto& resident) { return resident->slot == chosen_->first; });
  if (own == blocks.end() || chosen_->second >= (*own)->threads.size()) return false;
  const thread& held = (*own)->threads[chosen_->second];
  const auto holds_it = [&](const thread& other) {
    if (held.state == thread::status::at_cluster_barrier) return other.owner.peers == held.owner.peers;
    if (&other.owner != &held.owner) return false;
    return held.state == thread::status::at_barrier ||
           (held.state == thread::status::in_warp && other.number / 32 == held.number / 32);
  };
  bool any = false;
  for (thread* other : spinners_in(blocks)) {
    if (!holds_it(*other)) continue;
    scheduler::instance().wake(*other);
    any = true;
  }
  return any;
}

void spinner_test::run(const std::vector<thread*>& chosen, u64 polls, u64 steps) {
  round_polls_ = polls;
  round_steps_ = steps;
  round_counts_ = undisturbed_ = true;
  chosen_.reset();
  for (thread* member : chosen) scheduler::instance().wake(*member);
}

void spinner_test::run_all(const std::vector<thread*>& spinners, u64 steps_left) {
  constexpr u32 most_period = 16;
  run(spinners, polls_each_, steps_left);
  polls_each_ = std::min(4 * polls_each_, bound_);
  steps_before_all_ = steps_;
  longest_period_ = std::min(longest_period_ + 2, most_period);
  rounds_compared_ = 0;
  first_memory_.reset();
  next_ = stage::compare;
}

/// Runs rounds of a few polls each, and returns false when they have shown no repetition. Memory may be large, so it
/// is read only after the threads have repeated, and once more after they have done so again.
bool spinner_test::compare(const block_list& blocks, const std::vector<thread*>& spinners) {
  const u64 threads = digest_threads(blocks);
  bool goes_on = rounds_compared_ <= (first_memory_ ? 2 : 1) * longest_period_;
  if (rounds_compared_ == 0) steps_per_loop_ = steps_ - steps_before_all_;
  if (rounds_compared_++ <= 1) {
    first_threads_ = threads;  // the very first still has the simulator's leftovers on the stacks
  } else if (threads == first_threads_) {
    const u64 memory = digest_memory(blocks);
    if (first_memory_ == memory) {
      outcome_ = verdict::repeats;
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
  next_ = stage::run_each_loop;
  return false;
}

/// Thousands of threads would share the bound so thinly that none came to its end. So half of the steps go to one
/// thread in each loop, by preference one whose state changes.
bool spinner_test::run_next_loop(const std::vector<thread*>& spinners) {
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
