// Decides which messages are pushed straight into a block of a band.
//
// A push cannot know how far its receiver has come. So a task that is pushed to has input slots that nothing else uses.
#pragma once

#include <interblock/graph/format/instructions.cuh>
#include <interblock/graph/plan/strands.hpp>

namespace interblock::detail {

template <class = on_use>
class push_table {
 public:
  static constexpr u32 most_slots = 128;  // of a strand
  static constexpr u32 most_inputs = 8;   // of a task that is pushed to

  struct limits {
    u32 inputs;  // of a task that pushes or is pushed to
    u32 slots;   // of a strand
    bool ordered;
  };

  struct task_pushes {
    route routes[max_routes] = {};  // without their numbers
    u8 gated = 0;                   // a bit for each message that is pushed to it
    u8 input_slot = 0;

    [[nodiscard]] u32 gates() const { return static_cast<u32>(__builtin_popcount(gated)); }
  };

  /// A message from an earlier band, which a band's forwarder pushes on.
  struct forward {
    u32 producer;
    route way;
  };

  push_table() = default;

  push_table(const topology& shape, const schedule& cut, const limits& most)
      : tasks_(shape.tasks()), slots_(cut.strands.size()), forwards_(divide_up(cut.strands.size(), cut.band)) {
    chooser choice{shape, cut, most, tasks_};
    choice.choose_crossings();
    if (!most.ordered) choice.choose_copies();
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) lay_routes(shape, cut, strand);
  }

  [[nodiscard]] bool empty() const { return senders_.nodes.empty(); }
  [[nodiscard]] task_pushes of(u32 task) const { return empty() ? task_pushes{} : tasks_[task]; }
  [[nodiscard]] bool is_pushed(u32 task, u32 place) const {
    return !empty() && place < most_inputs && (tasks_[task].gated >> place & 1) != 0;
  }

  /// The slots that the strand keeps for pushes: its first.
  [[nodiscard]] u32 slots(u32 strand) const { return empty() ? 0 : slots_[strand]; }
  /// By strand and gate.
  [[nodiscard]] const node_lists& senders() const { return senders_; }
  /// By band.
  [[nodiscard]] const std::vector<std::vector<forward>>& forwards() const { return forwards_; }

 private:
  /// Calls `visit(producer, place)` for each of the task's messages, if they are few enough to have a bit.
  template <class Visit>
  static void for_each_message(const topology& shape, u32 task, Visit visit) {
    if (shape.is_join(task) || shape.messages(task) > most_inputs) return;
    u32 place = 0;
    for (const u32 input : shape.inputs(task)) {
      if (!shape.is_join(input)) visit(input, place++);
    }
  }

  /// Sets each task's `gated`, within the limits.
  class chooser {
   public:
    chooser(const topology& shape, const schedule& cut, const limits& most, std::vector<task_pushes>& tasks)
        : shape_(shape), cut_(cut), most_(most), tasks_(tasks), routes_(shape.tasks()), used_(cut.strands.size()) {}

    void choose_crossings() {
      for (const u32 task : cut_.strands.nodes) {
        const u32 strand = cut_.strand_of[task];
        const u32 forwarder = strand - strand % cut_.band;
        for_each_message(shape_, task, [&](u32 input, u32 place) {
          const u32 from = cut_.strand_of[input];
          if (from == strand || !has_room(task)) return;
          if (cut_.share_band(from, strand)) {
            if (can_push(input)) add_push(input, task, place);
          } else if (!most_.ordered && cut_.strands[forwarder].size() == 0 && max_links > used_[forwarder].pushes) {
            ++used_[forwarder].pushes;
            add_gate(task, place);
          }
        });
      }
    }

    /// A task that pushes anyway can push to its own block as well, by other threads of the same instruction. That
    /// saves a consumer its one copy, and the barrier after it.
    void choose_copies() {
      std::vector<bool> placed(shape_.tasks());  // whether a consumer in its strand has the output itself
      for (const u32 task : cut_.strands.nodes) {
        u32 others = 0;  // than pushes and outputs in place
        u32 producer = nobody;
        u32 at = 0;
        for_each_message(shape_, task, [&](u32 input, u32 place) {
          if ((tasks_[task].gated >> place & 1) != 0) return;
          if (cut_.strand_of[input] != cut_.strand_of[task]) {
            ++others;
          } else if (placed[input]) {
            ++others, producer = input, at = place;
          } else {
            placed[input] = true;
          }
        });
        if (others == 1 && producer != nobody && routes_[producer] != 0 && has_room(task) && can_push(producer))
          add_push(producer, task, at);
      }
    }

   private:
    static constexpr u32 most_from_strand = 255;

    struct usage {
      u32 slots = 0;
      u32 pushes = 0;
    };

    [[nodiscard]] usage& usage_of(u32 task) { return used_[cut_.strand_of[task]]; }

    [[nodiscard]] bool has_room(u32 task) {
      const u32 count = shape_.messages(task);
      return tasks_[task].gated != 0 || (count <= most_.inputs && usage_of(task).slots + count <= most_.slots);
    }

    [[nodiscard]] bool can_push(u32 task) {
      return routes_[task] < max_routes && most_from_strand > usage_of(task).pushes &&
             shape_.messages(task) <= most_.inputs;
    }

    void add_gate(u32 task, u32 place) {
      if (tasks_[task].gated == 0) usage_of(task).slots += shape_.messages(task);
      tasks_[task].gated |= 1U << place;
    }

    void add_push(u32 producer, u32 task, u32 place) {
      ++routes_[producer];
      ++usage_of(producer).pushes;
      add_gate(task, place);
    }

    const topology& shape_;
    const schedule& cut_;
    limits most_;
    std::vector<task_pushes>& tasks_;
    std::vector<u8> routes_;   // by task
    std::vector<usage> used_;  // by strand
  };

  /// Slots and gates go in the order in which the strand comes to them.
  void lay_routes(const topology& shape, const schedule& cut, u32 strand) {
    for (const u32 task : cut.strands[strand]) {
      if (shape.is_join(task) || tasks_[task].gated == 0) continue;
      tasks_[task].input_slot = static_cast<u8>(std::exchange(slots_[strand], slots_[strand] + shape.messages(task)));
      for_each_message(shape, task, [&](u32 input, u32 place) {
        if ((tasks_[task].gated >> place & 1) == 0) return;
        const auto gate = static_cast<u32>(senders_.nodes.size() - senders_.starts.back());
        const route way = route::to(strand % cut.band, tasks_[task].input_slot + place, gate);
        senders_.nodes.push_back(input);
        if (cut.share_band(cut.strand_of[input], strand)) {
          tasks_[input].routes[tasks_[input].routes[0].exists() ? 1 : 0] = way;
        } else {
          forwards_[strand / cut.band].push_back({input, way});
        }
      });
    }
    senders_.starts.push_back(static_cast<u32>(senders_.nodes.size()));
  }

  std::vector<task_pushes> tasks_;
  std::vector<u32> slots_;  // by strand
  node_lists senders_;
  std::vector<std::vector<forward>> forwards_;
};

}  // namespace interblock::detail
