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

/// Time goes in *rounds*, each as long as an average task. Two passes over the graph form the *chains*, which are the
/// strands to be, and one for each join. The rest is work on those, in passes and counting sorts.
template <class = on_use>
class list_cut {
 public:
  /// In `order` every node comes after its inputs.
  list_cut(const topology& shape, const large_vector<u32>& order, chaining how = chaining::where_possible)
      : shape_(shape), order_(order) {
    large_vector<u32> chain_of = form_chains(measure_paths(), how);
    cut = place_nodes(std::move(chain_of), start_chains(sort_by_priority()));
  }

  schedule cut;
  /// The most tasks that would run at once on any number of blocks.
  u32 width = 1;
  /// In rounds.
  [[nodiscard]] u32 critical_path() const { return critical_path_; }
  /// How many tasks would run at once on average.
  [[nodiscard]] u32 mean_width() const { return static_cast<u32>(divide_up<u64>(work_, std::max(critical_path_, 1U))); }

 private:
  struct node_facts {
    u32 start;          // the rounds of the longest path from the start of the graph to this node
    u32 end;            // and through it
    u32 last_consumer;  // in the order
  };

  /// Only a chain's last node has consumers outside it. The first of those *closes* the chain.
  struct chain {
    u32 length = 0;        // in rounds; 0 for a join
    u32 first_waiter = 0;  // among `waiters_`
    u32 end_waiter = 0;

    [[nodiscard]] bool is_closed() const { return end_waiter != 0; }
  };

  /// An edge into another `chain`, which needs it `after` so many of its rounds.
  struct waiter {
    u32 chain;
    u32 after;
  };

  [[nodiscard]] u32 rounds_of(u32 node) const {
    return shape_.is_join(node) ? 0 : std::max(1U, static_cast<u32>(2 * shape_.cost(node) * rounds_per_cost_ + 1) / 2);
  }

  large_vector<node_facts> measure_paths() {
    large_vector<node_facts> facts(shape_.nodes());
    u64 work = 0;
    u32 longest = 0;
    for (const u32 node : order_) {
      u32 start = 0;
      for (const u32 input : shape_.inputs(node)) {
        start = std::max(start, facts[input].end);
        facts[input].last_consumer = node;
      }
      const u32 rounds = rounds_of(node);
      work += rounds;
      facts[node] = {start, start + rounds, nobody};
      longest = std::max(longest, start + rounds);
    }
    work_ = work;
    critical_path_ = longest;
    return facts;
  }

  /// Returns each node's chain. A chain is at most an eighth of the critical path, so that the last ones to start
  /// cannot hold up the end for long.
  large_vector<u32> form_chains(const large_vector<node_facts>& facts, chaining how) {
    const u32 longest = how == chaining::none ? 0 : std::max(critical_path_ / 8, 8U);
    large_vector<u32> chain_of(shape_.nodes());
    large_vector<u32> starting(critical_path_ + 1);  // by round
    waiters_.resize(shape_.edges());
    u32 listed = 0;
    for (const u32 node : order_) {
      const u32 rounds = facts[node].end - facts[node].start;
      const node_range inputs = shape_.inputs(node);
      u32 previous = nobody;  // in its chain
      for (const u32 input : inputs) {
        if (facts[input].last_consumer != node || shape_.is_join(input) || rounds == 0) continue;
        const chain& earlier = chains_[chain_of[input]];
        if (earlier.is_closed() || earlier.length + rounds > longest) continue;
        if (previous == nobody || facts[input].end >= facts[previous].end) previous = input;
      }
      if (previous == nobody) chains_.emplace_back();
      const u32 own = chain_of[node] = previous == nobody ? static_cast<u32>(chains_.size() - 1) : chain_of[previous];
      const u32 after = std::exchange(chains_[own].length, chains_[own].length + rounds);
      starting[facts[node].start] += rounds != 0 ? 1 : 0;

      const waiter waiting{own, after};
      for (const u32 input : inputs) {
        if (input == previous) continue;
        chain& other = chains_[chain_of[input]];
        if (!other.is_closed()) {
          other.first_waiter = other.end_waiter = std::exchange(listed, listed + shape_.edges_out(input));
          closed_.push_back(chain_of[input]);
        }
        waiters_[other.end_waiter++] = waiting;
      }
    }
    width = std::max(width, *std::max_element(starting.begin(), starting.end()));
    return chain_of;
  }

