// How the device tells the host, and the launch's other blocks, that something went wrong.
#pragma once

#include <interblock/core/entry_word.cuh>
#include <interblock/core/groups.cuh>

namespace interblock::detail {

/// What the library keeps in each block's static shared memory. `enter` fills it.
struct alignas(16) block_state {
  u64 epoch;
  u32 rank;  // `nobody` if the block was refused
  u32 bank;
  u32 logged;    // a bit for each warp that has logged a fault
  u32 scratch;   // one thread's word for the whole block
  u32 zero;      // for platform::pinned
  u32 beats[3];  // when the block last showed an object's progress
  u64 ticket;    // 1 more than the last that the whole block drew, or 0
};

INTERBLOCK_DEVICE block_state& this_block() {
  __shared__ block_state state;
  return state;
}

struct fault_site {
  fault_kind kind;
  u32 object;
  u64 element;
  u64 wanted = 0;
  u64 seen = 0;
  u32 task = nobody;      // the task that the block is running
  u32 expected = nobody;  // who should have acted, in the object's own terms
  awaiting awaits = awaiting::epoch;
  misuse reason = {};
};

/// Gives the other waiters `linger` nanoseconds to add their records, and traps.
[[noreturn]] INTERBLOCK_COLD void trap_after(u64 linger) {
  __threadfence_system();  // a trap does not wait for writes on their way
  constexpr u32 nap = 1'000'000;
  platform::stopwatch watch;
  for (u64 slept = 0; slept < linger;) slept += watch.rest(nap, nap);
  platform::trap();
}

INTERBLOCK_DEVICE void log_fault(const launch_view& launch, const fault_site& site, u64 flags) {
  const workspace_view& workspace = launch.workspace;
  const u32 slot = platform::fetch_add_relaxed(&workspace.head().faults, 1);  // relaxed: it only hands out records
  if (slot >= fault_log::capacity) return;
  log_record& record = workspace.log->records[slot];
  // Pinned again, or the shift below would be done ahead of the caller's loops, and hold a register.
  const u32 thread = platform::pinned(launch.thread, this_block().zero);
  platform::store_for_host(&record.who, this_block().rank | u64{block_in_grid()} << 32);
  platform::store_for_host(&record.element, site.element);
  platform::store_for_host(&record.wanted, site.wanted);
  platform::store_for_host(&record.seen, site.seen);
  platform::store_for_host(&record.parties, site.task | u64{site.expected} << 32);
  platform::store_for_host(&record.ticket, this_block().ticket);
  platform::fence_release_for_host();  // edge "logged": publishes the record to the host's read_log()
  platform::store_for_host(&record.what, static_cast<u32>(site.kind) | site.object << 8 | thread << 16 |
                                             u64{static_cast<u8>(site.awaits)} << 32 | flags |
                                             u64{static_cast<u8>(site.reason)} << 48);
}

/// Logs a fault and raises the alarm. Of the threads of a whole-block group only the first to call leaves a record, and
/// of smaller groups the first of each warp.
template <class Group>
INTERBLOCK_DEVICE void raise(const Group& group, const fault_site& site, u64 flags = 0) {
  const workspace_view& workspace = access::view(group).workspace;
  const u32 mine = is_block<Group> ? ~0U : 1U << (thread_in_block() / warp_threads);
  if ((platform::fetch_or_shared(&this_block().logged, mine) & mine) == mine) return;
  log_fault(access::view(group), site, flags | (is_block<Group> ? 0 : log_record::part_of_block));
  platform::or_relaxed(&workspace.head().entry, entry_word::fault_bit);  // relaxed: it carries no data
  if (workspace.action == on_fault::trap) trap_after(2 * workspace.limit / looks_per_limit);
}

/// Relaxed: the count of faults carries no data.
INTERBLOCK_DEVICE bool alarm_is_raised(const workspace_view& workspace) {
  return platform::load_relaxed(&workspace.head().faults) != 0;
}

[[noreturn]] INTERBLOCK_DEVICE void end_thread(void (*farewell)()) {
  if (farewell != nullptr) farewell();
  platform::exit_thread();
}

[[noreturn]] INTERBLOCK_DEVICE void abandon(const block_group& block, const fault_site& site, u64 flags = 0) {
  raise(block, site, flags);
  end_thread(access::view(block).farewell);
}

template <class Group>
INTERBLOCK_DEVICE void require_threads(const Group& block, u32 threads) {
  if (!platform::checks_use || threads <= threads_in_block()) return;
  abandon(block, {fault_kind::missing_warps, 0, 0, threads, threads_in_block()});  // their barrier would never fill
}

/// The `seen` of `misuse::threads_are_missing`.
INTERBLOCK_DEVICE u64 head_count(u32 size, u32 present) { return u64{size} << 32 | present; }

/// The library takes the end of dynamic shared memory, and leaves the start to the kernel.
INTERBLOCK_DEVICE u8* last_shared_bytes(u32 bytes) {
  return platform::dynamic_shared() + ((platform::dynamic_shared_bytes() - bytes) & ~u32{sizeof(u128) - 1});
}

INTERBLOCK_DEVICE void require_shared(const block_group& block, u32 object, u32 bytes) {
  const u32 available = platform::dynamic_shared_bytes();
  if (available < bytes) abandon(block, {fault_kind::too_little_shared, object, 0, bytes, available});
}

/// Whether `index` is inside the object; logs a fault if not. Checked unless NDEBUG is defined, and always on the
/// simulator.
template <class Group>
INTERBLOCK_DEVICE bool in_range(const Group& group, const placement& object, usize index) {
  if (!platform::checks_use) return true;
  const bool placed = object.kept < access::view(group).workspace.banks;
  if (placed && index < object.count) return true;
  raise(group, {placed ? fault_kind::out_of_range : fault_kind::foreign_workspace, object.object, index, object.count});
  return false;
}

}  // namespace interblock::detail
