// Barriers on the largest grid that is offered. For a GPU this file is also built with -G.
#include "../support/objects.cuh"

namespace {

__global__ void __launch_bounds__(1024)
    count_barriers(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int rounds, int* counts) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  for (int round = 0; round < rounds; ++round) {
    if (test::is_last(block)) ++counts[(block.rank() + round) % gridDim.x];
    team.sync();
  }
  expect(team.sum(counts[block.rank()] * 1.0) == 1.0 * rounds * gridDim.x);
}

TEST(Barriers, CountEveryRoundOnTheLargestGridOfAnyShapeOfBlock) {
  constexpr int rounds = test::scaled(1000, 3);
  for (const dim3 shape : {dim3{1}, dim3{33}, dim3{64}, dim3{1024}, dim3{5, 3, 7}}) {
    test::rig rig;
    const int blocks = test::fitting(count_barriers, shape, test::scaled(1 << 16, 8));
    const auto barriers = rig.add<ib::barriers>({1, blocks});
    const ib::buffer<int> counts(blocks, test::stream());
    rig.run(count_barriers, {blocks, shape}, barriers, rounds, counts.data());
    rig.expect_success();
    EXPECT_EQ(counts.read(test::stream()), std::vector<int>(blocks, rounds));
  }
}

}  // namespace
