// The primitive that the manual adds.
#include "../support/objects.cuh"
#include "latch.cuh"

namespace {

__global__ void count_behind_latches(ib::standalone_ref<ib::latches> latches, int absent, int* count) {
  auto block = ib::enter(latches);
  if (block.rank() == absent) return;
  if (block.rank() > 0) latches.wait(block, block.rank() - 1);
  if (block.thread_rank() == 1) ++*count;
  latches.open(block, block.rank());
}

TEST(ANewPrimitive, OrdersBlocksAndHasItsOwnWords) {
  test::on_each_schedule([] {
    const ib::standalone<ib::latches> latches{9, test::stream(), test::with_limit(test::milliseconds{20})};
    const auto run = [&](int absent) {
      return test::computed<int>(
          [&](int* count) { latches.launch(count_behind_latches, {9, 4}, test::stream(), absent, count); });
    };
    EXPECT_EQ(run(-1), 9);
    EXPECT_EQ(run(4), 4);
    EXPECT_TRUE(
        test::mentions(test::report_of(latches).text(), {"\"latches #0\": rank 5", "waits for element 4 to open"}));
  });
}

}  // namespace
