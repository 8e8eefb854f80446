// Layouts, workspaces, `enter` and `launch`.
#include <set>

#include "support/pauses.cuh"

namespace {

using ib::errc;
using test::refuses;
using test::scaled;
using test::stream;

__global__ void do_nothing() {}

__global__ void count_ranks(ib::workspace_ref ws, int* counts) {
  auto block = ib::enter(ws);
  if (block.rank() % 3 == 0 && block.thread_rank() != 0) return;  // leaving early is harmless
  if (block.thread_rank() == 0) atomicAdd(&counts[block.rank()], 1);
}

/// Each block passes `base + rank` to the next, and counts the times that it gets anything else.
__global__ void pass_along(ib::workspace_ref ws, ib::cells<int> cells, int base, int* wrong) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) test::pause_for(2);
  cells.put(block, block.rank(), base + block.rank());
  if (block.rank() > 0 && cells.get(block, block.rank() - 1) != base + block.rank() - 1) atomicAdd(wrong, 1);
}

struct relay {
  ib::layout layout;
  ib::cells<int> cells = layout.add<ib::cells<int>>(64, "relay");
  ib::buffer<int> wrong{1, stream()};

  void run(const ib::workspace& ws, int blocks, int base, cudaStream_t in = stream()) const {
    ib::launch(pass_along, {blocks, 2}, in, ws.ref(), cells, base, wrong.data());
  }
  [[nodiscard]] int mistakes() const { return wrong.read(stream()).front(); }
};

TEST(Layout, WorksInConstantExpressions) {
  constexpr auto bytes_for = [](std::size_t count) {
    ib::layout layout;
    layout.add<ib::cells<double>>(count);
    return layout.bytes();
  };
  static_assert(bytes_for(1040) - bytes_for(16) == 1024 * (16 + 8));
  EXPECT_EQ(ib::workspace(ib::layout{}, stream()).bytes(), 640U);
}

TEST(Workspace, RefusesWhatItCannotHold) {
  ib::layout crowded;
  for (int i = 0; i <= ib::layout::max_objects; ++i) crowded.add<ib::cells<int>>(1);
  EXPECT_TRUE(refuses(errc::too_large, {"33 objects", "32"}, [&] { ib::workspace{crowded, stream()}; }));

  ib::layout endless;
  endless.add<ib::cells<int>>(~std::size_t{0});
  EXPECT_TRUE(refuses(errc::invalid_argument, {"-1 elements"}, [&] { ib::workspace{endless, stream()}; }));

  ib::layout terabyte;
  terabyte.add<ib::cells<int>>(ib::layout::max_elements);
  EXPECT_TRUE(
      refuses(errc::out_of_memory, {"1649267442304 bytes", "free"}, [&] { ib::workspace{terabyte, stream()}; }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"wait limit of 0"},
                      [&] { ib::workspace{ib::layout{}, stream(), test::with_limit(test::milliseconds{0})}; }));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Workspace, RefusesBytesThatAreTooFewOrMisaligned) {
  const relay job;
  const std::size_t bytes = job.layout.bytes();
  const ib::buffer<char> memory(bytes + 8, stream());
  const auto on = [&](char* start, std::size_t size) {
    return [=, &job] { ib::workspace{job.layout, start, size, stream()}; };
  };
  EXPECT_TRUE(refuses(errc::invalid_argument, {std::to_string(bytes), std::to_string(bytes - 1)},
                      on(memory.data(), bytes - 1)));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"aligned to 128", "8 bytes past"}, on(memory.data() + 8, bytes)));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"null"}, on(nullptr, bytes)));
}

