// Launches of graphs whose tasks declare their data: large shapes, cancelling, and what goes wrong.
#include "../support/clusters.cuh"

namespace data_launches {
namespace {

using test::mentions;
using test::refuses;
using test::scaled;
using test::stream;

enum class job : std::uint8_t { adds, cancels, hangs, asks_for_more, cancels_late };

/// Sets each element that the task writes to 1 more than the sum of all that it reads.
__global__ void add_up(ib::dataflow_ref<> flow, ib::array<unsigned> values, int* runs) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (task.kind<job>() == job::hangs) test::pause_for(200'000);
    if (task.kind<job>() == job::cancels) task.cancel(static_cast<int>(task.word()));
    unsigned sum = 1;
    for (int i = 0; i < task.count_reads(values) + (task.kind<job>() == job::asks_for_more ? 1 : 0); ++i) {
      for (const unsigned value : task.reads(values, i)) sum += value;
    }
    for (int i = 0; task.kind<job>() != job::cancels && i < task.count_writes(values); ++i) {
      const auto out = task.writes(values, i);
      for (int k = block.thread_rank(); k < out.size(); k += block.size()) out[k] = sum;
    }
    if (block.thread_rank() == 0) atomicAdd(runs + task.id(), 1);
    task.finish(block);
    if (task.kind<job>() == job::cancels_late) task.cancel();
  }
}

/// A graph of `add_up` on one array, with its memory.
struct sums {
  sums(int pieces, int slice)
      : values(graph.vector<unsigned>(pieces * slice, slice, "values")), memory(pieces * slice, stream()) {}

  ib::dataflow<>& launch(const ib::plan_options& how = {}, const ib::dataflow_options& options = {}) {
    runs = ib::buffer<int>(graph.size(), stream());
    flow.emplace(ib::plan{graph, how}, stream(), options);
    flow->launch(add_up, threads, stream(), values.bind(memory), runs.data());
    return *flow;
  }

  std::vector<unsigned> result() {
    flow->check(stream());
    return memory.read(stream());
  }

