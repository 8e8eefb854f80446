// Dataflows whose blocks the library puts into clusters: what they compute, and how they give up.
#include "../support/clusters.cuh"
#include "../support/graphs.hpp"

namespace {

using ImplicitClusters = test::needs_clusters;

enum class mistake : std::uint8_t {
  none,
  pauses,
  deadlocks,
  leaves_loop,
  skips_loop,
  repeats_loop,
  loses_thread,
  enters_alone
};

struct path_count {
  unsigned paths;
};

/// Counts as waiting until another wait has given up, and logs nothing. The block then ends, as after any failed wait.
/// If it went on, its messages could end the waits behind it before those have logged.
__device__ void wait_for_abort(const ib::block_group& block) {
  ib::detail::wait_loop(block, [] { return false; }, ib::detail::unlisted{}, [](auto /*flags*/) { return false; });
  ib::detail::end_block_if(block, true);
}

/// Counts the paths from any source, each starting at `salt`. The block of `culprit`, which is a task or a rank, makes
/// the mistake `what`.
template <class Ordering>
__global__ void count_paths(ib::dataflow_ref<path_count, Ordering> flow, unsigned salt, mistake what, int culprit,
                            unsigned* cluster_size) {
  if (what == mistake::enters_alone && blockIdx.x % 2 == 1 && threadIdx.x != 0) return;
  auto block = ib::enter(flow.workspace());
  if (block.rank() == 0 && block.thread_rank() == 0) *cluster_size = ib::detail::platform::blocks_in_cluster();
  const bool is_culprit = block.rank() == culprit;
  const int loops = is_culprit && what == mistake::skips_loop ? 0 : is_culprit && what == mistake::repeats_loop ? 2 : 1;
  for (int i = 0; i < loops; ++i) {
    for (auto task : flow.tasks(block)) {
      task.wait(block);
      if (task.id() == culprit && what == mistake::leaves_loop) return;
      if (task.id() == culprit && what == mistake::pauses) test::pause_for(200'000);
      if (task.id() == culprit && what == mistake::deadlocks) wait_for_abort(block);
      unsigned paths = task.inputs().empty() ? salt : 0;
      for (const path_count& input : task.inputs()) paths += input.paths;
      if (block.thread_rank() == 1) task.output().paths = paths;
      if (task.id() == culprit && what == mistake::loses_thread && block.thread_rank() == 0) return;
      task.finish(block);
    }
  }
}

template <class Ordering>
struct clustered_flow {
  explicit clustered_flow(const ib::graph& graph) : clustered_flow(graph, ib::plan{graph, {4224, false, 4}}) {}
  clustered_flow(const ib::graph& graph, const ib::plan& plan,
                 const ib::dataflow_options& options = test::with_deadline<ib::dataflow_options>(test::milliseconds{
                     50}))
      : flow(plan, test::stream(), options), last(graph.size() - 1) {}

  void run(unsigned salt, mistake what = mistake::none, int culprit = -1) const {
    flow.launch(count_paths<Ordering>, test::scaled(40, 3), test::stream(), salt, what, culprit, cluster_size.data());
  }

  void expect_paths(unsigned paths) const {
    for (const unsigned salt : {1, 2, 3}) run(salt);
    EXPECT_EQ(flow.result(last, test::stream()).paths, 3 * paths);
    if (test::can_form(4)) {
      EXPECT_EQ(cluster_size.read(test::stream()).front(), 4U);
    }
  }

  ib::report failure(mistake what, int culprit) {
    run(1, what, culprit);
    run(1);  // it may have begun before the fault, and must not run
    const ib::report found = test::report_of(flow);
    flow.reset(test::stream());
    return found;
  }

  ib::dataflow<path_count, Ordering> flow;
  ib::task_id last;
  ib::buffer<unsigned> cluster_size{1, test::stream()};
};

TEST_F(ImplicitClusters, RunTreesAndWavefronts) {
  test::on_each_schedule(
      [] {
        clustered_flow<ib::message_only>{test::tree_of(32)}.expect_paths(32);
        clustered_flow<ib::ordered>{test::tree_of(16)}.expect_paths(16);
        clustered_flow<ib::message_only>{test::wavefront_of(10)}.expect_paths(48'620);  // 18 choose 9
      },
      2, 40);
}

ib::plan plan_with_relays(const ib::graph& graph) {
  const ib::plan rows{graph};
  ib::detail::planned chosen = *ib::detail::access::view(rows);
  chosen.cut = ib::detail::cluster_with_relays(chosen.cut, 4);
  return test::plan_of(chosen);
}

template <class Ordering>
void expect_reports_of_mistakes() {
  const ib::graph graph = test::wavefront_of(8);
  clustered_flow<Ordering> job{graph, plan_with_relays(graph)};
  constexpr int late = 3 * 8 + 2;
  const ib::report stalled = job.failure(mistake::pauses, late);
  ASSERT_EQ(stalled.causes.size(), 1U) << stalled.text();
  const ib::plan& plan = job.flow.plan();
  EXPECT_EQ(plan.strand_of(stalled.causes[0].expected_task.value()), plan.strand_of(late));
  EXPECT_EQ(job.failure(mistake::leaves_loop, late).causes.at(0).task, late);
  EXPECT_TRUE(test::mentions(job.failure(mistake::skips_loop, 1).text(), {"rank 1", "skipped the loop"}));
  EXPECT_TRUE(test::mentions(job.failure(mistake::repeats_loop, 1).text(), {"ran it twice"}));
  ASSERT_EQ(plan.strands(), 10);  // the fifth and the ninth are those of relay blocks
  if constexpr (std::is_same_v<Ordering, ib::message_only>) {
    EXPECT_EQ(job.failure(mistake::skips_loop, 4).causes.at(0).kind, ib::fault_kind::unfinished_task);
    EXPECT_TRUE(test::mentions(job.failure(mistake::repeats_loop, 4).text(), {"ran it twice"}));
  }
  job.expect_paths(3432);  // 14 choose 7
}

// The second thread still makes the remote store to task 2, whose block then exits. The exit hook must not store to
// that block again.
TEST_F(ImplicitClusters, SendNothingTwiceWhenAThreadHasLeft) {
  const auto lose_thread = [] {
    ib::graph graph;
    for (int i = 0; i < 4; ++i) graph.add();
    graph.add_edge(1, 2);
    graph.add_edge(1, 3);
    clustered_flow<ib::message_only> job{graph, test::random_plan(graph, 1, 100, 4)};
    EXPECT_EQ(job.failure(mistake::loses_thread, 1).causes.at(0).task, 1);
    job.expect_paths(1);
  };
  test::on_each_schedule(lose_thread, 6, 8, test::partial_groups::expected);
}

// The second row is longer than a page. Its block ends there, while the first row still has a message to store to it.
TEST_F(ImplicitClusters, GiveUpAtAPageWhenAThreadHasLeft) {
  const auto lose_thread = [] {
    constexpr int length = 300;
    ib::graph graph;
    ib::detail::large_vector<ib::detail::u32> row_of(2 * length);
    for (int i = 0; i < 2 * length; ++i) {
      i % length == 0 ? graph.add() : graph.add({i - 1});
      row_of[i] = i / length;
    }
    graph.add_edge(length - 1, 2 * length - 1);
    ib::detail::topology shape{graph};
    ib::detail::node_lists rows = ib::detail::sort_nodes(2, ib::detail::walk_as_added(shape), row_of);
    ib::detail::planned chosen{std::move(shape), {std::move(row_of), std::move(rows), {}, 2}, 2};
    clustered_flow<ib::message_only> job{graph, test::plan_of(std::move(chosen))};
    EXPECT_EQ(job.failure(mistake::loses_thread, length).causes.at(0).task, length);
  };
  test::on_each_schedule(lose_thread, 6, 8, test::partial_groups::expected);
}

TEST_F(ImplicitClusters, GiveUpWhenThreadsHaveReturnedBeforeEnter) {
  const auto enter_alone = [] {
    const ib::graph graph = test::wavefront_of(8);
    clustered_flow<ib::message_only> job{graph, plan_with_relays(graph)};
    EXPECT_EQ(job.failure(mistake::enters_alone, -1).causes.at(0).kind, ib::fault_kind::partial_group);
    job.expect_paths(3432);
  };
  test::on_each_schedule(enter_alone, 2, 12, test::partial_groups::expected);
}

TEST_F(ImplicitClusters, GiveUpWithAReportAndRecover) {
  test::on_each_schedule(expect_reports_of_mistakes<ib::message_only>, 4, 12);
  test::on_each_schedule(expect_reports_of_mistakes<ib::ordered>, 2, 12);
}

// A relay block logs nothing. If it were the first to give up, the blocks behind it would run on the dummies that it
// sends.
TEST_F(ImplicitClusters, GiveUpADeadlockBehindRelayBlocksWithNoDeadline) {
  const auto deadlock = [] {
    const ib::graph graph = test::wavefront_of(8);
    clustered_flow<ib::message_only> job{graph, plan_with_relays(graph),
                                         test::with_limit<ib::dataflow_options>(test::milliseconds{20})};
    constexpr int stuck = 3 * 8 + 2;  // in the last row before a relay block
    const ib::report found = job.failure(mistake::deadlocks, stuck);
    ASSERT_EQ(found.causes.size(), 1U) << found.text();
    const ib::plan& plan = job.flow.plan();
    EXPECT_EQ(plan.strand_of(found.causes[0].expected_task.value()), plan.strand_of(stuck));
    job.expect_paths(3432);
  };
  test::on_each_schedule(deadlock, 2, 12);
}

}  // namespace
