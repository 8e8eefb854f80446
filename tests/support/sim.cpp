#include <gtest/gtest.h>

#include <algorithm>

#include <interblock/sim.hpp>

#include "common/runtime.hpp"
#include "device.hpp"

namespace test {

cudaStream_t stream() {
  static const example::stream shared;
  return shared;
}

void on_each_schedule(const std::function<void()>& body, int seeds, int least, partial_groups partial) {
  interblock::sim::exploration range{seeds};
  range.separate_tasks = false;  // these tests are about the plans that a user gets
  auto& sizes = range.resident_blocks;
  sizes.erase(sizes.begin(), std::lower_bound(sizes.begin(), sizes.end(), least));
  if (sizes.empty()) sizes = {least};
  const auto checked_body = [&] {
    body();
    if (testing::Test::HasFailure()) throw std::runtime_error("an expectation failed");
    if (partial == partial_groups::fail) return;
    const auto found = interblock::sim::findings();
    const auto is_expected = [](const auto& one) {
      return one.text.find("All threads of a group") != std::string::npos;
    };
    if (std::all_of(found.begin(), found.end(), is_expected))
      interblock::sim::configure(interblock::sim::current_options());
  };
  for (const auto& found : interblock::sim::explore(checked_body, range)) ADD_FAILURE() << found.text;
}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
