// A cluster's memory, its lifetime, and its rounds.
#include "../support/clusters.cuh"

namespace {

using test::for_clusters_of;
using test::mentions;
using test::scaled;
using test::stream;
using Cluster = test::needs_clusters;

struct one_number {
  int value;
};
using cluster_of_numbers = ib::cluster_shared<one_number>;

__global__ void publish_and_return(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared, int* readers,
                                   bool late) {
  auto cluster = ib::enter(ws, shared);
  const bool owner = cluster.block_rank() == 1;
  if (owner && late) test::pause_for(1000);
  if (owner && threadIdx.x == 5) cluster.mine().value = 7;
  cluster.sync();
  if (owner) return;
  if (!late) test::pause_for(1000);
  expect(cluster.of(1).value == 7);
  if (threadIdx.x == 0) atomicAdd(readers, 1);
}

TEST_F(Cluster, PeersReadABlockThatHasReturned) {
  for_clusters_of({2, 4, 8}, [](int blocks) {
    test::rig rig;
    const int clusters = scaled(200, 2);
    for (const bool late : {false, true}) {
      const int readers = test::computed<int>([&](int* count) {
        rig.run(publish_and_return, {clusters * blocks, 6}, cluster_of_numbers{blocks}, count, late);
      });
      rig.expect_success();
      EXPECT_EQ(readers, clusters * (blocks - 1));
    }
  });
}

struct slow_start {
  __device__ slow_start() {
    if (blockIdx.x % 2 == 1) test::pause_for(1000);
    value = 7;
  }

