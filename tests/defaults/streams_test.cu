// Launches on one workspace from several streams, and beside the stream's previous kernel.
#include "../support/graphs.hpp"
#include "../support/objects.cuh"
#include "../support/pauses.cuh"

namespace {

__global__ void visit_all(ib::workspace_ref ws, ib::tickets tickets, int items, int* visits) {
  auto block = ib::enter(ws);
  for (const auto item : tickets.below(block, items)) {
    if (block.thread_rank() != 0) continue;
    test::pause_for(2);
    ++visits[item];
  }
}

struct two_visitors {
  static constexpr int items = test::scaled(4000, 20);

  explicit two_visitors(const ib::workspace_options& options = {}) : ws(layout, test::stream(), options) {
    ws.check(test::stream());
  }

  void run(int which, cudaStream_t in) const {
    ib::launch(visit_all, {test::scaled(64, 3), 32}, in, ws.ref(), tickets, items, visits[which].data());
  }

  [[nodiscard]] bool has_visited(int which, cudaStream_t in, int times = 1) const {
    return visits[which].read(in) == std::vector<int>(items, times);
  }

  ib::layout layout;
  ib::tickets tickets = layout.add<ib::tickets>(1);
  ib::buffer<int> visits[2] = {{items, test::stream()}, {items, test::stream()}};
  ib::workspace ws;
  example::stream streams[2];
};

TEST(TwoStreams, AreOrderedByLaunch) {
  test::on_each_schedule([] {
    const two_visitors job;
    for (int i = 0; i < 6; ++i) job.run(i % 2, job.streams[i % 2]);
    job.ws.check(job.streams[1]);
    EXPECT_TRUE(job.has_visited(0, job.streams[0], 3) && job.has_visited(1, job.streams[1], 3));
  });
}

TEST(TwoStreams, CheckWaitsForALaunchInAnotherAndOneThatIsGone) {
  test::on_each_schedule([] {
    two_visitors job;
    job.run(0, example::stream{});
    job.ws.reset(job.streams[0]);
    job.run(1, example::stream{});
    job.ws.check(job.streams[1]);
    EXPECT_TRUE(job.has_visited(0, job.streams[1]) && job.has_visited(1, job.streams[1]));
  });
}

__global__ void stay_in_tasks(ib::dataflow_ref<int> flow, unsigned microseconds) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    test::pause_for(microseconds);
    task.finish(block);
  }
}

