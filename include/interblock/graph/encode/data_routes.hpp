// Chooses the way by which each version of a staged piece reaches each of its readers.
//
//     in its slot    The reader comes soon after the writer in the same strand, and names just the same pieces.
//     in a part      The same, but the reader names more pieces. The writer fills its part of the reader's slot.
//     a copy         The same, where neither of those will do.
//     remote store   The reader is on another block of the cluster. Its operand gets a slot that nothing else uses, and
//                    each move an mbarrier, since the writer cannot know how far the reader has come.
//     mailbox        Tagged words in device memory, for all other readers, and those in later passes. The writer
//                    fills its mailbox once.
#pragma once

#include <interblock/graph/format/data_instructions.cuh>
#include <interblock/graph/plan/plan.hpp>

namespace interblock::detail {

template <class = on_use>
class data_routes {
 public:
  /// A part of a version that its writer puts straight into the reader's slot.
  struct direct_send {
    version_part part;
    u32 reader;    // a use
    u32 mbarrier;  // of its first move, or `nobody` for a copy
  };

  /// What is known of a use of a staged array.
  struct use_route {
    u32 mailbox = nobody;     // the first word for its version
    u32 slot = nobody;        // its offset in bytes
    u32 owner = nobody;       // the use whose slot it shares, if any
    u32 offset = 0;           // in that slot, in bytes
    u32 last_needed = 0;      // the position in its strand of the last task that needs its slot
    u8 direct_parts = 0;      // a bit for each part of its reading that needs no mailbox
    u8 mbarriers = 0;         // for those that come by remote stores
    u8 direct_moves = 0;      // of its own version
    bool is_lent = false;     // whether a later use shares its slot
    bool is_changed = false;  // whether that use writes
  };

  struct strand_route {
    u32 fixed_bytes = lowest_slot;  // up to the end of the block's first slots, which get remote stores
    u32 sends = 0;
  };

  data_routes(const planned& chosen, const schedule& cut, bool in_clusters)
      : data_(*chosen.data), cut_(cut), in_clusters_(in_clusters) {
    if (data_.staged == 0) return;
    uses.resize(data_.uses.size());
    strands.resize(cut.strands.size());
    position.resize(chosen.shape.tasks());
    has_mailboxes_.resize(data_.versions.part_starts.size());
    for (u32 strand = 0; strand < cut.strands.size(); ++strand) {
      u32 now = 0;
      for (const u32 task : cut.strands[strand]) {
        if (chosen.shape.is_join(task)) continue;
        position[task] = now++;
        for (u32 use = data_.tasks[task].first_use; use < data_.tasks[task].end_use(); ++use) route_operand(use);
      }
      senders.starts.push_back(static_cast<u32>(senders.nodes.size()));
    }
    if (has_large_reading_) start_line();  // for the next set of a ring
    sends_of = sort_indices(data_.uses.size(), sends.size(), [&](usize i) { return sends[i].part.use; });
  }

  /// The parts that an operand is put together from.
  [[nodiscard]] std::pair<const version_part*, u32> parts_of(u32 use) const {
    const u32 reading = data_.versions.reading_of[use];
    if (reading == nobody) return {nullptr, 0};
    const u32 first = data_.versions.part_starts[reading];
    return {&data_.versions.parts[first], data_.versions.part_starts[reading + 1] - first};
  }

  /// An operand that only reads initial values needs no copy.
  [[nodiscard]] bool has_slot(u32 use) const {
    if (!data_.is_staged(data_.uses[use])) return false;
    const auto [parts, count] = parts_of(use);
    return data_.uses[use].overall != use_mode::reads || count != 1 || parts->use != nobody;
  }

  /// A gap follows each slot, in which the checker finds an index past the end.
  [[nodiscard]] u32 slot_bytes_of(u32 use) const {
    return static_cast<u32>(round_up(data_.bytes_of(data_.uses[use]) + 1, sizeof(u128)));
  }

  /// How far into the operand `use` a piece lies.
  [[nodiscard]] u32 offset_in(u32 use, u32 piece) const {
    const data_use& whole = data_.uses[use];
    return static_cast<u32>(data_.arrays[whole.array].bytes_of(whole.first, piece - whole.first));
  }

  /// For how many passes a part is under way to its `reader`.
  [[nodiscard]] u32 age_of(const version_part& part, u32 reader) const {
    const data_use& to = data_.uses[reader];
    return cut_.lag_of(to.task) + to.delay + part.delay - cut_.lag_of(data_.uses[part.use].task);
  }

  [[nodiscard]] u32 owner_of(u32 use) const { return uses[use].owner == nobody ? use : uses[use].owner; }

  large_vector<use_route> uses;
  std::vector<strand_route> strands;
  large_vector<u32> position;  // by task: how many tasks come before it in its strand
  large_vector<direct_send> sends;
  node_lists sends_of;  // by use: indices into `sends`
  node_lists senders;   // by strand: for each of its mbarriers, the task that stores there
  large_vector<std::pair<u32, u32>> mailbox_senders;  // each mailbox's first word and its use, in rising order
  u32 mailbox_words = 0;

