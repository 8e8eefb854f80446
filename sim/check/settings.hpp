// What the command tells the library that it has put into the program, as JSON in an environment variable.
//
// The library answers in the `log`, with a line of JSON for each event: a finding, which has a "kind" and may be
// "suppressed", or {"kernel": name} at a kernel's first launch.
#pragma once

#include <nlohmann/json.hpp>

namespace interblock::check {

inline constexpr const char* settings_variable = "INTERBLOCK_CHECK";

/// Its patterns are those of the shell.
struct suppression {
  std::string kind;
  std::string place;  // matches "file:line" of either access, or the kernel's name
};

struct settings {
  std::uint64_t seed = 1;
  int blocks = 32;
  bool is_strict = false;
  std::string kernels = "*";
  std::vector<suppression> suppressions;
  int progress_seconds = 10;
  std::string log;     // empty if there is no command, and the caller takes the findings
  std::string replay;  // a command line
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(suppression, kind, place)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(settings, seed, blocks, is_strict, kernels, suppressions,
                                                progress_seconds, log, replay)

/// In the order of `sim::finding::type`.
inline constexpr const char* kind_names[] = {"race",       "deadlock",   "trap",        "absent_block", "failure",
                                             "undeclared", "stale_read", "bad_address", "unsupported"};

/// Paths and names need not be UTF-8.
inline std::string json_text(const nlohmann::json& value, int indent = -1) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace interblock::check
