// Channels between the host and a running kernel.
#include <thread>

#include "../support/messages.cuh"

namespace {

using test::awkward;
using test::scaled;
using test::stream;

/// Answers each request with its successor, up to `most` of them. The end of the requests ends the replies.
__global__ void answer(ib::workspace_ref ws, test::checks /*expect*/, ib::from_host<awkward> requests,
                       ib::to_host<awkward> replies, int most) {
  auto block = ib::enter(ws);
  auto in = requests.receiver(block);
  auto out = replies.sender(block);
  for (int n = 0; n < most; ++n) {
    const auto request = in.receive();
    if (!request) return out.close();
    if (!out.send(awkward{request.value.bytes[0] + 1})) return;
  }
}

struct host_mover : ib::detail::basic_host_end<> {
  static void move(ib::detail::basic_host_end<>& end, unsigned position) {
    const ib::detail::host_ring& ring = end.*&host_mover::ring_;
    const ib::detail::cursor resting = end.*& host_mover::at_ = {position, 0};
    ib::detail::copy_now(ring.end, &resting, sizeof resting, cudaMemcpyHostToDevice, stream());
    *ring.credit = position;
  }
};

struct answering_machine {
  explicit answering_machine(const ib::workspace_options& options = {}) : rig(options) {}

  void start(int most = 1 << 30) { rig.run(answer, {1, 33}, requests.ref(), replies.ref(), most); }

  bool answers(int n) {
    const std::optional<awkward> reply = replies.receive();
    return reply && reply->bytes[0] == static_cast<char>(n + 1) && reply->bytes[10] == static_cast<char>(~(n + 1));
  }

  test::rig rig;
  ib::host_sender<awkward> requests{rig.workspace(), 3, stream()};
  ib::host_receiver<awkward> replies{rig.workspace(), 2, stream()};
};

TEST(HostChannels, CarryRequestsAndRepliesAcrossEveryWrapUntilTheHostCloses) {
  answering_machine server;
  for (const unsigned start : test::short_of_edges) {
    host_mover::move(server.requests, start);
    host_mover::move(server.replies, start);
    server.start();
    for (int n = 0; n < scaled(5'000, 10); n += 5) {
      for (int k = 0; k < 5; ++k) server.requests.send(awkward{n + k});
      for (int k = 0; k < 5; ++k) ASSERT_TRUE(server.answers(n + k));
    }
    EXPECT_FALSE(server.replies.try_receive() || server.replies.ended());
    server.requests.close();
    EXPECT_FALSE(server.replies.receive());
    EXPECT_TRUE(server.replies.ended());
    server.rig.expect_success();
    EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"after close"}, [&] { server.requests.send(awkward{0}); }));
    server.requests.reset();
    server.replies.reset();
  }
}

TEST(HostChannels, KeepTheirMessagesFromLaunchToLaunch) {
  answering_machine server;
  for (int n = 0; n < 4; ++n) EXPECT_EQ(server.requests.try_send(awkward{n}), n < 3);
  EXPECT_TRUE(test::refuses(ib::errc::stalled, {"room", "no kernel"}, [&] { server.requests.send(awkward{3}); }));
  for (int n = 0; n < 3; ++n) server.start(1);
  for (int n = 0; n < 3; ++n) EXPECT_TRUE(server.answers(n));
  server.rig.expect_success();
  EXPECT_TRUE(test::refuses(ib::errc::stalled, {"a message", "no kernel"}, [&] { return server.replies.receive(); }));
}

TEST(HostChannels, EndAKernelThatWaitsOnEitherWhenTheyAreDestroyed) {
  test::rig rig;
  for (const int unanswered : {0, 2}) {
    {
      ib::host_sender<awkward> requests{rig.workspace(), 3, stream()};
      const ib::host_receiver<awkward> replies{rig.workspace(), 1, stream()};
      rig.run(answer, {1, 1}, requests.ref(), replies.ref(), 9);
      for (int n = 0; n < unanswered; ++n) requests.send(awkward{n});
    }
    rig.expect_success();
  }
}

TEST(HostChannels, ResetEndsAWaitingKernel) {
  answering_machine server{test::with_limit(test::milliseconds{1000})};
  server.start();
  server.requests.reset();
  server.requests.send(awkward{1});
  server.start();
  EXPECT_TRUE(test::mentions(test::report_of(server.rig.workspace()).text(), {"until the channel is reset"}));
}

TEST(HostChannels, RefuseACapacityOfZeroAndASecondReceiver) {
  answering_machine server{test::with_limit(test::milliseconds{1000})};
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"capacity of 0"},
                            [&] { ib::host_sender<int>{server.rig.workspace(), 0, stream()}; }));
  server.rig.run(answer, {2, 1}, server.requests.ref(), server.replies.ref(), 1);
  EXPECT_TRUE(test::refuses(ib::errc::fault, {"\"host_sender #0\"", "a second receiver"},
                            [&] { return server.replies.receive(); }));
}

__global__ void count_for_ever(ib::workspace_ref ws, test::checks /*expect*/,
                               ib::to_host<int, ib::message_only> counts) {
  auto out = counts.sender(ib::enter(ws).thread());
  for (int n = 0; out.send(n);) ++n;
}

TEST(HostChannels, StopAKernelThatOnlySendsWhenTheyAreDestroyed) {
  test::rig rig;
  {
    ib::host_receiver<int, ib::message_only> counts{rig.workspace(), 4, stream()};
    rig.run(count_for_ever, {1, 1}, counts.ref());
    for (int n = 0; n < 20; ++n) EXPECT_EQ(counts.receive(), n);
  }
  rig.expect_success();
}

/// The first block writes a note and tells the host, which tells the second. The third waits for the second.
__global__ void relay_through_host(ib::workspace_ref ws, test::checks expect, ib::to_host<int> up,
                                   ib::from_host<int> down, ib::cells<int> done, int* note) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) {
    if (test::is_last(block)) *note = 7;
    expect(up.sender(block).send(1));
  } else if (block.rank() == 1) {
    expect(down.receiver(block).receive().value == 2 && *note == 7);
    done.put(block, 0, 3);
  } else {
    expect(done.get(block, 0) == 3);
  }
}

TEST(NoFalseReport, WhileABlockIdlesOnAHostChannel) {
  test::rig rig;
  rig.options = test::with_limit(test::milliseconds{50});
  const auto done = rig.add<ib::cells<int>>(1);
  const ib::buffer<int> note(1, stream());
  ib::host_receiver<int> up{rig.workspace(), 1, stream()};
  ib::host_sender<int> down{rig.workspace(), 1, stream()};
  rig.run(relay_through_host, {3, 2}, up.ref(), down.ref(), done, note.data());
  while (!up.try_receive()) std::this_thread::yield();
  for (int i = 0; i < 4; ++i) {
    EXPECT_TRUE(test::refuses(ib::errc::stalled, {"the wait limit of"}, [&] { return up.receive(); }));
  }
  down.send(2);
  rig.expect_success();
}

}  // namespace
