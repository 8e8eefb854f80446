// Runs a program once, with the checker in it.
#pragma once

#include "../settings.hpp"

namespace interblock::check {

struct run_result {
  std::vector<nlohmann::json> events;  // as settings.hpp says
  std::string failure;                 // such as "exited with status 3", or empty
};

/// Throws if the program does not start.
run_result run_checked(const std::vector<std::string>& command, settings chosen);

}  // namespace interblock::check
