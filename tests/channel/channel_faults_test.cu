// What a channel refuses, and what it reports.
#include "../support/messages.cuh"

namespace {

using test::mentions;
using test::stream;

TEST(ChannelFaults, ACapacityOutOfRangeIsRefused) {
  const auto make = [](long long count, long long capacity) {
    ib::layout layout;
    layout.add<ib::channels<int>>({count, capacity});
    const ib::workspace ws{layout, stream()};
  };
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"0 messages", "capacity", "from 1 to"}, [&] { make(1, 0); }));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"-1 messages"}, [&] { make(1, -1); }));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"16777216"}, [&] { make(1, (1 << 24) + 1); }));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"channels of this size"}, [&] { make(1LL << 36, 1 << 24); }));
}

enum class channel_misdeed : std::uint8_t {
  none,
  sends_after_close,
  opens_twice,
  sends_while_holding,
  pops_nothing,
  both_receive,
  overfills,
  past_the_end
};

template <class Kind>
__global__ void misuse_channel(ib::workspace_ref ws, test::checks expect, ib::channels<int> channels,
                               channel_misdeed what) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    auto out = channels.sender(group, what == channel_misdeed::opens_twice    ? 0
                                      : what == channel_misdeed::past_the_end ? 2
                                                                              : me);
    auto in = channels.receiver(group, 1 - me);
    if (what == channel_misdeed::opens_twice) return;
    if (what == channel_misdeed::sends_after_close) out.close();
    if (what == channel_misdeed::sends_while_holding) expect(out.claim() != nullptr);
    if (what == channel_misdeed::pops_nothing) return in.pop();
    if (what == channel_misdeed::both_receive) return expect(!in.receive() && !in.ended());
    bool sent = true;
    for (int n = 0; n < (what == channel_misdeed::overfills ? 4 : 3); ++n) {
      sent = test::succeeds([&] { return out.send(n); });
    }
    expect(sent == (what == channel_misdeed::none));
  });
}

template <class Kind>
void check_channel_faults() {
  test::rig rig;
  const auto channels = rig.add<ib::channels<int>>({2, 3}, "pipe");
  const auto says = [&](channel_misdeed what, std::initializer_list<std::string> parts) {
    return mentions(rig.failure_of(misuse_channel<Kind>, {2, Kind::threads}, channels, what).text(), parts);
  };
  EXPECT_TRUE(says(channel_misdeed::sends_after_close, {"\"pipe\": rank 0", "a message at element 0 after close"}));
  EXPECT_TRUE(says(channel_misdeed::opens_twice, {"a second sender at element 0"}));
  EXPECT_TRUE(says(channel_misdeed::sends_while_holding, {"between claim and commit"}));
  EXPECT_TRUE(says(channel_misdeed::pops_nothing, {"pop without peek"}));
  EXPECT_TRUE(
      says(channel_misdeed::both_receive, {"cycle", "message 0 of element 1, or for close, expected from rank 1"}));
  EXPECT_TRUE(says(channel_misdeed::overfills, {"cycle", "full at its capacity of 3, expected from rank 1"}));
  EXPECT_TRUE(says(channel_misdeed::past_the_end, {"there are only 2"}));
  rig.run(misuse_channel<Kind>, {2, Kind::threads}, channels, channel_misdeed::none);
  rig.expect_success();
}

TEST(ChannelFaults, EachMisuseIsNamed) {
  check_channel_faults<test::blocks>();
  check_channel_faults<test::warp_pairs>();
}

struct hidden_workspace {
  ib::workspace_ref ref;
};

__global__ void open_without_residency(hidden_workspace ws, ib::channels<int> channels) {
  channels.sender(ib::enter(ws.ref), 0).close();
}

template <class Group>
__device__ bool any_call_succeeds(const Group& group, const ib::channels<int>& channels, std::size_t i) {
  auto out = channels.sender(group, i);
  auto in = channels.receiver(group, i);
  return in.receive() || in.try_receive() || in.peek() != nullptr || out.send(1) || out.try_send(1) ||
         out.claim() != nullptr || (out.close(), false);
}

__global__ void use_absent_channel(ib::workspace_ref ws, test::checks expect, ib::channels<int> channels) {
  auto block = ib::enter(ws);
  constexpr std::size_t far_outside = std::size_t{1} << 36;
  expect(!any_call_succeeds(block.thread(), channels, far_outside));
  expect(!any_call_succeeds(block.warp(), channels, far_outside));
}

TEST(ChannelFaults, AnEndThatWasRefusedTouchesNoMemory) {
  test::rig rig;
  const auto channels = rig.add<ib::channels<int>>({1, 2});
  EXPECT_EQ(rig.failure_of(use_absent_channel, {1, 32}, channels).causes.at(0).kind, ib::fault_kind::out_of_range);
}

TEST(ChannelFaults, ALaunchWithoutResidencyIsReported) {
  test::rig rig;
  rig.options.action = ib::on_fault::drain;
  const auto channels = rig.add<ib::channels<int>>({1, 1});
  ib::launch(open_without_residency, {1, 2}, stream(), hidden_workspace{rig.workspace().ref()}, channels);
  EXPECT_EQ(test::report_of(rig.workspace()).causes.front().kind, ib::fault_kind::not_resident);
}

}  // namespace
