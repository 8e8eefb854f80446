// Support for the mutation run, which shows that the tests notice each missing fence of the library.
//
// With INTERBLOCK_SIM_LIST_FENCES set, each fence prints its place on standard error when it first runs.
// With INTERBLOCK_SIM_WEAKEN set to such a place, that fence does nothing.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>

#include <interblock/sim/operations.hpp>

namespace interblock::sim::detail {

inline bool is_left_out(site where) {
  static const char* const weakened = std::getenv("INTERBLOCK_SIM_WEAKEN");
  static const bool listing = std::getenv("INTERBLOCK_SIM_LIST_FENCES") != nullptr;
  if (weakened == nullptr && !listing) return false;

  const std::string path = where.file;
  const std::string place = path.substr(path.rfind("interblock/")) + ":" + std::to_string(where.line);
  static std::set<std::string> listed;
  if (listing && listed.insert(place).second) std::fprintf(stderr, "fence %s\n", place.c_str());
  return weakened != nullptr && place == weakened;
}

}  // namespace interblock::sim::detail
