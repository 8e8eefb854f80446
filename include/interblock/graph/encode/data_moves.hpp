// Gives the staged operands of each task their slots, and lists the moves that fill those and send them on.
#pragma once

#include <unordered_map>

#include <interblock/graph/encode/data_routes.hpp>

namespace interblock::detail {

/// Goes through the tasks strand by strand, in order.
template <class = on_use>
class data_moves {
 public:
  data_moves(const planned& chosen, const schedule& cut, bool in_clusters)
      : routes(chosen, cut, in_clusters), data_(*chosen.data), cut_(cut) {
    const large_vector<version_part>& finals = data_.versions.finals;
    if (data_.staged != 0)
      finals_of_ = sort_indices(data_.uses.size(), finals.size(), [&](usize i) { return finals[i].use; });
  }

  void start_strand(u32 strand) {
    taken_.clear();
    remote_routes.clear();
    if (data_.staged != 0) slot_bytes = std::max(slot_bytes, fixed_bytes_ = routes.strands[strand].fixed_bytes);
  }

  /// Fills the public members for `task`.
  void collect(u32 task) {
    receives.clear(), loads.clear(), sends.clear();
    mbarriers = 0;
    hands_on = false;
    if (data_.staged == 0) return;
    const auto is_free = [&](const slot_range& slot) { return slot.last_needed < routes.position[task]; };
    taken_.erase(std::remove_if(taken_.begin(), taken_.end(), is_free), taken_.end());
    for (u32 use = data_.tasks[task].first_use; use < data_.tasks[task].end_use(); ++use) {
      if (data_.first_naming(use) != use || !routes.has_slot(use)) continue;
      collect_input(use);
      if (data_.uses[use].overall != use_mode::reads) collect_output(use);
    }
    // Other blocks wait for the first kinds, and nobody for a store to the home.
    const auto urgency = [](const move& one) {
      return one.to() == move::home ? 2 : one.to() == move::own_slot ? 1 : 0;
    };
    for (auto at = sends.begin(); at != sends.end(); ++at) {
      const auto is_more_urgent = [&](const move& a, const move& b) { return urgency(a) < urgency(b); };
      std::rotate(std::upper_bound(sends.begin(), at, *at, is_more_urgent), at, at + 1);
    }
  }

  /// About how many moves a use takes.
  [[nodiscard]] u32 estimate(u32 use) const {
    if (data_.first_naming(use) != use || !routes.has_slot(use)) return 0;
    const data_use& named = data_.uses[use];
    const usize words = data_.bytes_of(named) / payload_bytes(data_.arrays[named.array]);
    const auto moves = static_cast<u32>(divide_up<usize>(words, move::most_words));
    const auto& way = routes.uses[use];
    const u32 parts = routes.parts_of(use).second;
    const u32 direct = __builtin_popcount(way.direct_parts);
    const u32 inputs = parts == direct ? 0 : parts > most_direct_edges ? moves + 1 : std::max(moves, parts) - direct;
    return inputs + way.direct_moves + moves * ((way.mailbox != nobody ? 1 : 0) + finals_of_[use].size());
  }

  /// The offset of an operand's slot, or 0 if it is used in place. A slot is taken when it is first asked for.
  u32 slot_of(u32 use) {
    if (!routes.has_slot(use)) return 0;
    const u32 owner = routes.owner_of(use);
    u32& slot = routes.uses[owner].slot;
    if (slot != nobody) return slot + routes.uses[use].offset;
    const u32 bytes = routes.slot_bytes_of(owner);
    auto next = taken_.begin();
    for (slot = fixed_bytes_; next != taken_.end() && slot + bytes > next->start; ++next) slot = next->end;
    taken_.insert(next, {slot, slot + bytes, routes.uses[owner].last_needed});
    slot_bytes = std::max(slot_bytes, slot + bytes);
    return slot + routes.uses[use].offset;
  }

  data_routes<> routes;
  std::vector<move> receives, loads, sends;
  u32 mbarriers = 0;
  bool hands_on = false;
  std::vector<route> remote_routes;  // of the strand so far
  u32 slot_bytes = lowest_slot;      // the most that any strand so far needs
  u32 longest_age = 0;               // of what has come from a mailbox so far

 private:
  struct slot_range {
    u32 start, end, last_needed;
  };

  struct large_reading {
    u32 slot;  // of the first reader
    std::vector<move> receives, loads;
  };

