#include "scheduler.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "collectives.hpp"
#include "modules.hpp"

namespace interblock::sim::detail {
namespace {

coordinates position;
thread* resumed = nullptr;

uint3 unflatten(u64 number, dim3 shape) {
  return {static_cast<unsigned>(number % shape.x), static_cast<unsigned>(number / shape.x % shape.y),
          static_cast<unsigned>(number / shape.x / shape.y)};
}

void run_kernel() {
  thread& self = *resumed;
  running = &self;
  self.owner.grid->call.body();
  running = nullptr;
  scheduler::instance().exit(self);
}

template <class List, class Match>
void erase_where(List& list, Match match) {
  list.erase(std::remove_if(list.begin(), list.end(), match), list.end());
}

thread& running_or_abort() {
  if (running != nullptr) return *running;
  std::fputs("interblock::sim: device code was called from the host; start kernels with interblock::launch\n", stderr);
  std::abort();
}

}  // namespace

thread* running = nullptr;
const coordinates& here = position;

service::service() : caller(running_or_abort()) { running = nullptr; }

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
  options_ = chosen;
  engine_.seed(chosen.seed);
  now_ = launch_count_ = busy_steps_ = reported_ = 0;
  findings_.clear();
  free_sms_.resize(chosen.resident_blocks);
  std::iota(free_sms_.rbegin(), free_sms_.rend(), 0);
}

// Each launch gets a temperament of its own: some faults need blocks that start late, others threads that are cut off
// at every atomic operation, others one block that runs far ahead.
std::shared_ptr<launch> scheduler::start(kernel_call call) {
  auto grid = std::make_shared<launch>();
  grid->blocks = u64{call.grid.x} * call.grid.y * call.grid.z;
  grid->static_shared = module_of(call.kernel).thread_storage;
  grid->call = std::move(call);
  grid->number = ++launch_count_;
  switch (random(4)) {
    case 0:
      break;
    case 1:
      grid->first_block = grid->block_stride = grid->blocks - 1;
      break;
    default:
      grid->first_block = random(grid->blocks);
      grid->block_stride = 1 + random(grid->blocks);
      while (std::gcd(grid->block_stride, grid->blocks) != 1) ++grid->block_stride;
  }
  start_weight_ = 1U << (4 * random(4));
  preempt_one_in_ = 1U << (2 * random(3));
  launches_.push_back(grid);
  if (checker != nullptr) checker->launch_started(*grid);
  return grid;
}

void scheduler::start_block(const std::shared_ptr<launch>& grid) {
  const kernel_call& call = grid->call;
  const u64 number = (grid->first_block + grid->started++ * grid->block_stride) % grid->blocks;
  block& added = *blocks_.emplace_back(std::make_unique<block>(grid, number, free_sms_.back()));
  free_sms_.pop_back();
  added.index = unflatten(number, call.grid);
  added.weight = 1U << (4 * random(3));
  added.alive = call.block.x * call.block.y * call.block.z;
  added.warps.resize((added.alive + 31) / 32);
  constexpr u64 rubbish = 0xCDCD'CDCD'CDCD'CDCD;
  added.dynamic_shared.assign((call.shared_bytes + sizeof(bits) - 1) / sizeof(bits), {rubbish, rubbish});
  for (u32 i = 0; i < added.alive; ++i) {
    thread& member = added.threads.emplace_back(added, i, run_kernel);
    member.index = unflatten(i, call.block);
    added.ready.push_back(&member);
    added.warps[i / 32].alive |= 1U << (i % 32);
  }
  if (checker != nullptr) checker->block_started(added);
}

void scheduler::step() {
  // A cooperative grid starts only when all of it fits, and then has those SMs to itself.
  u64 unclaimed = free_sms_.size();
  for (const auto& grid : launches_)
    unclaimed -= grid->call.cooperative && grid->started != 0 ? grid->blocks - grid->started : 0;
  const auto has_unstarted = [&](const auto& grid) {
    const u64 needed = !grid->call.cooperative ? 1 : grid->started == 0 ? grid->blocks : 0;
    return grid->started < grid->blocks && unclaimed >= needed;
  };
  u64 total = 0;
  for (const auto& grid : launches_) total += has_unstarted(grid) ? start_weight_ : 0;
  for (const auto& resident : blocks_) total += resident->ready.empty() ? 0 : resident->weight;
  constexpr u64 steps_per_sleeper = 1 << 14;
  busy_steps_ = total == 0 ? 0 : busy_steps_ + 1;
  if (total == 0) return resolve_standstill();
  if (busy_steps_ % steps_per_sleeper == 0) return wake_a_sleeper();

  u64 pick = random(total);
  for (const auto& grid : launches_) {
    if (!has_unstarted(grid)) continue;
    if (pick < start_weight_) return start_block(grid);
    pick -= start_weight_;
  }
  for (const auto& resident : blocks_) {
    if (resident->ready.empty()) continue;
    if (pick < resident->weight) return give_turn(*resident);
    pick -= resident->weight;
  }
}

void scheduler::give_turn(block& chosen) {
  constexpr u64 longest_turn = 256;
  switch_to(&chosen);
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

void scheduler::remove_block(block& gone) {
  if (resident_ == &gone) switch_to(nullptr);
  for (thread& member : gone.threads) unwatch(member);
  if (checker != nullptr) checker->block_ended(gone);
  free_sms_.push_back(gone.sm);
  const std::shared_ptr<launch> grid = gone.grid;
  erase_where(blocks_, [&](const auto& resident) { return resident.get() == &gone; });
  if (++grid->ended != grid->blocks) return;
  erase_where(launches_, [&](const auto& other) { return other == grid; });
  if (checker != nullptr) checker->launch_ended(*grid);
}

void scheduler::abandon_launches() {
  for (const auto& grid : launches_) grid->blocks = grid->started;
  while (!blocks_.empty()) remove_block(*blocks_.back());
  for (const auto& grid : std::exchange(launches_, {})) {
    if (checker != nullptr) checker->launch_ended(*grid);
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
  sleeper.state = thread::status::ready;
  sleeper.owner.ready.push_back(&sleeper);
}

void scheduler::exit(thread& caller) {
  caller.state = thread::status::exited;
  leave_collectives(caller);
  caller.context.suspend();
  std::abort();  // an exited thread is never resumed
}

void scheduler::trap(thread& caller, const std::string& reason) {
  add_finding(
      {finding::type::trap,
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

// NOLINTBEGIN(readability-identifier-naming): CUDA's names
const uint3& threadIdx = interblock::sim::detail::position.thread;
const uint3& blockIdx = interblock::sim::detail::position.block;
const dim3& blockDim = interblock::sim::detail::position.block_shape;
const dim3& gridDim = interblock::sim::detail::position.grid_shape;
// NOLINTEND(readability-identifier-naming)
