// Semaphores.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using SemaphoresOf = testing::Test;
TYPED_TEST_SUITE(SemaphoresOf, test::every_group, );

constexpr int seats = 3;

/// A member takes from one to all seats. With all, it is alone, and changes a plain word that the others read.
template <class Kind>
__global__ void take_seats(ib::workspace_ref ws, test::checks expect, ib::semaphores semaphores, int* taken,
                           int* plain) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    const int wanted = 1 + me % seats;
    if (me % 4 != 0 || !semaphores.try_acquire(group, 1, wanted)) {
      expect(test::succeeds([&] { return semaphores.acquire(group, 1, wanted); }));
    }
    if (test::is_last(group)) {
      expect(atomicAdd(taken, wanted) + wanted <= seats && *plain >= 0);
      if (wanted == seats) ++*plain;
      atomicSub(taken, wanted);
    }
    semaphores.release(group, 1, wanted);
  });
}

TYPED_TEST(SemaphoresOf, AdmitNoMoreThanTheirPermitsOnAnyGrid) {
  test::on_each_schedule(
      [] {
        constexpr int members = scaled(3 * 1024, 12);
        test::rig rig;
        rig.assumes_resident = true;
        const auto semaphores = rig.add<ib::semaphores>({2, seats});
        const ib::buffer<int> words(2, stream());
        for (int launch = 0; launch < 2; ++launch) {
          rig.run(take_seats<TypeParam>, test::grid_of<TypeParam>(members), semaphores, words.data(), words.data() + 1);
        }
        rig.expect_success();
        EXPECT_EQ(words.read(stream()).back(), 2 * members / seats);
      },
      2);
}

__global__ void wait_for_later_blocks(ib::workspace_ref ws, test::checks expect, ib::semaphores semaphores, int* notes,
                                      int permits) {
  auto block = ib::enter(ws);
  if (block.rank() != 0) {
    if (test::is_last(block)) notes[block.rank()] = 1;
    return semaphores.release(block, 0);
  }
  semaphores.acquire(block, 0, permits);
  expect(notes[1] + notes[2] == 2 && !semaphores.try_acquire(block, 0));
}

TEST(Semaphores, CarrySignalsFromLaterBlocksAndReportAShortage) {
  const auto body = [] {
    test::rig rig;
    const auto semaphores = rig.add<ib::semaphores>({1, 0}, "parts");
    const ib::buffer<int> notes(3, stream());
    EXPECT_TRUE(test::mentions(rig.failure_of(wait_for_later_blocks, {3, 2}, semaphores, notes.data(), 5).text(),
                               {"\"parts\": rank 0", "5 of the permits of element 0 (3 more"}));
    rig.run(wait_for_later_blocks, {3, 2}, semaphores, notes.data(), 2);
    rig.expect_success();
  };
  test::on_each_schedule(body, 3, 3);
}

/// The first warp comes to the block's turn while the second still queues for its own.
__global__ void take_as_warps_then_as_block(ib::workspace_ref ws, test::checks expect, ib::semaphores semaphores,
                                            ib::mutexes mutexes) {
  auto block = ib::enter(ws);
  if (block.thread_rank() >= 32) test::pause_for(20);
  if (semaphores.acquire(block.warp(), 0)) semaphores.release(block.warp(), 0);
  semaphores.acquire(block, 0);
  if (block.thread_rank() >= 32) test::pause_for(20);
  expect(static_cast<bool>(mutexes.lock(block.warp(), 0)));
  const auto guard = mutexes.lock(block, 0);
}

TEST(Semaphores, LikeMutexesAreTakenOnlyWhenTheWholeGroupIsThere) {
  test::rig rig;
  const auto semaphores = rig.add<ib::semaphores>({1, 1});
  rig.run(take_as_warps_then_as_block, {1, 64}, semaphores, rig.add<ib::mutexes>(1));
  rig.expect_success();
}

__global__ void circulate(ib::workspace_ref ws, test::checks expect, ib::semaphores semaphores, std::uint64_t edge) {
  auto block = ib::enter(ws);
  auto* words = ib::detail::access::view(block).zeroed<std::uint64_t>(0);
  words[0] = words[1] = edge - 3;
  for (int round = 0; round < 10; ++round) {
    semaphores.acquire(block, 0);
    expect(!semaphores.try_acquire(block, 0, 2) && semaphores.try_acquire(block, 0) &&
           !semaphores.try_acquire(block, 0));
    semaphores.release(block, 0, 2);
  }
}

TEST(Semaphores, SurviveEveryWrap) {
  test::rig rig;
  const auto semaphores = rig.add<ib::semaphores>({1, 2});
  for (const std::uint64_t edge : test::edges) rig.run(circulate, {1, 1}, semaphores, edge);
  rig.expect_success();
}

}  // namespace
