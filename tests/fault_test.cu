// Giving up, and what the report then says.
#include <cstdlib>
#include <thread>

#include "support/graphs.hpp"
#include "support/testing.cuh"

namespace {

using ib::fault_kind;
using test::mentions;
using test::milliseconds;
using test::report_of;
using test::stream;

constexpr milliseconds limit{100};

ib::dataflow_options flow_options() {
  auto options = test::with_deadline<ib::dataflow_options>(limit);
  options.name = "pipeline";
  return options;
}

enum class misdeed : std::uint8_t { none, is_slow, spins, returns, skips_finish, skips_wait };

struct script {
  misdeed what = misdeed::none;
  int task = -1;  // all, if negative
  unsigned microseconds = 0;
  int* released = nullptr;
};

__global__ void follow_script(ib::dataflow_ref<void> flow, script plot, int* ran) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    const misdeed what = plot.task < 0 || task.id() == plot.task ? plot.what : misdeed::none;
    if (what != misdeed::skips_wait) task.wait(block);
    if (what == misdeed::returns) return;
    if (what == misdeed::skips_finish) continue;
    if (block.thread_rank() == 0) {
      if (what == misdeed::is_slow) test::pause_for(plot.microseconds);
      while (what == misdeed::spins && *static_cast<volatile int*>(plot.released) == 0) __nanosleep(1000);
      ran[task.id()] = 1;
    }
    task.finish(block);
  }
}

struct scripted_flow {
  explicit scripted_flow(const ib::plan& plan, int tasks)
      : flow(plan, stream(), flow_options()), ran(tasks, stream()) {}

  void run(script plot) const { flow.launch(follow_script, 33, stream(), plot, ran.data()); }
  [[nodiscard]] long tasks_run() const {
    const std::vector<int> marks = ran.read(stream());
    return std::count(marks.begin(), marks.end(), 1);
  }

  ib::dataflow<void> flow;
  ib::buffer<int> ran;
};

