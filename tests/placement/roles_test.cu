// Roles of blocks and of warps, one block on each SM, and the roster of an SM.
#include <map>
#include <set>

#if defined(INTERBLOCK_SIMULATOR)
#include <interblock/sim.hpp>
#endif

#include "../support/clusters.cuh"

namespace {

using test::mentions;
using test::scaled;
using test::stream;

struct big_role {
  int table[50'000];
};

struct alignas(128) small_role {
  char letters[150'000];
  int start = 5;
};
using two_roles = ib::roles<big_role, small_role>;

static_assert(two_roles::shared_bytes == sizeof(big_role) + 16, "a block takes the largest role's memory");

__global__ void play_two_roles(ib::workspace_ref ws, test::checks expect, two_roles roles, ib::cells<int> results,
                               int* sum) {
  const auto block = ib::enter(ws);
  char* own = ib::dynamic_shared<char>();
  own[threadIdx.x] = 1;
  roles.play(
      block,
      [&](big_role& mine, int index) {
        if (test::is_last(block)) mine.table[49'999] = index;
        block.sync();
        results.put(block, index, mine.table[49'999]);
      },
      [&](small_role& mine, int index) {
        expect(mine.start == 5 && reinterpret_cast<std::uintptr_t>(&mine) % 128 == 0);
        expect(results.get(block, index / 3) == index / 3);
        if (threadIdx.x == 0) atomicAdd(sum, index);
      });
  expect(own[threadIdx.x] == 1);
}

TEST(Roles, RepeatOverAnyGridInStartOrder) {
  test::on_each_schedule([] {
    const int runs = scaled(1000, 3);
    test::rig rig;
    const auto results = rig.add<ib::cells<int>>(runs);
    const int sum = test::computed<int>(
        [&](int* total) { rig.run(play_two_roles, {4 * runs, 5, 5}, two_roles{1, 3}, results, total); });
    rig.expect_success();
    EXPECT_EQ(sum, 3 * runs * (3 * runs - 1) / 2);
  });
}

__global__ void play_by_hand(ib::workspace_ref ws, test::checks expect,
                             test::hidden<ib::roles<test::empty_role>> roles) {
  roles.handle.play(ib::enter(ws), [&](test::empty_role& /*mine*/, int /*index*/) { expect(false); });
}

TEST(Roles, WhatDoesNotFitIsRefused) {
  test::rig rig;
  const auto results = rig.add<ib::cells<int>>(1);
  const auto run = [&](int grid, std::size_t own_bytes) {
    return [&, grid, own_bytes] { rig.run(play_two_roles, {grid, 5, own_bytes}, two_roles{1, 3}, results, nullptr); };
  };
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"a grid of 6 blocks", "a multiple of 4"}, run(6, 5)));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"240016 bytes", "its largest role takes 200016"}, run(4, 40'000)));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"this device allows"}, run(4, ~std::size_t{0})));

  test::rig by_hand;
  const auto text = [&](int blocks, std::size_t bytes) {
    using handle = ib::roles<test::empty_role>;
    return by_hand.failure_of(play_by_hand, {3, 2, bytes}, test::hidden<handle>{handle{blocks}}).text();
  };
  EXPECT_TRUE(mentions(text(2, 32), {"the grid has 3 blocks, but its roles are for a multiple of 2"}));
  EXPECT_TRUE(mentions(text(0, 32), {"a role for no block"}));
  EXPECT_TRUE(mentions(text(1, 0), {"\"roles\" needs 32 bytes"}));
}

__global__ void play_three_warp_roles(ib::workspace_ref ws, test::checks expect, int* sizes) {
  const auto block = ib::enter(ws);
  const auto role = [&](int first) {
    return [&, first](const auto& group) {
      expect(group.thread_rank() == block.thread_rank() - first);
      // A role's barrier is its own: each makes another number of rounds.
      for (int i = 0; i <= first / 32; ++i) expect(group.any(group.thread_rank() == i));
      atomicAdd(sizes, group.size());
    };
  };
  ib::warp_roles<32, 96, 64>::play(block, role(0), role(32), role(128));
}

TEST(WarpRoles, EachIsAGroupAndTogetherTheyFillTheBlock) {
  test::rig rig;
  for (const int threads : {160, 224}) {
    EXPECT_TRUE(mentions(rig.failure_of(play_three_warp_roles, {1, threads}, nullptr).text(),
                         {"need 192 threads, but the block has " + std::to_string(threads)}));
  }
  EXPECT_EQ(test::computed<int>([&](int* sizes) { rig.run(play_three_warp_roles, {1, dim3{48, 4}}, sizes); }),
            32 * 32 + 96 * 96 + 64 * 64);
  rig.expect_success();
}

struct whereabouts {
  int sm;
  ib::sm_mates mates;
};

__global__ void call_the_roll(ib::workspace_ref ws, test::checks /*expect*/, ib::sm_roster roster,
                              ib::barriers barriers, whereabouts* found) {
  const auto block = ib::enter(ws);
  auto team = barriers.join(block);
  const auto seat = roster.join(block);
  team.sync();
  const ib::sm_mates mates = seat.mates(block);
  if (test::is_last(block)) found[block.rank()] = {seat.sm(), mates};
  team.sync();
}

/// Fills the device, and returns how many blocks share the fullest SM.
int check_roster(ib::packing sms) {
  const int blocks = ib::resident_blocks(call_the_roll, scaled(256, 3), 0, stream(), sms);
  test::rig rig;
  const auto roster = rig.add<ib::sm_roster>(example::sm_count());
  const auto barriers = rig.add<ib::barriers>({1, blocks});
  const ib::buffer<whereabouts> found(blocks, stream());
  for (int launch = 0; launch < 2; ++launch) {
    rig.run(call_the_roll, {blocks, scaled(256, 3), 0, sms}, roster, barriers, found.data());
  }
  rig.expect_success();
  const std::vector<whereabouts> all = found.read(stream());
  std::map<int, std::multiset<int>> by_sm;
  for (int rank = 0; rank < blocks; ++rank) by_sm[all[rank].sm].insert(rank);
  int fullest = 0;
  for (int rank = 0; rank < blocks; ++rank) {
    const ib::sm_mates& mates = all[rank].mates;
    std::multiset<int> listed(mates.ranks, mates.ranks + mates.count);
    listed.insert(rank);
    EXPECT_EQ(listed, by_sm[all[rank].sm]);
    fullest = std::max(fullest, mates.count + 1);
  }
  return fullest;
}

TEST(Placement, TheRosterListsAnSmsBlocksAndALaunchCanKeepThemApart) {
#if defined(INTERBLOCK_SIMULATOR)
  ib::sim::configure({12, 1, 3});
#endif
  test::on_each_schedule(
      [] {
        EXPECT_GT(check_roster(ib::packing::dense), 1);
        EXPECT_EQ(check_roster(ib::packing::one_block_per_sm), 1);
      },
      3, 12);
#if defined(INTERBLOCK_SIMULATOR)
  ib::sim::configure({});
#endif
}

}  // namespace
