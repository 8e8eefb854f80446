// Where in the source an access was made.
//
// An access inside a system header should be reported at the line of the user's code that called the header, so a
// finding needs the whole call stack. Keeping a stack for each access would be too costly. So all stacks form one tree,
// and the number of a node, called a site, stands for an instruction and the calls that led there.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "../checker/ids.hpp"

namespace interblock::sim::detail {

/// A file and a line number.
using source_line = std::pair<std::string, int>;

/// Finds the source of an instruction. Returns nothing if a finding should name the caller instead.
using line_lookup = std::optional<source_line> (*)(const void* code);

class call_stacks {
 public:
  static constexpr u32 empty = 0;

  explicit call_stacks(line_lookup lookup) : lookup_(lookup) {}

  /// The site of the instruction `code`, reached through the calls of `stack`.
  u32 extend(u32 stack, const void* code) {
    const auto [entry, added] = numbers_.try_emplace({stack, code}, static_cast<u32>(sites_.size()));
    if (added) sites_.push_back(entry->first);
    return entry->second;
  }

  /// The same site, for a thread that has a label.
  u32 with_label(u32 site, u64 label) {
    const auto [entry, added] = labelled_.try_emplace({site, label}, static_cast<u32>(sites_.size()));
    if (added) sites_.push_back(key{sites_[site]}), labels_.emplace(entry->second, label);
    return entry->second;
  }

  /// The label of a site, or 0.
  [[nodiscard]] u64 label_of(u32 site) const { return labels_.count(site) != 0 ? labels_.at(site) : 0; }

  [[nodiscard]] u32 caller_of(u32 site) const { return sites_[site].first; }

  /// The innermost line of the site's stack that the lookup accepts.
  source_line locate(u32 site) {
    for (; site != empty; site = caller_of(site)) {
      const auto [entry, added] = lines_.try_emplace(sites_[site].second);
      if (added) entry->second = lookup_(entry->first);
      if (entry->second) return *entry->second;
    }
    return {"an unknown file (it takes addr2line and debug information)", 0};
  }

 private:
  using key = std::pair<u32, const void*>;
  struct key_hash {
    std::size_t operator()(const key& site) const noexcept {
      return std::hash<const void*>{}(site.second) * 31 + site.first;
    }
  };

  line_lookup lookup_;
  std::vector<key> sites_{{empty, nullptr}};
  std::unordered_map<key, u32, key_hash> numbers_;
  std::map<std::pair<u32, u64>, u32> labelled_;
  std::unordered_map<u32, u64> labels_;
  std::unordered_map<const void*, std::optional<source_line>> lines_;  // a cache, since a lookup may start a process
};

}  // namespace interblock::sim::detail