  ib::graph graph;
  ib::array<unsigned> values;
  ib::buffer<unsigned> memory;
  ib::buffer<int> runs;
  std::optional<ib::dataflow<>> flow;
  int threads = scaled(64, 3);
};

constexpr ib::plan_options in_place{4224, true, 1, 0};
constexpr ib::plan_options in_clusters{4224, true, 4};

TEST(DeclaredLaunch, RunsStagesThatReadAllOfTheStageBefore) {
  constexpr int width = scaled(128, 12);
  constexpr int slice = scaled(32, 10);
  for (const ib::plan_options& how : {ib::plan_options{}, in_place}) {
    test::on_each_schedule(
        [&] {
          sums stages{2 * width, slice};
          unsigned expected = 0;
          for (int stage = 0; stage < 5; ++stage, expected = expected * width * slice + 1) {
            for (int i = 0; i < width; ++i)
              stages.graph.add(ib::reads(stages.values.range(stage % 2 * width, width)),
                               ib::writes(stages.values((stage + 1) % 2 * width + i)));
          }
          stages.launch(how);
          EXPECT_EQ(stages.result().back(), expected);
        },
        1);
  }
}

/// A task's input has one move, or one for each warp, or two, or more.
TEST(DeclaredLaunch, ReceivesAnyNumberOfMovesOnWholeWarps) {
  for (const int slice : {2, 64, 66, 128, 130}) {
    test::on_each_schedule(
        [&] {
          sums merge{3, slice};
          merge.threads = 64;
          merge.graph.add(ib::writes(merge.values(0)));
          merge.graph.add(ib::writes(merge.values(1)));
          merge.graph.add(ib::reads(merge.values.range(0, 2)), ib::writes(merge.values(2)));
          merge.graph.add(ib::reads(merge.values.range(0, 2)), ib::writes(merge.values(2)));
          merge.launch({4224, true, 1});
          EXPECT_EQ(merge.result().back(), 2 * slice + 1);
        },
        1, 4);
  }
}

/// In a cluster such a task may wait for a higher rank, so the plan must not run that way without clusters.
TEST(DeclaredLaunch, MergesATreeOnIdleBlocksOnlyInClusters) {
  constexpr int leaves = scaled(256, 16);
  for (const ib::clustering clusters : {ib::clustering::automatic, ib::clustering::none}) {
    test::on_each_schedule(
        [&] {
          sums tree{2 * leaves, 2};
          unsigned expected = 1;
          for (int node = 2 * leaves - 1; node != 0; --node) {
            node >= leaves ? tree.graph.add(ib::writes(tree.values(node)))
                           : tree.graph.add(ib::reads(tree.values.range(2 * node, 2)), ib::writes(tree.values(node)));
          }
          for (int width = leaves; width != 1; width /= 2) expected = 4 * expected + 1;
          ib::dataflow_options options;
          options.clusters = clusters;
          EXPECT_TRUE(ib::detail::access::view(tree.launch({4224, true, 8}, options).plan())->paths->needs_clusters);
          EXPECT_EQ(tree.result()[2], expected);
          EXPECT_EQ(tree.runs.read(stream()), std::vector<int>(tree.runs.size(), 1));
        },
        3);
  }
}

/// Keeps its SM until the graph's last task has run.
__global__ void occupy(const int* last_run) {
  while (threadIdx.x == 0 && ib::detail::platform::load_relaxed(reinterpret_cast<const unsigned*>(last_run)) == 0)
    __nanosleep(1000);
  __syncthreads();
}

TEST(DeclaredLaunch, RunsLanesWhereTheyAllStartAndOtherwiseTheList) {
  constexpr int width = scaled(100, 6);
  constexpr int stages = 12;
  for (const bool is_busy : {false, true}) {
    test::on_each_schedule(
        [&] {
          sums lanes{2 * width, 2};
          unsigned expected = 0;
          for (int stage = 0; stage < stages; ++stage, expected = expected * width * 2 + 1) {
            for (int i = 0; i < width; ++i)
              lanes.graph.add(ib::reads(lanes.values.range(stage % 2 * width, width)),
                              ib::writes(lanes.values((stage + 1) % 2 * width + i)));
          }
          const ib::dataflow<> flow{ib::plan{lanes.graph}, stream()};
          ASSERT_TRUE(ib::detail::access::view(flow.plan())->paths->are_lanes);
          const ib::buffer<int> runs(lanes.graph.size(), stream());
          const std::size_t most_shared = example::most_shared_bytes() - 4096;
          const int sms = ib::resident_blocks(occupy, 1, most_shared, stream());
          const auto launch = [&] {
            flow.launch(add_up, {2, most_shared - flow.shared_bytes() - 2048}, stream(),
                        lanes.values.bind(lanes.memory), runs.data());
          };
          launch();  // loads the kernel, which could not happen beside the other
          flow.check(stream());
          example::must(cudaMemsetAsync(runs.data(), 0, runs.size() * sizeof(int), stream()));
          example::must(cudaMemsetAsync(lanes.memory.data(), 0, lanes.memory.size() * sizeof(unsigned), stream()));
          example::must(cudaStreamSynchronize(stream()));
          const example::stream other;
          if (is_busy && std::getenv("INTERBLOCK_TEST_SMS") == nullptr) {
            ib::launch(occupy, {sms - 1, 1, most_shared}, other, runs.data() + runs.size() - 1);
            (void)cudaStreamQuery(other);
          }
          launch();
          flow.check(stream());
          example::must(cudaStreamSynchronize(other));
          EXPECT_EQ(lanes.memory.read(stream()).front(), expected);
          EXPECT_EQ(runs.read(stream()), std::vector<int>(runs.size(), 1));
        },
        4, 8);
  }
}

TEST(DeclaredLaunch, OrdersATaskAfterAndBeforeVeryManyOthers) {
  constexpr int many = 70;
  test::on_each_schedule(
      [] {
        sums fan{many + 1, 1};
        std::vector<ib::task_id> writers(many);
        for (int i = 0; i < many; ++i) writers[i] = fan.graph.add(ib::writes(fan.values(i)));
        const ib::task_id middle =
            fan.graph.add(ib::after(writers), ib::reads(fan.values.range(0, many)), ib::writes(fan.values(many)));
        for (int i = 0; i < many; ++i)
          fan.graph.add(ib::after(fan.graph.join({middle})), ib::reads(fan.values(many)), ib::writes(fan.values(i)));
        fan.launch(in_place);
        EXPECT_EQ(fan.result().front(), many + 2U);
      },
      1);
}

TEST(DeclaredLaunch, LeavesAScratchArrayAlone) {
  test::on_each_schedule(
      [] {
        sums chain{1, 2};
        chain.graph.mark_scratch(chain.values);
        chain.graph.add(ib::writes(chain.values(0)));
        chain.launch();
        EXPECT_EQ(chain.result(), (std::vector<unsigned>{0, 0}));
      },
      1);
}

TEST(DeclaredLaunch, RunsAGraphWithNoTask) {
  test::on_each_schedule(
      [] {
        sums none{1, 1};
        EXPECT_FALSE(none.launch().cancelled(stream()));
      },
      1);
}

TEST(DeclaredLaunch, StartsNoTaskThatDependsOnOneThatCancelled) {
  for (const ib::plan_options& how : {ib::plan_options{1}, in_place}) {
    test::on_each_schedule(
        [&] {
          sums wide{24, 2};
          for (int i = 0; i < 3; ++i) wide.graph.add(ib::writes(wide.values(i)));
          wide.graph.add(job::cancels, ib::may_cancel, ib::word(-77), ib::reads(wide.values(0)),
                         ib::writes(wide.values(3)));
          for (int i = 4; i < 24; ++i)
            wide.graph.add(ib::reads(wide.values(std::max(3, i - 5))), ib::writes(wide.values(i)));
          wide.runs = ib::buffer<int>(24, stream());
          const ib::dataflow<> flow{ib::plan{wide.graph, how}, stream()};
          ib::launch(add_up, {8, 2, flow.shared_bytes()}, stream(), flow.ref(wide.values.bind(wide.memory)),
                     wide.values, wide.runs.data());
          const std::optional<ib::cancellation> found = flow.cancelled(stream());
          ASSERT_TRUE(found);
          EXPECT_EQ(std::pair(found->task, found->value), std::pair(3, -77));
          std::vector<int> once(24);
          std::fill_n(once.begin(), 4, 1);
          EXPECT_EQ(wide.runs.read(stream()), once);
        },
        10);
  }
}

TEST(DeclaredLaunch, NamesTheTaskThatOthersWaitForInVain) {
  for (const ib::plan_options& how : {ib::plan_options{}, in_place, in_clusters}) {
    test::on_each_schedule(
        [&] {
          sums star{9, 2};
          star.graph.add(job::hangs, ib::writes(star.values(0)));
          for (int i = 1; i < 4; ++i) star.graph.add(ib::reads(star.values(0)), ib::writes(star.values(i)));
          const ib::report found =
              test::report_of(star.launch(how, test::with_deadline<ib::dataflow_options>(test::milliseconds{20})));
          EXPECT_EQ(found.causes.front().expected_task, 0);
          EXPECT_TRUE(mentions(found.text(), {"expected from task 0"}));
        },
        1, 8);
  }
}

TEST(DeclaredLaunch, OutlivesItsDataflow) {
  test::on_each_schedule([] {
    sums pair{2, 1};
    pair.graph.add(ib::writes(pair.values(0)));
    pair.graph.add(ib::reads(pair.values(0)), ib::writes(pair.values(1)));
    pair.runs = ib::buffer<int>(2, stream());
    ib::dataflow<>{pair.graph, stream()}.launch(add_up, 2, stream(), pair.values.bind(pair.memory), pair.runs.data());
    EXPECT_EQ(pair.memory.read(stream()), (std::vector<unsigned>{1, 2}));
  });
}

TEST(DeclaredLaunch, ReportsWhatATaskHasNotDeclared) {
  const auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{50});
  test::on_each_schedule(
      [&] {
        sums more{2, 1};
        more.graph.add(job::asks_for_more, ib::reads(more.values(0)), ib::writes(more.values(1)));
        EXPECT_TRUE(mentions(test::report_of(more.launch({}, options)).text(),
                             {"task 0", "operand 1 of those that it reads in \"values\"", "declared 1"}));

        sums cancel{1, 1};
        cancel.graph.add(job::cancels, ib::writes(cancel.values(0)));
        EXPECT_TRUE(mentions(test::report_of(cancel.launch({}, options)).text(), {"task 0", "may_cancel"}));

        sums late{1, 1};
        late.graph.add(job::cancels_late, ib::may_cancel, ib::writes(late.values(0)));
        EXPECT_TRUE(mentions(test::report_of(late.launch({}, options)).text(), {"task 0", "after finish"}));

        sums plain{1, 1};
        plain.graph.add(ib::writes(plain.values(0)));
        const ib::dataflow<> right{plain.graph, stream(), options};
        ib::launch(add_up, {1, 1, right.shared_bytes()}, stream(), right.ref(plain.values.bind(plain.memory)),
                   more.values, more.runs.data());
        EXPECT_EQ(test::report_of(right).causes.front().kind, ib::fault_kind::foreign_workspace);
      },
      1);
}

