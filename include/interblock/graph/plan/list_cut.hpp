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
    start_chains(link_chains());
  }

  /// A join takes no time, and goes to the end of the latest strand among its inputs.
  [[nodiscard]] schedule cut() const {
    large_vector<u32> strand_of(shape_.nodes());
    for (const u32 node : order_) {
      if (!shape_.is_join(node)) {
        strand_of[node] = chains_[facts_[node].chain].strand;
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
    u32 priority;        // at first the rounds of the longest path from its start to the end of the graph
    u32 length = 0;      // in rounds; 0 for a join
    u32 first_wait = 0;  // its waits, among `waits_`
    u32 end_wait = 0;
    u32 start = 0;
    u32 strand = 0;
  };

  /// A chain need not wait for an `other` if it starts at least `lag` rounds after that.
  struct wait {
    u32 other;
    u32 lag;
  };

  struct node_facts {
    // The rounds of the longest path from the node's start to the end of the graph. Once the node has its chain, `path`
    // holds those from the start of the graph to the node's end instead.
    u32 path = 0;
    u32 consumer = nobody;  // the only one, or `many`
    u32 chain = 0;
    u32 rounds_before = 0;  // in its chain
  };

  [[nodiscard]] u32 rounds_of(u32 node) const {
    return shape_.is_join(node) ? 0 : std::max(1U, static_cast<u32>(2 * shape_.cost(node) * rounds_per_cost_ + 1) / 2);
  }

  void measure_paths() {
    u64 work = 0;
    u32 longest = 0;
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      const u32 node = *at;
      const u32 rounds = rounds_of(node);
      const u32 remaining = facts_[node].path += rounds;
      work += rounds;
      longest = std::max(longest, remaining);
      for (const u32 input : shape_.inputs(node)) {
        node_facts& earlier = facts_[input];
        earlier.path = std::max(earlier.path, remaining);
        earlier.consumer = earlier.consumer == nobody || earlier.consumer == node ? node : many;
      }
    }
    work_ = work;
    critical_path_ = longest;
  }

  /// A chain is at most an eighth of the critical path, so that the last ones to start cannot hold up the end for long.
  void form_chains(chaining how) {
    const u32 longest = how == chaining::none ? 0 : std::max(critical_path_ / 8, 8U);
    large_vector<u32> starting(critical_path_ + 1);  // by round
    for (const u32 node : order_) {
      const u32 rounds = rounds_of(node);
      const node_range inputs = shape_.inputs(node);
      u32 start = 0;
      const node_facts* previous = nullptr;  // in its chain
      for (const u32 input : inputs) {
        const node_facts& earlier = facts_[input];
        start = std::max(start, earlier.path);
        if (earlier.consumer != node || shape_.is_join(input) || rounds == 0) continue;
        if (chains_[earlier.chain].length + rounds > longest) continue;
        if (previous == nullptr || earlier.path >= previous->path) previous = &earlier;
      }
      starting[start] += rounds != 0 ? 1 : 0;
      node_facts& own = facts_[node];
      if (previous == nullptr) chains_.push_back({own.path});
      own.path = start + rounds;
      chain& joined = chains_[own.chain = previous == nullptr ? chains_.size() - 1 : previous->chain];
      own.rounds_before = std::exchange(joined.length, joined.length + rounds);
      joined.end_wait += inputs.size() - (previous == nullptr ? 0 : 1);  // for now, the most that it can have
    }
    width = std::max(width, *std::max_element(starting.begin(), starting.end()));
  }

  /// Lists each chain's waits, and returns the chains by falling priority. That is a chain's remaining path, but always
  /// above the priority of the chains that it feeds. Those come after its last node, so going backwards it is final
  /// there.
  [[nodiscard]] node_lists link_chains() {
    u32 waits = 0;
    for (chain& each : chains_) each.first_wait = each.end_wait = std::exchange(waits, waits + each.end_wait);
    waits_.resize(waits);
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      const node_facts facts = facts_[*node];
      chain& own = chains_[facts.chain];
      for (const u32 input : shape_.inputs(*node)) {
        const u32 index = facts_[input].chain;
        if (index == facts.chain) continue;
        chain& other = chains_[index];
        other.priority = std::max(other.priority, own.priority + 1);
        waits_[own.end_wait++] = {index, other.length - std::min(other.length, facts.rounds_before)};
      }
    }
    u32 highest = 0;
    for (const chain& each : chains_) highest = std::max(highest, each.priority);
    return sort_indices(highest + 1, chains_.size(), [&](usize i) { return highest - chains_[i].priority; });
  }

  /// Each chain starts in the first round in which it would not have to wait, and which is not full.
  void start_chains(const node_lists& sorted) {
    const u64 room = mean_width();
    std::vector<u64> load;
    large_vector<u32> skip_to;  // by round: itself unless it is full, and otherwise a later one
    for (const u32 index : sorted.nodes) {
      chain& own = chains_[index];
      u32 start = 0;
      for (u32 i = own.first_wait; i != own.end_wait; ++i)
        start = std::max(start, chains_[waits_[i].other].start + waits_[i].lag);
      for (;; start = skip_to[start] = skip_to[skip_to[start]]) {
        while (skip_to.size() <= start + 1) skip_to.push_back(skip_to.size()), load.push_back(0);
        if (own.length == 0 || skip_to[start] == start) break;
      }
      own.start = start;
      load[start] += own.length;
      if (load[start] >= room && skip_to[start] == start) ++skip_to[start];
    }
    const auto chain_at = [&](usize i) { return sorted.nodes[i]; };
    const auto round_of = [&](usize i) { return chains_[sorted.nodes[i]].start; };
    const node_lists rounds = sort_into_lists(load.size(), chains_.size(), round_of, chain_at);
    for (const u32 index : rounds.nodes) {
      if (chains_[index].length != 0) chains_[index].strand = strands_++;
    }
  }

  const topology& shape_;
  const large_vector<u32>& order_;
  double rounds_per_cost_ = shape_.total_cost() == 0 ? 0 : shape_.tasks() / shape_.total_cost();
  large_vector<node_facts> facts_{shape_.nodes()};
  large_vector<chain> chains_;
  large_vector<wait> waits_;
  u64 work_ = 0;
  u32 critical_path_ = 0;
  u32 strands_ = 0;
};

}  // namespace interblock::detail
