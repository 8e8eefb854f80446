// Blocks that go from one strand or page to the next. Their threads share that work, so without one of them the others
// must not go on with what is left of the last.
#include "../support/testing.cuh"

namespace lost_thread {
namespace {

using test::stream;

/// The thread `leaver` returns after two tasks.
template <class Flow>
__global__ void leave_the_loop(Flow flow, int leaver, int* runs) {
  auto block = ib::enter(flow.workspace());
  int left = 2;
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() + 1 == block.size()) atomicAdd(runs + task.id(), 1);
    task.finish(block);
    if (block.thread_rank() == leaver && --left == 0) return;
  }
}

/// `Flow` makes one block run a graph, with the `steps` as further arguments of its `ref`.
template <class Flow, class Ref, class... Steps>
void expect_no_task_twice(Steps... steps) {
  for (const auto& [strands, length] : {std::pair{200, 1}, {2, 300}}) {
    ib::graph graph;
    for (int task = 0; task < strands * length; ++task) task % length == 0 ? graph.add() : graph.add({task - 1});
    for (const auto& [threads, leaver] : {std::pair{3, 0}, {3, 1}, {32, 0}, {32, 1}, {64, 32}}) {
      const Flow flow{graph, stream(), test::with_limit<ib::dataflow_options>(test::milliseconds{50})};
      const ib::buffer<int> runs(graph.size(), stream());
      ib::launch(leave_the_loop<Ref>, {1, threads, flow.shared_bytes()}, stream(), flow.ref(steps...), leaver,
                 runs.data());
      EXPECT_EQ(test::report_of(flow).causes.at(0).kind, ib::fault_kind::unfinished_task);
      const std::vector<int> counts = runs.read(stream());
      EXPECT_EQ(*std::max_element(counts.begin(), counts.end()), 1) << threads << " threads, without " << leaver;
      EXPECT_NE(std::count(counts.begin(), counts.end(), 0), 0);
    }
  }
}

TEST(ABlockThatHasLostAThread, EndsItsTasksWithData) { expect_no_task_twice<ib::dataflow<>, ib::dataflow_ref<>>(); }
TEST(ABlockThatHasLostAThread, EndsItsTasksWithMessages) {
  expect_no_task_twice<ib::dataflow<void>, ib::dataflow_ref<void>>();
}
TEST(ABlockThatHasLostAThread, EndsItsSteps) { expect_no_task_twice<ib::streaming_dataflow<>, ib::streaming_ref<>>(1); }

}  // namespace
}  // namespace lost_thread
