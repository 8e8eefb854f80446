// Reads the fault log.
#pragma once

#include <algorithm>
#include <tuple>

#include <interblock/platform/host.hpp>
#include <interblock/report/detail/sentences.hpp>

namespace interblock::detail {

inline const char* name_outside_layout(u32 object) {
  switch (object) {
    case host_channel_object:
      return "host channel";
    case block_channel_object:
      return "block channel";
    case cluster_channel_object:
      return "cluster channel";
    case cluster_object:
      return "cluster";
    case roles_object:
      return "roles";
    case inputs_object:
      return "inputs";
    default:
      return "an object of another layout";
  }
}

template <class = on_use>
witness read_record(const log_record& record, u64 what, const std::vector<std::string>& objects) {
  witness found;
  fault& f = found.what;
  f.kind = static_cast<fault_kind>(what & 0xFF);
  found.object = (what >> 8) & 0xFF;
  f.object = found.object < objects.size() ? objects[found.object] : name_outside_layout(found.object);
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
  found.past_deadline = (what & log_record::past_deadline) != 0;
  found.part_of_block = (what & log_record::part_of_block) != 0;
  found.late = (what & log_record::late) != 0;
  found.further = (what & log_record::further) != 0;
  found.reason = static_cast<misuse>((what >> 48) & 0xFF);
  if (f.kind != fault_kind::stalled) return found;

  if (awaits == awaiting::member && f.seen != nobody) f.expected_member = static_cast<int>(f.seen);
  found.awaited = awaited_text(found);
  if (found.expected != nobody) {
    f.expected_rank = static_cast<int>(found.expected);
    found.source = concat(awaits == awaiting::lock ? "its holder, rank " : "rank ", found.expected);
    if (found.expected == found.actor) found.source += " (the waiter's own block)";
  }
  if (awaits == awaiting::step) f.expected_task = static_cast<int>(f.element);
  if (f.expected_member) {
    found.source = concat(
        "member ", *f.expected_member, ", ",
        f.expected_rank ? found.source : "which has not joined: it has returned, or does not fit beside the others");
  }
  return found;
}

/// Records are handed out in order, so while the first is missing there is no report yet.
inline bool shows_failure(const fault_log& log) {
  const auto is_set = [](const u64& word) { return platform::load_from_device(&word) != 0; };
  return is_set(log.records[0].what) || std::any_of(std::begin(log.refusals), std::end(log.refusals), is_set);
}

/// By ticket and then by rank.
template <class = on_use>
void sort_by_start_of_work(std::vector<witness>& found) {
  const auto start = [](const auto& one) { return std::tie(one.what.ticket, one.what.rank, one.what.thread); };
  std::sort(found.begin(), found.end(), [&](auto& a, auto& b) { return start(a) < start(b); });
}

/// Every whole record of the log.
template <class = on_use>
std::vector<witness> read_log(const fault_log& log, const std::vector<std::string>& objects) {
  std::vector<witness> found;
  const auto refusal = [&](fault_kind kind) {
    if (platform::load_from_device(&log.refusals[static_cast<u32>(kind)]) != 0) found.emplace_back().what.kind = kind;
  };
  for (const fault_kind kind : {fault_kind::foreign_workspace, fault_kind::too_many_blocks, fault_kind::overlap}) {
    refusal(kind);
  }
  if (platform::load_from_device(&log.records[0].what) != 0) {
    for (const log_record& record : log.records) {
      const u64 what = platform::load_from_device(&record.what);  // edge "logged": receives the record from raise()
      if (what != 0) found.push_back(read_record(record, what, objects));
    }
  }
  if (found.empty()) refusal(fault_kind::not_reset);
  sort_by_start_of_work(found);
  return found;
}

/// The notices of waits for other blocks. One that changes while it is being read is left out.
template <class = on_use>
std::vector<witness> read_notices(const fault_log& log, const std::vector<std::string>& objects) {
  std::vector<witness> found;
  for (u32 i = 0; i < fault_log::block_notices; ++i) {
    const log_record& notice = log.notices[i];
    const u64 what = platform::load_from_device(&notice.what);
    if ((what & log_record::timed_out) == 0) continue;
    const auto read = [](const u64& word) { return platform::load_from_device(&word); };
    const log_record copy{what,
                          read(notice.who),
                          read(notice.element),
                          read(notice.wanted),
                          read(notice.seen),
                          read(notice.parties),
                          read(notice.ticket),
                          0};
    if (read(notice.what) == what && read(notice.who) == copy.who) {
      found.push_back(read_record(copy, what, objects));
    }
  }
  sort_by_start_of_work(found);
  return found;
}

}  // namespace interblock::detail
