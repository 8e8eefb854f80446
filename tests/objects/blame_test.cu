// Who a report blames when waits on several objects, or of several groups of a block, give up together.
#include "../support/objects.cuh"
#include "common/tiles.cuh"

namespace {

/// Nobody posts tile 0. Rank 0 tries for ever, and rank 1 waits.
__global__ void try_beside_a_waiter(ib::workspace_ref ws, test::checks expect, ib::prefix<int> prefix) {
  auto block = ib::enter(ws);
  if (block.rank() == 1) (void)prefix.exclusive(block, 2, 1, 0, example::plus{});
  while (!ib::launch_failed(block)) {
    expect(!prefix.try_exclusive(block, 1, 1, 0, example::plus{}));
  }
}

TEST(Blame, ALoopThatOnlyTriesHearsTheAlarm) {
  test::rig rig;
  rig.has_deadline = true;
  const auto prefix = rig.add<ib::prefix<int>>(3);
  const ib::report found = rig.failure_of(try_beside_a_waiter, {2, 32}, prefix);
  ASSERT_EQ(found.causes.size(), 1U);
  EXPECT_EQ(found.causes[0].rank, 1);
  EXPECT_FALSE(found.still_running);
}

/// Rank 1 waits from the start for a cell that nobody fills. Rank 0 begins to wait shortly before the deadline.
__global__ void wait_beside_a_stall(ib::workspace_ref ws, test::checks /*expect*/, ib::counters steps,
                                    ib::cells<int> never) {
  auto block = ib::enter(ws);
  if (block.rank() == 1) (void)never.get(block, 0);
  test::pause_for(25'000);
  steps.wait(block, 0, 1);
}

TEST(Blame, TheObjectThatStoodStillIsNamedThoughALowerRankAlsoWaits) {
  test::rig rig;
  rig.has_deadline = true;
  const auto steps = rig.add<ib::counters>(1, "steps");
  const auto never = rig.add<ib::cells<int>>(1, "never");
  const ib::report found = rig.failure_of(wait_beside_a_stall, {2, 2}, steps, never);
  ASSERT_EQ(found.causes.size(), 2U);
  EXPECT_TRUE(test::mentions(found.causes[0].text, {"\"steps\": rank 0", "may be healthy"}));
  EXPECT_EQ(found.causes[1].object, "never");
  EXPECT_FALSE(test::mentions(found.causes[1].text, {"healthy"}));
}

__global__ void wait_in_one_warp(ib::workspace_ref ws, test::checks expect, ib::cells<int> cells) {
  auto block = ib::enter(ws);
  const int other = 1 - block.rank();
  if (block.thread_rank() < 32) expect(!cells.get(block.warp(), other, ib::from_rank{other}));
}

TEST(Blame, ACycleOfWarpsMayNotBeOneOfBlocks) {
  test::rig rig;
  const auto cells = rig.add<ib::cells<int>>(2);
  EXPECT_TRUE(
      test::mentions(rig.failure_of(wait_in_one_warp, {2, 64}, cells).text(), {"cycle", "only a part of this block"}));
}

}  // namespace
