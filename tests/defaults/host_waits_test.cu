// Calls of the host that would wait for ever: for a kernel that waits for the host, or that cannot start.
#include "../support/graphs.hpp"
#include "../support/objects.cuh"
#include "../support/pauses.cuh"

namespace {

/// Block 0 answers each request after so many microseconds. Any other waits for a cell that nobody fills.
__global__ void answer_slowly(ib::workspace_ref ws, ib::from_host<unsigned> requests, ib::to_host<unsigned> replies,
                              ib::cells<int> never) {
  auto block = ib::enter(ws);
  if (block.rank() != 0) (void)never.get(block, 0);
  auto in = requests.receiver(block);
  auto out = replies.sender(block);
  while (const auto request = in.receive()) {
    test::pause_for(request.value);
    if (!out.send(request.value)) break;
  }
}

struct idle_server {
  explicit idle_server(int blocks = 1) {
    ib::launch(answer_slowly, {blocks, 32}, stream, ws.ref(), requests.ref(), replies.ref(), never);
    EXPECT_TRUE(answers());
  }

  bool answers(unsigned microseconds = 1) {
    requests.send(microseconds);
    return replies.receive() == microseconds;
  }

  example::stream stream;
  ib::layout layout;
  ib::cells<int> never = layout.add<ib::cells<int>>(1, "never");
  ib::workspace ws{layout, stream, test::with_limit(test::milliseconds{100})};
  ib::host_sender<unsigned> requests{ws, 4, stream, "requests"};
  ib::host_receiver<unsigned> replies{ws, 4, stream};
};

TEST(OpenHostChannel, MakesEveryWaitThrowAndLeavesTheKernelRunning) {
  const ib::buffer<int> values(1, test::stream());
  idle_server server;
  const auto is_named = [&](const char* doing, auto wait) {
    return test::refuses(ib::errc::stalled, {"a message on \"requests\"", doing, "still running"}, wait);
  };
  EXPECT_TRUE(is_named("in check", [&] { server.ws.check(server.stream); }));
  EXPECT_TRUE(is_named("for its stream", [&] { return values.read(server.stream); }));
  EXPECT_TRUE(is_named("on a channel", [&] { return server.replies.receive(); }));
  EXPECT_TRUE(server.answers());
  server.requests.close();
  server.ws.check(server.stream);
}

TEST(OpenHostChannel, IsNamedByTheCheckOfAnotherWorkspaceInItsStream) {
  const idle_server server;
  const ib::workspace other{server.layout, server.stream};
  EXPECT_TRUE(test::refuses(ib::errc::stalled, {"a message on \"requests\""}, [&] { other.check(server.stream); }));
}

TEST(OpenHostChannel, IsNamedIfTheKernelRunsOnAnotherWorkspace) {
  idle_server server;
  server.requests.reset();
  server.replies.reset();
  const ib::workspace other{server.layout, server.stream, test::with_limit(test::milliseconds{100})};
  ib::launch(answer_slowly, {1, 32}, server.stream, other.ref(), server.requests.ref(), server.replies.ref(),
             server.never);
  EXPECT_TRUE(test::refuses(ib::errc::stalled, {"a message on \"requests\""}, [&] { other.check(server.stream); }));
  EXPECT_TRUE(server.answers());
  server.requests.close();
  other.check(server.stream);
}

TEST(OpenHostChannel, HidesADeadlockOnlyUntilItIsClosed) {
  idle_server server{2};
  EXPECT_TRUE(test::refuses(ib::errc::stalled, {"\"requests\""}, [&] { server.ws.check(server.stream); }));
  server.requests.close();
  EXPECT_TRUE(test::refuses(ib::errc::fault, {"\"never\": rank 1"}, [&] { server.ws.check(server.stream); }));
}

TEST(OpenHostChannel, LetsTheHostWaitForASlowReply) { EXPECT_TRUE(idle_server{}.answers(300'000)); }

__global__ void listen_beside_a_worker(ib::workspace_ref ws, ib::from_host<unsigned> stop,
                                       ib::to_host<unsigned> results) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) return (void)stop.receiver(block).receive();
  test::pause_for(200'000);
  (void)results.sender(block).send(7);
}

TEST(OpenHostChannel, LetsTheHostWaitForABusyBlockBesideAnIdleOne) {
  const example::stream stream;
  const ib::workspace ws{ib::layout{}, stream, test::with_limit(test::milliseconds{20})};
  ib::host_sender<unsigned> stop{ws, 1, stream};
  ib::host_receiver<unsigned> results{ws, 1, stream};
  ib::launch(listen_beside_a_worker, {2, 32}, stream, ws.ref(), stop.ref(), results.ref());
  EXPECT_EQ(results.receive(), 7U);
  stop.close();
  ws.check(stream);
}

TEST(OpenHostChannel, LetsTheHostMakeAndDropOtherThings) {
  idle_server server;
  {
    const ib::workspace other{server.layout, test::stream()};
    const ib::buffer<int> values{std::vector{1, 2, 3}, test::stream()};
    const ib::dataflow<int> flow{test::tree_of(4), test::stream()};
    EXPECT_EQ(values.read(test::stream()).back(), 3);
  }
  EXPECT_TRUE(server.answers());
  server.ws = ib::workspace{server.layout, test::stream()};  // the channels keep the one that the kernel uses
  EXPECT_TRUE(server.answers());
}

TEST(OpenHostChannel, PutsOffAFreeOnlyUntilItIsGone) {
  bool is_freed = false;
  {
    const idle_server server;
    ib::detail::host_connection_list<>::of_process().free_when_possible(
        &is_freed, [](void* flag) { *static_cast<bool*>(flag) = true; });
    EXPECT_FALSE(is_freed);
  }
  EXPECT_TRUE(is_freed);
}

TEST(OpenHostChannel, LetsNoWorkspaceGiveBackTheCallersMemoryUnderItsKernel) {
  const ib::layout empty;
  const ib::buffer<std::uint8_t> memory(empty.bytes(), test::stream());
  const auto launch_and_drop = [&] {
    const ib::workspace ws{empty, memory.data(), memory.size(), test::stream()};
    ib::launch(test::enter_and_pause, {1, 32}, test::stream(), ws.ref(), 20'000U);
  };
  launch_and_drop();  // loads the kernel
  idle_server server;
  launch_and_drop();
  EXPECT_EQ(cudaStreamQuery(test::stream()), cudaSuccess);
  EXPECT_TRUE(server.answers());
}

TEST(OpenHostChannel, GivesUpIfTheHostIsHeldInsideCuda) {
  idle_server server;
  {
    const ib::detail::host_call<> call{"loading a kernel"};
    EXPECT_EQ(cudaStreamSynchronize(server.stream), cudaSuccess);
  }
  EXPECT_TRUE(test::refuses(ib::errc::fault, {"\"requests\": rank 0", "the host, which was loading a kernel"},
                            [&] { server.ws.check(server.stream); }));
}

/// The simulator has no lazy loading, so there the kernel is merely slow.
template <int Copy>
__global__ void run_for_the_first_time(int* ran) {
  if (ib::detail::platform::simulated || Copy != 0) test::pause_for(300'000);
  *ran = 1;
}

TEST(OpenHostChannel, LetsAFirstLaunchRunOrBlamesLazyLoading) {
  const ib::buffer<int> ran(1, test::stream());
  idle_server server;
  ib::launch(run_for_the_first_time<0>, {1, 1}, test::stream(), ran.data());
  std::string blame;
  try {
    EXPECT_EQ(ran.read(test::stream()).front(), 1);
    if (const std::optional<ib::report> found = server.ws.poll(); found && found->failed) blame = found->text();
  } catch (const ib::error& error) {
    blame = error.what();
    EXPECT_TRUE(server.answers());
  }
  if (!blame.empty() || ib::detail::platform::simulated) {
    EXPECT_TRUE(test::mentions(blame, {"\"requests\"", "lazy loading"}));
  }
  server.requests.close();
  EXPECT_EQ(ran.read(test::stream()).front(), 1);
}

TEST(OpenHostChannel, LetsTheHostWaitForASlowKernelThatWasLoadedBefore) {
  const ib::buffer<int> ran(1, test::stream());
  EXPECT_GT(ib::resident_blocks(run_for_the_first_time<1>, 1, 0, test::stream()), 0);
  idle_server server;
  ib::launch(run_for_the_first_time<1>, {1, 1}, test::stream(), ran.data());
  testing::internal::CaptureStderr();
  EXPECT_EQ(ran.read(test::stream()).front(), 1);
  const std::string printed = testing::internal::GetCapturedStderr();
  if (ib::detail::platform::simulated) {  // a GPU that other processes share may not have run for the limit
    EXPECT_TRUE(test::mentions(printed, {"another stream", "\"requests\"", "may hold up"}));
  }
  EXPECT_TRUE(server.answers());
}

#if !defined(INTERBLOCK_SIMULATOR)
__global__ void hold_an_sm(volatile int* flags, int* started) {
  if (threadIdx.x != 0) return;
  if (atomicAdd(started, 1) + 1 == static_cast<int>(gridDim.x)) flags[0] = 1;
  while (flags[1] == 0) __nanosleep(10'000);
}

/// Holds all SMs but one for as long as it lives. A kernel must have been loaded before.
class crowd {
 public:
  crowd() {
    const ib::launch_config config{example::sm_count() - 1, 32, example::most_shared_bytes()};
    ib::launch(hold_an_sm, config, stream_, flags_.get(), started_.data());
    while (*static_cast<volatile int*>(flags_.get()) == 0) cudaStreamQuery(stream_);
  }
  ~crowd() { static_cast<volatile int*>(flags_.get())[1] = 1; }

 private:
  example::stream stream_;
  std::shared_ptr<int> flags_ = ib::detail::make_mapped<int>(2);
  ib::buffer<int> started_{1, stream_};
};

__global__ void meet_once(ib::workspace_ref ws, ib::barriers barriers) { barriers.join(ib::enter(ws)).sync(); }

__global__ void count_along(ib::workspace_ref ws, ib::chain<int> chain) {
  auto link = ib::enter(ws, chain);
  link.send(link.rank() > 0 ? link.receive() + 1 : 0);
}

__global__ void count_leaves_up(ib::dataflow_ref<int> flow) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) task.output() = task.inputs().empty() ? 1 : task.inputs()[0] + task.inputs()[1];
    task.finish(block);
  }
}

struct NoFalseReportOnABusyGpu : testing::Test {  // NOLINT(readability-identifier-naming): the name of a suite
  void SetUp() override {
    if (std::getenv("INTERBLOCK_TEST_SMS") != nullptr) GTEST_SKIP() << "it needs the whole GPU";
  }

  ib::dataflow_options options = test::with_limit<ib::dataflow_options>(test::milliseconds{100});
  ib::layout layout;
};

TEST_F(NoFalseReportOnABusyGpu, ButCheckNamesACooperativeLaunchThatCannotStart) {
  const auto barriers = layout.add<ib::barriers>({1, 100});
  const ib::workspace ws{layout, test::stream(), options};
  const auto run = [&] { ib::launch(meet_once, {100, 1024}, test::stream(), ws.ref(), barriers); };
  ib::launch(test::hold_stream, {1, 1}, test::stream(), 400'000U);
  run();
  ws.check(test::stream());  // it was only behind other work
  {
    const crowd others;
    run();
    EXPECT_TRUE(test::refuses(ib::errc::stalled, {"has not started", "cooperative", "100 blocks"},
                              [&] { ws.check(test::stream()); }));
  }
  ws.check(test::stream());
}

TEST_F(NoFalseReportOnABusyGpu, AndOneFreeSmIsEnoughWithoutClusters) {
  const auto chain = layout.add<ib::chain<int>>(1024);
  const ib::workspace ws{layout, test::stream(), options};
  options.clusters = ib::clustering::none;
  const ib::dataflow<int> flow{test::tree_of(1024), test::stream(), options};
  const auto run = [&](ib::clustering clusters) {
    ib::launch(count_along, {1024, 256, 0, ib::packing::dense, ib::overlap::none, clusters}, test::stream(), ws.ref(),
               chain);
    flow.launch(count_leaves_up, 128, test::stream());
    ws.check(test::stream());
  };
  run(ib::clustering::automatic);
  {
    const crowd others;
    run(ib::clustering::none);
    EXPECT_EQ(flow.result(2046, test::stream()), 1024);
    if (example::device_attribute(cudaDevAttrClusterLaunch) != 0) {
      EXPECT_TRUE(test::refuses(ib::errc::stalled, {"has not started", "16 blocks", "clustering::none"},
                                [&] { run(ib::clustering::automatic); }));
    }
  }
  ws.check(test::stream());
}
#endif

}  // namespace
