// Where in the source an access was made.
#pragma once

#include <string>
#include <unordered_map>

#include "state.hpp"

namespace interblock::sim::detail {

/// Call stacks as a tree, so that one number stands for an instruction and the calls that led to it.
class site_table {
 public:
  static constexpr u32 root = 0;

  u32 extend(u32 stack, const void* code);
  [[nodiscard]] u32 caller_of(u32 stack) const { return sites_[stack].first; }

  /// The innermost file and line that is neither the system's, the toolkit's nor the simulator's. Needs addr2line.
  std::pair<std::string, int> locate(u32 site);

 private:
  using key = std::pair<u32, const void*>;
  struct key_hash {
    std::size_t operator()(const key& site) const noexcept {
      return std::hash<const void*>{}(site.second) * 31 + site.first;
    }
  };

  std::vector<key> sites_{{root, nullptr}};
  std::unordered_map<key, u32, key_hash> numbers_;
  std::unordered_map<const void*, std::vector<std::string>>
      lines_;  // "file:line" through the inlined calls, inside out
};

}  // namespace interblock::sim::detail