TEST(GivingUp, NamesTheLateTaskRunsNothingAfterItAndRecovers) {
  test::on_each_schedule(
      [] {
        scripted_flow job{test::strand_per_node(test::chain_of(6)), 6};
        job.run({misdeed::is_slow, 2, 500'000});
        example::must(cudaStreamSynchronize(stream()));  // on a shared GPU, check may not wait for the late task
        const ib::report found = report_of(job.flow);
        ASSERT_EQ(found.causes.size(), 1U) << found.text();
        EXPECT_EQ(found.causes[0].object, "pipeline");
        EXPECT_EQ(found.causes[0].task, 3);
        EXPECT_EQ(found.causes[0].expected_task, 2);
        EXPECT_EQ(found.queued.size(), 2U);
        EXPECT_TRUE(mentions(found.text(), {"\"pipeline\": task 3", "expected from task 2", "2 more waits"}));
        EXPECT_EQ(job.tasks_run(), 3);

        EXPECT_TRUE(test::refuses(ib::errc::fault, {"expected from task 2"}, [&] { job.run({}); }));
        example::captured{stream(), [&] { job.run({}); }}();  // ends at `enter`
        EXPECT_EQ(report_of(job.flow).text(), found.text());
        EXPECT_EQ(job.tasks_run(), 3);

        job.flow.reset(stream());
        job.run({});
        job.flow.check(stream());
        EXPECT_EQ(job.tasks_run(), 6);
      },
      3, 8);
}

TEST(GivingUp, NamesTheMissingMemberOfAJoin) {
  test::on_each_schedule(
      [] {
        ib::graph graph;
        const ib::task_id join = graph.join({graph.add(), graph.add(), graph.add()});
        graph.add({join});
        const scripted_flow job{test::strand_per_node(graph), 4};
        job.run({misdeed::is_slow, 1, 500'000});
        const ib::fault cause = report_of(job.flow).causes.at(0);
        EXPECT_EQ(cause.element, join);
        EXPECT_EQ(cause.wanted, 3U);
        EXPECT_EQ(cause.seen, 2U);
        EXPECT_EQ(cause.expected_task, 1);
      },
      3, 2);
}

// In this plan one step receives for three tasks of the tree's upper levels.
TEST(GivingUp, NamesTheTaskThatReallyTakesTheMissingInput) {
  test::on_each_schedule(
      [] {
        const ib::graph tree = test::tree_of(16);
        for (int late = 16; late < 28; ++late) {
          const scripted_flow job{ib::plan{tree}, 31};
          const int parent = 16 + late / 2;
          if (job.flow.plan().strand_of(late) == job.flow.plan().strand_of(parent)) continue;
          job.run({misdeed::is_slow, late, 200'000});
          const ib::fault cause = report_of(job.flow).causes.at(0);
          EXPECT_EQ(cause.expected_task, late);
          EXPECT_EQ(cause.task, parent);
        }
      },
      1, 16);
}

TEST(GivingUp, AReportIsVoidOnceResetIsCalled) {
  scripted_flow failed{ib::plan{test::chain_of(1)}, 1};
  const scripted_flow slow{ib::plan{test::chain_of(1)}, 1};
  failed.run({misdeed::returns});
  report_of(failed.flow);
  slow.run({misdeed::is_slow, 0, 200'000});
  failed.flow.reset(stream());
  EXPECT_FALSE(failed.flow.poll());
  failed.flow.check(stream());
}

TEST(GivingUp, ReportsATaskThatNeverEnds) {
  const auto released = ib::detail::make_mapped<int>();
  const scripted_flow job{test::strand_per_node(test::chain_of(3)), 3};
  job.run({misdeed::spins, 1, 0, released.get()});
  while (!job.flow.poll() && cudaStreamQuery(stream()) == cudaErrorNotReady) std::this_thread::yield();
  EXPECT_TRUE(job.flow.poll());
  const ib::report found = report_of(job.flow);
  *static_cast<volatile int*>(released.get()) = 1;
  EXPECT_EQ(found.causes.at(0).expected_task, 1);
  EXPECT_TRUE(found.still_running || ib::detail::platform::simulated);  // the simulator may end it as a deadlock
  EXPECT_EQ(cudaStreamSynchronize(stream()), cudaSuccess);
}

TEST(GivingUp, ReportsATaskThatIsLeftEvenIfNobodyWaitsForIt) {
  for (const misdeed what : {misdeed::returns, misdeed::skips_finish, misdeed::skips_wait}) {
    const ib::graph chain = test::chain_of(4);
    for (const ib::plan& plan : {ib::plan{chain}, test::strand_per_node(chain)}) {
      const scripted_flow job{plan, 4};
      job.run({what, 2});
      const ib::report found = report_of(job.flow);
      ASSERT_EQ(found.causes.size(), 1U);
      EXPECT_EQ(found.causes[0].kind, fault_kind::unfinished_task);
      EXPECT_EQ(found.causes[0].task, 2);
    }
  }
}

TEST(GivingUp, ReportsALaunchWithoutTheFlowsSharedMemory) {
  const scripted_flow job{ib::plan{test::chain_of(4)}, 4};
  ib::launch(follow_script, {5, 32}, stream(), job.flow.ref(), script{}, job.ran.data());
  const ib::report found = report_of(job.flow);
  ASSERT_EQ(found.causes.size(), 1U);
  EXPECT_TRUE(
      mentions(found.text(), {std::to_string(job.flow.shared_bytes()) + " bytes", "has 0", "shared_bytes in <<<>>>"}));
}

/// Rank r takes from rank `sources[r]`, if that is not negative, and then fills its own cell.
__global__ void take_from(ib::workspace_ref ws, ib::cells<int> cells, const int* sources, unsigned microseconds,
                          int* passed) {
  auto block = ib::enter(ws);
  const int source = sources[block.rank()];
  const int value = source < 0 ? 0 : cells.get(block, source, ib::from_rank{source});
  if (block.thread_rank() == 0) {
    test::pause_for(microseconds);
    atomicAdd(passed, 1);
  }
  cells.put(block, block.rank(), value + 1);
}

struct cell_job {
  explicit cell_job(ib::workspace_options options = test::with_limit(limit)) : ws(layout, stream(), options) {}

  void run(const std::vector<int>& list, unsigned microseconds = 0) {
    sources = {list, stream()};
    ib::launch(take_from, {list.size(), 32}, stream(), ws.ref(), cells, sources.data(), microseconds, passed.data());
  }

  ib::layout layout;
  ib::cells<int> cells = layout.add<ib::cells<int>>(100, "baton");
  ib::workspace ws;
  ib::buffer<int> sources;
  ib::buffer<int> passed{1, stream()};
};

std::vector<int> each_from_the_one_before(int blocks) {
  std::vector<int> sources(blocks);
  std::iota(sources.begin(), sources.end(), -1);
  return sources;
}

TEST(Diagnosis, PutsTheCycleFirstAndSumsUpTheRest) {
  test::on_each_schedule(
      [] {
        std::vector<int> sources = each_from_the_one_before(64);
        sources[0] = sources[5] = 2;
        sources[2] = 5;
        cell_job job;
        job.run(sources);
        const ib::report found = report_of(job.ws);
        EXPECT_TRUE(found.cycle);
        ASSERT_EQ(found.causes.size(), 2U) << found.text();
        for (const ib::fault& cause : found.causes) {
          EXPECT_EQ(cause.object, "baton");
          EXPECT_EQ(cause.expected_rank, 7 - cause.rank);
          EXPECT_EQ(cause.element, 7U - cause.rank);
          EXPECT_NE(cause.wanted, 0U);
          EXPECT_EQ(cause.seen, 0U);
        }
        EXPECT_EQ(found.queued.size(), 62U);
        EXPECT_TRUE(
            mentions(found.text(), {"cycle", "rank 2 (block", "waits for element 5", "saw 0", "62 more waits"}));
        EXPECT_EQ(job.passed.read(stream()).front(), 0);

        job.ws.reset(stream());
        job.run(each_from_the_one_before(64));
        job.ws.check(stream());
        EXPECT_EQ(job.passed.read(stream()).front(), 64);
      },
      2, 64);
}

TEST(NoFalseReport, ForAChainOfCellsThatRunsForTwentyLimits) {
  test::on_each_schedule(
      [] {
        cell_job job;
        job.run(each_from_the_one_before(40), 50'000);
        job.ws.check(stream());
        EXPECT_EQ(job.passed.read(stream()).front(), 40);
      },
      1, 40);
}

__global__ void warp_waits_in_vain(ib::workspace_ref ws, ib::cells<int> cells, int* told) {
  auto block = ib::enter(ws);
  if (block.thread_rank() >= 32 && !cells.get(block.warp(), block.rank())) atomicAdd(told, 1);
  block.sync();
  atomicAdd(told, 1000);
}

TEST(GivingUp, ASmallerGroupIsToldAndItsBlockGoesOn) {
  const cell_job job;
  ib::launch(warp_waits_in_vain, {2, 64}, stream(), job.ws.ref(), job.cells, job.passed.data());
  const ib::report found = report_of(job.ws);
  ASSERT_EQ(found.causes.size(), 1U);
  EXPECT_EQ(found.causes[0].rank, 0);  // with no writer named, the lowest waiting rank
  EXPECT_GE(found.causes[0].thread, 32);
  EXPECT_EQ(job.passed.read(stream()).front(), 2 * (32 + 64'000));
}

TEST(Diagnosis, AWaitForTheOwnBlockIsNoCycleOfBlocks) {
  cell_job job;
  job.run({0});
  const ib::report found = report_of(job.ws);
  EXPECT_FALSE(found.cycle);
  EXPECT_EQ(found.causes.at(0).expected_rank, 0);
}

TEST(Diagnosis, AValueFromALaterLaunchMeansOverlap) {
  cell_job job;
  const ib::workspace_ref ref = job.ws.ref();
  ib::detail::start_at(ib::detail::access::view(ref), 0, 8, stream());
  job.run({-1, -1});
  ib::detail::start_at(ib::detail::access::view(ref), 0, 7, stream());
  job.run({1});
  EXPECT_EQ(report_of(job.ws).causes.at(0).kind, fault_kind::overlap);
}

TEST(GivingUp, ReportsAnIndexOutOfRange) {
  cell_job job;
  job.run({100});
  EXPECT_TRUE(mentions(report_of(job.ws).text(), {"\"baton\"", "element 100", "only 100"}));
}

__global__ void put_twice(ib::workspace_ref ws, ib::cells<int> cells) {
  auto block = ib::enter(ws);
  for (int value = 0; value < 2; ++value) cells.put(block, 3, value);
}

TEST(GivingUp, ReportsACellThatIsFilledTwice) {
  const cell_job job;
  ib::launch(put_twice, {1, 2}, stream(), job.ws.ref(), job.cells);
  EXPECT_TRUE(mentions(report_of(job.ws).text(), {"element 3, which was filled before", "until reset"}));
}

// A trap ends the CUDA context, so it happens in a process of its own.
TEST(GivingUpDeathTest, TrapsOnRequestAndStillReports) {
  const auto child = [] {
    cell_job job{{limit, ib::on_fault::trap}};
    job.run({1, 0});
    if (cudaStreamSynchronize(stream()) != cudaSuccess) std::fputs(report_of(job.ws).text().c_str(), stderr);
    std::_Exit(3);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(3), "cycle");
}

}  // namespace
