// Gives each join a counter, and decides which nodes add to it.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/plan/plan.hpp>

namespace interblock::detail {

/// A strand runs its tasks in order, so of a join's tasks only the last in each strand signals. A member that is a join
/// always does: it also stands for tasks of lower strands, which its own strand does not otherwise wait for.
template <class = on_use>
class join_table {
 public:
  join_table() = default;

  /// `position` is each node's place in the schedule.
  join_table(const planned& chosen, const std::vector<u32>& position) : first_node_(chosen.shape.tasks()) {
    const topology& shape = chosen.shape;
    if (shape.joins() == 0) return;
    std::vector<u32> signaller(chosen.cut.strands.size(), nobody);  // by strand, for the join in hand
    for (u32 join = first_node_; join < shape.nodes(); ++join) {
      for (const u32 member : shape.inputs(join)) {
        u32& last = signaller[chosen.cut.strand_of[member]];
        if (shape.is_join(member)) {
          members_.nodes.push_back(member);
        } else if (last == nobody || position[member] > position[last]) {
          last = member;
        }
      }
      for (const u32 member : shape.inputs(join)) {
        u32& last = signaller[chosen.cut.strand_of[member]];
        if (last != nobody) members_.nodes.push_back(std::exchange(last, nobody));
      }
      members_.starts.push_back(static_cast<u32>(members_.nodes.size()));
      counters_.push_back(words_);
      words_ += round_up(std::max(members_[join - first_node_].size(), 1U), line_words);
      if (words_ > max_words) fail(errc::too_large, "the graph's joins need more than 8 GB of counters");
    }
    signals_ = group_nodes(
        shape.nodes(), members_.nodes.size(), [&](usize i) { return members_.nodes[i]; },
        [](usize i) { return static_cast<u32>(i); });
  }

  /// The size of the flow's cleared bytes.
  [[nodiscard]] usize bytes() const { return usize{counters_.empty() ? words_ : 2 * words_} * sizeof(u32); }
  [[nodiscard]] u32 counter_to_marks() const { return words_; }

  [[nodiscard]] link await(u32 join) const {
    return {counters_[join - first_node_], members_[join - first_node_].size()};
  }

  void append_signals(u32 node, std::vector<link>& links) const {
    if (counters_.empty()) return;
    for (const u32 signal : signals_[node]) {
      const u32 join = last_not_above(members_.starts, signal);
      links.push_back({counters_[join], counters_[join] + words_ + signal - members_.starts[join]});
    }
  }

  /// For reports: the join that has `counter`, and the member that sets its `mark`.
  [[nodiscard]] u32 join_at(u32 counter) const { return first_node_ + last_not_above(counters_, counter); }
  [[nodiscard]] u32 member_at(u32 join, u32 mark) const { return members_[join - first_node_].first[mark]; }

 private:
  static constexpr u32 max_words = 1U << 30;

  static u32 last_not_above(const std::vector<u32>& rising, u32 value) {
    return static_cast<u32>(std::upper_bound(rising.begin(), rising.end(), value) - rising.begin() - 1);
  }

  u32 first_node_ = 0;
  u32 words_ = line_words;
  std::vector<u32> counters_;  // by join
  node_lists members_;         // by join: those that signal
  node_lists signals_;         // by node: its places in `members_.nodes`
};

}  // namespace interblock::detail
