// Graphs that run step after step.
#include <random>

#include "../support/objects.cuh"

namespace {

using test::mentions;
using test::scaled;
using test::stream;

struct late_input {
  int from;
  int delay;
};

/// Its tasks are numbered so that an edge with no delay leads to a higher one, unless `mirrored`.
struct timed_graph {
  explicit timed_graph(int tasks, bool mirror = false) : inputs(tasks), mirrored(mirror) {
    for (int i = 0; i < tasks; ++i)
      graph.keep(graph.add({}, {static_cast<std::uint16_t>(i), ~static_cast<unsigned>(i)}));
  }

  [[nodiscard]] int id(int place) const { return mirrored ? graph.size() - 1 - place : place; }

  void connect(int from, int to, int delay) {
    graph.add_edge(id(from), id(to), ib::delay{delay});
    inputs[id(to)].push_back({id(from), delay});
  }

  ib::graph graph;
  std::vector<std::vector<late_input>> inputs;
  bool mirrored;
};

struct reading {
  unsigned words[3];

  friend bool operator==(const reading& a, const reading& b) { return std::equal(a.words, a.words + 3, b.words); }
};

reading initial_reading(int from, int to) { return {{static_cast<unsigned>(from), static_cast<unsigned>(to), 5}}; }

__host__ __device__ unsigned blend(int task, int step, int i, const reading* inputs, std::size_t count) {
  unsigned word = task * 977U + step * 13U + i;
  for (std::size_t k = 0; k < count; ++k) word = (word ^ word >> 11) * 0x9E3779B1U + inputs[k].words[(i + 1) % 3];
  return word;
}

/// `totals` is a task's own state, which sums up all its steps.
template <class Ordering>
__global__ void blend_steps(ib::streaming_ref<reading, Ordering> flow, unsigned* totals) {
  auto block = ib::enter(flow.workspace());
  const auto run = [&](auto task) {
    task.wait(block);
    const auto inputs = task.inputs();
    for (int i = block.thread_rank(); i < 3; i += block.size()) {
      const bool marked = task.kind() == task.id() % 65536 && task.word() == ~static_cast<unsigned>(task.id());
      const unsigned word = blend(task.id(), task.step(), i, inputs.data(), inputs.size());
      task.output().words[i] = marked ? word : 0;
      if (i == task.step() % 3) totals[task.id()] += word;
    }
    task.finish(block);
  };
  if constexpr (std::is_same_v<Ordering, ib::ordered>) {
    flow.tasks(block).for_each(run);
  } else {
    for (auto task : flow.tasks(block)) run(task);
  }
}

struct serial_run {
  serial_run(const timed_graph& timed, int steps, int longest_delay, bool has_initial) : totals(timed.inputs.size()) {
    std::vector<std::vector<reading>> past(longest_delay + 1, std::vector<reading>(totals.size()));
    std::vector<reading> inputs;
    for (int step = 0; step < steps; ++step) {
      for (int place = 0; place < timed.graph.size(); ++place) {
        const int task = timed.id(place);
        inputs.clear();
        for (const auto [from, delay] : timed.inputs[task]) {
          inputs.push_back(step >= delay ? past[(step - delay) % (longest_delay + 1)][from]
                           : has_initial ? initial_reading(from, task)
                                         : reading{});
        }
        reading& made = past[step % (longest_delay + 1)][task];
        for (int i = 0; i < 3; ++i) made.words[i] = blend(task, step, i, inputs.data(), inputs.size());
        totals[task] += made.words[step % 3];
      }
    }
    last = past[(steps - 1) % (longest_delay + 1)];
  }

