// Tiles that `fill_async` loads from global memory into a block's channel.
#include "../support/objects.cuh"

namespace {

using test::mentions;
using test::scaled;
using test::stream;

constexpr int tile_rows = 5;
constexpr int tile_columns = 8;
constexpr int matrix_columns = 3 * tile_columns;

struct alignas(16) padded_tile {
  int rows[tile_rows][tile_columns + 4];
};

template <int Receivers>
struct loaded_tiles {
  ib::block_channel<padded_tile, 2, Receivers> channel;
};

/// The loaders write each tile to the matrix just before they load it, in two parts, from a column that changes the
/// alignment. Two warps and a thread each read the first `wanted` tiles.
__global__ void load_tiles(ib::workspace_ref ws, test::checks expect, ib::roles<loaded_tiles<3>> roles, int* matrix,
                           int count, int wanted) {
  const auto block = ib::enter(ws);
  matrix += block.rank() * count * tile_rows * matrix_columns;
  roles.play(block, [&](loaded_tiles<3>& mine, int /*index*/) {
    const auto load = [&](const auto& group) {
      auto out = mine.channel.sender(group);
      for (int n = 0; n < count; ++n) {
        int* corner = matrix + n * tile_rows * matrix_columns + (n % 4 == 3 ? 1 : n % 4 * 4);
        padded_tile* place = out.claim();
        for (int i = group.size() - 1 - group.thread_rank(); i < tile_rows * tile_columns; i += group.size()) {
          corner[i / tile_columns * matrix_columns + i % tile_columns] = n + i;
        }
        for (const int top : {0, 4}) {
          out.fill_async(place->rows[top], sizeof place->rows[0], corner + top * matrix_columns,
                         matrix_columns * sizeof(int), tile_columns * sizeof(int), top == 0 ? 4 : 1);
        }
        if (test::is_last(group)) place->rows[0][tile_columns] = n;
        out.commit();
      }
      out.close();
    };
    const auto read = [&](const auto& group, int receiver) {
      auto in = mine.channel.receiver(group, receiver);
      for (int n = 0; n < wanted; ++n, in.pop()) {
        const padded_tile* tile = in.peek();
        expect(tile->rows[0][tile_columns] == n);
        for (int i = group.thread_rank(); i < tile_rows * tile_columns; i += group.size()) {
          expect(tile->rows[i / tile_columns][i % tile_columns] == n + i);
        }
      }
      expect(wanted < count || (in.peek() == nullptr && in.ended()));
    };
    ib::warp_roles<64, 64, 32>::play(
        block, load, [&](const auto& group) { read(block.warp(), group.thread_rank() / 32); },
        [&](const auto& group) {
          if (test::is_last(group)) read(block.thread(), 2);
        });
  });
}

TEST(FillAsync, BringsEveryTileToEachReceiver) {
  const auto body = [] {
    const int count = scaled(1'000, 7);
    const int grid = scaled(300, 1);
    test::rig rig;
    for (const int unread : {0, 2}) {  // the block must outlast the copies of unread tiles
      const ib::buffer<int> matrix(std::size_t{tile_rows} * matrix_columns * grid * count, stream());
      rig.run(load_tiles, {grid, 160}, ib::roles<loaded_tiles<3>>{}, matrix.data(), count, count - unread);
      rig.expect_success();
    }
  };
  test::on_each_schedule(body, 2, 4);
}

enum class fill_misdeed : std::uint8_t {
  no_claim,
  too_many_rows,
  rows_overlap,
  no_commit,
  third_receiver,
  same_receiver,
  short_pitch,
  idle_receiver
};

__global__ void misuse_fill(ib::workspace_ref ws, test::checks expect, ib::roles<loaded_tiles<2>> roles,
                            const int* matrix, fill_misdeed what) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](loaded_tiles<2>& mine, int /*index*/) {
    auto in = mine.channel.receiver(block.warp(), what == fill_misdeed::third_receiver ? 2 : 0);
    if (what == fill_misdeed::same_receiver) return expect(mine.channel.receiver(block.warp()).peek() == nullptr);
    auto out = mine.channel.sender(block.warp());
    for (int n = 0; n < 3; ++n) {
      padded_tile* place = what == fill_misdeed::no_claim ? nullptr : out.claim();
      out.fill_async(place, what == fill_misdeed::rows_overlap ? 16 : sizeof place->rows[0], matrix,
                     what == fill_misdeed::short_pitch ? 16 : 32, 32,
                     what == fill_misdeed::too_many_rows ? tile_rows + 1 : tile_rows);
      if (what == fill_misdeed::no_commit) return;
      out.commit();
      if (what != fill_misdeed::idle_receiver || n == 2) continue;
      expect(in.peek() != nullptr);
      in.pop();
    }
  });
}

