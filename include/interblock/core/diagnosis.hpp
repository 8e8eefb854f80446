// Turns the fault log into a report: what each record says, and which of them are causes.
#pragma once

#include <algorithm>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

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
  std::string awaited;  // in words, such as "element 5"
  std::string source;   // in words, such as "rank 5"
};

/// Restates a witness in the terms of the object's owner, who knows more than the log.
using interpreter = std::function<void(witness&)>;

/// What a wait was for, in words. Rounds are logged as their tags, which are 1 more.
inline std::string awaited_text(awaiting awaits, const fault& f) {
  const std::string element = concat("element ", f.element);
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
  const auto awaits = static_cast<awaiting>((what >> 32) & 0xFF);
  const bool from_later =
      (awaits == awaiting::epoch || awaits == awaiting::tile) && f.seen != 0 && f.seen - f.wanted - 1 < (u64{1} << 32);
  if (f.kind == fault_kind::stalled && from_later) f.kind = fault_kind::overlap;
  if (static_cast<u32>(record.parties) != nobody) f.task = static_cast<int>(static_cast<u32>(record.parties));
  found.expected = found.blocker = static_cast<u32>(record.parties >> 32);
  found.actor = static_cast<u32>(f.rank);
  found.timed_out = (what & log_record::timed_out) != 0;
  found.part_of_block = (what & log_record::part_of_block) != 0;
  found.awaited = awaited_text(awaits, f);
  if (found.expected != nobody) {
    f.expected_rank = static_cast<int>(found.expected);
    found.source = concat(awaits == awaiting::lock ? "its holder, rank " : "rank ", found.expected);
  }
  return found;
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
      return concat(who, " used element ", f.element, ", but there are only ", f.wanted);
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
    case fault_kind::too_little_shared:
      return concat("\"", f.object, "\" needs ", f.wanted, " bytes of dynamic shared memory, but the launch has ",
                    f.seen, "; pass shared_bytes() in <<<>>>, or use the dataflow's launch");
    case fault_kind::overlap:
      return "two launches used the workspace at once, or a block did not call enter exactly once; give each stream a "
             "workspace of its own";
    case fault_kind::foreign_workspace:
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

/// Finds the causes among the witnesses of one launch.
class diagnosis {
 public:
  explicit diagnosis(std::vector<witness> found) : found_(std::move(found)), is_cause_(found_.size(), false) {
    for (usize i = 0; i < found_.size(); ++i) {
      found_[i].what.text = sentence(found_[i]);
      if (stalled(i)) waiting_.emplace(found_[i].actor, i);
      if (found_[i].timed_out) timed_out_.insert(found_[i].what.object);
    }
  }

  report conclude() && {
    // A misuse makes every wait give up, healthy ones too, so it is the whole explanation.
    for (usize i = 0; i < found_.size(); ++i) {
      const bool repeats = !result_.causes.empty() && result_.causes.back().text == found_[i].what.text;
      if (!stalled(i) && !repeats) blame(i);
    }
    if (result_.causes.empty()) {
      blame_cycles();
      blame_chain_ends();
    }
    for (usize i = 0; i < found_.size(); ++i) {
      if (stalled(i) && !is_cause_[i]) result_.queued.push_back(std::move(found_[i].what));
    }
    return std::move(result_);
  }

 private:
  static constexpr usize none = ~usize{0};

  [[nodiscard]] bool stalled(usize i) const { return found_[i].what.kind == fault_kind::stalled; }

  /// The witness that witness `i` waits for. A wait for its own block may be for a warp that is not waiting.
  [[nodiscard]] usize next(usize i) const {
    const auto blocker = waiting_.find(found_[i].blocker);
    return blocker == waiting_.end() || found_[i].blocker == found_[i].actor ? none : blocker->second;
  }

  void blame(usize i, const std::string& remark = "") {
    is_cause_[i] = true;
    result_.causes.push_back(found_[i].what);
    result_.causes.back().text += remark;
  }

  void blame_cycles() {
    std::vector<usize> reached_from(found_.size(), none);
    for (usize start = 0; start < found_.size(); ++start) {
      usize i = start;
      for (; i != none && reached_from[i] == none; i = next(i)) reached_from[i] = start;
      if (i == none || reached_from[i] != start) continue;
      result_.cycle = true;
      for (; !is_cause_[i]; i = next(i)) {
        blame(i, found_[i].part_of_block ? " (only a part of this block waits, so the rest may just be slow)" : "");
      }
    }
  }

  /// Blames one wait for each actor that is expected and does not itself wait. Of the waits that expect nobody in
  /// particular it blames the first, since blocks wait for lower tickets and ranks. That one may be healthy and have
  /// only heard the alarm, so it also blames the first on each object whose limit ran out.
  void blame_chain_ends() {
    std::unordered_set<u32> blamed;
    std::unordered_set<std::string> unexplained = timed_out_;
    for (usize i = 0; i < found_.size(); ++i) {
      const u32 blocker = found_[i].blocker;
      const std::string& object = found_[i].what.object;
      const bool first_on_object = unexplained.erase(object) != 0;
      if (next(i) != none || !(blamed.insert(blocker).second || first_on_object)) continue;
      std::string remark;
      if (blocker != nobody && blocker != found_[i].actor) {
        remark = ", whose block is not waiting: it is busy, has left, or has not started";
      }
      if (timed_out_.count(object) == 0) remark += " (no wait on this object reached the limit, so it may be healthy)";
      blame(i, remark);
    }
  }

  std::vector<witness> found_;
  std::vector<bool> is_cause_;
  std::unordered_map<u32, usize> waiting_;     // by actor
  std::unordered_set<std::string> timed_out_;  // objects
  report result_;
};

}  // namespace interblock::detail