/// The second replay starts long after all blocks of the first have entered, and long before they exit.
template <class Owner, class Launch>
cudaError_t replay_both(const Owner& owner, Launch launch) {
  const example::stream streams[2];
  owner.check(test::stream());
  const example::captured first{streams[0], [&] { launch(streams[0], 100'000U); }};
  const example::captured second{streams[1], [&] {
                                   ib::launch(test::hold_stream, {1, 1}, streams[1], 20'000U);
                                   launch(streams[1], 0U);
                                 }};
  first();
  second();
  return cudaDeviceSynchronize();
}

template <class Owner, class Launch>
void expect_replays_to_collide(const Owner& owner, Launch launch) {
  example::must(replay_both(owner, launch));
  EXPECT_EQ(test::report_of(owner).causes.at(0).kind, ib::fault_kind::overlap);
}

TEST(TwoStreamsOnOneWorkspace, AreReportedByTheDeviceIfGraphsBringThem) {
  auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{1000});
  const ib::workspace ws{ib::layout{}, test::stream(), options};
  expect_replays_to_collide(
      ws, [&](cudaStream_t in, unsigned time) { ib::launch(test::enter_and_pause, {2, 32}, in, ws.ref(), time); });
  for (const ib::overlap overlaps : {ib::overlap::none, ib::overlap::previous_kernel}) {
    options.overlaps = overlaps;
    const ib::dataflow<int> flow{ib::plan{test::tree_of(4), {4224, true, 4}}, test::stream(), options};
    expect_replays_to_collide(flow, [&](cudaStream_t in, unsigned time) { flow.launch(stay_in_tasks, 32, in, time); });
  }
}

/// Where a failure traps, only one block of each cluster looks for the other launch.
TEST(TwoStreamsDeathTest, AreReportedByADataflowThatOverlapsInClusters) {
  const auto program = [] {
    ib::dataflow_options options;
    options.overlaps = ib::overlap::previous_kernel;
    const ib::dataflow<int> flow{ib::plan{test::tree_of(16), {4224, false, 4}}, test::stream(), options};
    replay_both(flow, [&](cudaStream_t in, unsigned time) { flow.launch(stay_in_tasks, 32, in, time); });
    std::exit(3);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), "two launches used the workspace at once");
}

#if !defined(INTERBLOCK_SIMULATOR)
TEST(TwoStreams, AreOrderedWithinACapture) {
  const two_visitors job;
  const ib::detail::owned_event event = ib::detail::make_event();
  const auto follow = [&](cudaStream_t later, cudaStream_t earlier) {
    example::must(cudaEventRecord(event.get(), earlier));
    example::must(cudaStreamWaitEvent(later, event.get()));
  };
  example::captured{job.streams[0], [&] {
                      follow(job.streams[1], job.streams[0]);
                      job.run(0, job.streams[0]);
                      job.run(1, job.streams[1]);
                      follow(job.streams[0], job.streams[1]);
                    }}();
  job.ws.check(job.streams[0]);
  EXPECT_TRUE(job.has_visited(0, job.streams[0]) && job.has_visited(1, job.streams[0]));
}

/// Its `enter` lets the next kernel start at once, if that asks to.
__global__ void write_late(ib::workspace_ref ws, int* value, int to) {
  const auto block = ib::enter(ws);
  test::pause_for(20);
  *value = to;
}

__global__ void copy_value(ib::dataflow_ref<void> flow, bool before_enter, const volatile int* value, int* copy) {
  const int early = before_enter ? *value : 0;
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    *copy = before_enter ? early : *value;
    task.finish(block);
  }
}

__device__ int value_for_constructor;

struct reads_when_made {
  int seen = *static_cast<volatile int*>(&value_for_constructor);
};

__global__ void copy_constructed(ib::workspace_ref ws, ib::cluster_shared<reads_when_made> shared, int* copy) {
  auto cluster = ib::enter(ws, shared);
  if (cluster.block_rank() == 1) *copy = cluster.mine().seen;
}

/// `read(copy)` launches a kernel that copies what the kernel before it wrote to `value`.
template <class Read>
void expect_fresh_reads(int* value, Read read) {
  constexpr int rounds = 200;
  const ib::workspace ws{ib::layout{}, test::stream()};
  const ib::buffer<int> copies(rounds, test::stream());
  example::captured{test::stream(), [&] {
                      for (int i = 0; i < rounds; ++i) {
                        ib::launch(write_late, {1, 1}, test::stream(), ws.ref(), value, i + 1);
                        read(copies.data() + i);
                      }
                    }}();
  std::vector<int> expected(rounds);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(copies.read(test::stream()), expected);
}

TEST(Overlap, IsOnlyForADataflowThatAsksAndEndsAtEnter) {
  const ib::buffer<int> value(1, test::stream());
  for (const bool asks : {false, true}) {
    ib::dataflow_options options;
    if (asks) options.overlaps = ib::overlap::previous_kernel;
    const ib::dataflow<void> flow{test::chain_of(1), test::stream(), options};
    expect_fresh_reads(value.data(),
                       [&](int* copy) { flow.launch(copy_value, 32, test::stream(), !asks, value.data(), copy); });
  }
}

TEST(Overlap, EndsBeforeAnyBlockOfAClusterIsConstructed) {
  if (example::device_attribute(cudaDevAttrClusterLaunch) == 0) GTEST_SKIP() << "the GPU has no clusters";
  void* value = nullptr;
  example::must(cudaGetSymbolAddress(&value, value_for_constructor));
  const ib::workspace ws{ib::layout{}, test::stream()};
  const ib::launch_config early{2, 1, 0, ib::packing::dense, ib::overlap::previous_kernel};
  expect_fresh_reads(static_cast<int*>(value), [&](int* copy) {
    ib::launch(copy_constructed, early, test::stream(), ws.ref(), ib::cluster_shared<reads_when_made>{2}, copy);
  });
}
#endif

__global__ void sum_leaves(ib::dataflow_ref<int> flow, int leaf, int* total) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      task.output() = task.inputs().empty() ? leaf : task.inputs().front() + task.inputs().back();
      if (task.id() == 126) *total += task.output();
    }
    task.finish(block);
  }
}

TEST(Overlap, LeavesEachOfManyLaunchesItsOwnValues) {
  constexpr int launches = test::scaled(2000, 4);
  ib::dataflow_options options;
  options.overlaps = ib::overlap::previous_kernel;
  const ib::dataflow<int> flow{test::tree_of(64), test::stream(), options};
  const ib::buffer<int> total(1, test::stream());
  const auto launch_all = [&] {
    for (int i = 1; i <= launches; ++i) flow.launch(sum_leaves, 32, test::stream(), i, total.data());
  };
  launch_all();
  example::captured{test::stream(), launch_all}();
  flow.check(test::stream());
  EXPECT_EQ(total.read(test::stream()).front(), 64 * launches * (launches + 1));
}

__global__ void count_tasks(ib::dataflow_ref<void> flow, bool finishes, int* count) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) ++*count;
    if (finishes) task.finish(block);
  }
}

TEST(Overlap, LetsNoLaunchIntoAWorkspaceThatHasFailed) {
  auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{1000});
  options.overlaps = ib::overlap::previous_kernel;
  ib::dataflow<void> flow{test::chain_of(1), test::stream(), options};
  const ib::buffer<int> count(1, test::stream());
  const auto launch = [&](bool finishes) { flow.launch(count_tasks, 32, test::stream(), finishes, count.data()); };
  flow.check(test::stream());
  const example::captured replay{test::stream(), [&] { launch(true); }};  // so that the host cannot refuse it
  launch(false);
  replay();
  EXPECT_EQ(test::report_of(flow).causes.at(0).kind, ib::fault_kind::unfinished_task);
  replay();
  EXPECT_EQ(count.read(test::stream()).front(), 1);

  flow.reset(test::stream());
  replay();
  flow.check(test::stream());
  EXPECT_EQ(count.read(test::stream()).front(), 2);
}

}  // namespace