  int value;
};

__global__ void read_at_once(ib::workspace_ref ws, test::checks expect, ib::cluster_shared<slow_start> shared) {
  const auto cluster = ib::enter(ws, shared);
  expect(cluster.of(1).value == 7);
}

TEST_F(Cluster, NobodyEntersBeforeALateOwnerHasStarted) {
  for_clusters_of({2, 4, 8}, [](int blocks) {
    test::rig rig;
    rig.run(read_at_once, {2 * blocks, 3}, ib::cluster_shared<slow_start>{blocks});
    rig.expect_success();
  });
}

/// Most threads return early, and the rest use the block's barrier, or the hardware's cluster barrier.
__global__ void leave_bit_by_bit(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared,
                                 bool whole_cluster) {
  auto cluster = ib::enter(ws, shared);
  if (threadIdx.x == 0) cluster.mine().value = cluster.block_rank();
  cluster.sync();
  if (cluster.block_rank() == 0) return;
  if (threadIdx.x >= 32) return expect(cluster.of(0).value == 0);
  for (int round = 0; round < 3; ++round) whole_cluster ? ib::detail::platform::sync_cluster() : __syncthreads();
  if (threadIdx.x >= 5) return;
  test::pause_for(50);
  expect(cluster.of(0).value == 0);
}

void check_leaving(int threads, bool whole_cluster) {
  for_clusters_of({2, 3}, [&](int blocks) {
    test::rig rig;
    rig.run(leave_bit_by_bit, {2 * blocks, threads}, cluster_of_numbers{blocks}, whole_cluster);
    rig.expect_success();
  });
}

TEST_F(Cluster, ThreadsMayReturnEarly) { check_leaving(32, false); }
TEST_F(Cluster, ABarrierDoesNotCountWarpsThatReturned) { check_leaving(70, false); }
TEST_F(Cluster, PeersMayUseTheHardwaresBarrier) { check_leaving(32, true); }

struct alignas(256) whole_numbers {
  int a[50];
  char b[3];
};

constexpr int per_block = scaled(20'000, 40);

struct fractions {
  double c[per_block];
  int marks = 100;
};
using mixed = ib::cluster_shared<whole_numbers, fractions>;

__global__ void share_two_types(ib::workspace_ref ws, test::checks expect, mixed shared, ib::cells<int> baton,
                                int base) {
  auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  int* own = ib::dynamic_shared<int>();
  own[block.thread_rank()] = base;
  const auto a = cluster.spread(&whole_numbers::a);
  const auto c = cluster.spread(&fractions::c);
  expect(block.rank() == cluster.rank() * cluster.size() + cluster.block_rank());
  expect(a.size() == 50 && c.size() == (cluster.size() - 1) * per_block);
  const int me = cluster.block_rank() * block.size() + block.thread_rank();
  for (int i = me; i < a.size(); i += cluster.size() * block.size()) a[i] = base + i;
  for (int i = me; i < c.size(); i += cluster.size() * block.size()) c[i] = base - i;
  atomicAdd(&cluster.of<fractions>(0).marks, 1);
  cluster.sync();
  cluster.play(
      [&](whole_numbers& mine, int index) {
        expect(index == 0 && mine.a[49] == base + 49 && reinterpret_cast<std::uintptr_t>(&mine) % 256 == 0);
      },
      [&](fractions& mine, int index) {
        expect(index == cluster.block_rank() - 1 && mine.c[3] == base - 3 - index * per_block);
        expect(mine.marks == 100 + (index == 0 ? cluster.size() * block.size() : 0));
      });
  expect(cluster.of<whole_numbers>(0).a[7] == base + 7 && own[block.thread_rank()] == base);
  if (cluster.block_rank() != 0) return;
  if (cluster.rank() > 0) expect(baton.get(block, cluster.rank() - 1) == base + cluster.rank() - 1);
  baton.put(block, cluster.rank(), base + cluster.rank());
}

TEST_F(Cluster, HoldsATypeForEachRankAndWaitsForEarlierClusters) {
  for_clusters_of(
      {2, 4},
      [](int blocks) {
        test::rig rig;
        const int clusters = scaled(1000, 3);
        const auto baton = rig.add<ib::cells<int>>(clusters);
        for (int launch = 0; launch < 4; ++launch) {
          rig.run(share_two_types, {(clusters - launch % 2) * blocks, dim3{3, 3}, 9 * sizeof(int)},
                  mixed{1, blocks - 1}, baton, 1000 * launch);
        }
        rig.expect_success();
      },
      2);
}

/// x -> scale x + shift, which do not commute.
struct affine {
  unsigned scale, shift, unused[3];
};

__global__ void __launch_bounds__(1024)
    reduce_in_cluster(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared, int rounds, int* notes) {
  auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  const auto then = [](affine f, affine g) { return affine{f.scale * g.scale, f.shift * g.scale + g.shift, {}}; };
  const int n = cluster.size();
  const unsigned me = cluster.block_rank();
  int* ours = notes + cluster.rank() * n;
  for (unsigned round = 0; round < static_cast<unsigned>(rounds); ++round) {
    if (test::is_last(block)) ours[me] = static_cast<int>(round);
    const affine all = cluster.all_reduce(affine{3 + 2 * me, round + me + block.thread_rank(), {}}, then);
    unsigned x = 1;
    for (int i = 0; i < n; ++i) x = x * (3 + 2 * i) + round + i;
    expect(all.scale + all.shift == x && ours[(me + 1) % n] == static_cast<int>(round));
    cluster.sync();
    for (int i = 0; i < 3; ++i) expect(cluster.sum(0.5 * me + i, ib::message_only{}) == 0.25 * n * (n - 1) + i * n);
  }
}

TEST_F(Cluster, ReducesInOrderAndPublishes) {
  for_clusters_of(
      {1, 2, 3, 16},
      [](int blocks) {
        test::rig rig;
        const int clusters = scaled(40, 1);
        const ib::buffer<int> notes(clusters * blocks, stream());
        for (const int threads : {1, blocks == 16 ? scaled(1024, 3) : 34}) {
          rig.run(reduce_in_cluster, {clusters * blocks, threads}, cluster_of_numbers{blocks}, scaled(500, 2),
                  notes.data());
        }
        rig.expect_success();
      },
      2);
}

__global__ void meet_all_clusters(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared,
                                  ib::barriers barriers) {
  auto cluster = ib::enter(ws, shared);
  const int in_cluster = cluster.sum(1);
  expect(barriers.join(cluster.block()).sum(in_cluster) == static_cast<int>(gridDim.x) * cluster.size());
}

TEST_F(Cluster, AGridOfClustersCanBeResident) {
  const cluster_of_numbers pairs{2};
  const int blocks = ib::resident_blocks(meet_all_clusters, 32, 0, stream(), ib::packing::one_block_per_sm, pairs);
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, blocks + 2});
  rig.run(meet_all_clusters, {blocks, 32, 0, ib::packing::one_block_per_sm}, pairs, barriers);
  rig.expect_success();
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"only " + std::to_string(blocks)}, [&] {
    rig.run(meet_all_clusters, {blocks + 2, 32, 0, ib::packing::one_block_per_sm}, pairs, barriers);
  }));
}

