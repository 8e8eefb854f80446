// Handles of other layouts, second loops, and slips in a task.
#include "../support/graphs.hpp"
#include "../support/objects.cuh"

namespace {

/// Inside a struct `launch` cannot see the handle, as under `<<<>>>`.
struct wrapped_counters {
  ib::counters counters;
};

__global__ void add_to_wrapped(ib::workspace_ref ws, test::checks /*expect*/, wrapped_counters given) {
  given.counters.add(ib::enter(ws), 0);
}

__global__ void take_handle(ib::workspace_ref /*ws*/, ib::work_queue<int> /*queue*/, ib::chain<int> /*chain*/) {}

__global__ void add_in_tasks(ib::dataflow_ref<void> flow, ib::counters /*given*/, wrapped_counters wrapped) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    wrapped.counters.add(block, 0);
    task.finish(block);
  }
}

TEST(ForeignHandle, IsReportedByTheDeviceInALayoutOfAnySize) {
  for (const int objects : {1, 8, 9, 17, 32}) {
    test::rig rig;
    ib::layout other;
    std::vector<wrapped_counters> own;
    std::vector<wrapped_counters> foreign;
    for (int i = 0; i < objects; ++i) {
      own.push_back({rig.add<ib::counters>(1, "own")});
      foreign.push_back({other.add<ib::counters>(1, "foreign")});
    }
    for (const int i : {0, objects / 2, objects - 1}) {
      EXPECT_EQ(rig.failure_of(add_to_wrapped, {1, 1}, foreign[i]).causes.at(0).kind,
                ib::fault_kind::foreign_workspace);
    }
    for (const wrapped_counters& handle : own) rig.run(add_to_wrapped, {1, 1}, handle);
    rig.expect_success();
  }
}

TEST(ForeignHandle, IsRefusedByLaunchUnlessTheLayoutsAreEqual) {
  const auto make = [](int capacity) {
    ib::layout layout;
    const auto queue = layout.add<ib::work_queue<int>>(capacity);
    const auto chain = layout.add<ib::chain<int>>(1);
    return std::tuple{layout, queue, chain};
  };
  const auto own = make(8);
  const auto twin = make(8);
  const auto other = make(16);
  const ib::workspace ws{std::get<0>(own), test::stream()};
  const auto run = [&](const auto& for_queue, const auto& for_chain) {
    ib::launch(take_handle, {1, 1}, test::stream(), ws.ref(), std::get<1>(for_queue), std::get<2>(for_chain));
  };
  run(twin, twin);
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"argument 2", "another layout"}, [&] { run(other, own); }));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"argument 3"}, [&] { run(own, other); }));
}

TEST(ForeignHandle, IsAnyHandleInADataflow) {
  const ib::counters foreign = ib::layout{}.add<ib::counters>(1);
  const ib::dataflow<void> flow{test::chain_of(2), test::stream(),
                                test::with_limit<ib::dataflow_options>(test::milliseconds{50})};
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"argument 2"},
                            [&] { flow.launch(add_in_tasks, 1, test::stream(), foreign, wrapped_counters{foreign}); }));
}

enum class repeat : std::uint8_t {
  tickets,
  more_tickets,
  nested_tickets,
  two_totals,
  tickets_by_warps,
  phases,
  phases_while,
  scan,
  own_elements
};

__global__ void loop_twice(ib::workspace_ref ws, test::checks /*expect*/, ib::tickets tickets, ib::phases phases,
                           ib::prefix<int> prefix, repeat what, int* done) {
  auto block = ib::enter(ws);
  const auto count = [&](auto&& range) {
    for ([[maybe_unused]] const auto item : range) {
      if (block.thread_rank() == 0) atomicAdd(done, 1);
    }
  };
  for (int pass = 0; pass < 2; ++pass) {
    if (what == repeat::tickets) count(tickets.below(block, 20));
    if (what == repeat::more_tickets) count(tickets.below(block, 20 + 100 * pass));
    if (what == repeat::two_totals && pass == 0) count(tickets.below(block, block.rank() == 0 ? 4 : 10));
    if (what == repeat::nested_tickets && pass == 0) {
      for ([[maybe_unused]] const auto outer : tickets.below(block, 4)) count(tickets.below(block, 4));
    }
    if (what == repeat::tickets_by_warps) count(tickets.below(block.warp(), 20));
    if (what == repeat::phases) count(phases.run(block, 2, 10));
    if (what == repeat::phases_while) count(phases.run_while(block, 10, [](int phase) { return phase == 0 ? 10 : 0; }));
    if (what == repeat::scan) (void)prefix.exclusive(block, block.rank(), 1, pass, [](int a, int b) { return a + b; });
    if (what != repeat::own_elements) continue;
    count(tickets.below(block, 2, 0));  // an empty loop uses nothing up
    count(tickets.below(block, pass, 20));
    count(phases.run(block, pass, 2, 10));
  }
}

