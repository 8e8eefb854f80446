// Graphs with arrays whose steps go in bursts: when they do, and what a kernel and a report see of that.
#include "step_sums.cuh"

namespace data_steps {
namespace {

/// The simulator's L2 is too small for any burst.
ib::dataflow_options with_room(ib::dataflow_options options = {}) {
  options.ring_bytes = 1 << 26;
  return options;
}

/// The kernel leaves here whether its launch offers bursts.
struct witness {
  bool* has_bursts;

  __device__ void note(const ib::streaming_ref<>& flow, const ib::block_group& block) const {
    if (block.rank() == 0 && block.thread_rank() == 0) *has_bursts = flow.workspace().bursts.burst != 0;
  }
};

struct witnessed {
  [[nodiscard]] witness ref() const { return {reinterpret_cast<bool*>(flag.data())}; }
  [[nodiscard]] bool has_bursts() const { return flag.read(stream()).front() != 0; }

  ib::buffer<char> flag{1, stream()};
};

__global__ void add_up_each(ib::streaming_ref<> flow, ib::array<unsigned> values, witness seen, bool by_range) {
  auto block = ib::enter(flow);
  seen.note(flow, block);
  if (!by_range) {
    flow.tasks(block).for_each([&](auto task) { sum_up(task, block, values); });
  } else {
    for (auto task : flow.tasks(block)) sum_up(task, block, values);
  }
}

/// The nodes are numbered as a heap, from 1.
sums tree(int leaves, int slice, int delay) {
  sums made{4 * leaves, slice};
  for (int node = 2 * leaves - 1; node != 0; --node) made.add({{2 * node, 2, delay}}, node);
  return made;
}

/// Returns whether the launch has offered bursts.
bool gives_serial_result(const sums& tasks, const ib::streaming_dataflow<>& flow, int steps, bool by_range = false) {
  const ib::buffer<unsigned> memory = tasks.ones();
  const witnessed seen;
  flow.launch(add_up_each, scaled(40, 2), steps, stream(), tasks.values.bind(memory), seen.ref(), by_range);
  flow.check(stream());
  EXPECT_EQ(memory.read(stream()), tasks.serial_result(steps)) << steps << " steps";
  return seen.has_bursts();
}

// The tree has more nodes than there are strands. So a child fills a part of its parent's slot, or with slices of 3,
// which are not aligned for that, makes a copy.
TEST(DeclaredBursts, RunATreeAndEndAtAnyPassOfABurst) {
  for (const auto& [slice, delay] : {std::pair{4, 1}, {3, 0}}) {
    test::on_each_schedule(
        [slice = slice, delay = delay] {
          const sums nodes = tree(scaled(4096, 32), slice, delay);
          const ib::streaming_dataflow<> flow{nodes.graph, stream(), with_room()};
          for (int more = 0; more < 8; more += scaled(1, 5))
            EXPECT_TRUE(gives_serial_result(nodes, flow, scaled(320, 130) + more));
        },
        1);
  }
}

TEST(DeclaredBursts, ShareTheirRingsWithSingleSteps) {
  test::on_each_schedule(
      [] {
        const sums nodes = tree(2, 2, 2);
        const ib::streaming_dataflow<> flow{nodes.graph, stream(), with_room()};
        EXPECT_TRUE(gives_serial_result(nodes, flow, 70));
        EXPECT_FALSE(gives_serial_result(nodes, flow, 3));
        EXPECT_TRUE(gives_serial_result(nodes, flow, 70, /*by_range=*/true));
        EXPECT_TRUE(gives_serial_result(nodes, flow, 71));
      },
      1);
}

TEST(DeclaredBursts, NeedDelaysThatAreLongEnoughInALoop) {
  for (const int delay : {1, 7, 8, 19}) {
    test::on_each_schedule(
        [&] {
          sums loop{2, 2};
          loop.add({{1, 1, delay}}, 0);
          loop.add({{0, 1, 0}}, 1);
          EXPECT_EQ(gives_serial_result(loop, {loop.graph, stream(), with_room()}, 99), delay >= 8);
        },
        1);
  }
}

TEST(DeclaredBursts, AreLeftOutWhereATaskMayWaitByOtherMeans) {
  const sums nodes = tree(2, 2, 1);
  ib::dataflow_options options = with_room();
  options.objects.add<ib::cells<int>>(1);
  EXPECT_FALSE(gives_serial_result(nodes, {nodes.graph, stream(), options}, 70));

  const ib::streaming_dataflow<> flow{nodes.graph, stream(), with_room()};
  const ib::host_receiver<int> replies{flow.workspace(), 1, stream()};
  EXPECT_FALSE(gives_serial_result(nodes, flow, 70));
}

TEST(DeclaredBursts, AreLeftOutForEdgesAndForWantOfRoom) {
  sums nodes = tree(2, 2, 1);
  ib::dataflow_options options;
  options.ring_bytes = 0;
  EXPECT_FALSE(gives_serial_result(nodes, {nodes.graph, stream(), options}, 70));
  for (const int delay : {0, 1}) {
    sums ordered = tree(2, 2, 1);
    ordered.graph.add_edge(0, 1, ib::delay{delay});
    EXPECT_FALSE(gives_serial_result(ordered, {ordered.graph, stream(), with_room()}, 70));
  }
}

/// The first two tasks write the step and its double. The third adds those in turn to its state, and in the step
/// `strays` it asks for a third operand.
__global__ void add_in_turn(ib::streaming_ref<> flow, ib::array<int> signals, ib::array<int> state, witness seen,
                            int strays) {
  auto block = ib::enter(flow);
  seen.note(flow, block);
  flow.tasks(block).for_each([&](auto task) {
    task.wait(block);
    if (task.id() < 2) *task.writes(signals) = (task.id() + 1) * task.step();
    if (task.id() == 2) *task.updates(state) += *task.reads(signals, task.step() == strays ? 2 : task.step() % 2);
    task.finish(block);
  });
}

TEST(DeclaredBursts, KeepATasksStateAndLookUpOperandsThatChange) {
  test::on_each_schedule(
      [] {
        ib::graph graph;
        const auto signals = graph.data<int>(2, "signals");
        const auto state = graph.data<int>(1, "state");
        graph.mark_scratch(signals);
        for (int i = 0; i < 2; ++i) graph.add(ib::writes(signals(i)));
        graph.add(ib::reads(ib::delay{2}, signals(0), signals(1)), ib::updates(state(0)));
        const ib::streaming_dataflow<> flow{
            graph, stream(), with_room(test::with_limit<ib::dataflow_options>(test::milliseconds{1000}))};
        const ib::buffer<int> initial{std::vector{1000, 20'000}, stream()};
        const ib::buffer<int> sum(1, stream());
        const witnessed seen;
        flow.launch(add_in_turn, 1, 60, stream(), signals.bind(initial), state.bind(sum), seen.ref(), -1);
        flow.check(stream());
        int expected = 21'000;
        for (int step = 0; step < 58; ++step) expected += (step % 2 + 1) * step;
        EXPECT_EQ(sum.read(stream()).front(), expected);
        EXPECT_TRUE(seen.has_bursts());

        flow.launch(add_in_turn, 1, 60, stream(), signals.bind(initial), state.bind(sum), seen.ref(), 11);
        EXPECT_TRUE(mentions(test::report_of(flow).text(), {"task 2", "asked for operand 2", "declared 2"}));
      },
      1);
}

// The first task hangs in its step 3, and so holds back all of its first burst.
TEST(DeclaredBursts, NameTheTaskAndTheStepThatAWaitMisses) {
  test::on_each_schedule(
      [] {
        sums chain{4, 1};
        for (int i = 1; i < 4; ++i) chain.add({{i - 1, 1, 0}}, i, i == 1 ? job::hangs : job::adds);
        const auto options = with_room(test::with_deadline<ib::dataflow_options>(test::milliseconds{20}));
        const ib::streaming_dataflow<> flow{chain.graph, stream(), options};
        const ib::buffer<unsigned> memory = chain.ones();
        const witnessed seen;
        flow.launch(add_up_each, 2, 100, stream(), chain.values.bind(memory), seen.ref(), false);
        const ib::report found = test::report_of(flow);
        ASSERT_EQ(found.causes.size(), 1U) << found.text();
        EXPECT_TRUE(mentions(found.text(), {"task 1", "waits in step 0 for an operand", "task 0 on rank 0"}));
      },
      1, 8);
}

/// The first block uses one form of the loop, and the others the other form.
__global__ void mix_loops(ib::streaming_ref<> flow, ib::array<unsigned> values, bool first_is_by_range, int* strays) {
  auto block = ib::enter(flow);
  const auto run = [&](auto task) {
    if (task.step() < 0 || task.id() >= 4) atomicAdd(strays, 1);
    sum_up(task, block, values);
  };
  if ((block.rank() == 0) == first_is_by_range) {
    for (auto task : flow.tasks(block)) run(task);
  } else {
    flow.tasks(block).for_each(run);
  }
}

TEST(DeclaredBursts, FailIfOnlySomeBlocksGoInThem) {
  for (const bool first_is_by_range : {false, true}) {
    test::on_each_schedule(
        [&] {
          sums fan{5, 2};
          for (int i = 0; i < 3; ++i) fan.add({{4, 1, 0}}, i);
          fan.add({{0, 3, 0}}, 3);
          const auto options = with_room(test::with_limit<ib::dataflow_options>(test::milliseconds{1000}));
          const ib::streaming_dataflow<> flow{fan.graph, stream(), options};
          const ib::buffer<unsigned> memory = fan.ones();
          const ib::buffer<int> strays(1, stream());
          flow.launch(mix_loops, 32, 100, stream(), fan.values.bind(memory), first_is_by_range, strays.data());
          EXPECT_TRUE(mentions(test::report_of(flow).text(), {"Use for_each in all blocks"}));
          EXPECT_EQ(strays.read(stream()).front(), 0);
        },
        4, 8);
  }
}

}  // namespace
}  // namespace data_steps
