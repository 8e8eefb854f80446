// The functions of interblock/sim.hpp.
#include <stdexcept>

#include <interblock/sim.hpp>

#include "../engine/scheduler.hpp"
#include "streams.hpp"

namespace interblock::sim {

using detail::scheduler;

void configure(const options& chosen) {
  detail::stream_set::instance().run(nullptr);
  scheduler::instance().configure(chosen);
}

options current_options() { return scheduler::instance().settings(); }

std::vector<finding> findings() { return scheduler::instance().findings(); }

namespace {

std::vector<finding> run_once(const std::function<void()>& test, const options& chosen) {
  configure(chosen);
  try {
    test();
    detail::stream_set::instance().run(nullptr);
  } catch (const std::exception& thrown) {
    detail::stream_set::instance().run(nullptr);
    // A test usually throws because of a finding, which says more than the exception. So the exception is reported only
    // if there is no other finding.
    if (findings().empty()) scheduler::instance().add_finding({finding::type::failure, {}, {}, thrown.what()});
  }
  return findings();
}

}  // namespace

std::vector<finding> explore(const std::function<void()>& test, const exploration& range) {
  if (range.seeds < 1 || range.resident_blocks.empty()) {
    throw std::invalid_argument("explore needs at least one seed and one number of resident blocks");
  }
  const options before = current_options();
  const auto only_seed = detail::environment_number("INTERBLOCK_SIM_SEED");
  const auto only_blocks = detail::environment_number("INTERBLOCK_SIM_BLOCKS");
  const std::vector<int> sizes = only_blocks ? std::vector<int>{static_cast<int>(*only_blocks)} : range.resident_blocks;
  std::vector<finding> found;
  options chosen = before;
  scheduler::instance().has_planned_tasks = false;
  for (int seed = 1; seed <= (only_seed ? 1 : range.seeds) && found.empty(); ++seed) {
    for (auto blocks = sizes.begin(); blocks != sizes.end() && found.empty(); ++blocks) {
      chosen.resident_blocks = *blocks;
      chosen.seed = only_seed.value_or(seed);
      found = run_once(test, chosen);
    }
  }
  if (found.empty() && range.separate_tasks && scheduler::instance().has_planned_tasks) {
    chosen.separate_tasks = true;
    found = run_once(test, chosen);
  }
  configure(before);
  return found;
}

}  // namespace interblock::sim
