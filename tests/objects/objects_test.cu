// What holds for every kind of object.
#include <array>

#include "../support/objects.cuh"
#include "common/tiles.cuh"

namespace {

using test::stream;

template <class Object>
constexpr std::size_t bytes_of(std::size_t count) {
  ib::layout layout;
  layout.add<Object>(count);
  return layout.bytes();
}

template <class Object>
constexpr double bytes_each() {
  constexpr std::size_t count = 31 << 20;
  return static_cast<double>(bytes_of<Object>(count) - bytes_of<Object>(0)) / count;
}

TEST(Objects, TakeTheBytesThatTheManualStates) {
  using twenty = std::array<int, 5>;
  EXPECT_EQ(bytes_of<ib::counters>(0), 640U);
  EXPECT_EQ(bytes_each<ib::tickets>(), 256);
  EXPECT_EQ(bytes_each<ib::cells<twenty>>(), 56);
  EXPECT_EQ(bytes_each<ib::round_cells<twenty>>(), 112);
  EXPECT_EQ(bytes_each<ib::counters>(), 16);
  EXPECT_EQ(bytes_each<ib::turns>(), 16);
  EXPECT_EQ(bytes_each<ib::mutexes>(), 20);
  EXPECT_EQ(bytes_each<ib::phases>(), 1536);
  EXPECT_EQ(bytes_each<ib::snapshots<twenty>>(), 64);
  EXPECT_DOUBLE_EQ(bytes_each<ib::prefix<twenty>>(), 128.0 * 32 / 31 + 8);
}

struct all_objects {
  ib::tickets tickets;
  ib::round_cells<int> cells;
  ib::counters counters;
  ib::turns turns;
  ib::mutexes mutexes;
  ib::snapshots<int> snapshots;
  ib::prefix<int> prefix;
};

constexpr const char* used_by_call[] = {"tickets",   "round_cells", "round_cells", "round_cells", "round_cells",
                                        "counters",  "counters",    "counters",    "turns",       "turns",
                                        "turns",     "mutexes",     "mutexes",     "snapshots",   "snapshots",
                                        "snapshots", "prefix"};

/// Makes one call with the index 3, and expects it to fail if it can.
__global__ void reach_past_the_end(ib::workspace_ref ws, test::checks expect, all_objects all, int* memory, int call) {
  const auto me = ib::enter(ws).warp();
  const auto is = [&] { return call-- == 0; };
  if (is()) expect(all.tickets.draw(me, 3) == ~0ULL);
  if (is()) all.cells.put(me, {3, 0}, 0);
  if (is()) all.cells.put_from(me, {3, 0}, memory);
  if (is()) expect(!all.cells.get(me, {3, 0}));
  if (is()) expect(!all.cells.try_get_into(me, {3, 0}, memory));
  if (is()) all.counters.add(me, 3);
  if (is()) expect(!all.counters.arrive(me, 3, 1));
  if (is()) expect(!all.counters.wait(me, 3, 0));
  if (is()) expect(!all.turns.wait(me, 3, 0));
  if (is()) all.turns.pass(me, 3, 0);
  if (is()) expect(!all.turns.skip(me, 3, 0));
  if (is()) expect(!all.mutexes.lock(me, 3));
  if (is()) expect(!all.mutexes.try_lock(me, 3));
  if (is()) all.snapshots.publish(me, 3, 0);
  if (is()) all.snapshots.publish_from(me, 3, memory);
  if (is()) expect(!all.snapshots.read(me, 3));
  if (is()) expect(!all.prefix.exclusive(me, 3, 0, 0, example::plus{}));
}

TEST(Objects, ReportAnIndexOutOfRangeInEveryCall) {
  test::rig rig;
  const all_objects all{rig.add<ib::tickets>(3),    rig.add<ib::round_cells<int>>(3), rig.add<ib::counters>(3),
                        rig.add<ib::turns>(3),      rig.add<ib::mutexes>(3),          rig.add<ib::snapshots<int>>(3),
                        rig.add<ib::prefix<int>>(3)};
  const ib::buffer<int> memory(1, stream());
  int call = 0;
  for (const std::string kind : used_by_call) {
    EXPECT_TRUE(test::mentions(rig.failure_of(reach_past_the_end, {1, 32}, all, memory.data(), call++).text(),
                               {"\"" + kind + " #", "used element 3, but there are only 3"}));
  }
}

__global__ void reach_before_the_start(ib::workspace_ref ws, test::checks expect, ib::round_cells<int> cells,
                                       ib::prefix<int> prefix, int call) {
  const auto me = ib::enter(ws).warp();
  if (call == 0) expect(!cells.get(me, {-1, 0}));
  if (call == 1) expect(!cells.get(me, {0, -1}));
  if (call == 2) expect(!prefix.exclusive(me, 0, 0, 0, example::plus{}, 2));
}

TEST(Objects, ReportWhatLiesBeforeTheStartOrOutsideTheWorkspace) {
  test::rig rig;
  const auto cells = rig.add<ib::round_cells<int>>(3);
  const auto prefix = rig.add<ib::prefix<int>>(3);
  int call = 0;
  for (const char* text :
       {"used element -1,", "used round -1 of element 0", "posted tile 0 to a scan that starts at tile 2"}) {
    EXPECT_TRUE(test::mentions(rig.failure_of(reach_before_the_start, {1, 32}, cells, prefix, call++).text(), {text}));
  }
  const auto late = rig.add<ib::prefix<int>>(3);
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"argument 4", "after the workspace was made"},
                            [&] { rig.run(reach_before_the_start, {1, 32}, cells, late, 2); }));
}

__global__ void pair_up(ib::workspace_ref ws, test::checks /*expect*/) {
  if (const auto pair = ib::enter(ws).warps<0, 2, 1>(); pair.is_member()) pair.sync();
}

TEST(Objects, ReportAGroupWhoseWarpsAreMissing) {
  EXPECT_TRUE(
      test::mentions(test::rig{}.failure_of(pair_up, {1, 40}).text(), {"need 64 threads, but the block has 40"}));
}

}  // namespace
