// A slow program is no error: waits give up only when no block is busy.
#include "../support/graphs.hpp"
#include "../support/objects.cuh"

namespace {

constexpr test::milliseconds short_limit{20};
constexpr unsigned ten_limits = 200'000;  // microseconds

/// Rank 0 is busy and then fills the cell, for which rank 1 waits. Any other returns.
template <class Group>
__device__ void fill_late(const Group& group, test::checks expect, ib::cells<int> cells) {
  if (group.rank() == 0) {
    test::pause_for(ten_limits);
    cells.put(group, 0, 7);
  } else if (group.rank() == 1) {
    const ib::outcome<int> got = cells.get(ib::thread_group{ib::detail::access::view(group)}, 0, ib::from_rank{0});
    expect(got && got.value == 7);
  }
}

enum class keeping : std::uint8_t { the_block, its_warp, a_copy_that_was_moved, a_loop, one_thread };

__global__ void be_slow(ib::workspace_ref ws, test::checks expect, ib::cells<int> cells, ib::tickets tickets,
                        keeping how) {
  if (how == keeping::the_block) {
    fill_late(ib::enter(ws), expect, cells);
  } else if (how == keeping::its_warp) {
    const auto warp = ib::enter(ws).warp();
    fill_late(warp, expect, cells);
  } else if (how == keeping::a_copy_that_was_moved) {
    const ib::block_group block = [&](bool first) {
      auto entered = ib::enter(ws);
      auto copy = entered;
      return first ? static_cast<ib::block_group&&>(entered) : static_cast<ib::block_group&&>(copy);
    }(true);
    fill_late(block, expect, cells);
  } else if (how == keeping::a_loop) {
    ib::detail::launch_view view{};
    const auto noted = [&](const ib::block_group& block) -> const ib::block_group& {
      return view = ib::detail::access::view(block), block;
    };
    const auto range = tickets.below(noted(ib::enter(ws)), 1);
    fill_late(ib::block_group{view}, expect, cells);
  } else if (const auto block = ib::enter(ws); block.thread_rank() == block.size() - 1) {
    fill_late(block.thread(), expect, cells);
  }
}

struct slow_job : test::rig {
  slow_job() { options = test::with_limit(short_limit); }
  void start(keeping how = keeping::the_block) { run(be_slow, {3, 32}, cells, tickets, how); }

  ib::cells<int> cells = add<ib::cells<int>>(1, "result");
  ib::tickets tickets = add<ib::tickets>(1);
};

TEST(NoFalseReport, WhileABlockIsBusyHoweverItKeepsTheResultOfEnter) {
  test::on_each_schedule(
      [] {
        slow_job job;
        for (int how = 0; how <= static_cast<int>(keeping::one_thread); ++how) job.start(static_cast<keeping>(how));
        testing::internal::CaptureStderr();
        job.expect_success();
        testing::internal::GetCapturedStderr();
      },
      2, 3);
}

__global__ void wait_for_release(ib::workspace_ref ws, ib::cells<int> cells, const volatile int* released) {
  auto block = ib::enter(ws);
  if (block.rank() != 0) return (void)cells.get(block, 0, ib::from_rank{0});
  while (block.thread_rank() == 0 && *released == 0) test::pause_for(1000);
  cells.put(block, 0, 1);
}

TEST(NoFalseReport, ButPollTellsWhoWaitsForTheBusyBlock) {
  slow_job job;
  const auto released = ib::detail::make_mapped<int>();
  ib::launch(wait_for_release, {2, 32}, test::stream(), job.workspace().ref(), job.cells, released.get());
  std::optional<ib::report> slow;
  while (!slow && cudaStreamQuery(test::stream()) == cudaErrorNotReady) slow = job.workspace().poll();
  *static_cast<volatile int*>(released.get()) = 1;
  ASSERT_TRUE(slow);
  EXPECT_TRUE(!slow->failed && slow->still_running);
  EXPECT_TRUE(test::mentions(slow->text(), {"slow", "\"result\": rank 1", "expected from rank 0"}));
  example::must(cudaStreamSynchronize(test::stream()));
  EXPECT_FALSE(job.workspace().poll());
}

TEST(NoFalseReport, ButCheckPrintsOnceWhoWaits) {
  slow_job job;
  job.start();
  testing::internal::CaptureStderr();
  job.expect_success();
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(test::mentions(printed, {"interblock: launch is slow", "\"result\": rank 1"}));
  EXPECT_EQ(printed.find("is slow"), printed.rfind("is slow"));
}

TEST(Deadline, EndsAWaitForABusyBlock) {
  slow_job job;
  job.options.wait_limit = std::chrono::seconds{10};
  job.options.deadline = short_limit;
  job.start();
  EXPECT_TRUE(test::mentions(test::report_of(job.workspace()).text(), {"expected from rank 0", "deadline has passed"}));
  job.options.deadline = std::chrono::microseconds{1};
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"a deadline of 1000 ns"},
                            [&] { ib::workspace{ib::layout{}, test::stream(), job.options}; }));
}

__global__ void run_a_long_task(ib::dataflow_ref<int> flow) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      test::pause_for(task.id() == 0 ? ten_limits : 0);
      task.output() = task.inputs().empty() ? 1 : task.inputs().front() + task.inputs().back();
    }
    task.finish(block);
  }
}