  std::vector<unsigned> totals;
  std::vector<reading> last;
};

/// On the flow's own grid, or on `blocks`.
template <class Ordering>
void expect_serial(const ib::streaming_dataflow<reading, Ordering>& flow, const serial_run& expected, int steps,
                   int threads, int blocks = 0) {
  const ib::buffer<unsigned> totals(expected.totals.size(), stream());
  if (blocks == 0) {
    flow.launch(blend_steps<Ordering>, threads, steps, stream(), totals.data());
  } else {
    ib::launch(blend_steps<Ordering>, {blocks, threads, flow.shared_bytes()}, stream(), flow.ref(steps), totals.data());
  }
  EXPECT_TRUE(flow.results(stream()) == expected.last);
  EXPECT_TRUE(totals.read(stream()) == expected.totals);
}

timed_graph random_timed_graph(unsigned seed, int tasks, int longest_delay, bool has_feedback = true) {
  std::mt19937 random{seed};
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  timed_graph timed{tasks, seed % 2 == 0};
  const int reach = 1 << below(6);
  const int feedback_in = 1 + below(3) * below(10);
  for (int to = 0; to < tasks; ++to) {
    for (int n = below(20) == 0 ? below(12) : below(3); n > 0; --n) {
      if (to == 0 && !has_feedback) break;
      if (to == 0 || (has_feedback && below(4 * feedback_in) == 0)) {
        timed.connect(std::min(to + below(reach), tasks - 1), to, 1 + below(longest_delay));
      } else {
        timed.connect(to - 1 - below(std::min(to, reach)), to, below(2) * below(longest_delay + 1));
      }
    }
  }
  return timed;
}

TEST(Streaming, RandomGraphsWithDelaysAndFeedbackEqualASerialRunOnAnyGrid) {
  unsigned seed = 0;
  const auto body = [&] {
    for (int i = 0; i < scaled(40, 1); ++i) {
      const int longest_delay = 1 + static_cast<int>(++seed % 4);
      const int steps = seed % 5 == 0 ? 2 : scaled(100, 24);
      const timed_graph timed = random_timed_graph(seed, 1 + seed * 7919 % scaled(1000, 30), longest_delay);
      const serial_run expected{timed, steps, longest_delay, true};
      const ib::streaming_dataflow<reading, ib::message_only> flow{timed.graph, initial_reading, stream()};
      expect_serial(flow, expected, steps, seed % 3 == 0 ? 1 : scaled(64, 5));
      const int blocks = test::fitting(blend_steps<ib::message_only>, 4, 2 + static_cast<int>(seed % 3));
      expect_serial(flow, expected, steps, 4, blocks);
    }
  };
  test::on_each_schedule(body, 5);
}

template <class Ordering>
unsigned burst_of(const ib::streaming_dataflow<reading, Ordering>& flow, int steps) {
  const auto ref = flow.ref(steps);
  return ib::detail::access::view(ref).flow.burst;
}

TEST(Streaming, BurstsEqualASerialRunWhereverTheDelaysAndTheLastStepFall) {
  unsigned seed = 0;
  const auto body = [&] {
    for (int i = 0; i < scaled(20, 1); ++i) {
      constexpr int longest_delay = 11;
      const int steps = scaled(3000, 90) + static_cast<int>(++seed % 8);
      timed_graph timed = random_timed_graph(seed, 2 + seed * 7919 % scaled(300, 9), longest_delay, false);
      if (seed % 2 == 0) timed.connect(1, 1, longest_delay);
      const serial_run expected{timed, steps, longest_delay, true};
      const ib::streaming_dataflow<reading, ib::message_only> flow{timed.graph, initial_reading, stream()};
      EXPECT_GE(burst_of(flow, steps), 4U);
      const int threads = seed % 3 == 0 ? 1 : scaled(64, 3);
      expect_serial(flow, expected, steps, threads,
                    seed % 4 < 2 ? 0 : test::fitting(blend_steps<ib::message_only>, threads, 2));
    }
  };
  test::on_each_schedule(body, 4);
}

TEST(Streaming, ShortLoopsLongTasksAndFewStepsShortenTheBursts) {
  const auto burst = [](int feedback, float cost, int steps) {
    ib::graph chain;
    for (int i = 0; i < 4; ++i) chain.add({}, {0, 0, cost});
    for (int i = 1; i < 4; ++i) chain.add_edge(i - 1, i);
    if (feedback != 0) chain.add_edge(2, 1, ib::delay{feedback});
    return burst_of(ib::streaming_dataflow<reading>{chain, stream()}, steps);
  };
  EXPECT_GE(burst(0, 100, 1000), 8U);
  EXPECT_EQ(burst(1, 100, 1000), 1U);
  EXPECT_EQ(burst(9, 100, 1000), 4U);
  EXPECT_EQ(burst(0, 50000, 1 << 30), 1U);
  EXPECT_EQ(burst(0, 100, 1), 1U);
}

timed_graph timed_tree(int nodes, int up_delay, int down_delay) {
  timed_graph timed{nodes, true};  // so that the root is task 0
  for (int child = nodes - 1; child > 0; --child) {
    timed.connect(timed.id(child), timed.id((child - 1) / 2), up_delay);
    if (down_delay != 0) timed.connect(timed.id((child - 1) / 2), timed.id(child), down_delay);
  }
  return timed;
}

TEST(Streaming, ATreeOfFarMoreNodesThanFitIsExact) {
  constexpr int steps = scaled(1'000, 40);
  const timed_graph timed = timed_tree(scaled(100'000, 40), 1, 0);
  const ib::streaming_dataflow<reading> flow{timed.graph, stream()};
  expect_serial(flow, serial_run{timed, steps, 1, false}, steps, scaled(32, 4));
}

TEST(Streaming, ATreeWiderThanTheGpuKeepsSubtreesOnChip) {
  const timed_graph timed = timed_tree(255, 1, 0);
  const ib::detail::stream_plan<> plan{timed.graph, 132};
  int local = 0;
  for (unsigned edge = 0; edge < plan.edges.size(); ++edge) local += plan.is_local(edge) ? 1 : 0;
  EXPECT_GE(local, 128);
}

TEST(Streaming, TheTopOfAWideTreeFillsTheGapsBetweenItsSubtrees) {
  const timed_graph timed = timed_tree(1023, 1, 0);
  const ib::detail::stream_plan<> plan{timed.graph, 66};
  for (unsigned strand = 0; strand < plan.cut.strands.size(); ++strand) EXPECT_LE(plan.cut.strands[strand].size(), 16U);
  for (const auto& edge : plan.edges) EXPECT_LE(plan.cut.strand_of[edge.from], plan.cut.strand_of[edge.to]);
}

TEST(Streaming, AParentFeedsBackToItsChildren) {
  constexpr int steps = scaled(200, 20);
  const timed_graph timed = timed_tree(scaled(5'000, 25), 0, 1);
  const ib::streaming_dataflow<reading> flow{timed.graph, initial_reading, stream()};
  expect_serial(flow, serial_run{timed, steps, 1, true}, steps, scaled(32, 4));
}

/// A task's plain words take two steps in turn. The edge back keeps it from overwriting one that is still being read.
__global__ void pass_plain_words(ib::streaming_ref<void> flow, test::checks expect, int* words, int slow, int stuck) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    int* mine = words + 2 * task.id() + task.step() % 2;
    expect(task.id() == 0 || mine[-2] == task.step() + 1);
    if (test::is_last(block)) *mine = task.step() + 1;
    if (task.id() == stuck && task.step() == 3) {
      if (slow == 0) break;
      test::pause_for(slow);
    }
    task.finish(block);
  }
}

struct plain_chain {
  static ib::graph chain() {
    ib::graph made;
    for (int i = 0; i < 3; ++i) made.add({}, {0, 0, 5000});
    for (int i = 0; i < 2; ++i) {
      made.add_edge(i, i + 1);
      made.add_edge(i + 1, i, ib::delay{2});
    }
    return made;
  }

  void run(int slow = 0, int stuck = -1) const {
    flow.launch(pass_plain_words, 3, scaled(1000, 12), stream(), test::checks{failed.data()}, words.data(), slow,
                stuck);
  }

  ib::streaming_dataflow<void> flow{chain(), stream(),
                                    test::with_deadline<ib::dataflow_options>(test::milliseconds{50})};
  ib::buffer<int> words{6, stream()};
  ib::buffer<int> failed{1, stream()};
};

TEST(Streaming, EdgesPublishPlainWritesAlsoWhenReplayed) {
  test::on_each_schedule([] {
    const plain_chain subject;
    const example::captured replay{stream(), [&] { subject.run(); }};
    for (int i = 0; i < 2; ++i) replay();
    subject.flow.check(stream());
    EXPECT_EQ(subject.failed.read(stream()).front(), 0);
  });
}

TEST(Streaming, AReportNamesTheTaskAndItsStep) {
  plain_chain subject;
  subject.run(200'000, 1);
  const ib::report stalled = test::report_of(subject.flow);
  EXPECT_EQ(stalled.causes.front().expected_rank, 1);
  const auto consumer = std::find_if(stalled.queued.begin(), stalled.queued.end(), [](auto& f) { return f.task == 2; });
  ASSERT_NE(consumer, stalled.queued.end());
  EXPECT_TRUE(mentions(consumer->text, {"waits for step 3 of task 1, expected from rank 1"}));
  EXPECT_EQ(consumer->expected_task, 1);
  subject.flow.reset(stream());
  subject.run(0, 2);
  EXPECT_TRUE(mentions(test::report_of(subject.flow).text(), {"task 2", "left it early"}));
  subject.flow.reset(stream());
  subject.run();
  subject.flow.check(stream());
}

TEST(Streaming, LongDelaysTakeNoTime) {
  timed_graph timed{4};
  for (int task = 1; task < 4; ++task) timed.connect(task - 1, task, 1 << 12);
  EXPECT_LT(ib::detail::stream_plan<>(timed.graph, 1).lag[0], 20U);
  const ib::streaming_dataflow<reading> flow{timed.graph, initial_reading, stream()};
  expect_serial(flow, serial_run{timed, 3, 1 << 12, true}, 3, 2);
}

__global__ void run_loops(ib::streaming_ref<void> flow, ib::workspace_ref entered, int loops) {
  auto block = ib::enter(entered);
  for (int loop = 0; loop < loops; ++loop) {
    for (auto task : flow.tasks(block)) {
      task.wait(block);
      task.finish(block);
    }
  }
}

TEST(Streaming, ASecondLoopAndAnotherWorkspaceAreReported) {
  plain_chain subject;
  subject.flow.launch(run_loops, 2, 3, stream(), subject.flow.workspace().ref(), 2);
  EXPECT_TRUE(mentions(test::report_of(subject.flow).text(), {"ran it twice"}));
  subject.flow.reset(stream());
  const ib::workspace other{ib::layout{}, stream(), test::with_limit(test::milliseconds{50})};
  subject.flow.launch(run_loops, 2, 3, stream(), other.ref(), 1);
  EXPECT_TRUE(mentions(test::report_of(other).text(), {"another layout or dataflow"}));
}

template <class Flow>
__global__ void come_late(Flow flow, bool loops_again) {
  auto block = ib::enter(flow);
  auto tasks = flow.tasks(block);
  const auto body = [&](auto task) {
    task.wait(block);
    if (block.thread_rank() == 0) task.output() = 1;
    task.finish(block);
    if (!loops_again && block.thread_rank() == 0) task.output() = 2;
  };
  tasks.for_each(body);
  if (loops_again) tasks.for_each(body);
}

TEST(Streaming, ALateOutputAndASecondLoopOverOneRangeAreReportedAsInAnyDataflow) {
  ib::graph graph;
  graph.add();
  const auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{50});
  for (const auto& [loops_again, words] : {std::pair{false, "called output after finish"}, {true, "ran it twice"}}) {
    const ib::streaming_dataflow<int> streaming{graph, stream(), options};
    streaming.launch(come_late<ib::streaming_ref<int>>, 1, 3, stream(), loops_again);
    EXPECT_TRUE(mentions(test::report_of(streaming).text(), {words}));
    const ib::dataflow<int> once{graph, stream(), options};
    once.launch(come_late<ib::dataflow_ref<int>>, 1, stream(), loops_again);
    EXPECT_TRUE(mentions(test::report_of(once).text(), {words}));
  }
}

TEST(Streaming, RefusesWhatItCannotRun) {
  using flow = ib::streaming_dataflow<reading>;
  using ib::errc;
  timed_graph timed{3};
  timed.connect(0, 1, 0);
  timed.connect(1, 0, 1);
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"task 1 to task 0", "streaming_dataflow"},
                            [&] { ib::plan{timed.graph}; }));
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"delay of -1"}, [&] { timed.connect(0, 1, -1); }));
  EXPECT_TRUE(test::refuses(errc::too_large, {"1048576"}, [&] { timed.connect(0, 1, 1 << 21); }));
  const flow fine{timed.graph, stream()};
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"0 steps"}, [&] { return fine.ref(0); }));
  EXPECT_TRUE(test::refuses(errc::too_large, {"2147483647"}, [&] { return fine.ref(1LL << 31); }));
  EXPECT_TRUE(test::refuses(errc::too_large, {"need them all at once"}, [&] {
    ib::launch(blend_steps<ib::ordered>, {100'000, 1, fine.shared_bytes()}, stream(), fine.ref(1), nullptr);
  }));

  timed_graph wide = timed;
  for (int i = 0; i < 30'000; ++i) wide.connect(0, 2, 0);
  EXPECT_TRUE(
      test::refuses(errc::too_large, {"task 2 has 30000 inputs of 12 bytes"}, [&] { flow{wide.graph, stream()}; }));
  timed.connect(1, 2, 0);
  timed.connect(2, 1, 0);
  EXPECT_TRUE(test::refuses(errc::cycle, {"task 1 -> task 2", "a delay"}, [&] { flow{timed.graph, stream()}; }));
  timed.graph.join({0});
  EXPECT_TRUE(test::refuses(errc::invalid_argument, {"no joins"}, [&] { flow{timed.graph, stream()}; }));
}

}  // namespace
