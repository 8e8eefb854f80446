// Channels in shared memory: between two blocks of a cluster, and between two groups of a block.
#include "../support/clusters.cuh"
#include "../support/messages.cuh"

namespace {

using test::for_clusters_of;
using test::mentions;
using test::scaled;
using test::stream;
using ClusterChannel = test::needs_clusters;

/// Sends `count` messages by each call in turn. `notes` tells whether the channel is ordered; it may be null.
template <class T, class Group, class Sender>
__device__ void send_each_way(const Group& group, Sender&& out, T& draft, int count, int* notes) {
  for (int n = 0; n < count; ++n) {
    if (notes != nullptr && test::is_last(group)) notes[n] = n + 1;
    if (n % 5 == 1) {
      T* place = n % 2 == 0 ? out.claim() : nullptr;
      while (place == nullptr) place = out.try_claim();
      place->fill(group, n);
      out.commit();
      continue;
    }
    draft.fill(group, n);
    if constexpr (sizeof(T) <= 64) {
      if (n % 5 == 2) {
        group.sync();
        test::succeeds([&] { return out.send(draft); });
        continue;
      }
    }
    if (n % 2 == 0 || !out.try_send_from(&draft)) test::succeeds([&] { return out.send_from(&draft); });
  }
  if (notes != nullptr && test::is_last(group)) notes[count] = count + 1;
  out.close();
}

template <class T, class Group, class Receiver>
__device__ bool receive_each_way(const Group& group, Receiver&& in, T& copy, int count, const int* notes) {
  bool right = true;
  for (int n = 0; n < count; ++n) {
    if (n % 3 == 0) {
      const T* place = n % 2 == 0 ? in.peek() : nullptr;
      while (place == nullptr) place = in.try_peek();
      right = place->is(group, n) && right;
      in.pop();
    } else if (n % 3 == 1 || sizeof(T) > 64) {
      right = in.receive_into(&copy) && copy.is(group, n) && right;
    } else if constexpr (sizeof(T) <= 64) {
      const auto message = in.receive();
      right = message && message.value.is(group, n) && right;
    }
    right = right && (notes == nullptr || notes[n] == n + 1);
  }
  if constexpr (sizeof(T) <= 64) right = right && !in.receive() && in.ended() && !in.receive();
  return in.peek() == nullptr && in.ended() && right && (notes == nullptr || notes[count] == count + 1);
}

template <class T, class Channel>
struct post_office {
  Channel inbox;
  T draft, copy;
};

/// The first block sends to each of the others in turn.
template <class Kind, class T, class Channel>
__global__ void deal_out(ib::workspace_ref ws, test::checks expect, ib::cluster_shared<post_office<T, Channel>> shared,
                         int count, int* notes) {
  auto cluster = ib::enter(ws, shared);
  auto& mine = cluster.mine();
  const auto notes_of = [&](int rank) { return notes != nullptr ? notes + rank * (count + 1) : nullptr; };
  Kind::run(cluster.block(), [&](const auto& group, int member) {
    if (member % Kind::per_block != 0) return;
    if (cluster.block_rank() != 0) {
      return expect(receive_each_way(group, mine.inbox.receiver(group), mine.copy, count, notes_of(group.rank())));
    }
    for (int to = 1; to < cluster.size(); ++to) {
      send_each_way(group, cluster.of(to).inbox.sender(group), mine.draft, count, notes_of(group.rank() + to));
    }
  });
}

template <class Kind, class T, int Capacity, class Ordering>
void check_cluster_channel(int seeds) {
  using channel = ib::cluster_channel<T, Capacity, Ordering>;
  for_clusters_of(
      {2, 3},
      [](int blocks) {
        const int count = scaled(5'000, 11);
        const int grid = scaled(100, 1) * blocks;
        const ib::buffer<int> notes(std::is_same_v<Ordering, ib::ordered> ? grid * (count + 1) : 0, stream());
        test::rig rig;
        rig.run(deal_out<Kind, T, channel>, {grid, Kind::threads}, ib::cluster_shared<post_office<T, channel>>{blocks},
                count, notes.data());
        rig.expect_success();
      },
      seeds);
}

TEST_F(ClusterChannel, CarriesMessagesInOrder) {
  check_cluster_channel<test::blocks, test::small_message, 1, ib::ordered>(2);
  check_cluster_channel<test::warp_pairs, test::numbered<unsigned, scaled(4096, 260)>, 2, ib::message_only>(1);
}

TEST_F(ClusterChannel, CarriesMessagesWithoutBarriers) {
  check_cluster_channel<test::lone_threads, test::numbered<unsigned, 5>, 3, ib::message_only>(4);
  check_cluster_channel<test::warps, test::numbered<unsigned short, 67>, 1, ib::ordered>(2);
}

template <class T, int Capacity>
using block_office = post_office<T, ib::block_channel<T, Capacity>>;

template <class T, int Capacity>
__global__ void pass_between_warps(ib::workspace_ref ws, test::checks expect,
                                   ib::roles<block_office<T, Capacity>> roles, int count, int* notes) {
  const auto block = ib::enter(ws);
  notes += block.rank() * (count + 1);
  const auto body = [&](auto& mine, int /*index*/) {
    ib::warp_roles<32, 64>::play(
        block, [&](const auto& group) { send_each_way(group, mine.inbox.sender(group), mine.draft, count, notes); },
        [&](const auto& group) {
          expect(receive_each_way(group, mine.inbox.receiver(group), mine.copy, count, notes));
        });
  };
#pragma unroll 1
  for (int play = 0; play < 2; ++play) roles.play(block, body);
}

TEST(BlockChannel, CarriesMessagesInOrder) {
  test::on_each_schedule(
      [] {
        const int count = scaled(5'000, 11);
        const int grid = scaled(500, 1);
        const ib::buffer<int> notes(grid * (count + 1), stream());
        test::rig rig;
        rig.run(pass_between_warps<test::small_message, 1>, {grid, 96},
                ib::roles<block_office<test::small_message, 1>>{}, count, notes.data());
        rig.run(pass_between_warps<test::large_message, 3>, {grid, 96},
                ib::roles<block_office<test::large_message, 3>>{}, count, notes.data());
        rig.expect_success();
      },
      3, 8);
}

struct alignas(256) strictly_aligned {
  int value;
};
static_assert(alignof(ib::block_channel<strictly_aligned, 1>) == 256 &&
              alignof(ib::cluster_channel<strictly_aligned, 1>) == 256);

__global__ void open_by_part_of_block(ib::workspace_ref ws, test::checks expect,
                                      ib::roles<block_office<int, 1>> roles) {
  const auto block = ib::enter(ws);
  roles.play(block, [&](auto& mine, int /*index*/) {
    ib::warp_roles<32, 32>::play(
        block, [&](const auto& group) { mine.inbox.sender(group).close(); },
        [&](const auto& /*group*/) { expect(mine.inbox.receiver(block).receive().value < 0); });
  });
}

TEST(BlockChannel, NoticesWarpsThatReturnedOrDidNotCome) {
  test::rig rig;
  EXPECT_TRUE(mentions(rig.failure_of(open_by_part_of_block, {1, 64}, ib::roles<block_office<int, 1>>{}).text(),
                       {"with 32 of its group's 64 threads", "that role's group"}));
}

struct two_channels {
  double padding[4];
  ib::cluster_channel<int, 3, ib::message_only> across;
  ib::block_channel<int, 3> within;
};
using channel_pair = ib::cluster_shared<two_channels>;

enum class chip_misdeed : std::uint8_t {
  leaves_messages,
  both_receive,
  overfills,
  sends_to_itself,
  receives_elsewhere,
  borrows_block_channel,
  opens_twice,
};

__global__ void misuse_on_chip(ib::workspace_ref ws, test::checks expect, channel_pair shared, chip_misdeed what) {
  auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  two_channels& mine = cluster.mine();
  two_channels& theirs = cluster.of(1 - cluster.block_rank());
  if (what == chip_misdeed::borrows_block_channel) theirs.within.sender(block).close();
  auto in = (what == chip_misdeed::receives_elsewhere ? theirs : mine).across.receiver(block);
  auto out = (what == chip_misdeed::sends_to_itself ? mine : theirs).across.sender(block);
  if (what == chip_misdeed::opens_twice) theirs.across.sender(block).close();
  if (what == chip_misdeed::both_receive) expect(in.receive().value < 0);
  for (int n = 0; n < 3; ++n) expect(out.try_send(n));
  expect(!out.try_send(3));
  if (what == chip_misdeed::overfills) out.send(3);
  expect(what == chip_misdeed::leaves_messages);
  out.close();
}

TEST_F(ClusterChannel, MessagesMayStayUnread) {
  for_clusters_of(
      {2},
      [](int blocks) {
        test::rig rig;
        rig.run(misuse_on_chip, {scaled(10'000, 2) * blocks, 2}, channel_pair{blocks}, chip_misdeed::leaves_messages);
        rig.expect_success();
      },
      10);
}

template <class Sender, class Receiver>
__device__ bool echo_across(ib::cluster_scope<two_channels>& cluster, unsigned position, Sender&& out, Receiver&& in) {
  test::move_end(out, ib::detail::side::sender, position);
  test::move_end(in, ib::detail::side::receiver, position);
  cluster.sync();
  bool right = true;
  for (int n = 0; n < 10; ++n) right = out.send(n) && in.receive().value == n && right;
  out.close();
  return !in.receive() && in.ended() && right;
}

__global__ void echo_at_edge(ib::workspace_ref ws, test::checks expect, channel_pair shared, unsigned position) {
  auto cluster = ib::enter(ws, shared);
  const auto me = cluster.block().thread();
  two_channels& mine = cluster.mine();
  expect(
      echo_across(cluster, position, cluster.of(1 - cluster.block_rank()).across.sender(me), mine.across.receiver(me)));
  expect(echo_across(cluster, position, mine.within.sender(me), mine.within.receiver(me)));
}

TEST_F(ClusterChannel, CountsMayWrapWithoutBarriers) {
  for_clusters_of({2}, [](int blocks) {
    test::rig rig;
    for (const unsigned position : test::short_of_edges)
      rig.run(echo_at_edge, {blocks, 1}, channel_pair{blocks}, position);
    rig.expect_success();
  });
}

struct large_inbox {
  double padding[16];
  ib::cluster_channel<test::large_message, 1> inbox;
};
using sender_and_receiver = ib::cluster_shared<test::large_message, large_inbox>;

__global__ void store_with_half_a_block(ib::workspace_ref ws, test::checks expect, sender_and_receiver shared,
                                        bool first_stays) {
  const auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  cluster.play(
      [&](test::large_message& draft, int /*index*/) {
        auto out = cluster.of<large_inbox>(0).inbox.sender(block);
        if ((block.thread_rank() < 32) == first_stays) out.send_from(&draft);
      },
      [&](large_inbox& mine, int /*index*/) { expect(mine.inbox.receiver(block).peek() == nullptr); });
}

TEST_F(ClusterChannel, ARemoteStoreNoticesWarpsThatReturned) {
  test::rig rig;
  for (const bool first_stays : {false, true}) {
    EXPECT_TRUE(mentions(rig.failure_of(store_with_half_a_block, {2, 64}, sender_and_receiver{}, first_stays).text(),
                         {"with 32 of its group's 64 threads"}));
  }
}

__global__ void open_outside_cluster(ib::workspace_ref ws, test::checks expect, ib::roles<two_channels> roles) {
  const auto block = ib::enter(ws);
  roles.play(block,
             [&](two_channels& mine, int /*index*/) { expect(!mine.across.receiver(block.thread()).receive()); });
}

TEST(BlockChannel, IsWhatARoleOutsideAClusterIsToldToUse) {
  EXPECT_TRUE(mentions(test::rig{}.failure_of(open_outside_cluster, {1, 1}, ib::roles<two_channels>{}).text(),
                       {"outside cluster_shared", "use a block_channel, or interblock::channels"}));
}

TEST_F(ClusterChannel, EachMisuseIsNamed) {
  test::rig rig;
  const auto says = [&](chip_misdeed what, std::initializer_list<std::string> parts) {
    return mentions(rig.failure_of(misuse_on_chip, {2, 2}, channel_pair{2}, what).text(), parts);
  };
  EXPECT_TRUE(
      says(chip_misdeed::both_receive, {"cycle", "\"cluster channel\": rank 0",
                                        "message 0 of the member at byte 32, or for close, expected from rank 1"}));
  EXPECT_TRUE(says(chip_misdeed::overfills, {"cycle", "byte 32, which is full at its capacity of 3"}));
  EXPECT_TRUE(says(chip_misdeed::sends_to_itself, {"in its own block; use a block_channel"}));
  EXPECT_TRUE(says(chip_misdeed::receives_elsewhere, {"only the block that holds the channel"}));
  EXPECT_TRUE(
      says(chip_misdeed::borrows_block_channel, {"\"block channel\"", "only the block that holds the channel"}));
  EXPECT_TRUE(says(chip_misdeed::opens_twice, {"a second sender at the member at byte 32"}));
}

/// The last block hears nothing for several limits, while the others talk.
__global__ void talk_past_a_waiter(ib::workspace_ref ws, test::checks expect, channel_pair shared) {
  auto cluster = ib::enter(ws, shared);
  const auto block = cluster.block();
  if (cluster.block_rank() == 0) {
    auto out = cluster.of(1).across.sender(block);
    for (int n = 0; n < 30; ++n) test::pause_for(10'000), out.send(n);
    out.close();
    return cluster.of(2).across.sender(block).close();
  }
  int heard = 0;
  for (auto in = cluster.mine().across.receiver(block); in.receive();) ++heard;
  expect(heard == (cluster.block_rank() == 1 ? 30 : 0));
}

TEST(NoFalseReport, WhileOtherChannelsOfTheClusterAreBusy) {
  if (!test::can_form(3)) GTEST_SKIP() << "too few SMs";
  test::rig rig;
  rig.options = test::with_limit(test::milliseconds{50});
  rig.run(talk_past_a_waiter, {3, 1}, channel_pair{3});
  rig.expect_success();
}

}  // namespace
