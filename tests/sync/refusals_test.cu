// What a barrier says in place of a hang.
#include "../support/objects.cuh"

namespace {

using ib::errc;
using test::mentions;
using test::stream;

/// The last `absent` ranks but one return: before they join if `joins` is false, and otherwise after round 0.
__global__ void desert(ib::workspace_ref ws, test::checks /*expect*/, ib::barriers barriers, int absent, bool joins,
                       bool reduces) {
  auto block = ib::enter(ws);
  const int from_end = static_cast<int>(gridDim.x) - 1 - block.rank();
  const bool deserts = from_end >= 1 && from_end <= absent;
  if (deserts && !joins) return;
  auto team = barriers.join(block);
  team.sync();
  if (deserts) return;
  if (reduces || (absent == 0 && from_end == 0)) return (void)team.sum(1.0);
  team.sync();
}

TEST(Residency, RefusesOneBlockMoreThanFitsAndLaunchesNothing) {
  test::rig rig;
  const int fit = ib::resident_blocks(desert, 256, 0, stream());
  const auto barriers = rig.add<ib::barriers>({1, fit + 1});
  EXPECT_TRUE(test::refuses(errc::too_large, {"grid of " + std::to_string(fit + 1), "only " + std::to_string(fit)},
                            [&] { rig.run(desert, {fit + 1, 256}, barriers, 1, true, false); }));
  rig.expect_success();
  if (const char* sms = std::getenv("INTERBLOCK_TEST_SMS")) {
    EXPECT_EQ(fit * example::sm_count(), ib::resident_blocks(desert, 256, 0, nullptr) * std::stoi(sms));
  }
}

struct hidden_ref {
  ib::workspace_ref ws;
};

__global__ void start_unawares(hidden_ref hidden, ib::barriers barriers, ib::semaphores semaphores, bool joins,
                               int* ran) {
  auto block = ib::enter(hidden.ws);
  joins ? barriers.join(block).sync() : semaphores.acquire(block, 0);
  atomicAdd(ran, 1);
}

TEST(Residency, IsCheckedOnTheDeviceEvenWhereTheGridWouldFit) {
  test::rig rig;
  rig.options.action = ib::on_fault::drain;
  const auto barriers = rig.add<ib::barriers>({1, 2}, "steps");
  const auto semaphores = rig.add<ib::semaphores>({1, 2}, "slots");
  const ib::buffer<int> ran(1, stream());
  const auto start = [&](ib::workspace_ref ws, bool joins) {
#if defined(INTERBLOCK_SIMULATOR)
    ib::launch(start_unawares, {2, 1}, stream(), hidden_ref{ws}, barriers, semaphores, joins, ran.data());
#else
    start_unawares<<<2, 1, 0, stream()>>>({ws}, barriers, semaphores, joins, ran.data());
#endif
  };
  for (const bool joins : {true, false}) {
    start(rig.workspace().ref(), joins);
    const ib::report found = test::report_of(rig.workspace());
    EXPECT_EQ(found.causes.at(0).kind, ib::fault_kind::not_resident);
    EXPECT_TRUE(mentions(found.text(), {joins ? "\"steps\"" : "\"slots\"", "assume_resident"}));
    rig.workspace().reset(stream());
    start(rig.workspace().ref(ib::assume_resident), joins);
    rig.expect_success();
  }
  EXPECT_EQ(ran.read(stream()).front(), 4);
}

TEST(StuckBarrier, NamesEveryBlockThatDidNotArrive) {
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, 8}, "steps");
  for (const auto& [joins, reduces] : {std::pair{true, false}, {true, true}, {false, false}}) {
    const ib::report found = rig.failure_of(desert, {8, 32}, barriers, 5, joins, reduces);
    std::vector<int> named;
    for (const ib::fault& cause : found.causes) {
      named.push_back(cause.expected_member.value_or(-1));
      EXPECT_EQ(cause.expected_rank, joins ? cause.expected_member : std::nullopt);
    }
    std::sort(named.begin(), named.end());
    EXPECT_EQ(named, (std::vector<int>{2, 3, 4, 5, 6})) << found.text();
    EXPECT_EQ(found.queued.size(), 2U);
    EXPECT_TRUE(mentions(found.text(),
                         {"\"steps\"", joins ? "round 1 of element 0" : "round 0 of element 0",
                          joins ? "member 6, rank 6, whose block was not waiting" : "member 6, which has not joined"}));
  }
  EXPECT_TRUE(mentions(rig.failure_of(desert, {8, 32}, barriers, 0, true, false).text(), {"different calls"}));
}

__global__ void come_late(ib::workspace_ref ws, test::checks /*expect*/, ib::barriers barriers) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block.thread(), 0, block.rank() * 10 + block.thread_rank(), 40);
  (void)team.sum(1.0F);
  while (block.rank() == 2 && !ib::launch_failed(block)) test::pause_for(1000);
  if (block.rank() == 2) test::pause_for(20'000);
  if (team.sync()) (void)team.sync();
}

TEST(StuckBarrier, BlamesMembersThatWereOnlySlowAndSeesNoCycle) {
  test::rig rig;
  rig.has_deadline = true;
  const auto barriers = rig.add<ib::barriers>({1, 40});
  const ib::report found = rig.failure_of(come_late, {4, 10}, barriers);
  EXPECT_FALSE(found.cycle);
  EXPECT_EQ(found.causes.size(), 10U) << found.text();
  for (const ib::fault& cause : found.causes)
    EXPECT_TRUE(mentions(cause.text, {"round 1 of", ", rank 2, whose block"}));
}