TEST(Launch, NamesWhatIsTooLarge) {
  const auto with = [](ib::launch_config config) { return [=] { ib::launch(do_nothing, config, stream()); }; };
  EXPECT_TRUE(refuses(errc::too_large, {"1025 threads", "1024"}, with({1, 1025})));
  EXPECT_TRUE(refuses(errc::too_large, {"32 x 32 x 2 threads"}, with({1, dim3{32, 32, 2}})));
  EXPECT_TRUE(refuses(errc::too_large, {"4294967297 blocks"}, with({(1LL << 32) + 1, 1})));
  EXPECT_TRUE(refuses(errc::too_large, {"1000000 bytes of dynamic"}, with({1, 1, 1'000'000})));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"0 blocks"}, with({0, 1})));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"-1 threads"}, with({1, -1})));
  with({1, 1, 60'000})();
  EXPECT_EQ(cudaStreamSynchronize(stream()), cudaSuccess);
}

TEST(Enter, GivesEachRankOnceOnAnyGrid) {
  test::on_each_schedule([] {
    const ib::workspace ws{ib::layout{}, stream()};
    for (const dim3 grid : {dim3{1}, dim3{scaled(100'000, 50)}, dim3{3, 5}, dim3{2, 3, 4}}) {
      const ib::buffer<int> counts(std::size_t{grid.x} * grid.y * grid.z, stream());
      ib::launch(count_ranks, {grid, dim3{3, 2, 2}}, stream(), ws.ref(), counts.data());
      ws.check(stream());
      EXPECT_EQ(counts.read(stream()), std::vector<int>(counts.size(), 1));
    }
  });
}

TEST(State, NeedsNoClearingWhenTheGridChanges) {
  test::on_each_schedule([] {
    const relay job;
    const ib::workspace ws{job.layout, stream()};
    const int grids[] = {2, 7, 64};
    for (int i = 0; i < scaled(10'000, 15); ++i) job.run(ws, grids[i % 3], 100 * i);
    ws.check(stream());
    EXPECT_EQ(job.mistakes(), 0);
  });
}

TEST(State, SurvivesEveryWrap) {
  test::on_each_schedule(
      [] {
        for (const int bit : {31, 32, 63, 0}) {
          const relay job;
          const ib::workspace ws{job.layout, stream()};
          const ib::workspace_ref ref = ws.ref();
          const std::uint64_t edge = bit == 0 ? 0 : std::uint64_t{1} << bit;
          ib::detail::start_at(ib::detail::access::view(ref), bit % 2 == 0 ? 0x7FFD : 0x3FFD, edge - 4, stream());
          for (int i = 0; i < 10; ++i) job.run(ws, 7, 100 * i);
          ws.check(stream());
          EXPECT_EQ(job.mistakes(), 0);
          EXPECT_EQ(ib::detail::latest_epoch(ib::detail::access::view(ref), stream()), bit == 0 ? 7 : edge + 6);
        }
      },
      1);
}

TEST(State, AnIdleSlotDoesNotLookNewAfterACycleOf32Bits) {
  test::on_each_schedule([] {
    const relay job;
    const ib::workspace ws{job.layout, stream()};
    const ib::workspace_ref ref = ws.ref();
    for (const std::uint64_t epoch : {5ULL, 5 + (1ULL << 32)}) {
      ib::detail::start_at(ib::detail::access::view(ref), 5, epoch, stream());
      job.run(ws, 7, epoch == 5 ? 100 : 200);
    }
    ws.check(stream());
    EXPECT_EQ(job.mistakes(), 0);
  });
}

TEST(State, RubbishIsReportedAndResetMendsAnExistingGraph) {
  test::on_each_schedule(
      [] {
        const relay job;
        ib::buffer<unsigned char> memory(job.layout.bytes(), stream());
        ib::workspace ws{job.layout, memory.data(), memory.size(), stream(), test::with_limit(test::milliseconds{100})};
        const example::captured replay{stream(), [&] { job.run(ws, 7, 100); }};
        const example::captured reset{stream(), [&] { ws.reset(stream()); }};
        for (unsigned seed = 0; seed < 4; ++seed) {
          std::vector<unsigned char> rubbish(memory.size(), 0xFF);
          for (std::size_t i = 0; seed != 0 && i < rubbish.size(); ++i)
            rubbish[i] = ib::detail::hash_step(seed, i) >> 40;
          memory.write(rubbish, stream());
          replay();
          EXPECT_EQ(test::report_of(ws).causes.at(0).kind, ib::fault_kind::foreign_workspace);
          reset();
          replay();
          replay();
          EXPECT_EQ(cudaStreamSynchronize(stream()), cudaSuccess);
          EXPECT_FALSE(ws.poll());
        }
        EXPECT_EQ(job.mistakes(), 0);
      },
      1);
}

TEST(State, AnotherLayoutOnTheSameBytesIsReported) {
  const relay job;
  ib::layout other;
  other.add<ib::cells<int>>(64, "relay");
  other.add<ib::counters>(1);
  const ib::buffer<char> memory(other.bytes(), stream());
  const auto options = test::with_limit(test::milliseconds{100});
  const ib::workspace second{other, memory.data(), memory.size(), stream(), options};
  const ib::workspace first{job.layout, memory.data(), memory.size(), stream(), options};
  job.run(first, 3, 100);
  job.run(second, 3, 200);
  EXPECT_TRUE(test::mentions(test::report_of(second).text(), {"another layout"}));
  job.run(first, 3, 300);
  EXPECT_EQ(test::report_of(first).causes.at(0).kind, ib::fault_kind::not_reset);
}

TEST(State, TwoStreamsNeedTwoWorkspaces) {
  test::on_each_schedule([] {
    const relay job;
    const example::stream other;
    const ib::workspace first{job.layout, stream()};
    const ib::workspace second{job.layout, stream()};
    second.check(stream());
    for (int i = 0; i < scaled(200, 3); ++i) {
      job.run(first, 64, 100 * i);
      job.run(second, 64, -100 * i, other);
    }
    first.check(stream());
    second.check(other);
    EXPECT_EQ(job.mistakes(), 0);
  });
}

__global__ void count_on_late(ib::workspace_ref ws, const int* __restrict__ before, int* after) {
  const auto block = ib::enter(ws);
  const int count = before[(block.rank() + 1) % gridDim.x] + 1;
  test::pause_for(20);
  if (block.thread_rank() == 0) after[block.rank()] = count;
}

TEST(Launch, ThatOverlapsSeesThePreviousKernelsWrites) {
  constexpr int blocks = 3;
  constexpr int launches = scaled(200, 4);
  const ib::workspace ws{ib::layout{}, stream()};
  const ib::buffer<int> counts[] = {{blocks, stream()}, {blocks, stream()}};
  ib::launch_config config{blocks, 33};
  config.overlaps = ib::overlap::previous_kernel;
  for (int i = 0; i < launches; ++i)
    ib::launch(count_on_late, config, stream(), ws.ref(), counts[i % 2].data(), counts[1 - i % 2].data());
  ws.check(stream());
  EXPECT_EQ(counts[launches % 2].read(stream()), std::vector<int>(blocks, launches));
}

// The slow launch is still entering when the urgent one's blocks come. `launch` would have ordered them.
TEST(State, TwoStreamsOnOneWorkspaceAreReported) {
  test::on_each_schedule(
      [] {
        const ib::workspace ws{ib::layout{}, stream(), test::with_limit(test::milliseconds{1000})};
        ws.check(stream());
        const example::stream slow;
        const example::stream urgent{example::stream::urgent};
        const example::captured first{
            slow, [&] { ib::launch(test::enter_and_pause, {scaled(200'000, 2), 32}, slow, ws.ref(), 2000U); }};
        const example::captured second{urgent,
                                       [&] { ib::launch(test::enter_and_pause, {2, 32}, urgent, ws.ref(), 2000U); }};
        first();
        second();
        example::must(cudaDeviceSynchronize());
        EXPECT_EQ(test::report_of(ws).causes.at(0).kind, ib::fault_kind::overlap);
      },
      5, 4);
}

#if !defined(INTERBLOCK_SIMULATOR)
__global__ void note_sm(unsigned* sms) {
  test::pause_for(50);
  sms[blockIdx.x] = ib::detail::platform::sm_id();
}

TEST(NoGpu, IsNamed) {
  if (int devices = 0; cudaGetDeviceCount(&devices) == cudaSuccess) GTEST_SKIP() << "there is a GPU";
  EXPECT_TRUE(
      refuses(errc::no_device, {"no usable GPU", "interblock::sim"}, [] { ib::workspace{ib::layout{}, nullptr}; }));
  EXPECT_TRUE(refuses(errc::no_device, {"no usable GPU"}, [] { ib::dataflow<int>{ib::graph{}, nullptr}; }));
  EXPECT_TRUE(refuses(errc::no_device, {"no usable GPU"}, [] { ib::launch(do_nothing, {1, 1}, nullptr); }));
}

TEST(GreenContext, ConfinesTheTestsToItsSms) {
  const char* wanted = std::getenv("INTERBLOCK_TEST_SMS");
  if (wanted == nullptr) GTEST_SKIP() << "INTERBLOCK_TEST_SMS is not set";
  const ib::buffer<unsigned> sms(10'000, stream());
  ib::launch(note_sm, {sms.size(), 1}, stream(), sms.data());
  const std::vector<unsigned> used = sms.read(stream());
  EXPECT_EQ(std::set<unsigned>(used.begin(), used.end()).size(), std::stoul(wanted));
}
#endif

}  // namespace
