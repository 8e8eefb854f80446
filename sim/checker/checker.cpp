#include "checker.hpp"

#include "clusters.hpp"
#include "runtime.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

using strength = access_record::strength;
constexpr std::size_t cell_bytes = shadow_memory::cell_bytes;

std::string describe(const access_record& access) {
  const char* verb = access.writes ? "write" : "read";
  if (access.asynchronous) return "asynchronous write";
  if (access.level == strength::plain) return verb;
  return std::string{access.level == strength::block ? "block-scope atomic " : "atomic "} + verb;
}

}  // namespace

checker& checker::instance() {
  static auto* const only = static_cast<checker*>(scheduler::instance().checker = new checker);  // never destroyed
  return *only;
}

void checker::launch_started(const launch& grid) {
  causes_.launch_started(grid);
  variables_[&grid] = module_of(grid.call.kernel).variables;
}

void checker::launch_ended(const launch& grid) {
  causes_.launch_ended(grid);
  variables_.erase(&grid);
  if (!variables_.empty()) return;
  // Everything so far happens before everything to come.
  causes_ = {};
  global_ = {};
  reported_sites_.clear();
  reported_lines_.clear();
}

void checker::block_started(const block& started) {
  causes_.block_started(started);
  if (residents_.size() <= started.slot) residents_.resize(started.slot + 1);
  residents_[started.slot] = {
      {}, std::vector<u32>(started.threads.size(), site_table::root), variables_.at(started.grid.get())};
}

/// A block's exit conflicts with every access that another block has made to its memory.
void checker::check_departure(const block& ended) {
  const thread& last = causes_.pool_knowledge(ended);
  std::optional<access_record> late;
  residents_[ended.slot].shared.for_each_record([&](const access_record& made) {
    const bool is_first = !late || made.by.time < late->by.time;
    if (is_first && made.by.block != causes_.serial(ended) && !made.precedes(causes_, last)) late = made;
  });
  if (!late || !reported_sites_.emplace(late->site, late->site).second) return;
  finding found{
      finding::type::absent_block,
      {},
      {},
      "block " + std::to_string(ended.number) + " may exit before another block has done with its shared memory"};
  found.accesses.push_back(describe_side(*late, found.text));
  scheduler::instance().add_finding(std::move(found));
}

void checker::block_ended(const block& ended) {
  if (ended.peers->members.size() > 1 && ended.alive == 0) check_departure(ended);
  causes_.block_ended(ended);
  residents_[ended.slot] = {};
}

void checker::entered_function(const thread& by, const void* return_address) {
  u32& stack = residents_[by.owner.slot].stacks[by.number];
  stack = sites_.extend(stack, return_address);
}

void checker::left_function(const thread& by) {
  u32& stack = residents_[by.owner.slot].stacks[by.number];
  stack = sites_.caller_of(stack);
}

std::string checker::locate(const thread& by, const void* code) {
  const auto [file, line] = sites_.locate(sites_.extend(residents_[by.owner.slot].stacks[by.number], code));
  return file + ":" + std::to_string(line);
}

bool checker::is_shared(const thread& by, const void* address) {
  return by.owner.grid->static_shared.holds(address) || by.owner.peers->holder(address);
}

bool checker::is_device_memory(const thread& by, const void* address) const {
  const span built_ins{reinterpret_cast<char*>(const_cast<coordinates*>(&here)), sizeof here};
  if (by.context.owns(address) || built_ins.holds(address)) return false;
  return is_shared(by, address) || residents_[by.owner.slot].variables.holds(address) || is_allocated(address);
}

shadow_memory& checker::shadow_for(thread& by, const void* address, const void* code) {
  const block* holder = by.owner.grid->static_shared.holds(address) ? &by.owner : reach(by, address, code);
  return holder != nullptr ? residents_[holder->slot].shared : global_;
}

void checker::record(thread& by, const void* address, std::size_t bytes, access_record access, const void* code) {
  shadow_memory& shadow = shadow_for(by, address, code);
  access.where = &shadow == &global_                            ? region::global
                 : &shadow == &residents_[by.owner.slot].shared ? region::own_shared
                                                                : region::shared;
  access.by = causes_.now(by);
  access.site = sites_.extend(residents_[by.owner.slot].stacks[by.number], code);
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  for (std::uintptr_t at = start; at < start + bytes; at += cell_bytes - at % cell_bytes) {
    access.bytes = byte_mask(at % cell_bytes, start + bytes - at);
    cell& place = shadow.at(at);
    if (const auto earlier = place.record(causes_, by, access)) report(*earlier, access, &shadow != &global_);
    if (access.writes && access.level == strength::plain) place.forget_histories(access.bytes);
  }
}

