// How a thread tells the host, and the launch's other blocks, that something went wrong.
#pragma once

#include <interblock/core/groups.cuh>

namespace interblock::detail {

/// Gives the other waiters `linger` nanoseconds to add their entries to the log, and traps. The first thread to get
/// that far has CUDA print a line, for a program that ends before the host can print the report. The others trap much
/// later, in case the first never does.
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
  const u64 what = platform::load_relaxed<scope::system>(&log->entries[0].what);
  const u32 object = what >> 8 & 0xFF;
  platform::trap_and_print(log->names[what != 0 && object < most_objects ? object : most_objects],
                           static_cast<fault_kind>(what & 0xFF) == fault_kind::stalled
                               ? "a wait gave up; check(stream) has the report"
                               : "a launch broke a rule of the library; check(stream) has the report");
}

INTERBLOCK_DEVICE void write_entry(log_entry& entry, u32 thread, const fault_site& site, u64 flags) {
  const auto write = [](u64& word, u64 value) { platform::store_relaxed<scope::system>(&word, value); };
  write(entry.who, this_block().rank | u64{block_in_grid()} << 32);
  write(entry.element, site.element);
  write(entry.wanted, site.wanted);
  write(entry.seen, site.seen);
  write(entry.parties, site.task | u64{site.expected} << 32);
  write(entry.ticket, this_block().ticket);
  platform::fence_release<scope::system>();  // edge "logged": publishes the entry to the host's read_log()
  // Without in_register the thread's number would be shifted ahead of the caller's loops, and hold a register.
  write(entry.what, static_cast<u32>(site.kind) | site.object << 8 |
                        platform::in_register(thread, this_block().zero) << 16 | u64{site.code.value} << 32 | flags);
}

/// Adds an entry to the log, which also sets the abort flag. Relaxed: the count only hands out entries.
INTERBLOCK_DEVICE void log_fault(const launch_view& launch, const fault_site& site, u64 flags) {
  const u32 slot = platform::fetch_add_relaxed(&launch.workspace.head().faults, 1);
  if (slot < fault_log::capacity) write_entry(launch.workspace.log->entries[slot], launch.thread, site, flags);
  if (launch.tell_peers != nullptr && slot == 0) launch.tell_peers();
}

/// Whether the abort flag is set. Relaxed: it carries no data.
INTERBLOCK_DEVICE bool is_aborted(const workspace_view& workspace) {
  return platform::load_relaxed(&workspace.head().faults) != 0;
}

template <class Group>
inline constexpr u64 flags_for = is_block<Group> ? 0 : log_entry::part_of_block;

struct nothing_more {
  INTERBLOCK_DEVICE void operator()() const {}
};

/// Fails the launch. Of the threads of a whole-block group only the first to call leaves an entry in the log, and of
/// smaller groups the first of each warp. If that thread is to trap, it first calls `log_more`.
template <class Group, class LogMore = nothing_more>
INTERBLOCK_DEVICE void raise(const Group& group, const fault_site& site, u64 flags = 0, LogMore log_more = {}) {
  const workspace_view& workspace = access::view(group).workspace;
  const u32 mine = is_block<Group> ? ~0U : warp_bit(access::view(group).thread);
  if ((platform::fetch_or_shared(&this_block().logged, mine) & mine) == mine) return;
  log_fault(access::view(group), site, flags | flags_for<Group>);
  platform::or_relaxed(&workspace.head().entry, entry_word::fault_bit);  // relaxed: it carries no data
  if (!workspace.traps) return;
  log_more();
  // A misuse is the whole explanation, but a wait that gave up is understood only beside the others.
  trap_after(workspace.log, site.kind == fault_kind::stalled ? 2 * workspace.look_interval : 0);
}

/// Returns `holds`, and fails the launch with `site` if it is false.
template <class Group>
[[nodiscard]] INTERBLOCK_DEVICE bool require(const Group& group, bool holds, const fault_site& site) {
  if (INTERBLOCK_UNLIKELY(!holds)) raise(group, site);
  return holds;
}

[[noreturn]] INTERBLOCK_DEVICE void end_thread(const entry_kind& entered) {
  if (entered.exit_hook != nullptr) entered.exit_hook();
  platform::exit_thread();
}

/// Fails the launch, and ends the calling thread.
[[noreturn]] INTERBLOCK_DEVICE void abandon(const block_group& block, const fault_site& site, u64 flags = 0) {
  raise(block, site, flags);
  end_thread(access::view(block));
}

template <class Group>
INTERBLOCK_DEVICE void require_threads(const Group& block, u32 threads) {
  // The barrier of a group that reaches past the end of the block would never fill.
  if (threads > threads_in_block())
    abandon(block, {fault_kind::missing_warps, {}, no_object, 0, threads, threads_in_block()});
}

/// A barrier of the group. Its threads share the work of a call, so if some have returned, the others end here.
template <class Group>
INTERBLOCK_DEVICE void require_whole(const Group& group) {
  const int present = count_votes(group, true);
  if (INTERBLOCK_LIKELY(present == group.size())) return;
  if (!is_aborted(access::view(group).workspace)) {  // threads also end when their wait gives up, which is no misuse
    raise(group,
          {fault_kind::partial_group, {}, no_object, 0, static_cast<u64>(group.size()), static_cast<u64>(present)});
  }
  end_thread(access::view(group));
}

/// For a call in which the threads of a group copy from or to an `address` together. They end here if it lies in
/// local memory, where each has a copy of its own. The simulator also checks that all give the same address and
/// `others`, which is a hash of further arguments.
template <class Group>
INTERBLOCK_DEVICE void require_common(const Group& group, const void* address, u64 others = 0) {
  if (group.size() == 1) return;
  if (INTERBLOCK_UNLIKELY(platform::is_local(address))) {
    raise(group, {fault_kind::partial_group, {}, no_object, 0, static_cast<u64>(group.size()), 0});
    end_thread(access::view(group));
  }
  platform::note_group_arguments(access::view(group).thread - group.thread_rank(), group.size(),
                                 hash_step(others, reinterpret_cast<usize>(address)));
}

/// As `group.any(failed)` and `require_whole` together, with a single barrier unless a thread has failed.
template <class Group>
INTERBLOCK_DEVICE bool any_failed(const Group& group, bool failed) {
  if (INTERBLOCK_LIKELY(count_votes(group, !failed) == group.size())) return false;
  require_whole(group);
  return true;
}

}  // namespace interblock::detail
