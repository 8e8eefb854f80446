// How the device tells the host, and the launch's other blocks, that something went wrong.
#pragma once

#include <interblock/core/groups.cuh>

namespace interblock::detail {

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

/// Gives the other waiters `linger` nanoseconds to add their records, and traps. The first to get that far has CUDA
/// print a line, for a program that ends before the host can print the report. The others only back it up.
[[noreturn]] INTERBLOCK_COLD void trap_after(fault_log* log, u32 linger) {
  constexpr u32 time_to_log = 1'000'000;
  constexpr u32 time_to_print = 1'000'000'000;
  const auto sleep_for = [](u32 nanoseconds) {
    platform::stopwatch watch;
    for (u32 slept = 0; slept < nanoseconds;) slept += watch.rest(nanoseconds - slept, nanoseconds);
  };
  __threadfence_system();  // a trap does not wait for writes on their way
  const bool is_first = platform::compare_exchange_relaxed(&log->is_trapping, 0, 1) == 0;
  sleep_for(linger + (is_first ? time_to_log : time_to_print));
  if (!is_first) platform::trap();
  const u64 what = platform::load_relaxed<scope::system>(&log->records[0].what);
  const u32 object = what >> 8 & 0xFF;
  platform::trap_and_print(log->names[what != 0 && object < layout::max_objects ? object : layout::max_objects],
                           static_cast<fault_kind>(what & 0xFF) == fault_kind::stalled
                               ? "a wait gave up; check(stream) has the report"
                               : "a launch broke a rule of the library; check(stream) has the report");
}

INTERBLOCK_DEVICE void write_record(log_record& record, u32 thread, const fault_site& site, u64 flags) {
  platform::store_relaxed<scope::system>(&record.who, this_block().rank | u64{block_in_grid()} << 32);
  platform::store_relaxed<scope::system>(&record.element, site.element);
  platform::store_relaxed<scope::system>(&record.wanted, site.wanted);
  platform::store_relaxed<scope::system>(&record.seen, site.seen);
  platform::store_relaxed<scope::system>(&record.parties, site.task | u64{site.expected} << 32);
  platform::store_relaxed<scope::system>(&record.ticket, this_block().ticket);
  platform::fence_release<scope::system>();  // edge "logged": publishes the record to the host's read_log()
  // Pinned again, or the shift would be done ahead of the caller's loops, and hold a register.
  platform::store_relaxed<scope::system>(&record.what, static_cast<u32>(site.kind) | site.object << 8 |
                                                           platform::in_register(thread, this_block().zero) << 16 |
                                                           u64{static_cast<u8>(site.awaits)} << 32 | flags |
                                                           u64{static_cast<u8>(site.reason)} << 48);
}

INTERBLOCK_DEVICE void log_fault(const launch_view& launch, const fault_site& site, u64 flags) {
  const workspace_view& workspace = launch.workspace;
  const u32 slot = platform::fetch_add_relaxed(&workspace.head().faults, 1);  // relaxed: it only hands out records
  if (slot < fault_log::capacity) write_record(workspace.log->records[slot], launch.thread, site, flags);
}

/// Describes a long wait by the group that starts at `first_thread`. Returns 1 more than the notice's place, or
/// 0 if that is taken. Relaxed: the claim only keeps two writers apart, and each of their stores is atomic.
INTERBLOCK_DEVICE u32 log_notice(const launch_view& launch, const fault_site& site, u32 first_thread, u64 flags) {
  constexpr u32 warp_spacing = 1237;
  const u32 slot = site.object == host_channel_object
                       ? fault_log::block_notices + static_cast<u32>(site.element) % fault_log::host_notices
                       : (this_block().rank + first_thread / warp_threads * warp_spacing) % fault_log::block_notices;
  log_record& notice = launch.workspace.log->notices[slot];
  if (platform::fetch_or_relaxed(&notice.is_claimed, 1) != 0) return 0;
  write_record(notice, launch.thread, site, flags);
  return slot + 1;
}

/// The host passes over a notice until its wait has outlasted the limit.
INTERBLOCK_DEVICE void show_notice(const workspace_view& workspace, u32 posted) {
  if (posted != 0) platform::or_relaxed(&workspace.log->notices[posted - 1].what, log_record::timed_out);
}

/// For a wait for the host: whether no block has had anything else to do for the limit.
INTERBLOCK_DEVICE void show_idleness(const workspace_view& workspace, u32 posted, bool is_idle) {
  if (posted != 0)
    platform::store_relaxed<scope::system>(&workspace.log->is_idle[posted - 1 - fault_log::block_notices], is_idle);
}

INTERBLOCK_DEVICE void withdraw_notice(const workspace_view& workspace, u32 posted) {
  if (posted == 0) return;
  log_record& notice = workspace.log->notices[posted - 1];
  platform::store_relaxed<scope::system>(&notice.what, 0);
  platform::store_relaxed(&notice.is_claimed, 0);
}

template <class Group>
inline constexpr u64 flags_for = is_block<Group> ? 0 : log_record::part_of_block;

struct nothing_more {
  INTERBLOCK_DEVICE void operator()() const {}
};

/// Logs a fault and raises the alarm. Of the threads of a whole-block group only the first to call leaves a record, and
/// of smaller groups the first of each warp. If that thread is to trap, it first calls `log_more`.
template <class Group, class LogMore = nothing_more>
INTERBLOCK_DEVICE void raise(const Group& group, const fault_site& site, u64 flags = 0, LogMore log_more = {}) {
  const workspace_view& workspace = access::view(group).workspace;
  const u32 mine = is_block<Group> ? ~0U : warp_bit(access::view(group).thread);
  if ((platform::fetch_or_shared(&this_block().logged, mine) & mine) == mine) return;
  log_fault(access::view(group), site, flags | flags_for<Group>);
  platform::or_relaxed(&workspace.head().entry, entry_word::fault_bit);  // relaxed: it carries no data
  if (workspace.action != on_fault::trap) return;
  log_more();
  // A misuse is the whole explanation, but a wait that gave up is understood only beside the others.
  trap_after(workspace.log, site.kind == fault_kind::stalled ? 2 * workspace.look_interval : 0);
}

/// Relaxed: the count of faults carries no data.
INTERBLOCK_DEVICE bool is_aborted(const workspace_view& workspace) {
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
  if (threads <= threads_in_block()) return;
  abandon(block, {fault_kind::missing_warps, 0, 0, threads, threads_in_block()});  // their barrier would never fill
}

/// A barrier of the group. Its threads share the work of a call, so if some have returned, the others end here.
template <class Group>
INTERBLOCK_DEVICE void require_whole(const Group& group) {
  const int present = count_votes(group, true);
  if (INTERBLOCK_LIKELY(present == group.size())) return;
  // Threads also end when their wait gives up.
  if (!is_aborted(access::view(group).workspace)) {
    raise(group, {fault_kind::partial_group, 0, 0, static_cast<u64>(group.size()), static_cast<u64>(present)});
  }
  end_thread(access::view(group).farewell);
}

/// As `group.any(failed)` and `require_whole` together, with a single barrier unless a thread has failed.
template <class Group>
INTERBLOCK_DEVICE bool any_failed(const Group& group, bool failed) {
  if (INTERBLOCK_LIKELY(count_votes(group, !failed) == group.size())) return false;
  require_whole(group);
  return true;
}

/// The library takes the end of dynamic shared memory, and leaves the start to the kernel.
INTERBLOCK_DEVICE u8* last_shared_bytes(u32 bytes) {
  return platform::dynamic_shared() + ((platform::dynamic_shared_bytes() - bytes) & ~u32{sizeof(u128) - 1});
}

INTERBLOCK_DEVICE void require_shared(const block_group& block, u32 object, u32 bytes) {
  const u32 available = platform::dynamic_shared_bytes();
  if (available < bytes) abandon(block, {fault_kind::too_little_shared, object, 0, bytes, available});
}

/// Whether the object is one of this workspace's, and `index` is inside it. Logs a fault if not.
template <class Group>
INTERBLOCK_DEVICE bool in_range(const Group& group, const placement& object, usize index) {
  // The first part depends only on the kernel's arguments, which leaves one comparison for each call.
  const bool is_own = access::view(group).workspace.objects.contain(object);
  if (INTERBLOCK_LIKELY(index < (is_own ? object.count : 0))) return true;
  raise(group, {is_own ? fault_kind::out_of_range : fault_kind::foreign_workspace, object.object, index, object.count});
  return false;
}

}  // namespace interblock::detail
