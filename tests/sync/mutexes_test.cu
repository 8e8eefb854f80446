// Mutexes.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using MutexesOf = testing::Test;
TYPED_TEST_SUITE(MutexesOf, test::every_group, );

template <class Kind>
__global__ void add_under_lock(ib::workspace_ref ws, test::checks expect, ib::mutexes locks, int* sums) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    if (const auto guard = locks.lock(group, me % 2); guard && test::is_last(group)) ++sums[me % 2];
    for (bool done = me % 64 > 5; !done; __nanosleep(100)) {
      auto guard = locks.try_lock(group, 2);
      if (!guard) continue;
      if (test::is_last(group)) ++sums[2];
      expect(!locks.try_lock(group, 2));
      guard.unlock();
      done = !guard;
    }
  });
}

TYPED_TEST(MutexesOf, ExcludeAndPublish) {
  test::on_each_schedule(
      [] {
        constexpr int members = scaled(4096, 6);
        test::rig rig;
        const auto locks = rig.add<ib::mutexes>(3);
        const ib::buffer<int> sums(3, stream());
        for (int launch = 0; launch < 2; ++launch) {
          rig.run(add_under_lock<TypeParam>, test::grid_of<TypeParam>(members), locks, sums.data());
        }
        rig.expect_success();
        EXPECT_EQ(sums.read(stream()), (std::vector<int>{members, members, 2 * scaled(6 * 64, 6)}));
      },
      2);
}

__global__ void add_to_all(ib::workspace_ref ws, test::checks /*expect*/, ib::mutexes locks, int* values, int size) {
  auto block = ib::enter(ws);
  const auto guard = locks.lock(block, 0);
  if (block.thread_rank() >= block.size() - 32) test::pause_for(2);
  for (int i = block.thread_rank(); i < size; i += block.size()) ++values[i];
}

TEST(Mutexes, AreHeldUntilTheLastWarpIsDoneEvenAtTheWrap) {
  test::on_each_schedule(
      [] {
        constexpr int blocks = scaled(8192, 10);
        constexpr int size = scaled(2048, 64);
        test::rig rig;
        const auto locks = rig.add<ib::mutexes>(1);
        const ib::buffer<int> values(size, stream());
        for (const std::uint64_t ticket : {0U, (1U << 31) - 3, 0U - 3}) {
          rig.poke(locks, 0, ticket);
          rig.poke(locks, 2 + 2 * ib::detail::cache_line / sizeof ticket, ticket);  // the one being served
          rig.run(add_to_all, {blocks, scaled(256, 64)}, locks, values.data(), size);
        }
        rig.expect_success();
        EXPECT_EQ(values.read(stream()), std::vector<int>(size, 3 * blocks));
      },
      1);
}

/// The warps ask in falling order while the first of them holds the lock.
__global__ void queue_in_order(ib::workspace_ref ws, test::checks /*expect*/, ib::mutexes locks, std::size_t place,
                               int* order) {
  auto block = ib::enter(ws);
  if (block.thread_rank() % 32 != 0) return;
  const unsigned warps = block.size() / 32;
  const unsigned me = warps - 1 - block.thread_rank() / 32;
  const auto until_asked = [&](unsigned count) {
    const auto* line = ib::detail::access::view(block).persistent<std::uint64_t>(place);
    while (ib::detail::platform::load_relaxed(line) < count) __nanosleep(100);
  };
  until_asked(me);
  const auto guard = locks.lock(block.thread(), 0);
  until_asked(warps);
  *order = *order * 10 + static_cast<int>(me);
}

TEST(Mutexes, AreFair) {
  test::on_each_schedule([] {
    test::rig rig;
    const auto locks = rig.add<ib::mutexes>(1);
    const ib::buffer<int> order(1, stream());
    rig.run(queue_in_order, {1, 8 * 32}, locks, ib::detail::access::view(locks).persistent, order.data());
    rig.expect_success();
    EXPECT_EQ(order.read(stream()).front(), 1234567);
  });
}

__global__ void lock_crosswise(ib::workspace_ref ws, test::checks expect, ib::mutexes locks, ib::counters holding) {
  auto block = ib::enter(ws);
  if (block.rank() >= 2) holding.wait(block, 0, 2);
  const auto one = locks.lock(block, block.rank() % 2);
  holding.add(block, 0);
  holding.wait(block, 0, 2);
  const auto other = locks.lock(block, 1 - block.rank() % 2);
  expect(false);
}

TEST(Mutexes, ReportTheirHoldersAndACycle) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        const auto locks = rig.add<ib::mutexes>(2, "accounts");
        const auto holding = rig.add<ib::counters>(1);
        const ib::report found = rig.failure_of(lock_crosswise, {8, 2}, locks, holding);
        EXPECT_TRUE(found.cycle);
        ASSERT_EQ(found.causes.size(), 2U) << found.text();
        EXPECT_EQ(found.causes[0].expected_rank, 1 - found.causes[0].rank);
        EXPECT_EQ(found.queued.size(), 6U);
        EXPECT_TRUE(test::mentions(found.text(), {"\"accounts\"", "the lock of element 1", "its holder, rank 1"}));
      },
      2, 8);
}

__global__ void hold_for_a_while(ib::workspace_ref ws, test::checks /*expect*/, ib::mutexes locks) {
  auto block = ib::enter(ws);
  const auto guard = locks.lock(block, 0);
  test::pause_for(10'000);
}

TEST(NoFalseReport, InALineThatIsTenLimitsLong) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        rig.options = test::with_limit(test::milliseconds{20});
        const auto locks = rig.add<ib::mutexes>(1);
        rig.run(hold_for_a_while, {20, 1}, locks);
        rig.expect_success();
      },
      1, 20);
}

}  // namespace
