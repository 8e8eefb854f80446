#include "scheduler.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "clusters.hpp"
#include "collectives.hpp"
#include "race_checker.hpp"

namespace interblock::sim::detail {
namespace {

thread* resumed = nullptr;

template <class List, class Match>
void erase_where(List& list, Match match) {
  list.erase(std::remove_if(list.begin(), list.end(), match), list.end());
}

thread& running_or_abort() {
  if (running != nullptr) return *running;
  std::fputs("interblock::sim: device code was called from the host; a kernel must be launched, not called\n", stderr);
  std::abort();
}

}  // namespace

thread* running = nullptr;
coordinates position;

void run_kernel() {
  thread& self = *resumed;
  running = &self;
  self.owner.grid->call.body();
  running = nullptr;
  scheduler::instance().exit(self);
}

service::service() : caller(running_or_abort()) {
  running = nullptr;
  caller.context.note_call(this);
}

std::optional<u64> environment_number(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr || *text == 0) return std::nullopt;
  char* end = nullptr;
  const u64 value = std::strtoull(text, &end, 10);
  if (*end != 0 || *text == '-')
    throw std::invalid_argument(std::string{name} + " is \"" + text + "\", not a whole number");
  return value;
}

scheduler& scheduler::instance() {
  static auto* const device = new scheduler;  // never destroyed: static objects may launch until the very end
  return *device;
}

scheduler::scheduler() {
  const options defaults;
  const u64 blocks = environment_number("INTERBLOCK_SIM_BLOCKS").value_or(defaults.resident_blocks);
  configure({static_cast<int>(std::min<u64>(blocks, 1 << 30)),
             environment_number("INTERBLOCK_SIM_SEED").value_or(defaults.seed)});
}

