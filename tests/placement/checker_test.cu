// What the simulator and the checker find in kernels of clusters.
#include <interblock/sim.hpp>

#include "../support/clusters.cuh"

namespace {

using finding_kind = ib::sim::finding::type;

struct bare_memory {
  std::uint64_t mbarrier;
  unsigned value;
  ib::cluster_channel<int, 1, ib::message_only> inbox;
};
using bare_pair = ib::cluster_shared<bare_memory>;

template <class Kernel, class... Args>
std::vector<ib::sim::finding> explore_pair(Kernel kernel, Args... args) {
  return ib::sim::explore(
      [&] {
        const ib::workspace ws{ib::layout{}, nullptr};
        const ib::buffer<int> global(2, nullptr);
        ib::launch(kernel, {2, 1}, nullptr, ws.ref(), bare_pair{2}, global.data(), args...);
        ws.check(nullptr);
      },
      {30, {2}});
}

testing::AssertionResult finds(const std::vector<ib::sim::finding>& found, finding_kind kind,
                               std::initializer_list<std::string> parts) {
  if (found.empty()) return testing::AssertionFailure() << "nothing was found";
  if (found.front().kind != kind) return testing::AssertionFailure() << "another kind: " << found.front().text;
  return test::mentions(found.front().text, parts);
}

enum class bare_fault : std::uint8_t { none, too_early, too_late, unordered_exit, store_under_way, skipped_phase };

/// Uses the seam directly, with no `enter` to guard the lifetime.
__global__ void use_bare_cluster(ib::workspace_ref /*ws*/, bare_pair /*shape*/, int* global, bare_fault what) {
  namespace platform = ib::detail::platform;
  auto* own = ib::dynamic_shared<bare_memory>();
  bare_memory* first = platform::map_to_block(own, 0);
  if (what == bare_fault::too_early && own != first) return static_cast<void>(atomicAdd(&first->value, 1));
  platform::init_mbarrier(&own->mbarrier, 1);
  platform::sync_cluster();
  if (own != first) {
    if (what == bare_fault::too_late) __nanosleep(1000);
    global[0] = static_cast<int>(first->value);
    if (what == bare_fault::store_under_way) {
      platform::store_async(platform::cluster_address_of(&first->value), 1U,
                            platform::cluster_address_of(&first->mbarrier));
    }
    for (int i = 0; i < 2 && what == bare_fault::skipped_phase; ++i) platform::arrive_at(&first->mbarrier, 0);
  }
  if (what == bare_fault::unordered_exit) return platform::sync_cluster_relaxed();
  if (what != bare_fault::too_late) platform::sync_cluster();
}

TEST(ClusterFindings, ABlockThatMayNotBeThere) {
  const auto with = [](bare_fault what) { return explore_pair(use_bare_cluster, what); };
  EXPECT_TRUE(with(bare_fault::none).empty());
  EXPECT_TRUE(finds(with(bare_fault::too_late), finding_kind::absent_block,
                    {"block 0 of its cluster, which has exited", "checker_test.cu"}));
  EXPECT_TRUE(finds(with(bare_fault::unordered_exit), finding_kind::absent_block,
                    {"block 0 may exit before", "checker_test.cu", "read by block 1"}));
  EXPECT_TRUE(finds(with(bare_fault::store_under_way), finding_kind::absent_block, {"asynchronous write by block 1"}));
  EXPECT_TRUE(
      finds(with(bare_fault::skipped_phase), finding_kind::trap, {"before its last phase was over and waited for"}));

  bool before_start = false;
  for (std::uint64_t seed = 1; seed <= 30 && !before_start; ++seed) {
    ib::sim::configure({2, seed});
    ib::launch(use_bare_cluster, {2, 1}, nullptr, ib::workspace_ref{}, bare_pair{2}, nullptr, bare_fault::too_early);
    cudaDeviceSynchronize();
    before_start = finds(ib::sim::findings(), finding_kind::absent_block, {"has not started"});
  }
  EXPECT_TRUE(before_start);
  ib::sim::configure({});
}

enum class link_kind : std::uint8_t { nothing, sent, committed, summed, synced };

__global__ void read_across(ib::workspace_ref ws, bare_pair shape, int* global, link_kind link, bool in_global) {
  auto cluster = ib::enter(ws, shape);
  const auto block = cluster.block();
  int* note = in_global ? global : reinterpret_cast<int*>(&cluster.of(1).value);
  const bool writes = cluster.block_rank() == 0;
  if (writes) *note = 7;
  if (link == link_kind::summed) static_cast<void>(cluster.sum(1, ib::message_only{}));
  if (link == link_kind::synced) cluster.sync();
  if (link == link_kind::sent || link == link_kind::committed) {
    if (writes) {
      auto out = cluster.of(1).inbox.sender(block);
      return link == link_kind::sent ? out.send(1) : (*out.claim() = 1, out.commit());
    }
    static_cast<void>(cluster.mine().inbox.receiver(block).receive());
  }
  if (!writes) global[1] = *note;
}

TEST(ClusterFindings, OnlyOrderedCallsPublish) {
  for (const bool in_global : {false, true}) {
    const char* memory = in_global ? "race in global memory" : "race in shared memory";
    for (const link_kind link : {link_kind::nothing, link_kind::sent, link_kind::summed}) {
      EXPECT_TRUE(finds(explore_pair(read_across, link, in_global), finding_kind::race, {memory}));
    }
    EXPECT_TRUE(explore_pair(read_across, link_kind::synced, in_global).empty());
  }
  EXPECT_TRUE(finds(explore_pair(read_across, link_kind::committed, true), finding_kind::race, {"global memory"}));
}

}  // namespace
