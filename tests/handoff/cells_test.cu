// Cells, and through them tagged words and every kind of group.
#include <numeric>

#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

struct five {
  int v[5];
};

template <class Ordering>
__global__ void chain(ib::workspace_ref ws, ib::cells<five, Ordering> cells, bool downwards, five* result) {
  auto block = ib::enter(ws);
  const int last = static_cast<int>(cells.size()) - 1;
  const int n = downwards ? last - block.rank() : block.rank();
  five mine{};
  if (block.rank() > 0) mine = cells.get(block, downwards ? n + 1 : n - 1);
  for (int& value : mine.v) ++value;
  cells.put(block, n, mine);
  if (block.rank() == last && block.thread_rank() == block.size() - 1) *result = mine;
}

template <class Ordering>
void expect_chain(dim3 grid, bool downwards) {
  const int blocks = static_cast<int>(grid.x * grid.y * grid.z);
  ib::layout layout;
  const auto cells = layout.add<ib::cells<five, Ordering>>(blocks);
  const ib::workspace ws{layout, stream()};
  const five result = test::computed<five>([&](five* out) {
    ib::launch(chain<Ordering>, {grid, 33}, stream(), ws.ref(), cells, downwards, out);
    ws.check(stream());
  });
  for (const int value : result.v) EXPECT_EQ(value, blocks);
}

TEST(Cells, PassFiveIntsAlongAnyGrid) {
  test::on_each_schedule([] {
    constexpr unsigned side = scaled(100, 3);
    expect_chain<ib::ordered>(dim3{side * side * side}, true);
    expect_chain<ib::message_only>(dim3{side * side, side}, false);
    expect_chain<ib::message_only>(dim3{side, side, side}, true);
  });
}

struct alignas(32) sector {
  int fresh;
  int other;
};

/// The group reads a sector, so that L1 has it, waits, and reads the word in it that the writer's last thread wrote.
template <class Group>
__device__ void pass_on(const Group& group, const ib::cells<char>& cells, int i, int step, sector* data, int round,
                        int* wrong) {
  if (i >= step) {
    const int before = data[i - step].other;
    if constexpr (ib::detail::is_block<Group>) {
      if (cells.get(group, i - step) != 7) atomicAdd(wrong, 1);
    } else {
      const auto got = cells.get(group, i - step);
      if (!got || got.value != 7) atomicAdd(wrong, 1);
    }
    if (data[i - step].fresh + before != round) atomicAdd(wrong, 1);
  }
  if (group.thread_rank() == group.size() - 1) data[i].fresh = round;
  cells.put(group, i, 7);
}

constexpr int links_per_block = 7;

/// 128 threads and 5 more: a block, two warps on a barrier of their own, a whole warp, a part of one, and three
/// threads.
__global__ void link_every_group(ib::workspace_ref ws, ib::cells<char> cells, sector* data, int round, int* wrong) {
  auto block = ib::enter(ws);
  const int first = block.rank() * links_per_block;
  const int me = block.thread_rank();
  pass_on(block, cells, first, links_per_block, data, round, wrong);
  if (const auto pair = block.warps<1, 2, 1>(); pair.is_member()) {
    pass_on(pair, cells, first + 1, links_per_block, data, round, wrong);
  } else if (me >= 96) {
    pass_on(block.warp(), cells, first + me / 32 - 1, links_per_block, data, round, wrong);
  } else if (me < 3) {
    pass_on(block.thread(), cells, first + 4 + me, 1, data, round, wrong);  // each after the one before, within a warp
  }
}

TEST(Cells, PublishOrdinaryWritesForEveryGroup) {
  test::on_each_schedule([] {
    constexpr int blocks = scaled(1000, 4);
    ib::layout layout;
    const auto cells = layout.add<ib::cells<char>>(std::size_t{blocks} * links_per_block);
    const ib::workspace ws{layout, stream()};
    const ib::buffer<sector> data(cells.size(), stream());
    const int wrong = test::computed<int>([&](int* count) {
      for (int round = 1; round <= scaled(100, 2); ++round) {
        ib::launch(link_every_group, {blocks, dim3{19, 7}}, stream(), ws.ref(), cells, data.data(), round, count);
      }
      ws.check(stream());
    });
    EXPECT_EQ(wrong, 0);
  });
}

