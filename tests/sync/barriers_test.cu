// Barriers.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using BarriersOf = testing::Test;
TYPED_TEST_SUITE(BarriersOf, test::every_group, );

/// Members write their round into one of two places in turn, and read their neighbour's. Every third round is split.
template <class Kind>
__global__ void pass_rounds(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int size, int rounds,
                            int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    auto team = barriers.join(group, me / size, me % size, size);
    const int neighbour = me - me % size + (me + 1) % size;
    for (int round = 1; round <= rounds; ++round) {
      if (test::is_last(group)) notes[2 * me + round % 2] = round;
      if (round % 3 == 0) {
        team.arrive();
        while (!team.try_wait()) __nanosleep(100);
      } else {
        expect(test::succeeds([&] { return team.sync(); }));
      }
      expect(notes[2 * neighbour + round % 2] == round);
    }
  });
}

template <class Kind>
void expect_rounds(int teams, int size, int rounds, bool assumed = false) {
  test::rig rig;
  rig.assumes_resident = assumed;
  const auto barriers = rig.add<ib::barriers>({teams, size});
  const ib::buffer<int> notes(2 * teams * size, stream());
  for (int launch = 0; launch < 2; ++launch) {
    rig.run(pass_rounds<Kind>, test::grid_of<Kind>(teams * size), barriers, size, rounds + launch, notes.data());
  }
  rig.expect_success();
  EXPECT_EQ(notes.read(stream()).at((rounds + 1) % 2), rounds + 1);
}

TYPED_TEST(BarriersOf, SeparateTheRoundsOfEachTeam) {
  const int size = scaled(16, 3) * TypeParam::per_block;
  test::on_each_schedule([&] { expect_rounds<TypeParam>(2, size, scaled(1000, 4)); }, 3, 8);
}

TEST(Barriers, HoldAtEverySizeThatChangesTheAlgorithm) {
  for (const int size : {1, 160, 161, scaled(801, 2), scaled(1301, 3)}) {
    const auto body = [&] {
      expect_rounds<test::blocks>(1, test::fitting(pass_rounds<test::blocks>, test::blocks::threads, size),
                                  scaled(500, 1));
    };
    test::on_each_schedule(body, 1, std::max(size, 8));
  }
}

TEST(Barriers, NeedOnlyOneTeamOfConsecutiveRanksToFitIfSoPromised) {
  test::on_each_schedule([] { expect_rounds<test::blocks>(scaled(5000, 4), 3, 2, true); }, 2, 3);
}

/// Atomic accesses, since a neighbour may be a round ahead.
__global__ void dawdle(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int rounds, int* numbers) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  for (int round = 1; round <= rounds; ++round) {
    const auto dice = ib::detail::hash_step(ib::detail::hash_step(round, block.rank()), 0);
    if (dice % 16 == 0) __nanosleep(dice >> 8 & 2047);
    if (test::is_last(block)) atomicExch(&numbers[block.rank()], round);
    team.sync();
    if (block.thread_rank() != 0) continue;
    const int ahead = atomicAdd(&numbers[(block.rank() + 1) % gridDim.x], 0) - round;
    expect(ahead == 0 || ahead == 1);
  }
}

TEST(Barriers, KeepNeighboursWithinARoundThroughRandomPauses) {
  test::rig rig;
  const int blocks = test::fitting(dawdle, 33, scaled(200, 8));
  const auto barriers = rig.add<ib::barriers>({1, blocks});
  const ib::buffer<int> numbers(blocks, stream());
  rig.run(dawdle, {blocks, 33}, barriers, scaled(100'000, 50), numbers.data());
  rig.expect_success();
}

__global__ void thin_out(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int* last_words) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  const int size = static_cast<int>(gridDim.x);
  expect(team.members() == size);
  for (int round = 1; round <= block.rank() % 8; ++round) {
    team.sync();
    expect(team.members() == size / 8 * (8 - round) && last_words[round - 1] == 1);
  }
  if (test::is_last(block)) last_words[block.rank()] = 1;
  team.leave();
}

TEST(Barriers, GoOnWithThoseThatStay) {
  for (const int most : {scaled(64, 8), scaled(1000, 168)}) {
    test::on_each_schedule(
        [&] {
          test::rig rig;
          const int blocks = test::fitting(thin_out, 5, most) / 8 * 8;
          const auto barriers = rig.add<ib::barriers>({1, blocks});
          const ib::buffer<int> last_words(blocks, stream());
          rig.run(thin_out, {blocks, 5}, barriers, last_words.data());
          rig.expect_success();
        },
        most == 8 ? 8 : 1, most);
  }
}

/// A member whose counters and number of arrivals are 3 short of `edge`.
struct old_member : ib::detail::membership<ib::block_group>, ib::detail::counted_rounds<ib::block_group> {
  __device__ old_member(const ib::barriers& barriers, const ib::block_group& block, std::uint64_t edge)
      : membership(barriers, {barriers_size, 16}, block, 1, block.rank(), gridDim.x),
        counted_rounds(static_cast<const membership&>(*this)) {
    before_ = other_ = edge - 3;
    arrival = (edge - 3) % (1ULL << 62);
    if (block.rank() == 0 && block.thread_rank() < 2) zeroed_at<std::uint64_t>(0)[block.thread_rank()] = edge - 3;
  }

  __device__ bool sums_up(unsigned value) {
    auto add = [](unsigned a, unsigned b) { return a + b; };
    ++arrival;
    const unsigned counted = gather<true>(*this, value).value.sum;
    ++arrival;
    const unsigned in_tags = tagged.all_reduce<true>(*this, value, add, 1).value;
    ++arrival;
    return sync(*this, value | 1) && counted == value * team_size && in_tags == counted;
  }

  static constexpr int barriers_size = 4;
  ib::detail::tagged_rounds<ib::block_group> tagged{*this};
};

__global__ void count_across(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, std::uint64_t edge) {
  auto block = ib::enter(ws);
  old_member old{barriers, block, edge};
  barriers.join(block).sync();
  for (unsigned round = 0; round < 10; ++round) expect(old.sums_up(0x7FFF'FFFDU + round));
}

TEST(Barriers, SurviveEveryWrap) {
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({2, old_member::barriers_size});
  for (const std::uint64_t edge : {1ULL << 15, 1ULL << 16, 1ULL << 31, 1ULL << 32, 1ULL << 63, 0ULL}) {
    rig.run(count_across, {old_member::barriers_size, 32}, barriers, edge);
  }
  rig.expect_success();
}

}  // namespace
