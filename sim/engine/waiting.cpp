// The scheduler's part that parks threads, and what it does when none can run.
//
// Time all but stands still while any thread can run. So a wait with a limit gives up only if nothing else could have
// happened, and a standstill with no sleeper left is a deadlock.
#include <algorithm>
#include <cstring>

#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

bool is_parked(const thread& member) {
  return member.state == thread::status::resting || member.state == thread::status::spinning;
}

bool is_sleep(const timer_queue::value_type& timer) { return timer.second->state == thread::status::sleeping; }

bool has_changed(const reading& seen) { return std::memcmp(seen.address, &seen.value, seen.bytes) != 0; }

/// Atomic accesses have at most 16 bytes and are aligned, so those that overlap have the same key.
const void* watch_key(const void* address) {
  return static_cast<const char*>(address) - reinterpret_cast<std::uintptr_t>(address) % sizeof(bits);
}

std::string describe_block(const block& stuck) {
  std::map<std::string, std::vector<u32>> doing;
  for (const thread& member : stuck.threads) {
    if (member.state == thread::status::at_barrier) doing["at a barrier"].push_back(member.number);
    if (member.state == thread::status::at_cluster_barrier) doing["at the cluster's barrier"].push_back(member.number);
    if (member.state == thread::status::resting) doing[member.activity].push_back(member.number);
    if (member.state == thread::status::in_warp) doing["in a warp's collective"].push_back(member.number);
    if (member.state == thread::status::spinning) {
      race_checker* checker = scheduler::instance().checker;
      const std::string place = checker != nullptr ? ", at " + checker->locate(member, member.loop) : "";
      doing["polling a word that stays " + std::to_string(member.readings.back().value.low) + place].push_back(
          member.number);
    }
  }
  std::string text = "\n  block " + std::to_string(stuck.number) + ":";
  for (const auto& [activity, members] : doing) {
    text += text.back() == ':' ? " " : "; ";
    text += members.size() == 1 ? "thread " + std::to_string(members[0]) : std::to_string(members.size()) + " threads";
    text += " " + activity;
  }
  return text;
}

}  // namespace

void scheduler::sleep(thread& caller, thread::status why, u64 nanoseconds) {
  caller.alarm = timers_.emplace(now_ + nanoseconds, &caller);
  suspend(caller, why);
}

void scheduler::park(thread& caller, thread::status why, std::optional<u64> at_most) {
  if (std::any_of(caller.readings.begin(), caller.readings.end(), has_changed)) return;
  for (const reading& seen : caller.readings) watchers_[watch_key(seen.address)].push_back(&caller);
  at_most ? sleep(caller, why, *at_most) : suspend(caller, why);
}

void scheduler::unwatch(thread& sleeper) {
  if (sleeper.alarm) timers_.erase(*std::exchange(sleeper.alarm, std::nullopt));
  if (!is_parked(sleeper)) return;
  for (const reading& seen : sleeper.readings) {
    const auto entry = watchers_.find(watch_key(seen.address));
    if (entry == watchers_.end()) continue;
    auto& threads = entry->second;
    threads.erase(std::remove(threads.begin(), threads.end(), &sleeper), threads.end());
    if (threads.empty()) watchers_.erase(entry);
  }
}

void scheduler::changed(const void* address) {
  spinners.disturb();
  const auto entry = watchers_.extract(watch_key(address));
  if (entry.empty()) return;
  for (thread* sleeper : entry.mapped()) {
    if (is_parked(*sleeper)) wake(*sleeper);
  }
}

/// The host, a stream or an ordinary store may have changed a word, and none of those wakes anyone.
bool scheduler::wake_on_outside_changes() {
  bool any = false;
  for (const auto& resident : blocks_) {
    for (thread& member : resident->threads) {
      if (!is_parked(member)) continue;
      switch_to(resident.get());
      if (std::none_of(member.readings.begin(), member.readings.end(), has_changed)) continue;
      wake(member);
      any = true;
    }
  }
  return any;
}

spinner_test::pending scheduler::pending_timers() const {
  if (timers_.empty()) return spinner_test::pending::nothing;
  return std::any_of(timers_.begin(), timers_.end(), is_sleep) ? spinner_test::pending::sleepers
                                                               : spinner_test::pending::library_waits;
}

/// A thread that keeps busy until a sleeper acts would otherwise keep time from ever passing.
void scheduler::wake_a_sleeper() {
  const auto first = std::find_if(timers_.begin(), timers_.end(), is_sleep);
  if (first == timers_.end()) return;
  if (first == timers_.begin()) now_ = first->first;  // otherwise it wakes early, which __nanosleep may
  wake(*first->second);
}

/// The library's waits go on for as long as a block is busy, which includes one that is stuck in the kernel's own code.
/// So their timers count for nothing once a waiter has looked many times, with nothing else left to run, and still
/// finds such a block.
bool scheduler::waits_are_for_stuck_blocks() {
  constexpr u32 most_looks = 64;
  const auto is_for_busy_block = [](const auto& timer) { return timer.second->rests_for_busy_block; };
  if (!std::all_of(timers_.begin(), timers_.end(), is_for_busy_block)) {
    looker_ = nullptr;
    return false;
  }
  const auto is_looker = [&](const auto& timer) { return timer.second == looker_; };
  if (std::none_of(timers_.begin(), timers_.end(), is_looker)) {
    looker_ = timers_.begin()->second;
    looks_ = 0;
  }
  return is_looker(*timers_.begin()) && ++looks_ > most_looks;
}

void scheduler::resolve_standstill() {
  // A short sleep is no conclusion, and hand-written loops are full of them.
  const bool nap = !timers_.empty() && is_sleep(*timers_.begin());
  if (!nap && (wake_on_outside_changes() || spinners.start_round(blocks_, pending_timers()))) return;
  if (!timers_.empty() && !waits_are_for_stuck_blocks()) {
    now_ = timers_.begin()->first;
    while (!timers_.empty() && timers_.begin()->first == now_) wake(*timers_.begin()->second);
    return;
  }
  // A host that only asks whether the device is done may yet write the word that a loop polls.
  constexpr u64 steps_for_host = 1 << 20;
  if (spinners.outcome() != spinner_test::verdict::open && !std::exchange(host_had_its_chance_, true)) {
    idle_steps_ = steps_for_host;
    return;
  }
  report_deadlock();
}

void scheduler::report_deadlock() {
  constexpr std::size_t most_lines = 8;
  u64 unstarted = 0;
  for (const auto& grid : launches_) unstarted += grid->blocks - grid->started;
  std::string text = "deadlock: none of the " + std::to_string(blocks_.size()) + " resident blocks can go on";
  if (unstarted != 0) text += ", and " + std::to_string(unstarted) + " more cannot start until one ends";
  for (std::size_t i = 0; i < blocks_.size() && i < most_lines; ++i) text += describe_block(*blocks_[i]);
  if (spinners.outcome() == spinner_test::verdict::out_of_steps) {
    text = "probable " + text + "\n  the loops read nothing new in " + std::to_string(spinners.bound()) +
           " steps, but their state still changes; if one ends by itself, raise INTERBLOCK_SIM_STEPS";
  }
  add_finding({finding::type::deadlock, {}, {}, text});
  looker_ = nullptr;
  abandon_launches();
}

}  // namespace interblock::sim::detail