TEST(FillAsync, EachMisuseIsNamed) {
  test::rig rig;
  const ib::buffer<int> matrix(64, stream());
  const auto says = [&](fill_misdeed what, const char* part) {
    return mentions(rig.failure_of(misuse_fill, {1, 32}, ib::roles<loaded_tiles<2>>{}, matrix.data(), what).text(),
                    {part});
  };
  EXPECT_TRUE(says(fill_misdeed::no_claim, "fill_async without claim"));
  EXPECT_TRUE(says(fill_misdeed::too_many_rows, "outside the claimed message"));
  EXPECT_TRUE(says(fill_misdeed::rows_overlap, "rows that overlap"));
  EXPECT_TRUE(says(fill_misdeed::short_pitch, "its pitches are in bytes"));
  EXPECT_TRUE(says(fill_misdeed::same_receiver, "give each receiver its own number"));
  EXPECT_TRUE(says(fill_misdeed::no_commit, "did not commit"));
  EXPECT_TRUE(says(fill_misdeed::third_receiver, "opened receiver 2 at the member at byte 0, which has 2"));
  EXPECT_TRUE(says(fill_misdeed::idle_receiver, "whose receiver 1 has not been opened"));
}

enum class after_fill : std::uint8_t { leave, claim, close, wait_for_room };

__global__ void fail_after_fill(ib::workspace_ref ws, test::checks /*expect*/, ib::roles<loaded_tiles<1>> roles,
                                const int* matrix, after_fill then) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](loaded_tiles<1>& mine, int /*index*/) {
    auto out = mine.channel.sender(block);
    while (true) {
      out.fill_async(out.claim(), sizeof(padded_tile::rows[0]), matrix, 32, 32, tile_rows);
      if (then == after_fill::leave) return;
      if (then == after_fill::close) out.close();
      if (then == after_fill::wait_for_room) out.commit();
    }
  });
}

// The checker reports a block that exits before its copies are over.
TEST(FillAsync, ABlockThatFailsIsNamedAlikeAtAnyAlignmentAndOutlastsItsCopies) {
  const auto body = [] {
    test::rig rig;
    const ib::buffer<int> matrix(64, stream());
    for (const auto& [then, words] : {std::pair{after_fill::leave, "did not commit"},
                                      {after_fill::claim, "between claim and commit"},
                                      {after_fill::close, "between claim and commit"},
                                      {after_fill::wait_for_room, "waits for room"}}) {
      for (const int* from : {matrix.data(), matrix.data() + 1}) {
        EXPECT_TRUE(mentions(rig.failure_of(fail_after_fill, {1, 64}, ib::roles<loaded_tiles<1>>{}, from, then).text(),
                             {words}));
      }
    }
  };
  test::on_each_schedule(body, 2, 4);
}

__global__ void leave_after_a_stall(ib::workspace_ref ws, test::checks /*expect*/, ib::roles<loaded_tiles<1>> roles,
                                    ib::cells<int> never, const int* matrix) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](loaded_tiles<1>& mine, int /*index*/) {
    auto out = mine.channel.sender(block.warps<0, 1, 1>());
    const bool loads = block.thread_rank() < 32;
    if (loads) out.fill_async(out.claim(), sizeof(padded_tile::rows[0]), matrix, 32, 32, tile_rows);
    if (block.any(!loads && !never.get(block.warp(), 0))) return;
    if (loads) out.commit();
  });
}

TEST(FillAsync, ASenderThatLeavesAFailedLaunchIsNotBlamed) {
  test::rig rig;
  const auto never = rig.add<ib::cells<int>>(1);
  const ib::buffer<int> matrix(64, stream());
  const std::string report =
      rig.failure_of(leave_after_a_stall, {1, 64}, ib::roles<loaded_tiles<1>>{}, never, matrix.data()).text();
  EXPECT_TRUE(mentions(report, {"waits for"}));
  EXPECT_FALSE(mentions(report, {"commit"})) << report;
}

/// Derives from a sender only to reach its wait for copies.
template <class End>
struct copy_waiter : End {
  template <class Group, class Ready>
  static __device__ void wait(End& end, const Group& group, Ready ready) {
    (end.*&copy_waiter::transport_).wait_for_copies(group, ready);
  }
};

/// No test can slow a copy down, so the second warp stands in for one.
__global__ void land_late(ib::workspace_ref ws, test::checks expect, ib::roles<loaded_tiles<1>> roles) {
  namespace platform = ib::detail::platform;
  __shared__ unsigned landed;
  if (threadIdx.x == 0) landed = 0;
  const auto block = ib::enter(ws);
  roles.play(block, [&](loaded_tiles<1>& mine, int /*index*/) {
    if (block.thread_rank() == 32) test::pause_for(5'000), platform::store_relaxed(platform::shared_word{&landed}, 1);
    if (block.thread_rank() != 0) return;
    auto out = mine.channel.sender(block.thread());
    out.commit();  // fails the launch
    const auto has_landed = [&] { return platform::load_relaxed(platform::shared_word{&landed}) != 0; };
    copy_waiter<decltype(out)>::wait(out, block.thread(), has_landed);
    expect(has_landed());
  });
}

TEST(FillAsync, ASenderAwaitsASlowCopyInALaunchThatHasFailed) {
  test::rig rig;
  EXPECT_TRUE(mentions(rig.failure_of(land_late, {1, 64}, ib::roles<loaded_tiles<1>>{}).text(), {"without claim"}));
}

}  // namespace