enum class cluster_misdeed : std::uint8_t {
  none,
  owner_gives_up,
  one_stays_away,
  calls_differ,
  warp_returns,
  reads_past_the_end
};

__global__ void fail_in_cluster(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared,
                                ib::cells<int> never, cluster_misdeed what) {
  auto cluster = ib::enter(ws, shared);
  if (threadIdx.x == 0) cluster.mine().value = 7;
  cluster.sync();
  if (what == cluster_misdeed::reads_past_the_end) expect(cluster.of(cluster.size()).value == 7);
  if (what == cluster_misdeed::one_stays_away) return cluster.block_rank() == 0 ? void() : expect(cluster.sum(1) < 0);
  if (what == cluster_misdeed::calls_differ)
    return cluster.block_rank() == 0 ? cluster.sync() : expect(cluster.sum(1) < 0);
  if (what == cluster_misdeed::warp_returns) return threadIdx.x >= 32 ? void() : expect(cluster.sum(1) < 0);
  if (what != cluster_misdeed::owner_gives_up) return;
  if (cluster.block_rank() == 0) expect(never.get(cluster.block(), 0) != 0);
  while (!ib::launch_failed(cluster.block())) test::pause_for(5000);
  test::pause_for(1000);
  expect(cluster.of(0).value == 7);
}

