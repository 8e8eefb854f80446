// Seeded random graphs whose tasks declare their data, against a run of the tasks in the order of adding, once
// or for many steps.
#include "random_graphs.cuh"

namespace random_declared {
namespace {

struct way {
  ib::plan_options plan;
  int threads;
  int own_grid = 0;
  bool by_warp = false;
  bool cancels = false;
  int steps = 0;
  std::optional<std::size_t> ring_bytes = {};
  feedback loops = feedback::any;
};

/// `start(steps, the step in which to cancel, notes, bindings...)` launches the `flow`.
template <class Flow, class Start>
void expect_serial_result(subject& tasks, const way& how, const Flow& flow, Start start) {
  const ib::buffer<int> starts{tasks.starts, stream()};
  const ib::buffer<int2> before{tasks.before, stream()};
  const example::stream other;
  const ib::buffer<std::uint32_t> crowded(scaled(1 << 20, 1), other);
  for (int launch = 0; launch < scaled(6, 2); ++launch) {
    subject::memory all = tasks.initial();
    const ib::buffer<pair> pairs{all.pairs, stream()};
    // One array that is not aligned for whole words turns the fast paths off, so half of the launches have it aligned.
    const int padding = launch % 2 == 0 ? 3 : 0;
    std::vector<std::uint16_t> padded(padding);
    padded.insert(padded.end(), all.halves.begin(), all.halves.end());
    const ib::buffer<std::uint16_t> halves{padded, stream()};
    const ib::buffer<std::uint32_t> odd{all.odd, stream()}, large{all.large, stream()}, tiles{all.tiles, stream()};
    const ib::buffer<std::uint32_t> of_task{all.notes, stream()};
    const bool cancels = how.cancels && launch % 2 == 0 && !tasks.cancelling.empty();
    const int steps = launch == 1 ? std::min(how.steps, 2) : how.steps;
    const int last_step = cancels ? steps / 2 : std::max(steps, 1) - 1;
    const ib::buffer<unsigned> burst(1, stream());
    const notes side{starts.data(), before.data(), of_task.data(), tasks.graph.size(), burst.data()};
    if (scaled(1, 0) != 0) ib::launch(make_traffic, {64, 256}, other, crowded.data(), 1 << 20, 300);
    start(steps, cancels ? last_step : INT_MAX, side, tasks.data.pairs.bind(pairs), tasks.data.odd.bind(odd),
          tasks.data.halves.bind(halves.data() + padding + 1), tasks.data.large.bind(large),
          tasks.data.tiles.bind(tiles.data(), ib::column_major{subject::lead}));

    const std::optional<ib::cancellation> cancelled = flow.cancelled(stream());
    ASSERT_EQ(cancelled.has_value(), cancels);
    if (how.loops == feedback::none) {
      ASSERT_EQ(burst.read(stream()).front() != 0, steps > 2);
    }
    const int done = cancels ? tasks.cancelling.front() : tasks.graph.size();
    if (cancels) {
      ASSERT_EQ(std::tuple(cancelled->task, cancelled->value, cancelled->step), std::tuple(done, -done, last_step));
    }
    subject::memory seen{pairs.read(stream()), odd.read(stream()),   halves.read(stream()),
                         large.read(stream()), tiles.read(stream()), of_task.read(stream())};
    seen.halves.erase(seen.halves.begin(), seen.halves.begin() + padding);
    std::vector<subject::memory> earlier;
    for (int step = 0; step <= last_step; ++step)
      tasks.run_serially(all, step == last_step ? done : tasks.graph.size(), earlier);
    for (int task = done; task < tasks.graph.size(); ++task) {  // what these write is unspecified
      seen.notes[last_step * tasks.graph.size() + task] = 0;
      for (const subject::use& one : tasks.uses[task]) {
        for (const auto& [place, index] : one.elements) {
          for (subject::memory* copy : {&all, &seen})
            copy->at(one.array, place, [&](auto& element) { one.mode != 0 ? void(element = {}) : void(); });
        }
      }
    }
    ASSERT_TRUE(std::tie(seen.pairs, seen.odd, seen.halves) == std::tie(all.pairs, all.odd, all.halves));
    ASSERT_TRUE(std::tie(seen.large, seen.tiles, seen.notes) == std::tie(all.large, all.tiles, all.notes));
  }
  example::must(cudaStreamSynchronize(other));
}

void expect_serial_result(subject tasks, const way& how) {
  const auto launch_own = [&](auto kernel, const auto& flow, const auto&... arguments) {
    ib::launch(kernel, {how.own_grid, how.threads, flow.shared_bytes()}, stream(), arguments...);
  };
  if (how.steps == 0) {
    const ib::dataflow<> flow{ib::plan{tasks.graph, how.plan}, stream()};
    const auto kernel = how.by_warp ? run<ib::dataflow_ref<>, true> : run<ib::dataflow_ref<>, false>;
    return expect_serial_result(tasks, how, flow, [&](int /*steps*/, int cancels_in, notes side, const auto&... bound) {
      if (how.own_grid == 0) return flow.launch(kernel, how.threads, stream(), bound..., side, cancels_in);
      launch_own(kernel, flow, flow.ref(bound...), bound..., side, cancels_in);
    });
  }
  ib::dataflow_options options;
  options.ring_bytes = how.ring_bytes;
  const ib::streaming_dataflow<> flow{tasks.graph, stream(), options};
  const auto kernel = run<ib::streaming_ref<>, false>;
  expect_serial_result(tasks, how, flow, [&](int steps, int cancels_in, notes side, const auto&... bound) {
    if (how.own_grid == 0) return flow.launch(kernel, how.threads, steps, stream(), bound..., side, cancels_in);
    launch_own(kernel, flow, flow.ref(steps, bound...), bound..., side, cancels_in);
  });
}

/// Each run of the simulator gets another graph.
void on_random_graphs(const way& how, int tasks, int seeds = 1, int least = 1) {
  unsigned seed = 0;
  const auto body = [&] {
    for (int i = 0; i < scaled(12, 1); ++i) {
      SCOPED_TRACE(++seed);
      expect_serial_result(
          {i % 2 == 0 ? tasks : (how.loops == feedback::any ? 20 : 2) * tasks, seed, how.steps, how.loops}, how);
    }
  };
  test::on_each_schedule(body, seeds, least);
}

TEST(DeclaredData, GivesTheSerialResult) { on_random_graphs({{8}, scaled(96, 5)}, 60, 2); }
TEST(DeclaredData, GivesItOnOneThread) { on_random_graphs({{}, 1, 1}, 80); }
TEST(DeclaredData, GivesItWithAllArraysInPlace) { on_random_graphs({{64, true, 1, 0}, scaled(33, 2)}, 80); }
TEST(DeclaredData, GivesItOnMoreBlocksThanStrands) { on_random_graphs({{}, scaled(64, 3), 70}, 40); }
TEST(DeclaredData, GivesItWithABlockForEachPath) { on_random_graphs({{}, scaled(64, 3)}, 40, 3, 48); }
TEST(DeclaredData, GivesItInClusters) { on_random_graphs({{4224, true, 4}, scaled(70, 3)}, 40, 6, 48); }
TEST(DeclaredData, GivesItOnWholeWarps) { on_random_graphs({{4224, true, 4}, scaled(64, 32)}, 30, 2, 32); }
TEST(DeclaredData, GivesItWhenWholeWarpsDraw) {
  on_random_graphs({{64, true, 1, 0}, 64, scaled(7, 2)}, 30, 2, 2);
  on_random_graphs({{}, 32, scaled(7, 3), false, true}, 30, 1, 3);
}
TEST(DeclaredData, GivesItWhenAWarpWaits) { on_random_graphs({{4224, true, 4}, 35, 0, true}, 30, 3, 32); }
TEST(DeclaredData, CompletesAllBeforeTheEarliestCancel) {
  on_random_graphs({{}, scaled(64, 3), 0, false, true}, 50, 2);
}
TEST(DeclaredData, CancelsInClustersToo) { on_random_graphs({{4224, true, 4}, 3, 0, false, true}, 40, 3, 48); }

// With no bytes for the rings a period is one step, so a few steps go round them several times.
TEST(DeclaredSteps, GiveTheSerialResult) {
  on_random_graphs({{}, scaled(96, 3), 0, false, false, scaled(50, 11), 0}, 12, 2);
}
TEST(DeclaredSteps, GiveItWithLongPeriods) {
  on_random_graphs({{}, scaled(33, 2), 0, false, false, scaled(100, 40)}, 4);
}
TEST(DeclaredSteps, GiveItOnWholeWarps) {
  on_random_graphs({{}, scaled(64, 32), 0, false, false, scaled(30, 5), 0}, 8, 2, 8);
}
TEST(DeclaredSteps, GiveItOnOneThread) { on_random_graphs({{}, 1, 1, false, false, scaled(20, 3)}, 40); }
TEST(DeclaredSteps, GiveItOnMoreBlocksThanTasks) {
  on_random_graphs({{}, scaled(64, 2), 8, false, false, 12, 0}, 5, 3, 8);
}
TEST(DeclaredSteps, EndWithTheStepThatCancels) {
  on_random_graphs({{}, scaled(64, 2), 0, false, true, scaled(40, 6), 0}, 30, 2);
}

TEST(DeclaredSteps, GiveItInBursts) {
  on_random_graphs({{}, scaled(96, 3), 0, false, false, scaled(501, 131), 1 << 24, feedback::none}, 14, 2);
  on_random_graphs({{}, scaled(33, 1), 0, false, false, scaled(604, 220), 1 << 24, feedback::none}, 40);
}

}  // namespace
}  // namespace random_declared