TEST(SecondLoop, IsReportedUnlessItHasAnElementOfItsOwn) {
  test::on_each_schedule([] {
    test::rig rig;
    const auto tickets = rig.add<ib::tickets>(3);
    const auto phases = rig.add<ib::phases>(2);
    const auto prefix = rig.add<ib::prefix<int>>(4);
    ib::buffer<int> done(1, test::stream());
    for (int what = 0; what < static_cast<int>(repeat::own_elements); ++what) {
      const ib::report found =
          rig.failure_of(loop_twice, {4, 34}, tickets, phases, prefix, static_cast<repeat>(what), done.data());
      const bool is_scan = what == static_cast<int>(repeat::scan);
      EXPECT_EQ(found.causes.at(0).kind, is_scan ? ib::fault_kind::written_twice : ib::fault_kind::second_loop) << what;
    }
    done.write({0}, test::stream());
    rig.run(loop_twice, {4, 34}, tickets, phases, prefix, repeat::own_elements, done.data());
    rig.expect_success();
    EXPECT_EQ(done.read(test::stream()).front(), 80);
  });
}

__global__ void guard_before_entering(ib::workspace_ref ws, int blocks) {
  if (static_cast<int>(blockIdx.x) < blocks) ib::enter(ws);
}

TEST(Enter, ThatSomeBlocksSkipIsReportedByCheck) {
  ib::workspace ws{ib::layout{}, test::stream()};
  const auto run = [&](int blocks) {
    ib::launch(guard_before_entering, {4, 1}, test::stream(), ws.ref(), blocks);
    ws.check(test::stream());
  };
  run(4);
  EXPECT_TRUE(test::refuses(ib::errc::fault, {"did not call enter"}, [&] { run(3); }));
  ws.reset(test::stream());
  run(0);  // a whole launch may do nothing
  run(4);
}

TEST(Workspace, ThatWasMovedFromIsRefused) {
  ib::workspace ws{ib::layout{}, test::stream()};
  const ib::workspace taker = std::move(ws);
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that is the slip
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"moved from"}, [&] { return ws.ref(); }));
}

__global__ void resume_a_loop(ib::workspace_ref ws, test::checks /*expect*/, ib::tickets tickets, int* done) {
  auto block = ib::enter(ws);
  for (bool left_early = true; left_early;) {
    left_early = false;
    for (const auto ticket : tickets.below(block, 30)) {
      if (block.thread_rank() == 0) atomicAdd(done, 1);
      left_early = ticket % 3 == 0;
      if (left_early) break;
    }
  }
}

TEST(SecondLoop, IsNotOneThatGoesOnAfterABreak) {
  test::on_each_schedule([] {
    test::rig rig;
    const auto tickets = rig.add<ib::tickets>(1);
    EXPECT_EQ(test::computed<int>([&](int* done) { rig.run(resume_a_loop, {5, 2}, tickets, done); }), 30);
    rig.expect_success();
  });
}

__global__ void fill_at_once(ib::workspace_ref ws, test::checks /*expect*/, ib::cells<int> cells,
                             ib::barriers barriers) {
  auto block = ib::enter(ws);
  barriers.join(block).sync();
  cells.put(block, 0, block.rank());
}

TEST(WrittenTwice, IsReportedAlsoIfTheWritersRace) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        const auto cells = rig.add<ib::cells<int>>(1);
        const auto barriers = rig.add<ib::barriers>({1, 2});
        EXPECT_EQ(rig.failure_of(fill_at_once, {2, 1}, cells, barriers).causes.at(0).kind,
                  ib::fault_kind::written_twice);
      },
      10, 2);
}

enum class task_slip : std::uint8_t { skips_the_loop, reads_past_its_inputs, uses_a_handle };

template <class Flow>
__global__ void slip_in_flow(Flow flow, task_slip what, wrapped_counters foreign) {
  auto block = ib::enter(flow.workspace());
  if (what == task_slip::skips_the_loop) return;
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (what == task_slip::uses_a_handle) foreign.counters.add(block, 0);
    if (what == task_slip::reads_past_its_inputs) (void)task.inputs()[1];
    task.finish(block);
  }
}

TEST(TaskSlip, IsReportedEvenIfNoOtherTaskWaits) {
  const wrapped_counters foreign{ib::layout{}.add<ib::counters>(1)};
  const auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{50});
  for (const auto& [what, kind] : {std::pair{task_slip::skips_the_loop, ib::fault_kind::unfinished_task},
                                   {task_slip::reads_past_its_inputs, ib::fault_kind::out_of_range},
                                   {task_slip::uses_a_handle, ib::fault_kind::foreign_workspace}}) {
    const ib::dataflow<int> once{test::chain_of(1), test::stream(), options};
    once.launch(slip_in_flow<ib::dataflow_ref<int>>, 2, test::stream(), what, foreign);
    EXPECT_EQ(test::report_of(once).causes.at(0).kind, kind);
    const ib::streaming_dataflow<int> steps{test::chain_of(1), test::stream(), options};
    steps.launch(slip_in_flow<ib::streaming_ref<int>>, 2, 2, test::stream(), what, foreign);
    EXPECT_EQ(test::report_of(steps).causes.at(0).kind, kind);
  }
}

}  // namespace
