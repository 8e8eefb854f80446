// Gives each join a counter, and decides which of its members add to that counter.
//
// Every addition costs a release fence, and all additions to one counter queue up in L2. But a strand runs its tasks in
// order, so of a join's tasks only the last in each strand has to signal. A member that is itself a join always
// signals: it also stands for tasks of lower strands, which its own strand does not otherwise wait for.
//
// A counter alone could not tell a report who is missing. So each member that signals also sets a *mark* of its own.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/plan/plan.hpp>

namespace interblock::detail {

/// Counters and marks are named by their index among the flow's zeroed 32-bit words.
template <class = on_use>
class join_table {
 public:
  join_table() = default;

  /// `position` has each node's place in the schedule.
  join_table(const topology& shape, const schedule& cut, const large_vector<u32>& position) : tasks_(shape.tasks()) {
    if (shape.joins() == 0) return;
    large_vector<u32> last_in(cut.strands.size(), nobody);  // by strand: its last task among the members in hand
    for (u32 join = tasks_; join < shape.nodes(); ++join) {
      for (const u32 member : shape.inputs(join)) {
        u32& last = last_in[cut.strand_of[member]];
        if (shape.is_join(member)) {
          members_.nodes.push_back(member);
        } else if (last == nobody || position[member] > position[last]) {
          last = member;
        }
      }
      for (const u32 member : shape.inputs(join)) {
        u32& last = last_in[cut.strand_of[member]];
        if (last != nobody) members_.nodes.push_back(std::exchange(last, nobody));
      }
      members_.starts.push_back(static_cast<u32>(members_.nodes.size()));
      // The marks repeat the pattern of the counters, so each counter is followed by room for its join's marks.
      counters_.push_back(words_);
      words_ += round_up(std::max(members_[join - tasks_].size(), 1U), line_words);
      if (words_ > max_words) fail(errc::too_large, "the graph's joins need more than 8 GB of counters");
    }
    signals_ = sort_indices(shape.nodes(), members_.nodes.size(), [&](usize i) { return members_.nodes[i]; });
  }

  /// The size of the flow's zeroed bytes.
  [[nodiscard]] usize bytes() const { return usize{counters_.empty() ? words_ : 2 * words_} * sizeof(u32); }
  /// The distance from a join's counter to its first mark.
  [[nodiscard]] u32 counter_to_marks() const { return words_; }

  /// The link with which a task waits for `join`.
  [[nodiscard]] link await(u32 join) const { return {counters_[join - tasks_], members_[join - tasks_].size()}; }

  /// How many joins the node signals.
  [[nodiscard]] u32 count_signals(u32 node) const { return counters_.empty() ? 0 : signals_[node].size(); }

  /// Appends a link for each join that the node signals.
  void append_signals(u32 node, std::vector<link>& links) const {
    if (counters_.empty()) return;
    for (const u32 signal : signals_[node]) {
      const u32 join = last_not_above(members_.starts, signal);
      links.push_back({counters_[join], counters_[join] + words_ + signal - members_.starts[join]});
    }
  }

  /// For reports: the join that has `counter`, and the member that sets a join's `mark`.
  [[nodiscard]] u32 join_at(u32 counter) const { return tasks_ + last_not_above(counters_, counter); }
  [[nodiscard]] u32 member_at(u32 join, u32 mark) const { return members_[join - tasks_].first[mark]; }

 private:
  static constexpr u32 max_words = 1U << 30;

  /// The index of the last element of `rising` that is at most `value`.
  static u32 last_not_above(const large_vector<u32>& rising, u32 value) {
    return static_cast<u32>(std::upper_bound(rising.begin(), rising.end(), value) - rising.begin() - 1);
  }

  u32 tasks_ = 0;               // of the graph, and so the node number of the first join
  u32 words_ = line_words;      // the ticket has the first line
  large_vector<u32> counters_;  // by join
  node_lists members_;          // by join: the members that signal
  node_lists signals_;          // by node: where it stands in `members_.nodes`
};

}  // namespace interblock::detail
