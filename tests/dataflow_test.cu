// Dataflows in use: replay, shared memory, results, and bad input.
#include "support/graphs.hpp"
#include "support/testing.cuh"

namespace {

using ib::errc;
using test::refuses;
using test::scaled;
using test::stream;

using sum_flow = ib::dataflow<int, ib::message_only>;

/// A task without inputs gives its id plus `*r`, and any other the sum of its inputs.
__global__ void add_up(sum_flow::ref_type flow, const int* r, int* total) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) {
      int sum = task.inputs().empty() ? task.id() + *r : 0;
      for (const int input : task.inputs()) sum += input;
      task.output() = sum;
      if (task.kind() == 1) total[*r] = sum;
    }
    task.finish(block);
  }
}

__global__ void increment(int* r) { ++*r; }

ib::graph star_of(int leaves) {
  ib::graph star;
  std::vector<ib::task_id> all(leaves);
  for (ib::task_id& leaf : all) leaf = star.add();
  star.add(all, {1});
  return star;
}

TEST(Dataflow, ReplaysInAGraphMixedWithDirectLaunches) {
  test::on_each_schedule([] {
    constexpr int rounds = scaled(15'000, 12);
    const sum_flow flow{test::strand_per_node(star_of(8)), stream()};
    const ib::buffer<int> r(1, stream());
    const ib::buffer<int> totals(rounds, stream());
    const auto round = [&] {
      flow.launch(add_up, 32, stream(), r.data(), totals.data());
      ib::launch(increment, {1, 1}, stream(), r.data());
    };
    const example::captured replay{stream(), round};
    for (int i = 0; i < rounds; ++i) i % 3 == 0 ? round() : replay();
    flow.check(stream());
    const std::vector<int> seen = totals.read(stream());
    for (int i = 0; i < rounds; ++i) ASSERT_EQ(seen[i], 28 + 8 * i);
  });
}

/// Each launch reads what the one before it wrote at its very end.
__global__ void count_launches(ib::dataflow_ref<void> flow, int* count) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) *count = *count + 1;
    task.finish(block);
  }
}

TEST(Dataflow, LaunchesBackToBackStayInOrder) {
  constexpr int launches = scaled(1000, 5);
  const ib::dataflow<void> flow{test::strand_per_node(test::chain_of(10)), stream()};
  const int count = test::computed<int>([&](int* out) {
    const auto all = [&] {
      for (int i = 0; i < launches; ++i) flow.launch(count_launches, 32, stream(), out);
    };
    all();
    example::captured{stream(), all}();
    flow.check(stream());
  });
  EXPECT_EQ(count, 2 * 10 * launches);
}

TEST(Dataflow, TakesAnyFanIn) {
  constexpr int leaves = scaled(50'000, 1000);
  const sum_flow flow{star_of(leaves), stream()};
  const ib::buffer<int> zero(1, stream());
  const ib::buffer<int> total(1, stream());
  flow.launch(add_up, 32, stream(), zero.data(), total.data());
  EXPECT_EQ(flow.result(leaves, stream()), leaves / 2 * (leaves - 1));
}

#if !defined(INTERBLOCK_SIMULATOR)
TEST(Dataflow, RunsUnderChevrons) {
  const sum_flow flow{test::tree_of(1024), stream()};
  const ib::buffer<int> zero(1, stream());
  add_up<<<dim3{3, 2}, 64, flow.shared_bytes(), stream()>>>(flow.ref(), zero.data(), nullptr);
  EXPECT_EQ(flow.result(2046, stream()), 512 * 1023);
}
#endif

/// A task's message is its depth in the tree. It goes through both ends of the kernel's own shared memory.
__global__ void use_shared_memory(ib::dataflow_ref<int> flow, int words, int* runs) {
  auto block = ib::enter(flow.workspace());
  int* mine = ib::dynamic_shared<int>();
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0)
      mine[0] = mine[words - 1] = task.inputs().empty() ? 0 : task.inputs()[0] + task.inputs()[1];
    block.sync();
    if (block.thread_rank() == 1) {
      task.output() = (mine[0] + mine[words - 1]) / 2 + 1;
      ++runs[task.id()];
    }
    task.finish(block);
  }
}