/// Later clusters are refused, and after a reset all is well.
void check_failure(cluster_misdeed what, std::initializer_list<std::string> parts) {
  const auto check = [&](int blocks) {
    test::rig rig;
    rig.has_deadline = what == cluster_misdeed::owner_gives_up;
    const auto never = rig.add<ib::cells<int>>(1, "never");
    const ib::launch_config many{scaled(10'000, 3) * blocks, 34};
    EXPECT_TRUE(mentions(rig.failure_of(fail_in_cluster, many, cluster_of_numbers{blocks}, never, what).text(), parts));
    rig.run(fail_in_cluster, {2 * blocks, 2}, cluster_of_numbers{blocks}, never, cluster_misdeed::none);
    rig.expect_success();
  };
  for_clusters_of({2, 4}, check, 2,
                  what == cluster_misdeed::warp_returns ? test::partial_groups::expected : test::partial_groups::fail);
}

TEST_F(Cluster, ABlockThatGivesUpStaysForItsPeers) {
  check_failure(cluster_misdeed::owner_gives_up, {"\"never\": rank 0"});
}

TEST_F(Cluster, ARoundNamesTheBlockThatStaysAway) {
  check_failure(cluster_misdeed::one_stays_away, {"\"cluster\": rank 1", "round 1 of cluster 0, expected from rank 0"});
}

TEST_F(Cluster, ARoundNoticesWarpsThatReturned) {
  check_failure(cluster_misdeed::warp_returns, {"with 32 of its group's 34 threads"});
}

__global__ void enter_with_two(ib::workspace_ref ws, test::checks /*expect*/, cluster_of_numbers shared) {
  if (threadIdx.x >= 2) return;
  auto cluster = ib::enter(ws, shared);
  cluster.sync();
}

TEST_F(Cluster, AdmitsAllBlocksAfterLanesThatReturned) {
  const auto body = [](int blocks) {
    test::rig rig;
    const ib::report found = rig.failure_of(enter_with_two, {blocks, 32}, cluster_of_numbers{blocks});
    EXPECT_TRUE(test::mentions(found.text(), {"with 2 of its group's 32 threads"}));
  };
  for_clusters_of({4}, body, 1, test::partial_groups::expected);
}

TEST_F(Cluster, CallsAndIndicesAreChecked) {
  check_failure(cluster_misdeed::calls_differ, {"different calls in round 1 at cluster"});
  check_failure(cluster_misdeed::reads_past_the_end, {"\"cluster\"", "but there are only"});
}

__global__ void enter_by_hand(ib::workspace_ref ws, test::checks expect, test::hidden<cluster_of_numbers> shared) {
  const auto cluster = ib::enter(ws, shared.handle);
  expect(cluster.size() == 1);
}

TEST_F(Cluster, ALaunchOfAnotherShapeIsRefused) {
  test::rig rig;
  const auto run = [&](int grid, int blocks) {
    return [&, grid, blocks] { rig.run(publish_and_return, {grid, 6}, cluster_of_numbers{blocks}, nullptr, false); };
  };
  EXPECT_TRUE(
      test::refuses(ib::errc::invalid_argument, {"a grid of 5 blocks", "clusters of 2 do not divide"}, run(5, 2)));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"a cluster of 17 blocks", "at most", "channels"}, run(17, 17)));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"0 blocks for a role"}, run(2, 0)));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"-2 blocks for a role"}, run(2, -2)));

  test::rig by_hand;
  const auto text = [&](int blocks, std::size_t bytes) {
    return by_hand
        .failure_of(enter_by_hand, {2, 2, bytes}, test::hidden<cluster_of_numbers>{cluster_of_numbers{blocks}})
        .text();
  };
  EXPECT_TRUE(
      mentions(text(2, cluster_of_numbers::shared_bytes), {"cluster_shared has 2 blocks, but its clusters have 1"}));
  EXPECT_TRUE(mentions(text(1, 16),
                       {"needs " + std::to_string(cluster_of_numbers::shared_bytes), "has 16", "its shared_bytes"}));
  by_hand.run(enter_by_hand, {2, 2, cluster_of_numbers::shared_bytes},
              test::hidden<cluster_of_numbers>{cluster_of_numbers{1}});
  by_hand.expect_success();
}

#if !defined(INTERBLOCK_SIMULATOR)
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define SQUARE_CLUSTERS __cluster_dims__(2, 2, 1)
#else
#define SQUARE_CLUSTERS
#endif

__global__ void SQUARE_CLUSTERS sum_squares(ib::workspace_ref ws, test::checks expect, cluster_of_numbers shared) {
  auto cluster = ib::enter(ws, shared);
  expect(cluster.sum(blockIdx.x % 2 + 10 * (blockIdx.y % 2)) == 22);
}

TEST_F(Cluster, TheKernelMayGiveItsShape) {
  if (!test::can_form(4)) GTEST_SKIP() << "too few SMs";
  test::rig rig;
  rig.run(sum_squares, {dim3{4, 6}, 1}, cluster_of_numbers{4});
  const int wrong = test::computed<int>([&](int* count) {
    sum_squares<<<dim3{2, 4}, 1, cluster_of_numbers::shared_bytes, stream()>>>(rig.workspace().ref(), {count},
                                                                               cluster_of_numbers{4});
  });
  EXPECT_EQ(wrong, 0);
  rig.expect_success();
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"__cluster_dims__ are 2 x 2"},
                            [&] { rig.run(sum_squares, {dim3{4, 6}, 1}, cluster_of_numbers{2}); }));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"do not divide"},
                            [&] { rig.run(sum_squares, {8, 1}, cluster_of_numbers{4}); }));
}
#endif

}  // namespace
