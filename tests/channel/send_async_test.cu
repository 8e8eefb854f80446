// Large messages that `send_async` carries between blocks.
#include "../support/messages.cuh"

namespace {

using test::mentions;
using test::scaled;
using test::stream;

using wide_tile = test::numbered<unsigned, scaled(2048, 260)>;

/// The sender has runs of `send_async` from two sources in turn, and ends each in another way. `skew` moves the
/// sources off the start of a sector, or off any alignment. The receiver answers after each `flush`.
template <class Kind>
__global__ void send_tiles(ib::workspace_ref ws, test::checks expect, ib::channels<wide_tile> tiles,
                           ib::channels<int> answers, int count, int skew) {
  __shared__ __align__(32) unsigned memory[3 * sizeof(wide_tile) / sizeof(unsigned) + 8];
  auto* own = reinterpret_cast<wide_tile*>(memory + skew);
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    if (me == Kind::per_block) {
      auto in = tiles.receiver(group, 0);
      auto out = answers.sender(group, 0);
      int n = 0;
      for (; in.receive_into(own); ++n) {
        expect(own->is(group, n));
        if (n % 11 == 5) expect(test::succeeds([&] { return out.send(n); }));
        if (n + 1 == count) return;
      }
      return expect(false);
    }
    if (me != 0) return;
    auto out = tiles.sender(group, 0);
    auto in = answers.receiver(group, 0);
    for (int n = 0, turn = 0; n < count; ++n) {  // the last message is left to the end's destructor
      wide_tile* source = n % 11 == 8 ? out.claim() : n % 11 == 10 ? own + 2 : own + turn++ % 2;
      source->fill(group, n);
      if (n % 11 == 8) {
        out.commit();
      } else {
        expect(test::succeeds([&] { return n % 11 == 10 ? out.send_from(source) : out.send_async(source); }));
      }
      if (n % 11 != 5) continue;
      out.flush();
      own[0].fill(group, -1), own[1].fill(group, -1);
      expect(in.receive().value == n);
    }
  });
}

struct three_warps : test::blocks {
  static constexpr int threads = 96;
};

template <class Kind>
void check_send_async(std::initializer_list<std::pair<int, int>> capacities_and_skews) {
  for (const auto& [capacity, skew] : capacities_and_skews) {
    test::rig rig;
    const auto tiles = rig.add<ib::channels<wide_tile>>({1, capacity});
    const auto answers = rig.add<ib::channels<int>>({1, 1});
    rig.run(send_tiles<Kind>, {2, Kind::threads}, tiles, answers, 11 * scaled(500, 1) + 3, skew);
    rig.expect_success();
  }
}

TEST(SendAsync, CarriesTilesInOrderAtAnyCapacityAndAlignment) {
  const auto body = [] {
    check_send_async<three_warps>({{1, 0}, {4, 0}, {3, 4}, {16, 1}});
    check_send_async<test::warps>({{2, 4}, {5, 0}});
  };
  test::on_each_schedule(body, 1, 3);
}

enum class next_call : std::uint8_t { send_from, commit, destructor };

/// Each tile goes through a channel of its own, and all have one source, which changes right after the `next` call.
__global__ void reuse_source(ib::workspace_ref ws, test::checks expect, ib::channels<wide_tile> tiles, int count,
                             next_call next) {
  __shared__ __align__(32) wide_tile source;
  __shared__ wide_tile other;
  auto block = ib::enter(ws);
  source.fill(block, 0), other.fill(block, -1);
  for (int n = 0; n < count; ++n) {
    if (block.rank() == 1) {
      expect(tiles.receiver(block, n).peek()->is(block, n));
    } else if (next == next_call::destructor) {
      tiles.sender(block, n).send_async(&source);
      source.fill(block, n + 1);
    } else {
      auto out = tiles.sender(block, n);
      out.send_async(&source);
      next == next_call::send_from ? out.send_from(&other) : ((void)out.claim(), out.commit());
      source.fill(block, n + 1);
    }
  }
}

TEST(SendAsync, AnyLaterSendAndTheDestructorFreeTheSource) {
  const auto body = [] {
    const int count = scaled(500, 2);
    test::rig rig;
    const auto tiles = rig.add<ib::channels<wide_tile>>({count, 2});
    for (const next_call next : {next_call::send_from, next_call::commit, next_call::destructor}) {
      rig.run(reuse_source, {2, three_warps::threads}, tiles, count, next);
      rig.expect_success();
    }
  };
  test::on_each_schedule(body, 1, 3);
}

template <class Kind>
__global__ void commit_after_send_async(ib::workspace_ref ws, test::checks /*expect*/, ib::channels<wide_tile> tiles) {
  __shared__ __align__(32) wide_tile mine;
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    if (me != 0) return;
    auto out = tiles.sender(group, 0);
    mine.fill(group, 0);
    static_cast<void>(test::succeeds([&] { return out.send_async(&mine); }));
    out.commit();
    mine.fill(group, 1);
  });
}

TEST(SendAsync, ACallThatIsRefusedFinishesTheCopy) {
  const auto body = [] {
    test::rig rig;
    const auto tiles = rig.add<ib::channels<wide_tile>>({1, 4});
    const auto says = [&](auto kernel, int threads) {
      return mentions(rig.failure_of(kernel, {1, threads}, tiles).text(), {"without claim"});
    };
    EXPECT_TRUE(says(commit_after_send_async<three_warps>, three_warps::threads));
    EXPECT_TRUE(says(commit_after_send_async<test::warps>, test::warps::threads));
  };
  test::on_each_schedule(body, 1, 3);
}

__global__ void forget_to_flush(ib::workspace_ref ws, test::checks expect, ib::channels<wide_tile> tiles) {
  __shared__ wide_tile mine;
  auto block = ib::enter(ws);
  if (block.rank() == 1) return expect(tiles.receiver(block, 0).peek() == nullptr);
  auto out = tiles.sender(block, 0);
  mine.fill(block, 0);
  out.send_async(&mine);
  expect(tiles.receiver(block, 1).peek() == nullptr);
}

TEST(SendAsync, AReportNamesTheMissingFlush) {
  test::rig rig;
  const auto tiles = rig.add<ib::channels<wide_tile>>({2, 4});
  EXPECT_TRUE(
      mentions(rig.failure_of(forget_to_flush, {2, 32}, tiles).text(),
               {"message 0 of element 0, which its sender at rank 0 has held back since send_async, and must flush"}));
}

}  // namespace
