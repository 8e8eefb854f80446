// Phases.
#include <numeric>

#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using PhasesOf = testing::Test;
TYPED_TEST_SUITE(PhasesOf, test::every_group, );

/// Each cell takes the next one's old value plus 1. The phases use the two halves of `cells` in turn.
template <class Kind>
__global__ void rotate(ib::workspace_ref ws, test::checks /*expect*/, ib::phases phases, int count, int size,
                       int* cells) {
  Kind::run(ib::enter(ws), [&](const auto& group, int /*me*/) {
    for (const auto [phase, i] : phases.run(group, 1, count, size)) {
      if (test::is_last(group)) cells[(phase + 1) % 2 * size + i] = cells[phase % 2 * size + (i + 1) % size] + 1;
    }
  });
}

TYPED_TEST(PhasesOf, RunInOrderOnAnyGrid) {
  test::on_each_schedule(
      [] {
        constexpr int size = scaled(100'000, 5);
        test::rig rig;
        const auto phases = rig.add<ib::phases>(2);
        std::vector<int> start(2 * size);
        std::iota(start.begin(), start.end(), 0);
        for (const int blocks : {scaled(40, 1), scaled(5000, 9)}) {
          const ib::buffer<int> cells{start, stream()};
          for (const auto& [count, items] : {std::pair{0, size}, {8, 0}, {8, size}}) {
            rig.run(rotate<TypeParam>, {blocks, TypeParam::threads}, phases, count, items, cells.data());
          }
          rig.expect_success();
          const std::vector<int> got = cells.read(stream());
          for (int i = 0; i < size; ++i) ASSERT_EQ(got[i], (i + 8) % size + 8);
        }
      },
      2);
}

/// A phase has as many items as the last has counted, by the Collatz rule, and the job stops at 1.
template <class Kind>
__global__ void collatz(ib::workspace_ref ws, test::checks expect, ib::phases phases, int first, int* marks,
                        int* sizes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int /*me*/) {
    const auto next = [&](int phase) {
      int size = 0;
      while (marks[size] == phase + 1) ++size;
      const int following = size == 1 ? 0 : size % 2 == 0 ? size / 2 : 3 * size + 1;
      if (test::is_last(group)) sizes[phase + 1] = following;
      return group.thread_rank() == 0 ? following : 7;
    };
    for (const auto [phase, i] : phases.run_while(group, first, next)) {
      expect(phase == 0 || i < sizes[phase]);
      if (test::is_last(group)) marks[i] = phase + 1;
    }
    expect(sizes[1] != 0);
  });
}

TYPED_TEST(PhasesOf, ChangeSizeAndStopOnAResult) {
  test::on_each_schedule(
      [] {
        constexpr int first = scaled(27, 3);
        std::vector<int> expected{0};
        for (int size = first; size != 1;) expected.push_back(size = size % 2 == 0 ? size / 2 : 3 * size + 1);
        expected.push_back(0);
        test::rig rig;
        const auto phases = rig.add<ib::phases>(1);
        const ib::buffer<int> marks(scaled(10'000, 20), stream());
        const ib::buffer<int> sizes(expected.size(), stream());
        rig.run(collatz<TypeParam>, {scaled(3000, 5), TypeParam::threads}, phases, first, marks.data(), sizes.data());
        rig.expect_success();
        EXPECT_EQ(sizes.read(stream()), expected);
      },
      2);
}

/// The job's counts start 3 short of `edge`.
__global__ void phase_across(ib::workspace_ref ws, test::checks expect, ib::phases phases, std::uint64_t edge) {
  auto block = ib::enter(ws);
  auto* words = ib::detail::access::view(block).zeroed<std::uint64_t>(0);
  std::uint64_t ticket = words[0] = words[32] = edge - 3;
  for (const auto [phase, i] : phases.run(block, static_cast<int>(edge / 4 + 10), 4))
    expect(4ULL * phase + i == ticket++);
  expect(ticket == edge + 40);
}

TEST(Phases, CountPast32Bits) {
  test::rig rig;
  const auto phases = rig.add<ib::phases>(1);
  for (const std::uint64_t edge : {1ULL << 31, 1ULL << 32}) rig.run(phase_across, {1, 1}, phases, edge);
  rig.expect_success();
}

/// Items 0 and 1 of phase 1 leave the loop, or else stay in it until the launch has failed.
__global__ void walk_off(ib::workspace_ref ws, test::checks /*expect*/, ib::phases phases, bool fixed, bool leaves) {
  auto block = ib::enter(ws);
  const auto work = [&](auto&& items) {
    for (const auto [phase, i] : items) {
      if (phase != 1 || i >= 2) continue;
      while (!leaves && !ib::launch_failed(block)) test::pause_for(1000);
      return;
    }
  };
  fixed ? work(phases.run(block, 3, 5)) : work(phases.run_while(block, 5, [](int /*phase*/) { return 5; }));
}

__global__ void disagree(ib::workspace_ref ws, test::checks /*expect*/, ib::phases phases) {
  auto block = ib::enter(ws);
  for ([[maybe_unused]] const auto item : phases.run(block, 1, 5 + block.rank())) {
  }
}

TEST(Phases, ReportItemsThatAreNeverFinished) {
  test::rig rig;
  rig.has_deadline = true;
  const auto phases = rig.add<ib::phases>(1, "sweeps");
  for (const bool fixed : {true, false}) {
    EXPECT_TRUE(test::mentions(rig.failure_of(walk_off, {4, 2}, phases, fixed, false).text(),
                               {"\"sweeps\": ticket 10", "phase 1 of element 0 to end (2 of its items"}));
    EXPECT_TRUE(test::mentions(rig.failure_of(walk_off, {1, 2}, phases, fixed, true).text(),
                               {"left the loop of job 0 in item 0 of phase 1"}));
  }
  EXPECT_TRUE(
      test::mentions(rig.failure_of(disagree, {2, 2}, phases).text(), {"ran job 0 as 1 phases of", "also run as"}));
}

__global__ void lose_first_thread(ib::workspace_ref ws, test::checks expect, ib::phases phases, ib::tickets tickets) {
  auto block = ib::enter(ws);
  int items = 0;
  for ([[maybe_unused]] const auto item : phases.run(block, 3, 5)) {
    expect(++items <= 2);
    if (items <= 2) static_cast<void>(tickets.draw(block));  // which also passes a word to all threads
    if (items > 2 || (items == 2 && block.thread_rank() == 0)) return;
  }
}

TEST(Phases, EndForABlockThatHasLostItsFirstThread) {
  test::rig rig;
  const auto phases = rig.add<ib::phases>(1);
  const auto tickets = rig.add<ib::tickets>(1);
  EXPECT_TRUE(
      test::mentions(rig.failure_of(lose_first_thread, {1, 2}, phases, tickets).text(), {"left the loop of job 0"}));
}

}  // namespace
