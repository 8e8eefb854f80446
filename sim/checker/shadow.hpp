// For each 8 bytes of memory, the earlier accesses that a later one could race with.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <unordered_map>

#include "history.hpp"

namespace interblock::sim::detail {

struct access_record {
  thread_time by;
  u32 site;
  std::uint8_t bytes;  // a bit for each of the 8
  bool writes;
  strength level;
  std::uint8_t size;  // of an atomic access: only those of one size and place are atomic with each other
  region where = region::global;
  bool asynchronous = false;  // nothing that its thread does later covers it
  u32 component = 0;  // of an atomic write: its location's component in clocks; of an asynchronous one, its mbarrier's

  /// Whether it happens before what `later` does next.
  [[nodiscard]] bool precedes(const causality_order& causality, thread_id later) const {
    return causality.seen(later)[component] >= by.time || (!asynchronous && causality.precedes(by, later, where));
  }
};

/// A bit for each of a cell's bytes from `offset` on, `bytes` at most.
inline std::uint8_t byte_mask(std::size_t offset, std::size_t bytes) {
  return ((1U << std::min<std::size_t>(bytes, 8)) - 1) << offset;
}

class shadow_cell {
 public:
  /// Records `now`, which `by` makes. Returns an earlier access that it races with, if there is one.
  std::optional<access_record> record(const causality_order& causality, thread_id by, const access_record& now);

  template <class Visit>
  void for_each_record(Visit& visit) const {
    for (const group& alike : groups_) std::for_each(alike.records.begin(), alike.records.end(), std::ref(visit));
  }

  /// Of the atomic location of `bytes` bytes that starts at `offset` in the cell. If no kernel has written there,
  /// its value passes on `copied`.
  write_history& history_at(std::size_t offset, std::size_t bytes, const vector_clock& copied);
  /// A write to these bytes ends the stories of all other locations that overlap them.
  void forget_histories(std::uint8_t bytes, const write_history* except = nullptr);
  /// Forgets all about these bytes, and nothing about the others.
  void forget(std::uint8_t bytes);

 private:
  /// Accesses that differ only in who made them and when. They race with the same kinds of access, so a word that
  /// thousands of blocks read or add to is checked in constant time.
  struct group {
    std::vector<access_record> records;
    bool one_block = true;
  };

  static bool conflicts(const group& earlier, const access_record& now);
  static void add(group& same, const causality_order& causality, thread_id by, const access_record& now);

  std::vector<group> groups_;
  std::vector<std::pair<std::size_t, write_history>> histories_;
};

class shadow_memory {
 public:
  static constexpr std::size_t cell_bytes = 8;

  shadow_cell& at(std::uintptr_t address);
  /// A stream has written `bytes`, after all that `released` covers. A kernel that acquires them comes after that too.
  void overwrite(std::uintptr_t first, std::size_t bytes, const vector_clock& released);
  write_history& history_at(std::uintptr_t address, std::size_t bytes);

  template <class Visit>
  void for_each_record(Visit visit) const {
    for (const auto& [number, cells] : pages_) {
      for (const shadow_cell& cell : cells) cell.for_each_record(visit);
    }
  }

 private:
  [[nodiscard]] const vector_clock& copied_at(std::uintptr_t address) const {
    return std::prev(copied_.upper_bound(address))->second;
  }

  static constexpr std::size_t page_bytes = 256;
  using page = std::array<shadow_cell, page_bytes / cell_bytes>;

  std::unordered_map<std::uintptr_t, page> pages_;
  /// What the stream's last write passes on, from each address up to the next.
  std::map<std::uintptr_t, vector_clock> copied_{{0, {}}};
};

}  // namespace interblock::sim::detail
