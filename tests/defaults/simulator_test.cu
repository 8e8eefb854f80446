// What only the simulator can name: calls that a part of a group makes while the rest goes on, and a stuck busy block.
#include <interblock/sim.hpp>

#include "../support/objects.cuh"

namespace {

enum class habit : std::uint8_t { one_gets, one_waits, one_draws, own_index, other_call, outsider, one_puts };

__global__ void follow_habit(ib::workspace_ref ws, ib::cells<int, ib::message_only> cells, ib::counters ready,
                             ib::tickets tickets, habit what) {
  auto block = ib::enter(ws);
  const int me = block.thread_rank();
  cells.put(block, 0, 1);
  cells.put(block, 1, 1);
  if (what == habit::one_gets && me == 0) (void)cells.get(block, 0);
  if (what == habit::one_puts && me == 5) cells.put(block, 2, 1);
  if (what == habit::one_gets || what == habit::one_puts) return;
  if (what == habit::one_waits && me == 0) ready.wait(block, 0, 0);
  if (what == habit::one_draws && me == 0) (void)tickets.draw(block);
  if (what == habit::own_index) (void)cells.get(block.warp(), me % 2);
  if (what == habit::other_call) me == 0 ? ready.add(block, 0) : ready.wait(block, 0, 0);
  if (what == habit::outsider) ready.add(block.warps<1, 1, 1>(), 0);
  __syncthreads();
}

std::string first_finding(const std::function<void()>& program) {
  const std::vector<ib::sim::finding> found = ib::sim::explore(program, {1, {2}});
  return found.empty() ? "" : found[0].text;
}

TEST(PartOfAGroup, IsNamedByTheSimulator) {
  const auto finding_of = [](habit what) {
    return first_finding([&] {
      ib::layout layout;
      const auto cells = layout.add<ib::cells<int, ib::message_only>>(3);
      const auto ready = layout.add<ib::counters>(1);
      const auto tickets = layout.add<ib::tickets>(1);
      const ib::workspace ws{layout, test::stream()};
      ib::launch(follow_habit, {1, 64}, test::stream(), ws.ref(), cells, ready, tickets, what);
      ws.check(test::stream());
    });
  };
  EXPECT_TRUE(test::mentions(finding_of(habit::one_gets), {"thread 0 came to cells::get", "thread 1 did not"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::one_waits), {"thread 0 came to counters::wait", "64 threads"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::one_draws), {"thread 0 came to tickets::draw"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::own_index), {"32 threads", "gave the index 1 in place of 0"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::other_call), {"counters::add", "thread 1 came to counters::wait"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::outsider), {"a group of warps that it is not in"}));
  EXPECT_TRUE(test::mentions(finding_of(habit::one_puts), {"thread 5 came to cells::put"}));
}

struct four_rows {
  struct tile {
    int4 rows[4];
  };
  ib::block_channel<tile, 1> channel;
};

__global__ void disagree_on_rows(ib::workspace_ref ws, ib::roles<four_rows> roles, const int4* matrix) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](four_rows& mine, int /*index*/) {
    auto out = mine.channel.sender(block);
    out.fill_async(out.claim(), sizeof(int4), matrix, sizeof(int4), sizeof(int4), block.thread_rank() < 32 ? 4 : 2);
    out.commit();
  });
}

TEST(FillAsync, WithOtherArgumentsInSomeThreadsIsNamedAndDoesNotHang) {
  std::string report;
  const std::string finding = first_finding([&] {
    const ib::workspace ws{ib::layout{}, test::stream(), test::with_limit(test::milliseconds{50})};
    const ib::buffer<int4> matrix(4, test::stream());
    ib::launch(disagree_on_rows, {1, 64}, test::stream(), ws.ref(), ib::roles<four_rows>{}, matrix.data());
    report = test::report_of(ws).text();
  });
  EXPECT_TRUE(test::mentions(finding, {"came to fill_async", "thread 32 gave other arguments"}));
  EXPECT_TRUE(test::mentions(report, {"waits for the rows of fill_async"}));
}

__global__ void wait_for_a_spinner(ib::workspace_ref ws, ib::cells<int> cells, int* place) {
  auto block = ib::enter(ws);
  if (block.rank() == 1) (void)cells.get(block, 0);
  while (atomicAdd(place, 0) == 0) {
  }
}

TEST(BusyBlock, ThatIsStuckInItsOwnLoopIsADeadlock) {
  const std::string text = first_finding([] {
    ib::layout layout;
    const auto cells = layout.add<ib::cells<int>>(1);
    const ib::workspace ws{layout, test::stream()};
    const ib::buffer<int> place(1, test::stream());
    ib::launch(wait_for_a_spinner, {2, 1}, test::stream(), ws.ref(), cells, place.data());
    example::must(cudaDeviceSynchronize());
  });
  EXPECT_TRUE(test::mentions(text, {"deadlock", "polling a word that stays 0", "in a wait of the library"}));
}

}  // namespace
