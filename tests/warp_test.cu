// Warp collectives give the same values on the simulator as on a GPU.
#include "support/testing.cuh"

namespace {

struct lane_results {
  int from_five, up, down, flipped, in_half;
  unsigned ballot;
  int any, all;
};

__global__ void collect(lane_results* results) {
  const int me = static_cast<int>(threadIdx.x);
  const unsigned my_half = me % 32 < 16 ? 0xFFFFU : 0xFFFF'0000U;
  results[me] = {__shfl_sync(~0U, me, 5, 8),
                 __shfl_up_sync(~0U, me, 3, 16),
                 __shfl_down_sync(~0U, me, 3, 16),
                 __shfl_xor_sync(~0U, me, 6),
                 __shfl_xor_sync(my_half, me, 15),
                 __ballot_sync(~0U, static_cast<int>(me % 4 == 0)),
                 __any_sync(~0U, static_cast<int>(me == 40)),
                 __all_sync(my_half, static_cast<int>(me != 3))};
}

TEST(Warps, ShuffleAndVote) {
  test::on_each_schedule([] {
    const ib::buffer<lane_results> results(64, test::stream());
    ib::launch(collect, {1, 64}, test::stream(), results.data());
    int me = 0;
    for (const lane_results& got : results.read(test::stream())) {
      EXPECT_EQ(got.from_five, me / 8 * 8 + 5);
      EXPECT_EQ(got.up, me % 16 < 3 ? me : me - 3);
      EXPECT_EQ(got.down, me % 16 > 12 ? me : me + 3);
      EXPECT_EQ(got.flipped, me ^ 6);
      EXPECT_EQ(got.in_half, me ^ 15);
      EXPECT_EQ(got.ballot, 0x1111'1111U);
      EXPECT_EQ(got.any != 0, me >= 32);
      EXPECT_EQ(got.all != 0, me >= 16);
      ++me;
    }
  });
}

}  // namespace
