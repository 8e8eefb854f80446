// Tells the causes of a failed launch from the waits that are only queued behind them.
#pragma once

#include <algorithm>
#include <set>
#include <utility>

#include <interblock/report/detail/sentences.hpp>

namespace interblock::detail {

/// When one block fails to act, thousands may end up waiting, and each logs a fault. This class follows the edges from
/// each waiter to the actor that it expects. The causes are the cycles of that graph, and the ends of its chains.
template <class = on_use>
class diagnosis {
 public:
  explicit diagnosis(std::vector<fault_record> found) : found_(std::move(found)), is_cause_(found_.size(), false) {
    for (usize i = 0; i < found_.size(); ++i) {
      found_[i].what.text = sentence(found_[i]);
      if (const std::optional<int> pe = found_[i].what.pe)
        found_[i].what.text.insert(0, concat("PE ", *pe, " reports: "));
      if (stalled(i) && !found_[i].what.pe && !found_[i].has(log_entry::further) && !found_[i].has(log_entry::late))
        waiting_.emplace_back(found_[i].actor, i);
      if (found_[i].has(log_entry::timed_out)) timed_out_.insert(found_[i].what.object);
    }
    std::sort(waiting_.begin(), waiting_.end());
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
      for (usize i = 0; i < found_.size(); ++i) {
        if (found_[i].what.pe) blame(i);  // the ranks in another PE's wait are not those of this launch
      }
    }
    for (usize i = 0; i < found_.size(); ++i) {
      if (stalled(i) && !is_cause_[i] && !found_[i].has(log_entry::further))
        result_.queued.push_back(std::move(found_[i].what));
    }
    return std::move(result_);
  }

 private:
  static constexpr usize none = ~usize{0};

  static constexpr const char* rest_may_be_slow =
      " (only a part of this block waits; if the rest is just slow, make it a warp role, or raise wait_limit)";

  [[nodiscard]] bool stalled(usize i) const { return found_[i].what.kind == fault_kind::stalled; }

  /// Returns the record of the actor that record `i` waits for, or `none` if that actor does not wait. A wait for the
  /// waiter's own block leads nowhere, since it may be for a warp that is not waiting.
  [[nodiscard]] usize next(usize i) const {
    const auto blocker = std::lower_bound(waiting_.begin(), waiting_.end(), std::pair{found_[i].blocker, usize{0}});
    const bool waits = blocker != waiting_.end() && blocker->first == found_[i].blocker;
    return !waits || found_[i].blocker == found_[i].actor || found_[i].what.pe ? none : blocker->second;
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
      for (; !is_cause_[i]; i = next(i)) blame(i, found_[i].has(log_entry::part_of_block) ? rest_may_be_slow : "");
    }
  }

  /// Blames one wait for each actor that is expected and does not itself wait. Of the waits that expect nobody in
  /// particular it blames the first, since blocks wait for lower tickets and ranks. That wait may be healthy, and have
  /// ended only at the abort flag. So it also blames the first wait on each object whose limit ran out.
  void blame_chain_ends() {
    std::set<std::string> blamed;
    std::set<std::string> explained;
    for (usize i = 0; i < found_.size(); ++i) {
      if (found_[i].what.pe || (found_[i].has(log_entry::late) && !timed_out_.empty())) continue;
      const u32 blocker = found_[i].blocker;
      const std::string& object = found_[i].what.object;
      const bool timed_out = timed_out_.count(object) != 0;
      const bool first_on_object = timed_out && explained.insert(object).second;
      const std::optional<int> member = found_[i].what.expected_member;
      const std::string culprit = member                   ? concat(object, " ", found_[i].what.element, " ", *member)
                                  : found_[i].names_a_slip ? "a slip"
                                                           : concat(blocker);
      if (next(i) != none || !(blamed.insert(culprit).second || first_on_object)) continue;
      const bool own_block = blocker == found_[i].actor;
      const bool past_deadline = found_[i].has(log_entry::past_deadline);
      std::string remark;
      if (blocker != nobody && !own_block)
        remark = ", whose block was not waiting: it was busy, had returned, or had not started";
      if (found_[i].has(log_entry::part_of_block) && own_block && !past_deadline) remark = rest_may_be_slow;
      if (past_deadline) remark += " (the deadline has passed)";
      if (!timed_out) remark += " (no wait on this object reached the limit, so it may be healthy)";
      blame(i, remark);
    }
  }

  std::vector<fault_record> found_;
  std::vector<bool> is_cause_;
  std::vector<std::pair<u32, usize>> waiting_;  // actors and their records, sorted
  std::set<std::string> timed_out_;             // the names of objects

  report result_;
};

}  // namespace interblock::detail