  /// The chains by falling priority. That is a chain's remaining path, but always above the priority of the chains that
  /// it feeds. Those are closed later, or never.
  [[nodiscard]] large_vector<u32> sort_by_priority() const {
    struct rank {
      u32 path;  // the rounds of the longest one from the chain's start to the end of the graph
      u32 priority;
    };
    large_vector<rank> ranks(chains_.size());
    for (usize i = 0; i < chains_.size(); ++i) ranks[i] = {chains_[i].length, chains_[i].length};
    for (auto index = closed_.rbegin(); index != closed_.rend(); ++index) {
      const chain own = chains_[*index];
      rank most{0, 0};
      for (u32 i = own.end_waiter; i-- != own.first_waiter;) {
        const rank& other = ranks[waiters_[i].chain];
        most = {std::max(most.path, other.path - waiters_[i].after), std::max(most.priority, other.priority)};
      }
      ranks[*index] = {own.length + most.path, std::max(own.length + most.path, most.priority + 1)};
    }
    u32 highest = 0;
    for (const rank& each : ranks) highest = std::max(highest, each.priority);
    return sort_indices(highest + 1, chains_.size(), [&](usize i) { return highest - ranks[i].priority; }).nodes;
  }

  /// Returns the chains in the order of their starts. Each starts in the first round in which it would not have to
  /// wait, and which is not full.
  [[nodiscard]] large_vector<u32> start_chains(const large_vector<u32>& sorted) const {
    const u64 room = mean_width();
    std::vector<u64> load;
    large_vector<u32> skip_to;                 // by round: itself unless it is full, and otherwise a later one
    large_vector<u32> starts(chains_.size());  // by chain: the earliest that the chains started so far allow
    for (const u32 index : sorted) {
      const chain own = chains_[index];
      u32 start = starts[index];
      for (;; start = skip_to[start] = skip_to[skip_to[start]]) {
        while (skip_to.size() <= start + 1) skip_to.push_back(skip_to.size()), load.push_back(0);
        if (own.length == 0 || skip_to[start] == start) break;
      }
      starts[index] = start;
      load[start] += own.length;
      if (load[start] >= room && skip_to[start] == start) ++skip_to[start];
      for (u32 i = own.first_waiter; i != own.end_waiter; ++i) {
        const auto [other, after] = waiters_[i];
        starts[other] = std::max(starts[other], start + own.length - std::min(own.length, after));
      }
    }
    return sort_nodes(load.size(), sorted, starts).nodes;
  }

  /// A join takes no time, and goes to the end of the latest strand among its inputs.
  [[nodiscard]] schedule place_nodes(large_vector<u32> chain_of, const large_vector<u32>& started) const {
    large_vector<u32> strand_of_chain(chains_.size());
    u32 count = 0;
    for (const u32 index : started) {
      if (chains_[index].length != 0) strand_of_chain[index] = count++;
    }
    large_vector<u32> strand_of = std::move(chain_of);
    for (u32& entry : strand_of) entry = strand_of_chain[entry];
    for (auto node = order_.begin(); shape_.joins() != 0 && node != order_.end(); ++node) {
      if (!shape_.is_join(*node)) continue;
      for (const u32 input : shape_.inputs(*node)) strand_of[*node] = std::max(strand_of[*node], strand_of[input]);
    }
    node_lists strands = sort_nodes(std::max(count, std::min(shape_.nodes(), 1U)), order_, strand_of);
    return {std::move(strand_of), std::move(strands), {}};
  }

  const topology& shape_;
  const large_vector<u32>& order_;
  double rounds_per_cost_ = shape_.total_cost() == 0 ? 0 : shape_.tasks() / shape_.total_cost();
  large_vector<chain> chains_;
  large_vector<u32> closed_;  // the chains, in the order of closing
  zeroed_vector<waiter> waiters_;
  u64 work_ = 0;
  u32 critical_path_ = 0;
};

}  // namespace interblock::detail