/// Asks for nothing but the number of a task's operands, before or after its wait.
__global__ void count_only(ib::dataflow_ref<> flow, ib::array<unsigned> values, bool before_wait, int* count) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const int early = before_wait ? task.count_writes(values) : 0;
    task.wait(block);
    *count = before_wait ? early : task.count_writes(values);
    task.finish(block);
  }
}

TEST(DeclaredLaunch, CountsNoOperandsInAnotherGraphsArray) {
  for (const bool before_wait : {false, true}) {
    const sums other{2, 1};
    sums own{1, 1};
    own.graph.add(ib::writes(own.values(0)));
    const ib::dataflow<> flow{own.graph, stream(), test::with_limit<ib::dataflow_options>(test::milliseconds{50})};
    ib::buffer<int> count(1, stream());
    ib::launch(count_only, {1, 1, flow.shared_bytes()}, stream(), flow.ref(own.values.bind(own.memory)), other.values,
               before_wait, count.data());
    EXPECT_EQ(test::report_of(flow).causes.front().kind, ib::fault_kind::foreign_workspace);
    EXPECT_EQ(count.read(stream()).front(), 0);
  }
}

TEST(DeclaredLaunch, RefusesMemoryThatTheGpuCannotReach) {
  if (example::device_attribute(cudaDevAttrPageableMemoryAccess) != 0) GTEST_SKIP() << "this GPU reaches all memory";
  sums large{64, 64};
  const ib::dataflow<> flow{large.graph, stream()};
  std::vector<unsigned> on_host(large.memory.size());
  EXPECT_TRUE(refuses(ib::errc::invalid_argument, {"\"values\"", "cannot reach"},
                      [&] { flow.launch(add_up, 1, stream(), large.values.bind(on_host), nullptr); }));
}

