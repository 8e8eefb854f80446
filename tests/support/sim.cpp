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

void on_each_schedule(const std::function<void()>& body, int seeds, int least) {
  interblock::sim::exploration range{seeds};
  auto& sizes = range.resident_blocks;
  sizes.erase(sizes.begin(), std::lower_bound(sizes.begin(), sizes.end(), least));
  if (sizes.empty()) sizes = {least};
  const auto checked_body = [&] {
    body();
    if (testing::Test::HasFailure()) throw std::runtime_error("an expectation failed");
  };
  for (const auto& found : interblock::sim::explore(checked_body, range)) ADD_FAILURE() << found.text;
}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