void scheduler::configure(const options& chosen) {
  constexpr int most_blocks = 4096;
  if (chosen.resident_blocks < 1 || chosen.resident_blocks > most_blocks) {
    throw std::invalid_argument("a simulator with " + std::to_string(chosen.resident_blocks) +
                                " resident blocks, but it can have from 1 to " + std::to_string(most_blocks));
  }
  constexpr int most_per_sm = 32;
  if (chosen.blocks_per_sm < 1 || chosen.blocks_per_sm > most_per_sm ||
      chosen.resident_blocks % chosen.blocks_per_sm != 0) {
    throw std::invalid_argument("a simulator with " + std::to_string(chosen.blocks_per_sm) +
                                " blocks on an SM, but that must be from 1 to 32, and divide the " +
                                std::to_string(chosen.resident_blocks) + " resident blocks");
  }
  const u64 bound = environment_number("INTERBLOCK_SIM_STEPS").value_or(spinner_test::default_bound);
  if (bound == 0) throw std::invalid_argument("INTERBLOCK_SIM_STEPS is 0, but a loop needs at least 1 step");
  spinners = spinner_test{bound};
  options_ = chosen;
  engine_.seed(chosen.seed);
  now_ = launch_count_ = steps_ = idle_steps_ = busy_steps_ = reported_ = 0;
  findings_.clear();
  free_slots_.resize(chosen.resident_blocks);
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

void scheduler::step() {
  if (idle_steps_ != 0) {
    --idle_steps_;
    return;
  }
  constexpr u64 steps_per_short_run = 1 << 14;
  if (++steps_ % steps_per_short_run == 0) spinners.give_short_run(blocks_);
  const u64 for_parcels = parcels_.empty() ? 0 : parcel_weight_;
  u64 total = for_parcels;
  for (const auto& grid : launches_) total += can_start_cluster(*grid) ? start_weight_ : 0;
  for (const auto& resident : blocks_) total += resident->ready.empty() ? 0 : resident->weight;
  constexpr u64 steps_per_sleeper = 1 << 14;
  busy_steps_ = total == 0 ? 0 : busy_steps_ + 1;
  if (total == 0) return resolve_standstill();
  host_had_its_chance_ = false;
  if (busy_steps_ % steps_per_sleeper == 0) return wake_a_sleeper();

  u64 pick = random(total);
  if (pick < for_parcels) return deliver_some();
  pick -= for_parcels;
  for (const auto& grid : launches_) {
    if (!can_start_cluster(*grid)) continue;
    if (pick < start_weight_) return start_cluster(grid);
    pick -= start_weight_;
  }
  for (const auto& resident : blocks_) {
    if (resident->ready.empty()) continue;
    if (pick < resident->weight) return give_turn(*resident);
    pick -= resident->weight;
  }
}

void scheduler::deliver_some() {
  for (u64 left = 1 + random(parcels_.size()); left != 0; --left) {
    std::swap(parcels_[random(parcels_.size())], parcels_.back());
    deliver(parcels_.back());
    parcels_.pop_back();
  }
}

void scheduler::give_turn(block& chosen) {
  constexpr u64 longest_turn = 256;
  switch_to(&chosen);
  chosen.has_run = true;
  position = {{}, chosen.index, chosen.grid->call.block, chosen.grid->call.grid};
  turn_over_ = false;
  // One draw orders a whole turn: a draw for each switch would take as long as the switch.
  u64 dice = engine_();
  for (u64 left = 1 + random(longest_turn); left != 0 && !chosen.ready.empty() && !turn_over_; --left) {
    dice = dice * 6364136223846793005ULL + 1442695040888963407ULL;
    std::swap(chosen.ready[(dice >> 32) * chosen.ready.size() >> 32], chosen.ready.back());
    thread& next = *chosen.ready.back();
    chosen.ready.pop_back();
    position.thread = next.index;
    resumed = &next;
    next.context.resume();
  }
  if (std::exchange(trapped_, false)) return abandon_launches();
  if (chosen.alive == 0) remove_block(chosen);
}

void scheduler::switch_to(block* next) {
  if (next == resident_) return;
  const auto save = [](span storage, std::vector<char>& to) {
    to.assign(storage.start, storage.start + storage.bytes);
  };
  const auto restore = [](span storage, const std::vector<char>& from) {
    std::copy(from.begin(), from.end(), storage.start);
  };
  const span before = resident_ != nullptr ? resident_->grid->static_shared : span{};
  const span after = next != nullptr ? next->grid->static_shared : span{};
  if (resident_ != nullptr) save(before, resident_->static_shared);
  if (before.start != after.start) {
    if (resident_ != nullptr) restore(before, host_storage_);
    save(after, host_storage_);
  }
  // A new block finds what its predecessor left, as on a GPU.
  if (next != nullptr && !next->static_shared.empty()) restore(after, next->static_shared);
  resident_ = next;
}

void scheduler::leave_blocks() {
  switch_to(nullptr);
  position = {};
  resumed = nullptr;
}

void scheduler::remove_block(block& gone) {
  if (resident_ == &gone) switch_to(nullptr);
  for (thread& member : gone.threads) unwatch(member);
  if (checker != nullptr) checker->model.end_block(gone.slot, gone.alive == 0);
  const std::size_t under_way = parcels_.size();
  erase_where(parcels_, [&](const parcel& sent) { return sent.target == &gone; });
  if (parcels_.size() != under_way) {
    add_finding({finding::type::absent_block,
                 {},
                 {},
                 "block " + std::to_string(gone.number) + " exited while an asynchronous store was on its way to it"});
  }
  gone.peers->members[gone.place] = nullptr;
  for (u32 i = gone.grid->width; i-- != 0;) free_slots_.push_back(gone.slot + i);
  const std::shared_ptr<launch> grid = gone.grid;
  erase_where(blocks_, [&](const auto& resident) { return resident.get() == &gone; });
  if (++grid->ended != grid->blocks) return;
  erase_where(launches_, [&](const auto& other) { return other == grid; });
  if (launches_.empty()) spinners.start_afresh();
  if (checker != nullptr) checker->end_launch(*grid);
}

void scheduler::abandon_launches() {
  parcels_.clear();
  for (const auto& grid : launches_) grid->blocks = grid->started;
  while (!blocks_.empty()) remove_block(*blocks_.back());
  for (const auto& grid : std::exchange(launches_, {})) {
    if (checker != nullptr) checker->end_launch(*grid);
  }
}

void scheduler::maybe_preempt(thread& caller) {
  if (random(preempt_one_in_) != 0) return;
  turn_over_ = random(4) == 0;
  caller.owner.ready.push_back(&caller);
  caller.context.suspend();
}

void scheduler::suspend(thread& caller, thread::status why) {
  caller.state = why;
  caller.context.suspend();
}

void scheduler::wake(thread& sleeper) {
  unwatch(sleeper);
  ++sleeper.owner.wakes;
  sleeper.state = thread::status::ready;
  sleeper.owner.ready.push_back(&sleeper);
}

void scheduler::exit(thread& caller) {
  caller.state = thread::status::exited;
  leave_collectives(caller);
  caller.context.suspend();
  std::abort();  // an exited thread is never resumed
}

void scheduler::trap(thread& caller, const std::string& reason, finding::type kind) {
  add_finding(
      {kind,
       {},
       {},
       "block " + std::to_string(caller.owner.number) + ", thread " + std::to_string(caller.number) + " " + reason});
  trapped_ = turn_over_ = true;
  suspend(caller, thread::status::exited);
  std::abort();  // its launch is abandoned
}

void scheduler::add_finding(finding found) {
  found.replay = options_;
  found.text += "\n  replay with INTERBLOCK_SIM_SEED=" + std::to_string(options_.seed) +
                " INTERBLOCK_SIM_BLOCKS=" + std::to_string(options_.resident_blocks);
  findings_.push_back(std::move(found));
}

std::string scheduler::take_unreported() {
  std::string text;
  for (; reported_ < findings_.size(); ++reported_) text += (text.empty() ? "" : "\n") + findings_[reported_].text;
  return text;
}

}  // namespace interblock::sim::detail