 private:
  static constexpr u32 most_direct_moves = 16;    // of a version; for more readers, one mailbox is less work
  static constexpr u32 most_fixed_bytes = 20480;  // of a strand, so that eight blocks still fit on an SM
  static constexpr u32 most_mbarriers = 128;      // of a strand
  static constexpr u32 most_sends = 255;          // of a strand, since they are counted in a byte

  void route_operand(u32 use) {
    if (data_.first_naming(use) != use || !has_slot(use)) return;
    const u32 task = data_.uses[use].task;
    // The threads that send an output may still be at it while the others fill the next task's slots.
    const u32 last_needed = position[task] + (data_.uses[use].overall == use_mode::reads ? 0 : 1);
    const auto [parts, count] = parts_of(use);
    if (count <= most_direct_edges) {
      for (u32 i = 0; i < count; ++i) {
        if (parts[i].use == nobody) continue;
        route_directly(parts[i], use) ? void(uses[use].direct_parts |= 1U << i) : open_mailbox(parts[i].use);
      }
    } else if (!has_mailboxes_[data_.versions.reading_of[use]]) {
      // Mailboxes that are opened in this order lie side by side, so that one move can cover several.
      has_mailboxes_[data_.versions.reading_of[use]] = true;
      const auto is_open = [&](const version_part& part) {
        return part.use != nobody && uses[part.use].mailbox != nobody;
      };
      if (std::none_of(parts, parts + count, is_open)) start_line();
      for (u32 i = 0; i < count; ++i) {
        if (parts[i].use != nobody) open_mailbox(parts[i].use);
      }
    }
    uses[owner_of(use)].last_needed = std::max(uses[owner_of(use)].last_needed, last_needed);
  }

  bool route_directly(const version_part& part, u32 reader) {
    const data_use& from = data_.uses[part.use];
    const data_use& to = data_.uses[reader];
    if (age_of(part, reader) != 0) return false;
    const u32 from_strand = cut_.strand_of[from.task];
    const u32 strand = cut_.strand_of[to.task];
    const array_shape& shape = data_.arrays[to.array];
    const auto moves = static_cast<u32>(
        divide_up<usize>(shape.bytes_of(part.first, part.count), usize{move::most_words} * payload_bytes(shape)));
    use_route& writer = uses[part.use];
    u32 mbarrier = nobody;
    if (from_strand == strand) {
      // A slot that waits for its reader takes room from the tasks between.
      const u32 distance = position[to.task] - position[from.task];
      if (distance > 1 && (distance > (cut_.burst == 1 ? 4 : 16) || data_.bytes_of(to) > 1024)) return false;
      if (share_slot(part, reader)) return true;
      if (writer.direct_moves + moves > most_direct_moves) return false;
    } else {
      const u32 bytes = uses[reader].slot == nobody ? slot_bytes_of(reader) : 0;
      mbarrier = static_cast<u32>(senders.nodes.size()) - senders.starts.back();
      if (!in_clusters_ || !cut_.share_cluster(from_strand, strand) ||
          writer.direct_moves + moves > most_direct_moves || strands[strand].fixed_bytes + bytes > most_fixed_bytes ||
          mbarrier + moves > most_mbarriers || strands[from_strand].sends + moves > most_sends) {
        return false;
      }
      if (bytes != 0)
        uses[reader].slot = std::exchange(strands[strand].fixed_bytes, strands[strand].fixed_bytes + bytes);
      uses[reader].mbarriers += moves;
      strands[from_strand].sends += moves;
      senders.nodes.insert(senders.nodes.end(), moves, from.task);
    }
    writer.direct_moves += moves;
    sends.push_back({part, reader, mbarrier});
    return true;
  }

  /// Lets a whole version stay where its writer makes it, if no other reader has it so.
  bool share_slot(const version_part& part, u32 reader) {
    const data_use& from = data_.uses[part.use];
    const data_use& to = data_.uses[reader];
    use_route& writer = uses[part.use];
    if (writer.is_lent || part.count != from.count) return false;
    if (part.count == to.count) {
      uses[reader].owner = owner_of(part.use);
    } else {
      // An operand must be as well aligned as at home, and the slot of an update may be shared already.
      if (from.overall != use_mode::writes || offset_in(reader, part.first) % sizeof(u128) != 0) return false;
      writer.owner = reader;
      writer.offset = offset_in(reader, part.first);
    }
    writer.is_changed = to.overall != use_mode::reads;
    return writer.is_lent = true;
  }

  /// Many blocks poll the mailboxes of a large reading. Off a line, each warp would load one line more, and two writers
  /// would share a sector.
  void start_line() {
    has_large_reading_ = true;
    mailbox_words = round_up<u32>(mailbox_words, cache_line / sizeof(u128));
  }

  void open_mailbox(u32 use) {
    if (uses[use].mailbox != nobody) return;
    const data_use& written = data_.uses[use];
    mailbox_senders.emplace_back(uses[use].mailbox = mailbox_words, use);
    mailbox_words += static_cast<u32>(data_.bytes_of(written) / payload_bytes(data_.arrays[written.array]));
  }

  const data_plan& data_;
  const schedule& cut_;
  bool in_clusters_;
  bool has_large_reading_ = false;
  std::vector<bool> has_mailboxes_;  // by reading
};

}  // namespace interblock::detail