  /// Appends the moves for a `part` of the operand `use`. Where it can, it lengthens the last move of the list.
  void add(std::vector<move>& list, move::target to, u32 far, u32 use, const version_part& part,
           bool starts_set = false) {
    const u32 array = data_.uses[use].array;
    const u32 payload = payload_bytes(data_.arrays[array]);
    const u32 far_step = to == move::mailbox ? 1 : to == move::home ? payload / 4 : payload;  // for each word
    u32 slot = slot_of(use) + routes.offset_in(use, part.first);
    auto words = static_cast<u32>(data_.arrays[array].bytes_of(part.first, part.count) / payload);
    // A move stays within one set of a ring.
    const bool may_lengthen = to == move::mailbox && !list.empty() && !starts_set;
    if (const u32 had = may_lengthen ? list.back().words() : 0; had != 0) {
      const move longer = move::make(to, far - had, slot - had * payload, had, payload, array);
      if (longer.far == list.back().far && longer.near == list.back().near)
        list.pop_back(), far -= had, slot -= had * payload, words += had;
    }
    for (u32 now = 0; words != 0; words -= now, far += now * far_step, slot += now * payload) {
      now = std::min(words, move::most_words);
      list.push_back(move::make(to, far, slot, now, payload, array));
      if (to != move::remote_slot) continue;
      remote_routes.push_back(route::to(far >> 20 & 15, 0, far >> 24));
      far += 1U << 24;
    }
  }

  [[nodiscard]] u32 home_of(u32 use, const version_part& part) const {
    return static_cast<u32>(data_.arrays[data_.uses[use].array].bytes_before(part.first) / 4);
  }

  /// The many readers of a large reading need the same moves, but for the slot. So those are worked out once.
  void collect_input(u32 use) {
    mbarriers += routes.uses[use].mbarriers;
    if (routes.parts_of(use).second <= most_direct_edges) return list_inputs(use, receives, loads);
    const u64 behind = cut_.lag_of(data_.uses[use].task) + data_.uses[use].delay;
    const auto [entry, is_new] = large_readings_.try_emplace(behind << 32 | data_.versions.reading_of[use]);
    large_reading& known = entry->second;
    if (is_new) known.slot = slot_of(use), list_inputs(use, known.receives, known.loads);
    const u32 shift = slot_of(use) - known.slot;
    for (const move one : known.receives) receives.push_back({one.far, one.near + shift});
    for (const move one : known.loads) loads.push_back({one.far, one.near + shift});
  }

  void list_inputs(u32 use, std::vector<move>& from_mailboxes, std::vector<move>& from_home) {
    const auto [parts, count] = routes.parts_of(use);
    for (u32 i = 0; i < count; ++i) {
      if (const version_part& part = parts[i]; part.use == nobody) {
        add(from_home, move::home, home_of(use, part), use, part);
      } else if (i >= most_direct_edges || (routes.uses[use].direct_parts >> i & 1) == 0) {
        const u32 word = routes.uses[part.use].mailbox +
                         routes.offset_in(part.use, part.first) / payload_bytes(data_.arrays[data_.uses[use].array]);
        longest_age = std::max(longest_age, routes.age_of(part, use));
        const u32 back = routes.age_of(part, use) * routes.mailbox_words;  // as a ring is addressed
        add(from_mailboxes, move::mailbox, word - back, use, part, /*starts_set=*/word == 0);
      }
    }
  }

  void collect_output(u32 use) {
    const data_use& written = data_.uses[use];
    hands_on |= routes.uses[use].is_changed;
    if (const u32 mailbox = routes.uses[use].mailbox; mailbox != nobody)
      add(sends, move::mailbox, mailbox, use, {use, written.first, written.count});
    for (const u32 index : routes.sends_of[use]) {
      const auto& [part, reader, mbarrier] = routes.sends[index];
      const u32 far = slot_of(reader) + routes.offset_in(reader, part.first);
      const u32 block = cut_.strand_of[data_.uses[reader].task] % cut_.cluster_blocks;
      hands_on |= mbarrier == nobody;
      mbarrier == nobody ? add(sends, move::own_slot, far, use, part)
                         : add(sends, move::remote_slot, mbarrier << 24 | block << 20 | far, use, part);
    }
    for (const u32 index : finals_of_[use]) {
      const version_part& part = data_.versions.finals[index];
      add(sends, move::home, home_of(use, part), use, part);
    }
  }

  const data_plan& data_;
  const schedule& cut_;
  node_lists finals_of_;           // by use: indices into the final versions
  std::vector<slot_range> taken_;  // in rising order
  u32 fixed_bytes_ = 0;
  std::unordered_map<u64, large_reading> large_readings_;  // by [lag and delay 32 | reading 32]
};

}  // namespace interblock::detail
