// Turns the ordering edges of a graph with arrays into counters, and lists the links that wait for those and add to
// them.
//
// A counter starts a launch at zero. A task has one if another strand waits for it, and a join has one that all its
// members add to. In a graph that runs step after step, a link may lead into an earlier step, as
// graph/format/step_format.cuh says.
#pragma once

#include <interblock/graph/format/data_instructions.cuh>
#include <interblock/graph/plan/plan.hpp>

namespace interblock::detail {

template <class = on_use>
class data_counters {
 public:
  data_counters(const planned& chosen, const schedule& cut)
      : shape_(chosen.shape),
        data_(*chosen.data),
        steps_(chosen.steps.get()),
        cut_(cut),
        facts_(shape_.nodes()),
        links_(shape_.nodes()),
        join_counts_(shape_.joins()) {
    if (steps_ != nullptr) {
      const std::vector<delayed_edge>& all = steps_->edges;
      delayed_into_ = sort_indices(shape_.nodes() + 1, all.size(),
                                   [&](usize i) { return all[i].orders ? shape_.node_of(all[i].to) : shape_.nodes(); });
    }
    find_awaited();
    place();
  }

  /// The zeroed words of one step.
  [[nodiscard]] usize words() const { return round_up<usize>(next_word_, line_words); }
  [[nodiscard]] bool has_counter(u32 node) const { return facts_[node].word != nobody; }
  /// At least as many links as `list_awaits` and `list_signals` write together for a task.
  [[nodiscard]] u32 links_of(u32 task) const { return links_[task]; }
  /// The most links that either of them writes for any node.
  [[nodiscard]] u32 most_links() const { return most_links_; }

  /// The wait for the tasks of the step before that may cancel, or a link of zeros.
  [[nodiscard]] link cancels() const { return cancel_join() == nobody ? link{} : await_of(cancel_join(), 1); }

  /// Writes what a node of this `strand` must wait for, and returns the end. The calls go strand by strand, in order.
  [[gnu::always_inline]] link* list_awaits(u32 node, u32 strand, link* out) {
    const bool is_join = shape_.is_join(node);
    for (const u32 input : ordering_inputs(node)) {
      node_facts& earlier = facts_[input];
      if (earlier.word == nobody || earlier.known_in == strand || (is_join && !shape_.is_join(input))) continue;
      earlier.known_in = strand;
      *out++ = await_of(input, 0);
    }
    if (!is_join && has_counter(node)) facts_[node].known_in = strand;
    for (const u32 edge : delayed_inputs(node))
      *out++ = await_of(shape_.node_of(steps_->edges[edge].from), steps_->edges[edge].delay);
    return out;
  }

  /// The same for the counters that it must add to.
  [[gnu::always_inline]] link* list_signals(u32 node, link* out) const {
    if (shape_.is_join(node) ? passes_on(node) : has_counter(node)) *out++ = {facts_[node].word, 0};
    if (node >= joins_of_.size()) return out;
    for (const u32 join : joins_of_[node]) *out++ = {facts_[join].word, 0};
    return out;
  }

  [[gnu::always_inline]] void prefetch(u32 node) const { __builtin_prefetch(&facts_[node]); }

  large_vector<std::pair<u32, u32>> counter_nodes;  // each counter and its node, in rising order

 private:
  struct node_facts {
    u32 word = nobody;      // of its counter among the zeroed words, if any strand waits for the node
    u32 known_in = nobody;  // the latest strand that has run it or waited for it, and need not wait again
  };

  [[nodiscard]] node_range ordering_inputs(u32 node) const {
    const node_range all = shape_.inputs(node);
    return {all.first, all.last - (data_.staged == 0 ? 0 : data_.version_inputs[node])};
  }

  /// The ordering edges into `node` that have a delay, as indices into the edges of `steps_`.
  [[nodiscard]] node_range delayed_inputs(u32 node) const {
    return steps_ != nullptr ? delayed_into_[node] : node_range{};
  }
  [[nodiscard]] u32 cancel_join() const {
    return steps_ == nullptr || steps_->cancel_join < 0 ? nobody : shape_.node_of(steps_->cancel_join);
  }

  [[nodiscard]] link await_of(u32 node, u32 delay) const {
    return {facts_[node].word - delay * static_cast<u32>(words()),
            shape_.is_join(node) ? join_counts_[node - shape_.tasks()] : 1};
  }

  /// Other joins and earlier steps do not add to a join's counter. So the join waits for those of its members in a
  /// hidden instruction, and then adds 1 for them all.
  [[nodiscard]] bool passes_on(u32 join) const {
    const node_range members = ordering_inputs(join);
    return delayed_inputs(join).size() != 0 ||
           std::any_of(members.begin(), members.end(), [&](u32 member) { return shape_.is_join(member); });
  }

  /// Counts each node's awaits, and marks the nodes that need a counter.
  void find_awaited() {
    const u32 tasks = shape_.tasks();
    const u32* const strand_of = cut_.strand_of.data();
    node_facts* const facts = facts_.data();
    u32 most = 0;
    for (u32 node = 0, end = shape_.nodes(); node != end; ++node) {
      const bool is_task = node < tasks;
      const u32 strand = strand_of[node];
      u32 count = 0;
      // The tasks among a join's members add to the join's counter, so the join does not poll for them.
      for (const u32 input : ordering_inputs(node)) {
        if (input >= tasks || (is_task && strand_of[input] != strand)) facts[input].word = 0, ++count;
      }
      for (const u32 edge : delayed_inputs(node)) facts[shape_.node_of(steps_->edges[edge].from)].word = 0, ++count;
      most = std::max(most, links_[node] = count);
    }
    most_links_ = most;
    if (cancel_join() != nobody) facts_[cancel_join()].word = 0;
  }

  /// A join's counter has a line of its own, since all its members add to it while others poll.
  void place() {
    large_vector<graph_edge> members;
    for (u32 node = 0; node < shape_.nodes(); ++node) {
      if (!has_counter(node)) continue;
      const bool is_join = shape_.is_join(node);
      if (is_join) next_word_ = round_up<u64>(next_word_, line_words);
      if (next_word_ >= nobody) fail(errc::too_large, "the graph's counters take more than 16 GB; split it");
      counter_nodes.emplace_back(facts_[node].word = static_cast<u32>(next_word_++), node);
      ++links_[node];
      if (!is_join) continue;
      u32& count = join_counts_[node - shape_.tasks()] = passes_on(node) ? 1 : 0;
      for (const u32 member : ordering_inputs(node)) {
        if (shape_.is_join(member)) continue;
        members.push_back({static_cast<task_id>(member), static_cast<task_id>(node)});
        ++count, ++links_[member];
      }
    }
    joins_of_ = sort_into_lists(
        members.empty() ? 0 : shape_.tasks(), members.size(), [&](usize i) { return members[i].from; },
        [&](usize i) { return members[i].to; });
    most_links_ = std::max(most_links_, joins_of_.longest() + 1);
  }

  const topology& shape_;
  const data_plan& data_;
  const step_links* steps_;  // null for a single evaluation
  const schedule& cut_;
  node_lists delayed_into_;
  large_vector<node_facts> facts_;
  large_vector<u32> links_;        // by node, for `links_of`
  large_vector<u32> join_counts_;  // by join: the count at which it is reached
  node_lists joins_of_;            // by task, or empty: the joins with a counter that it is a member of
  u64 next_word_ = first_data_counter;
  u32 most_links_ = 0;
};

}  // namespace interblock::detail
