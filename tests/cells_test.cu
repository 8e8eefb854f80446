// Cells, and through them tagged words and every kind of group.
#include "support/testing.cuh"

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
    if constexpr (Group::whole_block) {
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

}  // namespace