TEST(NoFalseReport, ForATaskThatTakesTenLimits) {
  test::on_each_schedule(
      [] {
        const ib::graph tree = test::tree_of(8);
        for (const ib::plan& plan : {test::strand_per_node(tree), ib::plan{tree, {4224, true, 4}}}) {
          const ib::dataflow<int> flow{plan, test::stream(), test::with_limit<ib::dataflow_options>(short_limit)};
          flow.launch(run_a_long_task, 3, test::stream());
          example::must(cudaStreamSynchronize(test::stream()));
          EXPECT_EQ(flow.result(14, test::stream()), 8);
        }
      },
      1, 8);
}

enum class part : std::uint8_t { is_a_role, is_in_a_loop, makes_calls, is_at_a_barrier, is_a_role_that_waits };

/// The first warp waits for the cell, which the two others are to fill.
__global__ void wait_beside_own_warps(ib::workspace_ref ws, test::checks expect, ib::cells<int> cells,
                                      ib::tickets tickets, part other) {
  auto block = ib::enter(ws);
  const auto wait = [&](const auto& group) {
    expect(cells.get(group, 0).ok == (other != part::is_at_a_barrier && other != part::is_a_role_that_waits));
  };
  const auto fill = [&](const auto& group) {
    if (other != part::makes_calls) test::pause_for(ten_limits);
    for (int i = 0; other == part::makes_calls && i < 50; ++i)
      test::pause_for(ten_limits / 50), (void)tickets.draw(group);
    cells.put(group, 0, 1);
  };
  if (other == part::is_a_role) return ib::warp_roles<32, 64>::play(block, wait, fill);
  if (other == part::is_a_role_that_waits) {
    return ib::warp_roles<32, 64>::play(block, wait, [&](const auto& role) {
      if (role.thread_rank() == 40) wait(block.thread());
      role.sync();
    });
  }
  const auto pair = block.warps<1, 2, 1>();
  if (!pair.is_member()) {
    wait(block.warp());
  } else if (other == part::makes_calls) {
    fill(pair);
  } else if (other == part::is_in_a_loop) {
    for ([[maybe_unused]] const auto ticket : tickets.below(pair, 1)) fill(pair);
  }
  block.sync();
}

TEST(NoFalseReport, WhileAnotherPartOfTheWaitersBlockIsKnownToWork) {
  for (const part other : {part::is_a_role, part::is_in_a_loop, part::makes_calls}) {
    slow_job job;
    job.run(wait_beside_own_warps, {1, 96}, job.cells, job.tickets, other);
    example::must(cudaStreamSynchronize(test::stream()));
    job.expect_success();
  }
}

TEST(GivingUp, WhenTheRestOfTheBlockIsBehindTheWaiter) {
  for (const part other : {part::is_at_a_barrier, part::is_a_role_that_waits}) {
    slow_job job;
    const ib::report found = job.failure_of(wait_beside_own_warps, {1, 96}, job.cells, job.tickets, other);
    EXPECT_EQ(found.causes.at(0).object, "result");
  }
}

/// The second warp, or each of its threads, draws one ticket. The warp, or its last thread, is slow.
template <bool Threads>
__global__ void wait_as_a_block_for_own_loop(ib::workspace_ref ws, ib::cells<int> cells, ib::tickets tickets) {
  auto block = ib::enter(ws);
  const auto work = [&](const auto& group, bool is_slow) {
    for ([[maybe_unused]] const auto ticket : tickets.below(group, Threads ? 32 : 1)) {
      if (Threads) __syncwarp();  // so that no thread draws two
      test::pause_for(is_slow ? ten_limits : 0);
      if (is_slow) cells.put(group, 0, 1);
    }
  };
  if (block.thread_rank() >= 32) {
    if constexpr (Threads) {
      work(block.thread(), block.thread_rank() == 63);
    } else {
      work(block.warp(), true);
    }
  }
  (void)cells.get(block, 0);
}

TEST(NoFalseReport, WhenTheFirstWarpBeginsTheBlocksWaitWhileAnotherIsInItsLoop) {
  for (const auto kernel : {wait_as_a_block_for_own_loop<false>, wait_as_a_block_for_own_loop<true>}) {
    slow_job job;
    ib::launch(kernel, {1, 64}, test::stream(), job.workspace().ref(), job.cells, job.tickets);
    example::must(cudaStreamSynchronize(test::stream()));
    EXPECT_FALSE(job.workspace().poll());
  }
}

/// All other blocks of a grid that is larger than the device exit, one of them late.
__global__ void outwait_the_grid(ib::workspace_ref ws, ib::cells<int> cells, int* finished) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) (void)cells.get(block, 0);
  if (block.rank() == 1) test::pause_for(ten_limits);
  if (block.thread_rank() == 0 && !ib::launch_failed(block.thread())) atomicAdd(finished, 1);
}

TEST(GivingUp, OnlyOnceTheLastBusyBlockHasExited) {
  test::on_each_schedule(
      [] {
        constexpr int blocks = test::scaled(100'000, 12);
        slow_job job;
        const ib::buffer<int> finished(1, test::stream());
        ib::launch(outwait_the_grid, {blocks, 33}, test::stream(), job.workspace().ref(), job.cells, finished.data());
        EXPECT_EQ(finished.read(test::stream()).front(), blocks - 1);
        EXPECT_EQ(test::report_of(job.workspace()).causes.at(0).rank, 0);
      },
      2, 2);
}

}  // namespace
