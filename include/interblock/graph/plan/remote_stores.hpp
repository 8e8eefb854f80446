// Decides which messages travel by remote stores, straight into the shared memory of a block in the same cluster.
//
// A sender cannot know how far its receiver has come. So a task with a remote input gets input slots that nothing else
// uses, and each remote input gets an mbarrier of its own. Shared memory is scarce, and an instruction has room for
// only two routes. The table therefore grants remote stores in the order of the schedule until a limit is reached, and
// the other messages go through mailboxes. The cost model and the encoder both read the result.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

inline constexpr u32 most_remote_slots = 128;  // in a strand, for the inputs of all its tasks with remote inputs

/// The table refers to the graph and the schedule, so both must outlive the table.
template <class = on_use>
class remote_store_table {
 public:
  struct limits {
    u32 inputs;    // the most messages of a task that sends or receives by remote stores
    u32 slots;     // the most that a strand may set aside; with 0 there are no remote stores
    bool ordered;  // an ordered flow has neither relay blocks nor stores in place of copies
  };

  struct task_stores {
    route routes[max_routes] = {};  // where the task's output goes; the routes have no numbers yet
    u8 sends = 0;                   // how many of the routes exist
    u8 remote_inputs = 0;           // a bit for each of the task's messages that arrives by a remote store
    u8 input_slot = 0;              // the first of the slots that are set aside for the task, if it has remote inputs

    [[nodiscard]] u32 mbarriers() const { return static_cast<u32>(__builtin_popcount(remote_inputs)); }
  };

  struct strand_stores {
    u32 slots = 0;  // the block's first slots, which are set aside for tasks with remote inputs
    u32 sends = 0;
    /// For a relay block: each producer in an earlier cluster whose message it passes on, with the route for that.
    std::vector<std::pair<u32, route>> relayed;
  };

  remote_store_table(const topology& shape, const schedule& cut, limits most) : shape_(shape), cut_(cut), most_(most) {
    if (cut.cluster_blocks == 1 || most.slots == 0) return;
    tasks_.resize(shape.tasks());
    strands_.resize(cut.strands.size());
    for (const u32 node : cut.strands.nodes) choose_between_strands(node);
    if (!most.ordered) replace_copies();
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) assign_routes(strand);
  }

  /// Whether remote stores are ruled out. The table then takes no memory.
  [[nodiscard]] bool empty() const { return tasks_.empty(); }
  [[nodiscard]] task_stores of_task(u32 task) const { return empty() ? task_stores{} : tasks_[task]; }
  [[nodiscard]] const strand_stores& of_strand(u32 strand) const { return empty() ? none_ : strands_[strand]; }
  /// Whether the task's message number `index` arrives by a remote store.
  [[nodiscard]] bool is_remote(u32 task, u32 index) const {
    return !empty() && index < most_inputs && (tasks_[task].remote_inputs >> index & 1) != 0;
  }

  /// By strand: for each of its mbarriers, the task whose output arrives there.
  node_lists senders;

 private:
  static constexpr u32 most_inputs = 8;   // of a task with remote inputs, since each has a bit in a byte
  static constexpr u32 most_sends = 255;  // of a strand, since a route has a byte for its number

  /// Chooses among the messages that a task gets from other strands. A producer in the same cluster stores its message
  /// itself. A producer in an earlier cluster needs a relay block, which can pass on as many as one instruction has
  /// links.
  void choose_between_strands(u32 task) {
    if (shape_.messages(task) > most_inputs) return;
    const u32 strand = cut_.strand_of[task];
    const u32 relay = strand - strand % cut_.cluster_blocks;
    shape_.for_each_message(task, [&](u32 input, u32 index) {
      const u32 from = cut_.strand_of[input];
      if (from == strand || !can_receive(task)) return;
      if (cut_.share_cluster(from, strand)) {
        if (can_send(input)) add_store(input, task, index);
      } else if (!most_.ordered && cut_.strands[relay].size() == 0 && max_links > strands_[relay].sends) {
        ++strands_[relay].sends;
        add_remote_input(task, index);
      }
    });
  }

  /// Only the first consumer in a strand finds an output in place, and a later one must copy it and pass a barrier. A
  /// task that makes a remote store anyway can store to its own block as well, by other threads of the same machine
  /// instruction. That is done where it leaves the consumer nothing else to copy or to poll for.
  void replace_copies() {
    std::vector<bool> placed(shape_.tasks());  // by task: whether a consumer in its strand has the output in place
    for (const u32 task : cut_.strands.nodes) {
      if (shape_.messages(task) > most_inputs) continue;
      u32 fetched = 0;  // the messages that are neither remote nor in place
      u32 producer = nobody;
      u32 at = 0;
      shape_.for_each_message(task, [&](u32 input, u32 index) {
        if (is_remote(task, index)) return;
        if (cut_.strand_of[input] != cut_.strand_of[task]) {
          ++fetched;
        } else if (placed[input]) {
          ++fetched, producer = input, at = index;
        } else {
          placed[input] = true;
        }
      });
      if (fetched == 1 && producer != nobody && tasks_[producer].sends != 0 && can_receive(task) && can_send(producer))
        add_store(producer, task, at);
    }
  }

  [[nodiscard]] strand_stores& strand_of(u32 task) { return strands_[cut_.strand_of[task]]; }

  [[nodiscard]] bool can_receive(u32 task) {
    const u32 count = shape_.messages(task);
    return tasks_[task].remote_inputs != 0 || (count <= most_.inputs && strand_of(task).slots + count <= most_.slots);
  }

  [[nodiscard]] bool can_send(u32 task) {
    const bool has_route = tasks_[task].sends < max_routes && most_sends > strand_of(task).sends;
    return has_route && shape_.messages(task) <= most_.inputs;
  }

  /// A task's inputs lie side by side, so its first remote input sets slots aside for all of them.
  void add_remote_input(u32 task, u32 index) {
    if (tasks_[task].remote_inputs == 0) strand_of(task).slots += shape_.messages(task);
    tasks_[task].remote_inputs |= 1U << index;
  }

  void add_store(u32 producer, u32 task, u32 index) {
    ++tasks_[producer].sends;
    ++strand_of(producer).sends;
    add_remote_input(task, index);
  }

  /// Numbers a strand's slots and mbarriers in the order in which its block comes to them, and gives each sender the
  /// route that leads there.
  void assign_routes(u32 strand) {
    const u32 block = strand % cut_.cluster_blocks;
    u32 slots = 0;
    u32 mbarriers = 0;
    for (const u32 task : cut_.strands[strand]) {
      if (shape_.is_join(task) || tasks_[task].remote_inputs == 0) continue;
      tasks_[task].input_slot = static_cast<u8>(std::exchange(slots, slots + shape_.messages(task)));
      shape_.for_each_message(task, [&](u32 input, u32 index) {
        if (!is_remote(task, index)) return;
        const route way = route::to(block, tasks_[task].input_slot + index, mbarriers++);
        senders.nodes.push_back(input);
        if (cut_.share_cluster(cut_.strand_of[input], strand)) {
          tasks_[input].routes[tasks_[input].routes[0].exists() ? 1 : 0] = way;
        } else {
          strands_[strand - block].relayed.emplace_back(input, way);
        }
      });
    }
    senders.starts.push_back(static_cast<u32>(senders.nodes.size()));
  }

  const topology& shape_;
  const schedule& cut_;
  limits most_;
  large_vector<task_stores> tasks_;
  std::vector<strand_stores> strands_;
  strand_stores none_;
};

}  // namespace interblock::detail
