// Turns.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using TurnsOf = testing::Test;
TYPED_TEST_SUITE(TurnsOf, test::every_group, );

/// Single skips, and runs of them that fill the window exactly, nearly and twice over.
__host__ __device__ bool skips(int turn, int run) {
  return turn % 200 == 0 || (turn % 200 > 2 && turn % 200 <= 2 + run) || turn % 7 == 6;
}

__host__ __device__ unsigned after_turn(unsigned value, int turn) { return value * 31 + turn; }

template <class Kind>
__global__ void take_turns(ib::workspace_ref ws, test::checks expect, ib::tickets tickets, ib::turns turns, int count,
                           int run, unsigned* value) {
  Kind::run(ib::enter(ws), [&](const auto& group, int /*me*/) {
    for (const auto ticket : tickets.below(group, count)) {
      const int turn = static_cast<int>(ticket);
      if (turn % 5 == 4) {
        while (!(skips(turn, run) ? turns.try_skip(group, 1, turn) : turns.try_wait(group, 1, turn))) __nanosleep(100);
      } else {
        expect(
            test::succeeds([&] { return skips(turn, run) ? turns.skip(group, 1, turn) : turns.wait(group, 1, turn); }));
      }
      if (skips(turn, run)) continue;
      if (test::is_last(group)) *value = after_turn(*value, turn);
      turns.pass(group, 1, turn);
    }
  });
}

TYPED_TEST(TurnsOf, ComeInOrderWhicheverAreSkipped) {
  int schedule = 0;
  test::on_each_schedule(
      [&] {
        constexpr int runs[] = {0, 31, 32, 33, 70};
        test::rig rig;
        const auto tickets = rig.add<ib::tickets>(1);
        const auto turns = rig.add<ib::turns>(2);
        const ib::buffer<unsigned> value(1, stream());
        unsigned expected = 0;
        for (int launch = 0; launch < scaled(5, 2); ++launch) {
          const int run = runs[schedule++ % 5];
          const int count = scaled(3000, run + 8);
          rig.run(take_turns<TypeParam>, {scaled(300, 4), TypeParam::threads}, tickets, turns, count, run,
                  value.data());
          for (int turn = 0; turn < count; ++turn) expected = skips(turn, run) ? expected : after_turn(expected, turn);
        }
        rig.expect_success();
        EXPECT_EQ(value.read(stream()).front(), expected);
      },
      1);
}

/// One thread plays all parts, so no call may wait. The line starts at turn `first`.
__global__ void skip_early(ib::workspace_ref ws, test::checks expect, ib::turns turns, std::size_t place,
                           unsigned first) {
  const auto me = ib::enter(ws).thread();
  *ib::detail::access::view(me).zeroed<std::uint64_t>(place) = std::uint64_t{first} << 32;
  for (unsigned turn = first + 31; turn != first + 1; --turn) expect(turns.try_skip(me, 0, turn));
  expect(!turns.try_skip(me, 0, first + 32));
  for (const unsigned turn : {first, first + 1, first + 32, first + 33}) {
    expect(!turns.try_wait(me, 0, turn + 1) && !turns.try_wait(me, 0, turn + 32));
    expect(turns.try_wait(me, 0, turn));
    turns.pass(me, 0, turn);
  }
}

TEST(Turns, AnEarlySkipNeitherWaitsNorLetsAnyoneJumpEvenAtTheWrap) {
  test::rig rig;
  const auto turns = rig.add<ib::turns>(1);
  for (const unsigned first : {0U, 13U, (1U << 31) - 3, 0U - 3, 0U - 33}) {
    rig.run(skip_early, {1, 1}, turns, ib::detail::access::view(turns).zeroed, first);
  }
  rig.expect_success();
}

__global__ void forget_a_turn(ib::workspace_ref ws, test::checks /*expect*/, ib::turns turns, bool waits) {
  auto block = ib::enter(ws);
  if (block.rank() == 2) return;
  if (waits || block.rank() < 2) turns.wait(block, 0, block.rank());
  turns.pass(block, 0, block.rank());
}

TEST(Turns, ReportATurnThatIsForgottenOrPassedTooSoon) {
  test::rig rig;
  const auto turns = rig.add<ib::turns>(1, "tile");
  const ib::report found = rig.failure_of(forget_a_turn, {6, 2}, turns, true);
  ASSERT_EQ(found.causes.size(), 1U);
  EXPECT_TRUE(test::mentions(found.causes[0].text, {"\"tile\": rank 3", "turn 3 of element 0", "turn 2 was neither"}));
  EXPECT_EQ(found.queued.size(), 2U);
  EXPECT_TRUE(
      test::mentions(rig.failure_of(forget_a_turn, {4, 2}, turns, false).text(), {"passed on or skipped turn 3"}));
}

__global__ void repeat_a_turn(ib::workspace_ref ws, test::checks /*expect*/, ib::turns turns, unsigned turn) {
  auto block = ib::enter(ws);
  turns.wait(block, 0, 0);
  turns.pass(block, 0, 0);
  turns.skip(block, 0, 2);
  turns.skip(block, 0, turn);
}

TEST(Turns, ReportATurnThatIsEndedTwice) {
  test::rig rig;
  const auto turns = rig.add<ib::turns>(1);
  EXPECT_TRUE(test::mentions(rig.failure_of(repeat_a_turn, {1, 2}, turns, 0).text(), {"it is over: turn 1 is up"}));
  EXPECT_EQ(rig.failure_of(repeat_a_turn, {1, 2}, turns, 2).causes.at(0).kind, ib::fault_kind::out_of_turn);
}

}  // namespace
