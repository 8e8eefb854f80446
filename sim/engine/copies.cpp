#include "copies.hpp"

#include <cstring>

#include "clusters.hpp"
#include "mbarriers.hpp"
#include "race_checker.hpp"
#include "scheduler.hpp"

namespace interblock::sim::detail {
namespace {

copy_groups& groups_of(thread& self, bool are_bulk) { return are_bulk ? self.bulk_copies : self.copies; }

void move_data(const copy& wanted) {
  if (wanted.bytes != 0) std::memmove(wanted.to, wanted.from, wanted.bytes);
  std::memset(static_cast<char*>(wanted.to) + wanted.bytes, 0, wanted.zeros);
}

void check(race_checker& checker, thread& self, const copy& wanted, u32 reads, u32 writes, const void* code) {
  if (wanted.bytes != 0) checker.copy_access(self, wanted.from, wanted.bytes, false, wanted.is_bulk, reads, code);
  checker.copy_access(self, wanted.to, wanted.bytes + wanted.zeros, true, wanted.is_bulk, writes, code);
}

}  // namespace

void start_copy(thread& self, const copy& wanted, const void* code) {
  if (race_checker* checker = scheduler::instance().checker) {
    copy_groups& groups = groups_of(self, wanted.is_bulk);
    if (groups.reads == 0)
      groups.reads = checker->model.new_component(), groups.writes = checker->model.new_component();
    groups.latest = checker->model.start_copy();
    check(*checker, self, wanted, groups.reads, groups.writes, code);
  }
  move_data(wanted);
}

void commit_copies(thread& self, bool are_bulk) {
  copy_groups& groups = groups_of(self, are_bulk);
  groups.committed.push_back(groups.latest);
}

void wait_for_copies(thread& self, bool are_bulk, std::size_t pending, bool only_reads) {
  copy_groups& groups = groups_of(self, are_bulk);
  if (groups.committed.size() <= pending) return;
  const auto end = groups.committed.end() - static_cast<std::ptrdiff_t>(pending);
  if (race_checker* checker = scheduler::instance().checker) {
    checker->model.complete_copies(id_of(self), groups.reads, end[-1]);
    if (!only_reads) checker->model.complete_copies(id_of(self), groups.writes, end[-1]);
  }
  if (!only_reads) groups.committed.erase(groups.committed.begin(), end);
}

void start_copy_for(thread& self, const copy& wanted, void* mbarrier, const void* code) {
  scheduler& device = scheduler::instance();
  if (rank_holding_or_trap(self, wanted.to) != rank_holding_or_trap(self, mbarrier))
    device.trap(self, "made a bulk copy to one block, with an mbarrier of another");
  const block& target = *shared_memory_owner(self, mbarrier, nullptr);
  if (device.checker != nullptr) {
    const u32 component = device.checker->model.component_of(target.slot, reinterpret_cast<std::uintptr_t>(mbarrier));
    check(*device.checker, self, wanted, component, component, code);
  }
  move_data(wanted);
  count_bytes(self, mbarrier, wanted.bytes);
}

void await_copies_at(thread& self, void* mbarrier) {
  race_checker* checker = scheduler::instance().checker;
  if (checker == nullptr) return;
  for (const u32 component : {self.copies.reads, self.copies.writes})
    checker->model.await_at(self.owner.slot, reinterpret_cast<std::uintptr_t>(mbarrier), component, self.copies.latest);
}

void start_copy_group(void* to, const void* from, std::size_t bytes, bool is_bulk) {
  const engine_call call;
  start_copy(call.caller, {to, from, bytes, 0, is_bulk}, __builtin_return_address(0));
  commit_copies(call.caller, is_bulk);
}

void complete_copy_groups(bool are_bulk, std::size_t pending) {
  wait_for_copies(engine_call{}.caller, are_bulk, pending, false);
}

void start_bulk_load(void* to, const void* from, std::size_t bytes, void* mbarrier) {
  start_copy_for(engine_call{}.caller, {to, from, bytes, 0, /*is_bulk=*/true}, mbarrier, __builtin_return_address(0));
}

void bulk_copy(void* to, const void* from, std::size_t bytes) {
  const engine_call call;
  start_copy(call.caller, {to, from, bytes, 0, /*is_bulk=*/true}, __builtin_return_address(0));
  commit_copies(call.caller, true);
  wait_for_copies(call.caller, true, 0, false);
}

}  // namespace interblock::sim::detail
