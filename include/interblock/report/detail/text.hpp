// Builds the text of errors and reports.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace interblock::detail {

/// The argument of host code that is a template only so that it is compiled when a program uses it. Otherwise the
/// planner and the reports would add seconds to every file that includes the library.
struct on_use;

/// Ends each sentence about clusters that are not there.
inline constexpr const char* without_clusters =
    ", which need sm_90 or later; use interblock::channels in place of cluster_channel, barriers for sync and "
    "all_reduce, and roles for the memory";

/// One part of a sentence: text or an integer. It refers to the text, and so must not outlive it.
class phrase {
 public:
  phrase(const char* text) : text_(text) {}
  phrase(const std::string& text) : text_(text) {}

  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  phrase(Integer number) : digits_(std::to_string(number)) {}

  void append_to(std::string& all) const { all.append(text_).append(digits_); }

 private:
  std::string_view text_;
  std::string digits_;
};

template <class = on_use>
std::string joined(std::initializer_list<phrase> parts) {
  std::string text;
  for (const phrase& part : parts) part.append_to(text);
  return text;
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  return joined({parts...});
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