TEST(Dataflow, FinishesOnAnyGridWhenFewBlocksFit) {
  test::on_each_schedule(
      [] {
        constexpr int leaves = scaled(5000, 20);
        const int bytes =
            std::min(200 * 1024, ib::detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - 8192);
        const int fit = ib::detail::device_attribute(cudaDevAttrMultiProcessorCount);
        const ib::dataflow<int> flow{test::strand_per_node(test::tree_of(leaves)), stream()};
        for (const int blocks : {1, (fit + 1) / 2, fit, 2 * fit, 0}) {
          const ib::buffer<int> runs(2 * leaves - 1, stream());
          if (blocks == 0) {
            flow.launch(use_shared_memory, {32, static_cast<std::size_t>(bytes)}, stream(), bytes / 4, runs.data());
          } else {
            ib::launch(use_shared_memory, {blocks, 32, flow.shared_bytes(bytes)}, stream(), flow.ref(), bytes / 4,
                       runs.data());
          }
          EXPECT_EQ(flow.result(2 * leaves - 2, stream()), 2 * leaves - 1);
          EXPECT_EQ(runs.read(stream()), std::vector<int>(runs.size(), 1));
        }
      },
      1);
}

/// Reads a sector before the wait, so that L1 has it, and the word in it that the previous task wrote afterwards.
__global__ void read_again(ib::dataflow_ref<void> flow, int2* slots, int round, int* stale) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    const int early = slots[task.id()].y;
    task.wait(block);
    if (task.id() != 0 && slots[task.id()].x + early != round) atomicAdd(stale, 1);
    if (block.thread_rank() == block.size() - 1) slots[task.id() + 1].x = round;
    task.finish(block);
  }
}

TEST(Dataflow, AWaitMakesCachedDataFresh) {
  test::on_each_schedule([] {
    constexpr int tasks = scaled(1000, 10);
    ib::graph chain;
    for (int i = 0; i < tasks; ++i) i == 0 ? chain.add() : chain.add({i % 2 == 0 ? i - 1 : chain.join({i - 1})});
    const ib::dataflow<void> flow{test::strand_per_node(chain), stream()};
    const ib::buffer<int2> slots(tasks + 1, stream());
    const int stale = test::computed<int>([&](int* count) {
      for (int round = 1; round <= scaled(100, 2); ++round)
        flow.launch(read_again, 64, stream(), slots.data(), round, count);
      flow.check(stream());
    });
    EXPECT_EQ(stale, 0);
  });
}

TEST(Dataflow, SaysWhyItHasNoResult) {
  sum_flow flow{test::tree_of(2), stream()};
  const auto result = [&](int task) { return [&flow, task] { (void)flow.result(task, stream()); }; };
  EXPECT_TRUE(refuses(errc::invalid_argument, {"task 2", "not launched"}, result(2)));
  const ib::buffer<int> zero(1, stream());
  flow.launch(add_up, 1, stream(), zero.data(), nullptr);
  EXPECT_TRUE(refuses(errc::invalid_argument, {"task 0", "keep"}, result(0)));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"task 3", "no such task"}, result(3)));
  EXPECT_EQ(flow.result(2, stream()), 1);
  flow.reset(stream());
  EXPECT_TRUE(refuses(errc::invalid_argument, {"not launched"}, result(2)));
}

template <int Bytes>
struct blob {
  char at[Bytes];
};

TEST(Dataflow, RefusesWhatTheDeviceCannotRunAndStaysUsable) {
  const ib::graph tree = test::tree_of(2);
  EXPECT_TRUE(
      refuses(errc::too_large, {"messages of 300000 bytes"}, [&] { ib::dataflow<blob<300'000>>{tree, stream()}; }));

  ib::graph wide = test::chain_of(1);
  for (int i = 0; i < 10; ++i) wide.add(std::vector<ib::task_id>(1'000'000, 0));
  EXPECT_TRUE(refuses(errc::out_of_memory, {"bytes of device memory"},
                      [&] { ib::dataflow<blob<30'000>>{test::strand_per_node(wide), stream()}; }));

  ib::graph joined = tree;
  joined.add({joined.join({2})});
  EXPECT_TRUE(refuses(errc::invalid_argument, {"join", "message_only"}, [&] { sum_flow{joined, stream()}; }));

  sum_flow first{tree, stream()};
  const sum_flow flow = std::move(first);
  const ib::buffer<int> zero(1, stream());
  const auto with = [&](ib::block_config block) {
    return [=, &flow, &zero] { flow.launch(add_up, block, stream(), zero.data(), nullptr); };
  };
  EXPECT_TRUE(refuses(errc::too_large, {"2048 threads"}, with(2048)));
  EXPECT_TRUE(refuses(errc::too_large, {"shared memory"}, with({32, 1 << 20})));
  with(32)();
  EXPECT_EQ(flow.result(2, stream()), 1);
}

TEST(Dataflow, MemoryGrowsWithWhatCrossesStrands) {
  constexpr std::size_t tasks = 10'000;
  const ib::graph chain = test::chain_of(tasks);
  EXPECT_LT((ib::dataflow<blob<1024>>{chain, stream()}.device_bytes()), 64 * tasks);
  EXPECT_GT((ib::dataflow<blob<1024>>{test::strand_per_node(chain), stream()}.device_bytes()), 2048 * tasks);
}

}  // namespace
