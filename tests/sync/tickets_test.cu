// Tickets.
#include <numeric>

#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using TicketsOf = testing::Test;
TYPED_TEST_SUITE(TicketsOf, test::every_group, );

/// Each item waits for the one before, which ends only if tickets come in start order.
template <class Kind>
__global__ void count_items(ib::workspace_ref ws, test::checks expect, ib::tickets tickets, ib::cells<int> cells,
                            int* done) {
  Kind::run(ib::enter(ws), [&](const auto& group, int /*me*/) {
    for (const auto item : tickets.below(group, 1, cells.size())) {
      expect(item == 0 || test::value_of(cells.get(group, item - 1)) == static_cast<int>(item));
      if (test::is_last(group)) ++done[item];
      cells.put(group, item, static_cast<int>(item) + 1);
    }
  });
}

TYPED_TEST(TicketsOf, EachItemIsDrawnOnceOnAnyGrid) {
  test::on_each_schedule(
      [] {
        constexpr int items = scaled(5000, 9);
        test::rig rig;
        const auto tickets = rig.add<ib::tickets>(2);
        const auto cells = rig.add<ib::cells<int>>(items);
        const ib::buffer<int> done(items, stream());
        for (const int blocks : {1, scaled(10'000, 10), 3}) {
          rig.run(count_items<TypeParam>, {blocks, TypeParam::threads}, tickets, cells, done.data());
        }
        rig.expect_success();
        EXPECT_EQ(done.read(stream()), std::vector<int>(items, 3));
      },
      1);
}

__global__ void draw_across(ib::workspace_ref ws, test::checks expect, ib::tickets tickets, std::uint64_t edge) {
  auto block = ib::enter(ws);
  expect(tickets.draw(block, 0, edge - 3) == 0);
  for (int i = 0; i < 10; ++i) expect(tickets.draw(block) == edge - 3 + i);
}

TEST(Tickets, Have64Bits) {
  test::rig rig;
  const auto tickets = rig.add<ib::tickets>(1);
  for (const std::uint64_t edge : test::edges) rig.run(draw_across, {1, 33}, tickets, edge);
  rig.expect_success();
}

/// Phases of logical blocks on whatever blocks run: each takes the next cell's old value plus 1.
__global__ void rotate_in_phases(ib::workspace_ref ws, test::checks /*expect*/, ib::tickets tickets,
                                 ib::counters finished, int* halves, int size) {
  auto block = ib::enter(ws);
  for (const auto ticket : tickets.below(block, finished.size() * size)) {
    const int phase = static_cast<int>(ticket / size);
    const int i = static_cast<int>(ticket % size);
    if (phase != 0) finished.wait(block, phase - 1, size);
    if (test::is_last(block)) halves[(1 - phase % 2) * size + i] = halves[phase % 2 * size + (i + 1) % size] + 1;
    finished.add(block, phase);
  }
}

__global__ void loop_below(ib::workspace_ref ws, test::checks expect, ib::tickets tickets, int total) {
  auto block = ib::enter(ws);
  for ([[maybe_unused]] const auto ticket : tickets.below(block, total)) return expect(false);
}

TEST(Tickets, ANegativeTotalCountsAsZero) {
  test::rig rig;
  const auto tickets = rig.add<ib::tickets>(1);
  rig.run(loop_below, {2, 4}, tickets, -1);
  rig.expect_success();
}

TEST(Tickets, RunPhasesOnAnyNumberOfBlocks) {
  test::on_each_schedule([] {
    constexpr int size = scaled(100'000, 5);
    test::rig rig;
    const auto tickets = rig.add<ib::tickets>(1);
    const auto finished = rig.add<ib::counters>(8);
    std::vector<int> values(2 * size);
    std::iota(values.begin(), values.end(), 0);
    const ib::buffer<int> halves{values, stream()};
    rig.run(rotate_in_phases, {size, 2}, tickets, finished, halves.data(), size);
    rig.expect_success();
    values = halves.read(stream());
    for (int i = 0; i < size; ++i) ASSERT_EQ(values[i], (i + 8) % size + 8);
  });
}

__global__ void drop_an_item(ib::workspace_ref ws, test::checks /*expect*/, ib::tickets tickets, ib::cells<int> cells) {
  auto block = ib::enter(ws);
  for (const auto item : tickets.below(block, cells.size())) {
    if (item != 0) (void)cells.get(block, item - 1);
    if (item != 20) cells.put(block, item, 0);
  }
}

TEST(Tickets, DecideWhichWaitIsTheCause) {
  test::on_each_schedule([] {
    test::rig rig;
    const auto tickets = rig.add<ib::tickets>(1);
    const auto cells = rig.add<ib::cells<int>>(40);
    const ib::report found = rig.failure_of(drop_an_item, {8, 2}, tickets, cells);
    ASSERT_EQ(found.causes.size(), 1U);
    EXPECT_EQ(found.causes[0].ticket, 21U);
    EXPECT_TRUE(test::mentions(found.text(), {"ticket 21 on rank", "element 20"}));
  });
}

}  // namespace