template <class Kind>
using CellsOf = testing::Test;
TYPED_TEST_SUITE(CellsOf, test::every_group, );

struct page {
  int words[scaled(4099, 259)];
};

/// Each member passes on an awkward value, and a page that it has added 1 to. Every other one takes them by trying.
template <class Kind>
__global__ void pass_payloads(ib::workspace_ref ws, test::checks expect,
                              ib::cells<test::awkward, ib::message_only> small, ib::cells<page> large, page* pages,
                              int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    page& mine = pages[me];
    expect(!small.try_get(group, me) && !large.try_get_into(group, me, &mine));
    if (me % 2 == 1) {
      expect(test::value_of(small.get(group, me - 1)).is(me - 1));
      expect(test::succeeds([&] { return large.get_into(group, me - 1, &mine); }));
    } else if (me != 0) {
      while (!large.try_get_into(group, me - 1, &mine)) __nanosleep(100);
      while (!small.try_get(group, me - 1)) __nanosleep(100);
      expect(small.try_get(group, me - 1).value.is(me - 1));
    }
    expect(me == 0 || notes[me - 1] == me);
    for (std::size_t i = group.size() - 1 - group.thread_rank(); i < sizeof(page) / sizeof(int); i += group.size()) {
      mine.words[i] = me == 0 ? static_cast<int>(i) : mine.words[i] + 1;
    }
    if (test::is_last(group)) notes[me] = me + 1;
    small.put(group, me, test::awkward{me});
    large.put_from(group, me, &mine);
  });
}

TYPED_TEST(CellsOf, AnyPayloadArrivesByWaitingOrTrying) {
  test::on_each_schedule(
      [] {
        constexpr int members = scaled(64, 6);
        test::rig rig;
        const auto small = rig.add<ib::cells<test::awkward, ib::message_only>>(members);
        const auto large = rig.add<ib::cells<page>>(members);
        const ib::buffer<page> pages(members, stream());
        const ib::buffer<int> notes(members, stream());
        rig.run(pass_payloads<TypeParam>, test::grid_of<TypeParam>(members), small, large, pages.data(), notes.data());
        rig.expect_success();
        std::vector<int> expected(sizeof(page) / sizeof(int));
        std::iota(expected.begin(), expected.end(), members - 1);
        EXPECT_TRUE(std::equal(expected.begin(), expected.end(), pages.read(stream()).back().words));
      },
      1);
}

/// Two blocks take turns. Each reads the slot, so that L1 has it, waits, and reads it again.
__global__ void ping_pong(ib::workspace_ref ws, test::checks expect, ib::round_cells<five> cells, sector* slots,
                          std::uint64_t first, int rounds, int base) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  expect(!cells.try_get(block, {me, first}));
  for (int r = 0; r < rounds; ++r) {
    const int awaited = r - 1 + me;
    if (awaited >= 0) {
      const int before = slots[1 - me].other;
      expect(cells.get(block, {1 - me, first + awaited}).v[4] == base + awaited);
      expect(slots[1 - me].fresh + before == base + awaited);
    }
    if (test::is_last(block)) slots[me].fresh = base + r;
    cells.put(block, {me, first + r}, five{{0, 0, 0, 0, base + r}});
  }
}

TEST(Cells, GiveEachRoundItsOwnValueInEachLaunch) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        const auto cells = rig.add<ib::round_cells<five>>(2);
        const ib::buffer<sector> slots(2, stream());
        rig.run(ping_pong, {2, 33}, cells, slots.data(), 0, scaled(100'000, 4), 0);
        for (int launch = 1; launch <= 3; ++launch) rig.run(ping_pong, {2, 33}, cells, slots.data(), 0, 1, launch);
        for (const std::uint64_t edge : {1ULL << 31, 1ULL << 32, 1ULL << 63, ~0ULL - 7}) {
          rig.run(ping_pong, {2, 2}, cells, slots.data(), edge - 3, 10, 77);
        }
        rig.expect_success();
      },
      2, 2);
}

