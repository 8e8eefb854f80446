// Decides which messages are pushed straight into another block of a band.
//
// A push cannot know how far its receiver has come. So a task that is pushed to has input slots that nothing else uses.
#pragma once

#include <bitset>

#include <interblock/graph/steps.cuh>
#include <interblock/graph/strands.hpp>

namespace interblock::detail {

class push_table {
 public:
  static constexpr u32 most_slots = 128;  // of a strand
  static constexpr u32 most_inputs = 8;   // of a task that is pushed to

  struct task_pushes {
    route routes[max_pushes] = {};
    u8 gated = 0;  // a bit for each message that is pushed to it
    u8 input_slot = 0;

    [[nodiscard]] u32 gates() const { return static_cast<u32>(std::bitset<most_inputs>{gated}.count()); }
  };

  push_table() = default;

  /// Takes tasks of up to `inputs` messages, and `slots` in each strand. The sender's routes lack their numbers.
  push_table(const topology& shape, const schedule& cut, u32 inputs, u32 slots)
      : tasks_(shape.tasks()), slots_(cut.strands.size()) {
    constexpr u32 most_from_strand = 255;
    std::vector<u32> sent(cut.strands.size());
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
      for (const u32 task : cut.strands[strand]) {
        const u32 count = shape.is_join(task) ? 0 : shape.messages(task);
        if (count == 0 || count > std::min(inputs, most_inputs) || slots_[strand] + count > slots) continue;
        u32 place = 0;
        for (const u32 input : shape.inputs(task)) {
          if (shape.is_join(input)) continue;
          const u32 from = cut.strand_of[input];
          route* free =
              std::find_if(tasks_[input].routes, std::end(tasks_[input].routes), [](route to) { return !to.exists(); });
          if (from != strand && cut.share_band(from, strand) && sent[from] < most_from_strand &&
              free != std::end(tasks_[input].routes) && shape.messages(input) <= inputs) {
            const auto gate = static_cast<u32>(senders_.nodes.size() - senders_.starts.back());
            *free = route::to(strand % cut.band, slots_[strand] + place, gate);
            senders_.nodes.push_back(input);
            tasks_[task].gated |= 1U << place;
            ++sent[from];
          }
          ++place;
        }
        if (tasks_[task].gated != 0)
          tasks_[task].input_slot = static_cast<u8>(std::exchange(slots_[strand], slots_[strand] + count));
      }
      senders_.starts.push_back(static_cast<u32>(senders_.nodes.size()));
    }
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

 private:
  std::vector<task_pushes> tasks_;
  std::vector<u32> slots_;  // by strand
  node_lists senders_;
};

}  // namespace interblock::detail
