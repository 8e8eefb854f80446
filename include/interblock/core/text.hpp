// Builds the text of errors and reports.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

namespace interblock::detail {

/// Ends each sentence about clusters that are not there.
inline constexpr const char* without_clusters =
    ", which need sm_90 or later; use interblock::channels in place of cluster_channel, barriers for sync and "
    "all_reduce, and roles for the memory";

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    text += std::to_string(part);
  } else {
    text += part;
  }
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// The first few `items`, each as `name` gives it, and a count of the rest.
template <class Item, class Name>
std::string abridged(const std::vector<Item>& items, const char* separator, Name name) {
  constexpr std::size_t most = 12;
  std::string text;
  for (std::size_t i = 0; i < items.size() && i < most; ++i) text += concat(i == 0 ? "" : separator, name(items[i]));
  if (items.size() > most) text += concat(separator, "... (", items.size() - most, " more)");
  return text;
}

}  // namespace interblock::detail
