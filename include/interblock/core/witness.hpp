// Reads the fault log, and says in words what each record means.
#pragma once

#include <algorithm>
#include <functional>
#include <tuple>

#include <interblock/core/report.hpp>
#include <interblock/platform/host.hpp>

namespace interblock::detail {

/// A fault, and its place in the graph of who waits for whom.
struct witness {
  fault what;
  u32 expected = nobody;  // as the device logged it
  u32 actor = nobody;     // what cannot go on while this wait lasts: a rank, or a dataflow's strand
  u32 blocker = nobody;   // the actor that it waits for
  bool timed_out = false;
  bool part_of_block = false;
  bool further = false;
  bool late = false;
  awaiting awaits = {};
  team_fault reason = {};
  std::string awaited;  // in words, such as "element 5"
  std::string source;   // in words, such as "rank 5"
};

/// Restates a witness in the terms of the object's owner, who knows more than the log.
using interpreter = std::function<void(witness&)>;

/// What a wait was for, in words. Rounds are logged as their tags, which are 1 more.
inline std::string awaited_text(awaiting awaits, const fault& f) {
  std::string element = concat("element ", f.element);
  switch (awaits) {
    case awaiting::epoch:
      return concat(element, " (wanted epoch ", f.wanted, ", saw ", f.seen, ")");
    case awaiting::round:
      return concat(element, " (wanted round ", f.wanted - 1, ", saw ",
                    f.seen == 0 ? "none" : std::to_string(f.seen - 1),
                    f.seen > f.wanted ? ": it was overwritten)" : ")");
    case awaiting::count:
      return concat(element, " to count to ", f.wanted, " (saw ", f.seen, ")");
    case awaiting::turn:
      return concat("turn ", f.wanted, " of ", element,
                    static_cast<u32>(f.wanted - f.seen) >> 31 != 0
                        ? concat(" (it is over: turn ", f.seen, " is up)")
                        : concat(" (turn ", f.seen, " was neither passed on nor skipped)"));
    case awaiting::lock:
      return concat("the lock of ", element, " (number ", static_cast<u32>(f.wanted - f.seen), " in line)");
    case awaiting::tile:
      return concat("tile ", f.element, " (wanted epoch ", f.wanted, ", saw ", f.seen, ")");
    case awaiting::record:
      return concat(element, " to be whole (it mixes versions ", f.wanted, " and ", f.seen,
                    ": two groups may have published at once)");
    case awaiting::member:
      return concat("round ", f.wanted, " of ", element,
                    f.expected_member ? "" : " (no member is missing: they may have made different calls)");
    case awaiting::phase:
      return concat("phase ", f.wanted, " of ", element, " to end (",
                    f.seen == 0 ? "its items are finished, but `next` has not returned)"
                                : concat(f.seen, " of its items are not finished)"));
    case awaiting::permits:
      return concat(f.wanted, " of the permits of ", element, " (", f.seen, " more must be released first)");
  }
  return element;
}

inline witness read_record(const log_record& record, u64 what, const std::vector<std::string>& objects) {
  witness found;
  fault& f = found.what;
  f.kind = static_cast<fault_kind>(what & 0xFF);
  const usize object = (what >> 8) & 0xFF;
  f.object = object < objects.size() ? objects[object] : "an object of another layout";
  f.thread = static_cast<int>((what >> 16) & 0xFFFF);
  f.rank = static_cast<int>(static_cast<u32>(record.who));
  f.block = static_cast<int>(record.who >> 32);
  f.element = record.element;
  f.wanted = record.wanted;
  f.seen = record.seen;
  if (record.ticket != 0) f.ticket = record.ticket - 1;
  // Only a later launch can have written a later epoch, or counted a join further. The difference may have wrapped.
  const awaiting awaits = found.awaits = static_cast<awaiting>((what >> 32) & 0xFF);
  const bool from_later =
      (awaits == awaiting::epoch || awaits == awaiting::tile) && f.seen != 0 && f.seen - f.wanted - 1 < (u64{1} << 32);
  if (f.kind == fault_kind::stalled && from_later) f.kind = fault_kind::overlap;
  if (static_cast<u32>(record.parties) != nobody) f.task = static_cast<int>(static_cast<u32>(record.parties));
  found.expected = found.blocker = static_cast<u32>(record.parties >> 32);
  found.actor = static_cast<u32>(f.rank);
  found.timed_out = (what & log_record::timed_out) != 0;
  found.part_of_block = (what & log_record::part_of_block) != 0;
  found.late = (what & log_record::late) != 0;
  found.further = (what & log_record::further) != 0;
  found.reason = static_cast<team_fault>((what >> 48) & 0xFF);
  if (f.kind != fault_kind::stalled) return found;

  if (awaits == awaiting::member && f.seen != nobody) f.expected_member = static_cast<int>(f.seen);
  found.awaited = awaited_text(awaits, f);
  if (found.expected != nobody) {
    f.expected_rank = static_cast<int>(found.expected);
    found.source = concat(awaits == awaiting::lock ? "its holder, rank " : "rank ", found.expected);
    if (found.expected == found.actor) found.source += " (the waiter's own block)";
  }
  if (f.expected_member) {
    found.source = concat(
        "member ", *f.expected_member, ", ",
        f.expected_rank ? found.source : "which has not joined: it has returned, or does not fit beside the others");
  }
  return found;
}

inline std::string team_text(const witness& found) {
  const fault& f = found.what;
  const auto wanted = static_cast<int>(f.wanted);
  const auto seen = static_cast<int>(f.seen);
  const std::string joined = concat("joined element ", f.element);
  std::string at = concat(" at element ", f.element);
  switch (found.reason) {
    case team_fault::misplaced:
      return concat(joined, " as member ", seen, " of a team of ", wanted, ", but ",
                    wanted < 1 || f.wanted > found.expected
                        ? concat("a team there has from 1 to ", found.expected, " members")
                        : concat("its members are 0 to ", wanted - 1));
    case team_fault::past_the_grid:
      return concat(joined, " with a team of ", wanted, " blocks, but the grid has ", seen);
    case team_fault::joined_twice:
      return concat(joined, " as member ", seen, ", which has joined before in this launch");
    case team_fault::other_size:
      return concat(joined, " with a team of ", wanted, ", but another member gave the size ", seen);
    case team_fault::other_group:
      return concat(joined, " as a group of ", wanted, " threads, but another member has ", seen);
    case team_fault::other_call:
      return concat("and another member made different calls in round ", f.wanted, at,
                    ": of another kind, type, count, sender or ordering");
    case team_fault::did_not_wait:
      return concat("began a round", at, " before it had waited for the last");
    case team_fault::did_not_arrive:
      return concat("waited", at, " without having arrived");
    case team_fault::has_left:
      return concat("made a call", at, " after it had left the team");
    case team_fault::too_many_bytes:
      return concat("brought ", f.wanted, " bytes to a round", at, ", but the layout's most_bytes is ", f.seen);
    case team_fault::no_sender:
      return concat("expected a broadcast", at, " from member ", seen, ", which ",
                    f.seen < f.wanted ? "has left" : "is not in", " the team of ", wanted);
  }
  return at;
}

inline std::string sentence(const witness& found) {
  const fault& f = found.what;
  const std::string where = concat("rank ", f.rank, " (block ", f.block, ", thread ", f.thread, ")");
  const std::string job = f.task     ? concat("task ", *f.task, " on ")
                          : f.ticket ? concat("ticket ", *f.ticket, " on ")
                                     : "";
  std::string who = concat("\"", f.object, "\": ", job, where);
  switch (f.kind) {
    case fault_kind::stalled:
      return concat(who, " waits for ", found.awaited, found.source.empty() ? "" : ", expected from ", found.source);
    case fault_kind::unfinished_task:
      return concat(who, " skipped wait or finish, or left the loop of tasks early");
    case fault_kind::out_of_range:
      if (found.awaits == awaiting::round) return concat(who, " used round -1 of element ", f.element);
      if (found.awaits == awaiting::tile)
        return concat(who, " posted tile ", f.element, " to a scan that starts at tile ", f.wanted);
      return concat(who, " used element ", static_cast<long long>(f.element), ", but there are only ", f.wanted);
    case fault_kind::written_twice:
      return concat(who, " filled element ", f.element, ", which was filled before in this launch",
                    f.wanted != 0 ? ", for this round or a later one" : "");
    case fault_kind::too_many_arrivals:
      return concat(who, " is arrival ", f.seen, " at element ", f.element, ", where ", f.wanted, " were expected");
    case fault_kind::out_of_turn:
      return concat(who, " passed on or skipped turn ", f.wanted, " of element ", f.element,
                    ", which it did not have; turn ", f.seen, " is up");
    case fault_kind::missing_warps:
      return concat(where, " made a group of warps that needs ", f.wanted, " threads, but the block has ", f.seen);
    case fault_kind::not_resident:
      return concat("\"", f.object,
                    "\" needs its blocks to run at once; start the kernel with interblock::launch, with the "
                    "workspace's ref() as an argument of its own, or pass ref(assume_resident)");
    case fault_kind::bad_team:
      return concat(who, " ", team_text(found));
    case fault_kind::bad_job:
      if (found.awaits == awaiting::phase)
        return concat(who, " left the loop of job ", f.element, " in item ", f.seen, " of phase ", f.wanted);
      return concat(who, " ran job ", f.element, " as ", f.wanted >> 32, " phases of ", static_cast<u32>(f.wanted),
                    ", but it was also run as ", f.seen >> 32, " of ", static_cast<u32>(f.seen));
    case fault_kind::too_little_shared:
      return concat("\"", f.object, "\" needs ", f.wanted, " bytes of dynamic shared memory, but the launch has ",
                    f.seen, "; pass shared_bytes() in <<<>>>, or use the dataflow's launch");
    case fault_kind::overlap:
      return "two launches used the workspace at once, or a block did not call enter exactly once; give each stream a "
             "workspace of its own";
    case fault_kind::foreign_workspace:
      if (f.rank >= 0)
        return concat(where, " used a handle from another layout, or one that was added after the workspace was made");
      return "the workspace's bytes were overwritten, or used with another layout";
    case fault_kind::too_many_blocks:
      return "the grid has more than 2147483647 blocks; launch fewer, and let each do several items";
    case fault_kind::not_reset:
      return "an earlier launch on these bytes failed";
  }
  return who;
}

/// Every whole record of the log, by ticket and then by rank: in the order in which their work began.
inline std::vector<witness> read_log(const fault_log& log, const std::vector<std::string>& objects) {
  std::vector<witness> found;
  const auto refusal = [&](fault_kind kind) {
    if (platform::load_from_device(&log.refusals[static_cast<u32>(kind)]) != 0) found.emplace_back().what.kind = kind;
  };
  for (const fault_kind kind : {fault_kind::foreign_workspace, fault_kind::too_many_blocks, fault_kind::overlap}) {
    refusal(kind);
  }
  // Records are handed out in order, so while the first is missing there is no report yet.
  if (platform::load_from_device(&log.records[0].what) != 0) {
    for (const log_record& record : log.records) {
      const u64 what = platform::load_from_device(&record.what);  // edge "logged": receives the record from raise()
      if (what != 0) found.push_back(read_record(record, what, objects));
    }
  }
  if (found.empty()) refusal(fault_kind::not_reset);
  const auto start = [](const witness& one) { return std::tie(one.what.ticket, one.what.rank, one.what.thread); };
  std::sort(found.begin(), found.end(), [&](auto& a, auto& b) { return start(a) < start(b); });
  return found;
}

}  // namespace interblock::detail
