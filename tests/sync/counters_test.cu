// Counters.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using CountersOf = testing::Test;
TYPED_TEST_SUITE(CountersOf, test::every_group, );

struct tally {
  long long sum;
  int last_arrivals;
};

/// Each member reads its slot, so that L1 has the line, and writes it. The last to arrive sums all slots.
template <class Kind>
__global__ void sum_at_last(ib::workspace_ref ws, test::checks expect, ib::counters counters, int* slots, int members,
                            const int* launch, tally* result) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    const int r = *launch;
    if (test::is_last(group)) {
      expect(slots[me] == (r == 0 ? 0 : me + r - 1));
      slots[me] = me + r;
    }
    if (!counters.arrive(group, 0, members)) return;
    long long sum = 0;
    for (int i = group.thread_rank(); i < members; i += group.size()) sum += slots[i];
    atomicAdd(reinterpret_cast<unsigned long long*>(&result[r].sum), sum);
    if (test::is_last(group)) atomicAdd(&result[r].last_arrivals, 1);
  });
}

__global__ void next_launch(int* launch) { ++*launch; }

template <class Kind>
void expect_sums(int members, int launches) {
  test::rig rig;
  const auto counters = rig.add<ib::counters>(1);
  const ib::buffer<int> slots(members, stream());
  const ib::buffer<int> launch(1, stream());
  const ib::buffer<tally> results(launches, stream());
  const auto direct = [&] {
    rig.run(sum_at_last<Kind>, test::grid_of<Kind>(members), counters, slots.data(), members, launch.data(),
            results.data());
    ib::launch(next_launch, {1, 1}, stream(), launch.data());
  };
  rig.workspace();
  const example::captured replay{stream(), direct};
  for (int r = 0; r < launches; ++r) r % 7 == 2 ? direct() : replay();
  rig.expect_success();
  long long r = 0;
  for (const tally& result : results.read(stream())) {
    ASSERT_EQ(result.last_arrivals, 1) << r;
    ASSERT_EQ(result.sum, members * (members - 1) / 2 + members * r) << r;
    ++r;
  }
}

TYPED_TEST(CountersOf, TheLastToArriveSeesAll) {
  test::on_each_schedule([] { expect_sums<TypeParam>(scaled(1024, 6), scaled(100, 3)); }, 1);
}

TEST(Counters, NeedNoClearingBetweenReplaysAndLaunches) {
  test::on_each_schedule(
      [] {
        expect_sums<test::blocks>(8, scaled(12'000, 4));
        expect_sums<test::blocks>(scaled(1024, 4), scaled(100'000, 2));
      },
      1);
}

/// Members work in teams of three, and each team waits for the whole team before.
template <class Kind>
__global__ void follow_team(ib::workspace_ref ws, test::checks expect, ib::counters counters, int* slots) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    const int team = me / 3;
    expect(!counters.try_wait(group, team, 6));
    int value = 1;
    if (team != 0) {
      if (me % 3 == 0) {
        while (!counters.try_wait(group, team - 1, 6)) __nanosleep(100);
      } else {
        expect(test::succeeds([&] { return counters.wait(group, team - 1, 6); }));
      }
      value = (slots[3 * team - 1] + slots[3 * team - 2] + slots[3 * team - 3]) / 3 + 1;
    }
    if (test::is_last(group)) slots[me] = value;
    counters.add(group, team, me % 3 + 1);
  });
}

TYPED_TEST(CountersOf, AWaitSeesAllThatAdded) {
  test::on_each_schedule(
      [] {
        constexpr int members = scaled(3 * 1024, 12);
        test::rig rig;
        const auto counters = rig.add<ib::counters>(members / 3);
        const ib::buffer<int> slots(members, stream());
        rig.run(follow_team<TypeParam>, test::grid_of<TypeParam>(members), counters, slots.data());
        rig.expect_success();
        EXPECT_EQ(slots.read(stream()).back(), members / 3);
      },
      2);
}

__global__ void count_across_a_wrap(ib::workspace_ref ws, test::checks expect, ib::counters counters,
                                    std::uint64_t edge) {
  auto block = ib::enter(ws);
  counters.add(block, 0, edge - 3);
  for (std::uint64_t count = edge - 2; count != edge + 8; ++count) {
    expect(!counters.try_wait(block, 0, count));
    expect(counters.arrive(block, 0, edge + 7) == (count == edge + 7));
    counters.wait(block, 0, count);
    counters.wait(block, 0, edge - 3);
  }
}

TEST(Counters, SurviveEveryWrap) {
  test::rig rig;
  const auto counters = rig.add<ib::counters>(1);
  for (const std::uint64_t edge : test::edges) rig.run(count_across_a_wrap, {1, 2}, counters, edge);
  rig.expect_success();
}

__global__ void miscount(ib::workspace_ref ws, test::checks /*expect*/, ib::counters counters, int total) {
  auto block = ib::enter(ws);
  (void)counters.arrive(block, 1, total);
  if (block.rank() == 2) counters.wait(block, 1, total);
}

TEST(Counters, ReportTooFewAndTooManyArrivals) {
  test::rig rig;
  const auto counters = rig.add<ib::counters>(2, "parts");
  const ib::report found = rig.failure_of(miscount, {3, 2}, counters, 5);
  EXPECT_TRUE(test::mentions(found.text(), {"\"parts\": rank 2", "element 1 to count to 5 (saw 3)"}));
  EXPECT_TRUE(test::mentions(rig.failure_of(miscount, {3, 2}, counters, 2).text(), {"arrival 3", "2 were expected"}));
}

}  // namespace
