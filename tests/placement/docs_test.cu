// The code in the guides to roles and clusters, as tests/docs_test.cu has that of the other pages.
#include <interblock/sim.hpp>

#include "../support/testing.cuh"

namespace chip_docs {

struct reader {
  int table[50'000];
};

struct writer {
  double values[25'000];
  int count = 0;
};

__global__ void two_jobs(ib::workspace_ref ws, ib::roles<reader, writer> roles, int* seen) {
  auto block = ib::enter(ws);
  roles.play(
      block, [&](reader& mine, int index) { mine.table[block.thread_rank()] = index; },
      [&](writer& mine, int index) { atomicAdd(seen, mine.count + index); });
}

TEST(Docs, Roles) {
  cudaStream_t stream = nullptr;
  const ib::buffer<int> seen(1, stream);
  const ib::workspace ws{ib::layout{}, stream};
  ib::launch(two_jobs, {8, 32}, stream, ws.ref(), ib::roles<reader, writer>{1, 3}, seen.data());
  ws.check(stream);
  EXPECT_EQ(seen.read(stream)[0], 32 * 15);
}

__global__ void count_mates(ib::workspace_ref ws, ib::sm_roster roster, int* counts) {
  auto block = ib::enter(ws);
  const auto seat = roster.join(block);
  const ib::sm_mates mates = seat.mates(block);
  if (block.thread_rank() == 0) counts[block.rank()] = mates.count;
}

TEST(Docs, TheRoster) {
  ib::layout layout;
  const auto roster = layout.add<ib::sm_roster>(8);
  const ib::workspace ws{layout, test::stream()};
  const ib::buffer<int> counts(std::vector{-1, -1}, test::stream());
  ib::launch(count_mates, {2, 32}, test::stream(), ws.ref(), roster, counts.data());
  EXPECT_EQ(counts.read(test::stream()), (std::vector{0, 0}));
}

struct link {
  ib::cluster_channel<int, 4, ib::message_only> inbox;
};

__global__ void pass_on(ib::workspace_ref ws, ib::cluster_shared<link> shared, int* last) {
  auto cluster = ib::enter(ws, shared);
  auto block = cluster.block();
  const int me = cluster.block_rank();
  const int value = me == 0 ? 1 : 2 * cluster.mine().inbox.receiver(block).receive().value;
  if (me + 1 < cluster.size()) {
    cluster.of(me + 1).inbox.sender(block).send(value);
  } else if (block.thread_rank() == 0) {
    *last = value;
  }
}

TEST(Docs, Clusters) {
  const ib::workspace ws{ib::layout{}, test::stream()};
  EXPECT_EQ(test::computed<int>([&](int* last) {
              ib::launch(pass_on, {4, 32}, test::stream(), ws.ref(), ib::cluster_shared<link>{4}, last);
            }),
            8);
}

namespace sending_tiles {

struct tile {
  static constexpr int size = 512;
  float values[size];
};

__global__ void stream_tiles(ib::standalone_ref<ib::channels<tile>> pipe, int count, float* total) {
  __shared__ __align__(128) tile tiles[2];
  auto block = ib::enter(pipe);
  if (block.rank() == 0) {
    auto out = pipe.sender(block, 0);
    for (int n = 0; n < count; ++n) {
      for (int i = block.thread_rank(); i < tile::size; i += block.size()) tiles[n % 2].values[i] = 1;
      out.send_async(&tiles[n % 2]);  // returns once the other tile is free
    }
    out.close();
  } else {
    auto in = pipe.receiver(block, 0);
    while (in.receive_into(&tiles[0])) atomicAdd(total, tiles[0].values[block.thread_rank()]);
  }
}

TEST(Docs, SendsARunOfTiles) {
  cudaStream_t stream = nullptr;
  const ib::standalone<ib::channels<tile>> pipe{{1, 4}, stream};
  const ib::buffer<float> total(1, stream);
  pipe.launch(stream_tiles, {2, 8}, stream, 9, total.data());
  pipe.check(stream);
  EXPECT_EQ(total.read(stream)[0], 9 * 8);
}

}  // namespace sending_tiles

}  // namespace chip_docs