void checker::plain_access(thread& by, const void* address, std::size_t bytes, bool writes, const void* code) {
  if (is_device_memory(by, address)) record(by, address, bytes, {{}, 0, 0, writes, strength::plain, 0}, code);
}

void checker::stored_async(thread& by, const block& target, const void* address, std::size_t bytes,
                           const void* mbarrier, const void* code) {
  const u32 component = causes_.store_async(target, mbarrier);
  record(by, address, bytes, {{}, 0, 0, true, strength::plain, 0, {}, true, component}, code);
  record(by, mbarrier, sizeof(u64), {{}, 0, 0, true, strength::device, sizeof(u64), {}, true, component}, code);
}

// Shared memory is taken to be the caller's to fence.
void checker::bulk_access(thread& by, const void* address, std::size_t bytes, bool writes, const void* code) {
  const auto access = [&] { plain_access(by, address, bytes, writes, code); };
  is_shared(by, address) ? access() : causes_.through_proxy(by, access);
}

history& checker::record_atomic(thread& by, const atomic_access& access, bool writes) {
  const strength level = access.reach == scope::block ? strength::block : strength::device;
  const auto address = reinterpret_cast<std::uintptr_t>(access.address);
  shadow_memory& shadow = shadow_for(by, access.address, access.code);
  history& values = shadow.history_at(address, access.bytes);
  const u32 location = writes ? values.component(causes_) : 0;
  record(by, access.address, access.bytes,
         {{}, 0, 0, writes, level, static_cast<std::uint8_t>(access.bytes), {}, false, location}, access.code);
  if (!writes) return values;
  shadow.at(address).forget_histories(byte_mask(address % cell_bytes, access.bytes), &values);
  return shadow.history_at(address, access.bytes);  // it may have moved
}

bits checker::loaded(thread& by, const atomic_access& access, bits latest, bool may_be_stale) {
  if (!is_device_memory(by, access.address)) return latest;
  constexpr u64 longest_lag = 7;
  scheduler& device = scheduler::instance();
  const std::size_t lag = may_be_stale && device.random(2) == 0 ? 1 + device.random(longest_lag) : 0;
  return record_atomic(by, access, false)
      .read(causes_, by, access, latest, lag, is_shared(by, access.address) ? region::shared : region::global);
}

void checker::stored(thread& by, const atomic_access& access, bits old, std::optional<modification::form> kind) {
  if (is_device_memory(by, access.address)) record_atomic(by, access, true).append(causes_, by, access, old, kind);
}

/// Also adds a line about it to `text`.
access checker::describe_side(const access_record& side, std::string& text) {
  const auto [file, line] = sites_.locate(side.site);
  access made{describe(side), causes_.block_index(side.by), static_cast<int>(side.by.thread), file, line};
  text += "\n  " + file + ":" + std::to_string(line) + ": " + made.what + " by block " + std::to_string(made.block) +
          ", thread " + std::to_string(made.thread);
  return made;
}

void checker::report(const access_record& earlier, const access_record& later, bool shared) {
  constexpr std::size_t most_reports = 8;  // while the device stays busy; more would be echoes of the first
  if (reported_lines_.size() == most_reports || !reported_sites_.emplace(earlier.site, later.site).second) return;
  if (!reported_lines_.insert({sites_.locate(earlier.site), sites_.locate(later.site)}).second) return;

  finding found;
  found.text = std::string{"data race in "} + (shared ? "shared" : "global") + " memory";
  if (!causes_.same_launch(earlier.by, later.by)) found.text += ", between two launches";
  found.accesses = {describe_side(earlier, found.text), describe_side(later, found.text)};
  if (earlier.level != strength::plain && later.level != strength::plain) {
    found.text += earlier.size != later.size ? "\n  atomic accesses to the same bytes must have the same size"
                                             : "\n  block scope does not reach another block";
  }
  scheduler::instance().add_finding(std::move(found));
}

}  // namespace interblock::sim::detail
