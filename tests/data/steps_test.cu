// Graphs with arrays that run step after step: large shapes, earlier values, traces, and what goes wrong.
#if defined(INTERBLOCK_TRACE)
#include <nlohmann/json.hpp>
#endif

#include "step_sums.cuh"

namespace data_steps {
namespace {

// The first stage reads the second of the step before, so the joins that stand for writers and readers cross the steps.
// Slices of 513 are too large to be staged.
TEST(DeclaredSteps, RunStagesThatReadAllOfTheStageBefore) {
  constexpr int width = scaled(40, 9);
  test::on_each_schedule(
      [] {
        sums stages{2 * width, 3};
        for (int i = 0; i < 2 * width; ++i) stages.add({{i < width ? width : 0, width, 0}}, i);
        stages.expect_serial_result(scaled(100, 5));
      },
      1);
  test::on_each_schedule(
      [] {
        sums in_place{width + 1, 513};  // its readers of the last piece are in two steps
        for (int i = 0; i < width; ++i) {
          in_place.add({{width, 1, 0}}, i);
          if (i == 4) in_place.add({{0, 1, 2}}, width);
        }
        in_place.expect_serial_result(scaled(100, 4));
      },
      1, 8);
}

TEST(DeclaredSteps, RunMoreTasksThanABlockHoldsInstructionsFor) {
  test::on_each_schedule(
      [] {
        constexpr int count = 130;
        sums ring{count, 1};
        for (int i = 0; i < count; ++i) ring.add({{(i + 1) % count, 1, 1}}, i);
        std::vector<sums::read> scattered;
        for (int i = 0; i < 64; i += 2) scattered.push_back({i, 1, 0});
        ring.add(scattered, count - 1);
        ring.expect_serial_result(4, 2);
      },
      1, 8);
}

TEST(DeclaredSteps, ReachBackByTheLongestDelay) {
  test::on_each_schedule(
      [] {
        sums late{2, 1};
        late.add({{1, 1, 255}}, 0);
        late.add({{0, 1, 0}}, 1);
        late.expect_serial_result(scaled(2000, 262));
      },
      1, 8);
}

TEST(DeclaredSteps, KeepNoMoreCopiesOfAnArrayThanItsOwnDelayNeeds) {
  sums large{2, 50'000};
  large.add({{1, 1, 1}}, 0);
  large.graph.add_edge(0, 0, ib::delay{200});
  ib::dataflow_options options;
  options.ring_bytes = 0;
  EXPECT_LT(ib::streaming_dataflow(large.graph, stream(), options).device_bytes(), 4 * sizeof(unsigned) * 100'000);
}

TEST(DeclaredSteps, LeaveWhatASkippedTaskWouldWrite) {
  for (const int slice : {2, 513}) {
    test::on_each_schedule(
        [&] {
          sums pair{2, slice};
          pair.add({{1, 1, 0}}, 0, job::cancels);
          pair.add({{0, 1, 0}, {1, 1, 1}}, 1);
          const ib::streaming_dataflow<> flow{pair.graph, stream()};
          const ib::buffer<unsigned> memory = pair.ones();
          flow.launch(add_up, 2, 9, stream(), pair.values.bind(memory));
          EXPECT_EQ(flow.cancelled(stream()).value().step, 3);
          EXPECT_EQ(memory.read(stream()).back(), pair.serial_result(3).back());
        },
        1, 8);
  }
}

/// Adds an earlier value of the tile, and checks that each of its rows starts at a multiple of 16 bytes.
__global__ void add_earlier(ib::streaming_ref<> flow, ib::matrix<unsigned> m) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    const auto earlier = task.reads(m);
    const auto tile = task.updates(m);
    for (int row = block.thread_rank(); row < tile.rows(); row += block.size()) {
      const bool is_aligned = reinterpret_cast<std::uintptr_t>(&earlier(row, 0)) % sizeof(uint4) == 0;
      for (int column = 0; column < tile.columns(); ++column)
        tile(row, column) += is_aligned ? earlier(row, column) : 1000;
    }
    task.finish(block);
  }
}

TEST(DeclaredSteps, KeepEarlierTilesAsWellAlignedAsTheMatrix) {
  test::on_each_schedule(
      [] {
        constexpr int lead = 28;
        ib::graph graph;
        const auto m = graph.matrix<unsigned>(5, 7, 3, 4, "m");
        for (int i = 0; i < 3; ++i) graph.add(ib::reads(ib::delay{2}, m(i / 2, i % 2)), ib::updates(m(i / 2, i % 2)));
        const ib::streaming_dataflow<> flow{graph, stream()};
        const ib::buffer<unsigned> memory{std::vector<unsigned>(5 * lead, 1), stream()};
        flow.launch(add_earlier, 2, 10, stream(), m.bind(memory, ib::row_major{lead}));
        flow.check(stream());
        std::vector<unsigned> expected(5 * lead, 1);
        for (int i = 0; i < 5 * lead; ++i)
          expected[i] = i % lead < (i / lead < 3 ? 7 : 4) ? 144 : 1;  // a Fibonacci number
        EXPECT_EQ(memory.read(stream()), expected);
      },
      1);
}

TEST(DeclaredSteps, NameTheTaskAndTheStepThatAWaitMisses) {
  test::on_each_schedule(
      [] {
        sums chain{3, 1};
        chain.add({{0, 1, 1}}, 0, job::hangs);
        for (int i = 1; i < 3; ++i) chain.add({{i - 1, 1, 0}}, i);
        const ib::streaming_dataflow<> flow{chain.graph, stream(),
                                            test::with_deadline<ib::dataflow_options>(test::milliseconds{20})};
        const ib::buffer<unsigned> memory = chain.ones();
        flow.launch(add_up, 2, 6, stream(), chain.values.bind(memory));
        const ib::report found = test::report_of(flow);
        ASSERT_EQ(found.causes.size(), 1U) << found.text();
        EXPECT_TRUE(mentions(found.text(), {"task 1", "waits in step 3 for an operand", "task 0 on rank 0"}));
      },
      1, 8);
}

TEST(DeclaredSteps, NameAJoinsMembersInEarlierSteps) {
  test::on_each_schedule(
      [] {
        sums three{3, 1};
        for (int i = 0; i < 3; ++i) three.add({{i, 1, 1}}, i, i == 1 ? job::hangs : job::adds);
        const ib::task_id join = three.graph.join({0});
        three.graph.add_edge(1, join, ib::delay{1});
        three.graph.add_edge(join, 2);
        const ib::streaming_dataflow<> flow{three.graph, stream(),
                                            test::with_deadline<ib::dataflow_options>(test::milliseconds{20})};
        const ib::buffer<unsigned> memory = three.ones();
        flow.launch(add_up, 2, 6, stream(), three.values.bind(memory));
        EXPECT_TRUE(mentions(test::report_of(flow).text(), {"in step 4 for 1 of task 0, task 1 of an earlier step"}));
      },
      1, 8);
}

TEST(DeclaredSteps, RefuseWhatTheyCannotRun) {
  sums pair{2, 1};
  pair.add({{0, 1, 1}}, 1);
  const auto values = pair.values;
  constexpr auto invalid = ib::errc::invalid_argument;
  EXPECT_TRUE(refuses(invalid, {"task 0", "streaming_dataflow<>"}, [&] { ib::dataflow<>{pair.graph, stream()}; }));
  EXPECT_TRUE(
      refuses(ib::errc::too_large, {"256", "255"}, [&] { pair.graph.add(ib::reads(ib::delay{256}, values(0))); }));
  EXPECT_TRUE(refuses(invalid, {"-1"}, [&] { pair.graph.add(ib::reads(ib::delay{-1}, values(0))); }));

  const ib::streaming_dataflow<> flow{pair.graph, stream()};
  const ib::buffer<unsigned> memory = pair.ones();
  EXPECT_TRUE(refuses(invalid, {"0 steps"}, [&] { flow.launch(add_up, 1, 0, stream(), values.bind(memory)); }));
  EXPECT_TRUE(refuses(invalid, {"\"values\"", "not bound"}, [&] { flow.launch(add_up, 1, 1, stream(), values); }));
  EXPECT_TRUE(refuses(invalid, {"streaming_dataflow<>"}, [&] { ib::dataflow<>{flow.plan(), stream()}; }));

  pair.graph.add_edge(0, 0, ib::delay{256});
  EXPECT_TRUE(refuses(ib::errc::too_large, {"256", "255"}, [&] { ib::streaming_dataflow<>{pair.graph, stream()}; }));
}

// The launch is cooperative only if the handle is an argument of its own.
struct hidden_handle {
  ib::streaming_ref<> flow;
};

__global__ void finish_each(hidden_handle given) {
  auto block = ib::enter(given.flow);
  for (auto task : given.flow.tasks(block)) task.wait(block), task.finish(block);
}

TEST(DeclaredSteps, FailWithoutThePromiseOfResidency) {
  sums one{1, 1};
  one.add({{0, 1, 1}}, 0);
  const ib::streaming_dataflow<> flow{one.graph, stream(),
                                      test::with_limit<ib::dataflow_options>(test::milliseconds{1000})};
  const ib::buffer<unsigned> memory = one.ones();
  ib::launch(finish_each, {1, 1, flow.shared_bytes()}, stream(), hidden_handle{flow.ref(2, one.values.bind(memory))});
  const ib::report found = test::report_of(flow);
  EXPECT_EQ(found.causes.at(0).kind, ib::fault_kind::not_resident);
  EXPECT_TRUE(mentions(found.text(), {"ref(steps, ..., assume_resident)"}));
}

TEST(DeclaredSteps, RunAGraphWithoutTasks) {
  const sums none{1, 1};
  none.expect_serial_result(3);
}

#if defined(INTERBLOCK_TRACE)
TEST(DeclaredSteps, TraceTheLastEight) {
  sums pair{2, 1};
  for (int i = 0; i < 2; ++i) pair.add({{1 - i, 1, 1}}, i);
  const ib::streaming_dataflow<> flow{pair.graph, stream()};
  const ib::buffer<unsigned> memory = pair.ones();
  for (const int steps : {11, 2}) {
    flow.launch(add_up, 1, steps, stream(), pair.values.bind(memory));
    const auto trace = nlohmann::json::parse(ib::to_trace(flow, stream()));
    std::multiset<int> seen, expected;
    for (const auto& event : trace.at("traceEvents")) {
      if (event.at("name") == "task 1") seen.insert(event.at("args").at("step").get<int>());
    }
    for (int step = std::max(steps - 8, 0); step < steps; ++step) expected.insert(step);
    EXPECT_EQ(seen, expected);
  }
}
#endif

}  // namespace
}  // namespace data_steps
