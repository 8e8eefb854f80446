// What a kernel of clusters does where there are none. For a GPU this file is compiled for sm_75 alone.
#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim.hpp>
#endif

#include "../support/clusters.cuh"

namespace {

using pair_of_blocks = ib::cluster_shared<test::empty_role>;

__global__ void enter_unchecked(ib::workspace_ref ws, test::checks expect, test::hidden<pair_of_blocks> shared) {
  const auto cluster = ib::enter(ws, shared.handle);
  expect(false);
}

TEST(WithoutClusters, TheErrorNamesTheChannelToUse) {
#if defined(INTERBLOCK_SIMULATOR)
  ib::sim::configure({8, 1, 1, false});
#endif
  test::rig rig{test::with_limit(test::milliseconds{50})};
  EXPECT_TRUE(test::refuses(ib::errc::unsupported, {"clusters", "sm_90", "use interblock::channels"}, [&] {
    ib::launch(test::only_enter, {2, 1}, test::stream(), rig.workspace().ref(), pair_of_blocks{2});
  }));
  const ib::report found = rig.failure_of(enter_unchecked, {2, 1, pair_of_blocks::shared_bytes},
                                          test::hidden<pair_of_blocks>{pair_of_blocks{2}});
  EXPECT_TRUE(test::mentions(found.text(), {"without clusters", "use interblock::channels"}));
#if defined(INTERBLOCK_SIMULATOR)
  ib::sim::configure({});
#endif
}

}  // namespace
