// The cut for tasks of unknown cost: short strands, in a list from which each free block draws the next.
//
// A long strand holds its block while it waits, and stalls behind one slow task. So here a task continues a strand only
// if nothing else needs the task before it. That keeps a piece with one block through all its updates, and publishes it
// once. The rest is balanced at run time, by the tickets.
//
// The order of the list matters. The critical path must come early, but tasks that depend on each other must not be
// neighbours, or the blocks that draw them would only wait. So the list is the order of starts in a run on as many
// blocks as the graph can keep busy on average, in which the longest remaining path goes first. With fewer blocks than
// that, the critical path has time to spare. With more, some blocks are idle in any case.
#pragma once

#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

/// Whether a strand may have several tasks.
enum class chaining : bool { none, where_possible };

/// Time goes in *rounds*, each as long as an average task. All steps are passes over the graph, or counting sorts.
template <class = on_use>
class list_cut {
 public:
  /// In `order` every node comes after its inputs.
  list_cut(const topology& shape, const large_vector<u32>& order, chaining how = chaining::where_possible)
      : shape_(shape), order_(order) {
    measure_paths();
    form_chains(how);
    start_chains(by_priority());
  }

  /// A join takes no time, and goes to the end of the latest strand among its inputs.
  [[nodiscard]] schedule cut() const {
    large_vector<u32> strand_of(shape_.nodes());
    for (const u32 node : order_) {
      if (!shape_.is_join(node)) {
        strand_of[node] = chains_[chain_of_[node]].strand;
        continue;
      }
      for (const u32 input : shape_.inputs(node)) strand_of[node] = std::max(strand_of[node], strand_of[input]);
    }
    node_lists strands = sort_nodes(std::max(strands_, std::min(shape_.nodes(), 1U)), order_, strand_of);
    return {std::move(strand_of), std::move(strands), {}};
  }

  /// The most tasks that would run at once on any number of blocks.
  u32 width = 1;
  /// In rounds.
  [[nodiscard]] u32 critical_path() const { return critical_path_; }
  /// How many tasks would run at once on average.
  [[nodiscard]] u32 mean_width() const { return static_cast<u32>(divide_up<u64>(work_, std::max(critical_path_, 1U))); }

 private:
  static constexpr u32 many = nobody - 1;

  /// A strand to be, or a join. Only its last node has consumers outside it.
  struct chain {
    u32 head;
    u32 tail;
    u32 length;  // in rounds
    u32 priority = 0;
    u32 start = 0;
    u32 strand = 0;
  };

  struct node_facts {
    u32 remaining = 0;      // the rounds of the longest path from the node's start to the end of the graph
    u32 consumer = nobody;  // the only one, or `many`
    u32 earliest_end = 0;
    u32 rounds_before = 0;  // in its chain
  };

  [[nodiscard]] u32 rounds_of(u32 node) const {
    return shape_.is_join(node) ? 0 : std::max(1U, static_cast<u32>(2 * shape_.cost(node) * rounds_per_cost_ + 1) / 2);
  }

