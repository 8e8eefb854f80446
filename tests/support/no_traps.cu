// A trap ends a GPU's context, and with it all later tests. The simulator lives on, so there the test fails instead.
#if defined(INTERBLOCK_SIMULATOR)
#include <gtest/gtest.h>

#include <interblock/sim.hpp>

namespace {

class trap_watch : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    for (const auto& found : interblock::sim::findings()) {
      if (found.text.find(" trapped") != std::string::npos) ADD_FAILURE() << "use on_fault::drain: " << found.text;
    }
    interblock::sim::configure(interblock::sim::current_options());
  }
};

const bool is_watching = (testing::UnitTest::GetInstance()->listeners().Append(new trap_watch), true);

}  // namespace
#endif