struct terms {
  int barrier;
  int member;
  int size;
};

__global__ void join_on(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, terms first, terms second) {
  auto block = ib::enter(ws);
  const terms mine = block.rank() == 0 ? first : second;
  barriers.join(block, mine.barrier, mine.member, mine.size).sync();
  expect(false);
}

TEST(BadTeam, IsReportedWithItsNumbers) {
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, 4});
  const auto text = [&](terms first, terms second) {
    return rig.failure_of(join_on, {2, 3}, barriers, first, second).text();
  };
  EXPECT_TRUE(mentions(text({0, 0, 0}, {0, 0, 0}), {"a team of 0", "from 1 to 4 members"}));
  EXPECT_TRUE(mentions(text({0, 0, 2}, {0, 1, -1}), {"a team of -1", "from 1 to 4 members"}));
  EXPECT_TRUE(mentions(text({0, 0, 5}, {0, 1, 5}), {"a team of 5", "from 1 to 4 members"}));
  EXPECT_TRUE(mentions(text({0, 0, 2}, {0, 2, 2}), {"member 2 of a team of 2", "0 to 1"}));
  EXPECT_TRUE(mentions(text({0, 0, 2}, {0, -1, 2}), {"member -1 of a team of 2"}));
  EXPECT_TRUE(mentions(text({0, 0, 3}, {0, 1, 3}), {"team of 3 blocks, but the grid has 2"}));
  EXPECT_TRUE(mentions(text({0, 0, 2}, {1, 1, 2}), {"used element 1, but there are only 1"}));
  EXPECT_TRUE(mentions(text({0, 1, 2}, {0, 1, 2}), {"as member 1, which has joined before"}));
}

/// Two warps are the team. Each `step` is a mistake of the first.
__global__ void break_the_rules(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int step) {
  auto block = ib::enter(ws);
  const int me = block.thread_rank() / 32;
  auto team = barriers.join(block.warp(), 0, me, step == 3 && me == 1 ? 3 : 2);
  if (me == 1 && step == 3) return;
  if (me == 1) return team.leave();
  if (step == 0) expect(!team.broadcast(1, 2));
  if (step == 1) expect(!team.broadcast(1, 1));
  if (step == 2) expect(!team.sum(1.0));
  if (step == 3) expect(!team.sync());
  if (step == 4) expect(!team.wait());
  if (step == 5) team.arrive(), team.arrive();
  if (step == 6) team.leave();
  expect(!team.sync() && team.members() == 0);
}

TEST(BadTeam, ACallAgainstTheRulesIsReportedAndEndsTheMembership) {
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, 3, 4});
  int step = 0;
  for (const char* text :
       {"member 2, which is not in the team of 2", "member 1, which has left",
        "8 bytes to a round at element 0, but the layout's most_bytes is 4", "another member gave the size",
        "without having arrived", "before it had waited", "after it had left"}) {
    EXPECT_TRUE(mentions(rig.failure_of(break_the_rules, {1, 64}, barriers, step++).text(), {text}));
  }
}

__global__ void talk_past_each_other(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int step) {
  __shared__ int span[2];
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  const bool odd = block.rank() == 1;
  team.sync();
  if (step == 0) (void)team.broadcast(1, block.rank());
  if (step == 1) odd ? (void)team.sum(1LL) : (void)team.sum(1.0);
  if (step == 2) odd ? team.sync() : (void)team.sum(1);
  if (step == 3) team.all_reduce_into(span, span, odd ? 1 : 2, [](int a, int b) { return a | b; });
  if (step == 4) odd ? (void)team.sum(1.0) : (void)team.sum(1.0, ib::message_only{});
  if (step == 5) odd ? (void)team.sum(1.0F) : (void)team.sum(1.0);
  if (step == 6) odd ? (void)team.sum(1LL) : (void)team.all_reduce(1, [](int a, int b) { return a | b; });
  if (step == 7) odd ? team.sync() : (void)team.broadcast(1, 0);
  expect(step == 2 && !odd);  // an integer sum has no room for a signature, so only the other member can tell
}

TEST(BadTeam, DifferentCallsInOneRoundAreReported) {
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, 2});
  for (int step = 0; step < 8; ++step) {
    EXPECT_TRUE(
        mentions(rig.failure_of(talk_past_each_other, {2, 32}, barriers, step).text(), {"different calls", "round 1"}));
  }
}

TEST(BadTeam, ALayoutPastALimitIsRefused) {
  const auto with = [](const ib::barriers::shape& shape) {
    return [=] {
      ib::layout layout;
      layout.add<ib::barriers>(shape);
      ib::workspace{layout, stream()};
    };
  };
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"0 members of a team", "from 1 to 65535"}, with({1, 0})));
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"-1 teams"}, with({-1, 4})));
  EXPECT_TRUE(test::refuses(errc::too_large, {"65536 members of a team"}, with({1, 65536})));
  EXPECT_TRUE(test::refuses(errc::too_large, {"1048577 bytes"}, with({1, 2, (1 << 20) + 1})));
  EXPECT_TRUE(test::refuses(errc::too_large, {"members of all teams"}, with({1LL << 35, 2})));
}

}  // namespace