  void measure_paths() {
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      const u32 rounds = rounds_of(*node);
      const u32 remaining = facts_[*node].remaining += rounds;
      work_ += rounds;
      critical_path_ = std::max(critical_path_, remaining);
      for (const u32 input : shape_.inputs(*node)) {
        node_facts& earlier = facts_[input];
        earlier.remaining = std::max(earlier.remaining, remaining);
        earlier.consumer = earlier.consumer == nobody || earlier.consumer == *node ? *node : many;
      }
    }
  }

  /// A chain is at most an eighth of the critical path, so that the last ones to start cannot hold up the end for long.
  void form_chains(chaining how) {
    const u32 longest = how == chaining::none ? 0 : std::max(critical_path_ / 8, 8U);
    large_vector<u32> starting(critical_path_ + 1);  // by round
    for (const u32 node : order_) {
      node_facts& own = facts_[node];
      const u32 rounds = rounds_of(node);
      u32 start = 0;
      u32 previous = nobody;  // in its chain
      for (const u32 input : shape_.inputs(node)) {
        start = std::max(start, facts_[input].earliest_end);
        if (facts_[input].consumer != node || shape_.is_join(input) || rounds == 0) continue;
        if (chains_[chain_of_[input]].length + rounds > longest) continue;
        if (previous == nobody || facts_[input].earliest_end >= facts_[previous].earliest_end) previous = input;
      }
      if (rounds != 0) width = std::max(width, ++starting[start]);
      own.earliest_end = start + rounds;
      if (previous == nobody) chains_.push_back({node, node, 0});
      chain& joined = chains_[chain_of_[node] = previous == nobody ? chains_.size() - 1 : chain_of_[previous]];
      joined.tail = node;
      own.rounds_before = std::exchange(joined.length, joined.length + rounds);
    }
  }

  /// The first round in which a chain can start without having to wait for another, once those have their starts.
  [[nodiscard]] u32 earliest_start(u32 index, node_range members) const {
    u32 start = 0;
    for (const u32 node : members) {
      for (const u32 input : shape_.inputs(node)) {
        const chain& other = chains_[chain_of_[input]];
        const u32 end = other.start + other.length - std::min(other.length, facts_[node].rounds_before);
        start = std::max(start, chain_of_[input] == index ? 0 : end);
      }
    }
    return start;
  }

  /// A chain's priority is its remaining path, but always above that of the chains that it feeds. Those come
  /// after its tail, so going backwards it is final there.
  [[nodiscard]] node_lists by_priority() {
    u32 highest = 0;
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      chain& own = chains_[chain_of_[*node]];
      if (own.tail == *node)
        highest = std::max(highest, own.priority = std::max(own.priority, facts_[own.head].remaining));
      for (const u32 input : shape_.inputs(*node)) {
        if (chain& other = chains_[chain_of_[input]]; &other != &own)
          other.priority = std::max(other.priority, own.priority + 1);
      }
    }
    return sort_indices(highest + 1, chains_.size(), [&](usize i) { return highest - chains_[i].priority; });
  }

  /// Each chain starts in the first round in which it would not have to wait, and which is not full.
  void start_chains(const node_lists& sorted) {
    const u64 room = mean_width();
    const node_lists members = sort_nodes(chains_.size(), order_, chain_of_);
    std::vector<u64> load;
    large_vector<u32> skip_to;  // by round: itself unless it is full, and otherwise a later one
    for (const u32 index : sorted.nodes) {
      chain& own = chains_[index];
      own.start = earliest_start(index, members[index]);
      for (;; own.start = skip_to[own.start] = skip_to[skip_to[own.start]]) {
        while (skip_to.size() <= own.start + 1) skip_to.push_back(skip_to.size()), load.push_back(0);
        if (own.length == 0 || skip_to[own.start] == own.start) break;
      }
      load[own.start] += own.length;
      if (load[own.start] >= room && skip_to[own.start] == own.start) ++skip_to[own.start];
    }
    const auto chain_at = [&](usize i) { return sorted.nodes[i]; };
    const auto round_of = [&](usize i) { return chains_[sorted.nodes[i]].start; };
    const node_lists rounds = sort_into_lists(load.size(), chains_.size(), round_of, chain_at);
    for (const u32 index : rounds.nodes) {
      if (!shape_.is_join(chains_[index].head)) chains_[index].strand = strands_++;
    }
  }

  const topology& shape_;
  const large_vector<u32>& order_;
  double rounds_per_cost_ = shape_.total_cost() == 0 ? 0 : shape_.tasks() / shape_.total_cost();
  large_vector<node_facts> facts_{shape_.nodes()};
  large_vector<u32> chain_of_ = large_vector<u32>(shape_.nodes());
  large_vector<chain> chains_;
  u64 work_ = 0;
  u32 critical_path_ = 0;
  u32 strands_ = 0;
};

}  // namespace interblock::detail