TEST(DeclaredLaunch, LeavesTheKernelMostOfTheSharedMemory) {
  sums chain{64, 512};
  for (int i = 0; i < 4; ++i) {  // each task has 20 KB of operands, and hands half of them on
    std::vector<ib::piece> out;
    for (int k = 5; k < 10; ++k) out.push_back(chain.values(5 * i + k));
    chain.graph.add(ib::reads(chain.values.range(5 * i, 5)), ib::updates(out));
  }
  EXPECT_GT(ib::dataflow<>(ib::plan{chain.graph}, stream()).shared_bytes(), 29U << 10);
  const ib::dataflow<> flow{chain.graph, stream()};
  EXPECT_LE(flow.shared_bytes(), 29U << 10);
  EXPECT_TRUE(refuses(ib::errc::too_large, {"operand_bytes"}, [&] {
    flow.launch(add_up, {1, example::most_shared_bytes()}, stream(), chain.values.bind(chain.memory), nullptr);
  }));
}

TEST(DeclaredLaunch, RefusesBadBindings) {
  constexpr auto invalid = ib::errc::invalid_argument;
  ib::graph graph;
  const auto x = graph.vector<float>(8, 4, "x");
  const auto m = graph.matrix<float>(4, 3, 2, 2, "M");
  const auto n = graph.matrix<float>(2, 3, 2, 2, "N");
  graph.add(ib::reads(x.all(), n.all()), ib::updates(m(1, 1)));
  const ib::dataflow flow{graph, stream()};
  const ib::buffer<float> memory(64, stream());
  const ib::buffer<float> small(7, stream());
  float* at = memory.data();
  const auto refused = [&](std::initializer_list<std::string> parts, const auto&... bindings) {
    return refuses(invalid, parts, [&] { (void)flow.ref(bindings...); });
  };
  const auto good_x = x.bind(at + 40);
  const auto good_m = m.bind(at, ib::column_major{6});
  const auto between = n.bind(at + 4, ib::column_major{6});
  EXPECT_NO_THROW((void)flow.ref(good_x, good_m, between));
  EXPECT_NO_THROW((void)flow.ref(good_x, good_m, n.bind(at + 40, ib::row_major{3})));  // neither is written
  EXPECT_TRUE(refused({"\"N\" is not bound"}, good_x, good_m));
  EXPECT_TRUE(refused({"\"M\" and \"N\" overlap"}, good_x, good_m, n.bind(at + 5, ib::column_major{6})));
  EXPECT_TRUE(refused({"\"x\" and \"M\" overlap"}, x.bind(at + 15), good_m, between));
  EXPECT_TRUE(refused({"\"x\"", "7 elements, but it has 8"}, x.bind(small), good_m, between));
  EXPECT_TRUE(refused({"\"N\"", "7 elements, but it has 8"}, good_x, good_m, n.bind(small, ib::column_major{3})));
  EXPECT_TRUE(refused({"\"x\"", "null"}, x.bind(static_cast<float*>(nullptr)), good_m, between));
  EXPECT_TRUE(refused({"\"x\"", "two different places"}, good_x, x.bind(at + 41), good_m, between));
  EXPECT_TRUE(refused({"\"M\"", "const"}, good_x, m.bind(static_cast<const float*>(at), ib::column_major{6}), between));
  EXPECT_TRUE(refused({"\"M\"", "leading dimension of 3", "from 4"}, good_x, m.bind(at, ib::column_major{3}), between));
  EXPECT_TRUE(refused({"another graph"}, ib::graph{}.vector<float>(9, 4, "x").bind(at), good_m, between));
  EXPECT_TRUE(refuses(invalid, {"dataflow<>"}, [&] { (void)ib::dataflow<void>{graph, stream()}; }));
  EXPECT_TRUE(refuses(invalid, {"dataflow<>"}, [&] { (void)ib::streaming_dataflow<void>{graph, stream()}; }));
}

}  // namespace
}  // namespace data_launches