__global__ void miss_a_round(ib::workspace_ref ws, test::checks /*expect*/, ib::round_cells<int> cells, int then) {
  auto block = ib::enter(ws);
  cells.put(block, {0, 4}, 1);
  cells.put(block, {0, then}, 2);
  (void)cells.get(block, {0, 4});
}

__global__ void take_over_each_round(ib::workspace_ref ws, test::checks expect, ib::round_cells<int> cells) {
  auto block = ib::enter(ws);
  const int round = block.rank();
  if (round > 0) expect(cells.get(block, {0, round - 1}) == round);
  __shared__ int next;
  if (block.thread_rank() == 0) next = round + 1;
  block.sync();
  round % 2 == 0 ? cells.put(block, {0, round}, next) : cells.put_from(block, {0, round}, &next);
}

TEST(Cells, APutMayItselfHandTheCellToTheNextWriter) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        const auto cells = rig.add<ib::round_cells<int>>(1);
        rig.run(take_over_each_round, {64, 2}, cells);
        rig.expect_success();
      },
      4);
}

TEST(Cells, ReportARoundThatIsGoneOrComesAgain) {
  test::rig rig;
  const auto cells = rig.add<ib::round_cells<int>>(1, "halo");
  EXPECT_TRUE(test::mentions(rig.failure_of(miss_a_round, {1, 2}, cells, 5).text(),
                             {"\"halo\"", "wanted round 4, saw 5: it was overwritten"}));
  EXPECT_EQ(rig.failure_of(miss_a_round, {1, 2}, cells, 3).causes.at(0).kind, ib::fault_kind::written_twice);
}

/// Each thread adds up the cells of three threads of the block before, but the second only in even lanes. Behind each
/// cell is a plain note. In the last block, `absent` takes the place of the third.
template <class Ordering>
__global__ void gather_cells(ib::workspace_ref ws, test::checks expect, ib::cells<short, Ordering> cells, int* notes,
                             int absent) {
  auto block = ib::enter(ws);
  const int me = block.rank() * block.size() + block.thread_rank();
  const auto before = [&](int k) {
    return (block.rank() - 1) * block.size() + (block.thread_rank() + 7 * k) % block.size();
  };
  const bool misses = absent != 0 && block.rank() + 1 == static_cast<int>(gridDim.x);
  const int keys[] = {before(0), me % 2 == 0 ? before(1) : -1, misses ? absent : before(2)};
  const unsigned wanted = block.rank() == 0 ? 0 : me % 2 == 0 ? 7 : 5;
  short values[3];
  expect(cells.get_each(block.warp(), keys, values, wanted) != misses);
  for (int k = 0; k < 3 && !misses; ++k) {
    const bool got = (wanted >> k & 1) != 0;
    expect(values[k] == (got ? static_cast<short>(keys[k] + 1) : 0));
    expect(!got || !std::is_same_v<Ordering, ib::ordered> || notes[keys[k]] == 1);
  }
  notes[me] = 1;
  cells.put(block.thread(), me, static_cast<short>(me + 1));
}

TEST(Cells, GiveEachLaneSeveralOfItsOwn) {
  const auto body = [] {
    constexpr int threads = 37;
    constexpr int blocks = scaled(5'000, 3);
    test::rig rig;
    const auto cells = rig.add<ib::cells<short>>(std::size_t{blocks} * threads);
    const ib::buffer<int> notes(std::size_t{blocks} * threads, stream());
    rig.run(gather_cells<ib::ordered>, {blocks, threads}, cells, notes.data(), 0);
    rig.expect_success();
  };
  test::on_each_schedule(body, 2);
}

TEST(Cells, NameTheOneThatALaneMisses) {
  test::rig rig;
  const auto cells = rig.add<ib::cells<short, ib::message_only>>(100);
  const ib::buffer<int> notes(100, stream());
  const auto report = [&](int absent) {
    return rig.failure_of(gather_cells<ib::message_only>, {2, 32}, cells, notes.data(), absent).text();
  };
  EXPECT_TRUE(test::mentions(report(99), {"element 99"}));
  EXPECT_TRUE(test::mentions(report(100), {"there are only 100"}));
}

}  // namespace
