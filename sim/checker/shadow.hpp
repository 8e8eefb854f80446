// For each 8 bytes of memory, the earlier accesses that a later one could race with.
#pragma once

#include <unordered_map>

#include "history.hpp"

namespace interblock::sim::detail {

struct access_record {
  enum class strength : std::uint8_t { plain, block, device };

  stamp by;
  u32 site;
  std::uint8_t bytes;  // a bit for each of the 8
  bool writes;
  strength level;
  std::uint8_t size;  // of an atomic access: only those of one size and place are atomic with each other
  region where = region::global;
  bool asynchronous = false;  // nothing that its thread does later covers it
  u32 location = 0;  // of an atomic write: its location's component in clocks; of an asynchronous one, its mbarrier's

  /// Whether it happens before what `later` does next.
  [[nodiscard]] bool precedes(const causality& causes, const thread& later) const {
    return causes.seen(later)[location] >= by.time || (!asynchronous && causes.precedes(by, later, where));
  }
};

class cell {
 public:
  /// Records `now`, which `by` makes. Returns an earlier access that it races with, if there is one.
  std::optional<access_record> record(const causality& causes, const thread& by, const access_record& now);

  template <class Visit>
  void for_each_record(Visit& visit) const {
    for (const group& alike : groups_) std::for_each(alike.records.begin(), alike.records.end(), std::ref(visit));
  }

  /// Of the atomic location of `bytes` bytes that starts at `offset` in the cell.
  history& history_at(std::size_t offset, std::size_t bytes);
  /// A write to these bytes ends the stories of all other locations that overlap them.
  void forget_histories(std::uint8_t bytes, const history* except = nullptr);

 private:
  /// Accesses that differ only in who made them and when. They race with the same kinds of access, so a word that
  /// thousands of blocks read or add to is checked in constant time.
  struct group {
    std::vector<access_record> records;
    bool one_block = true;
  };

  static bool conflicts(const group& earlier, const access_record& now);
  static void add(group& same, const causality& causes, const thread& by, const access_record& now);

  std::vector<group> groups_;
  std::vector<std::pair<std::size_t, history>> histories_;
};

class shadow_memory {
 public:
  static constexpr std::size_t cell_bytes = 8;

  cell& at(std::uintptr_t address);
  void forget(span bytes);

  template <class Visit>
  void for_each_record(Visit visit) const {
    for (const auto& [number, cells] : pages_) {
      for (const cell& place : cells) place.for_each_record(visit);
    }
  }

 private:
  static constexpr std::size_t page_bytes = 256;
  using page = std::array<cell, page_bytes / cell_bytes>;

  std::unordered_map<std::uintptr_t, page> pages_;
};

}  // namespace interblock::sim::detail
