// A dataflow in one kernel with roles, channels and the objects of a layout, and groups that wait for a task.
#include "../support/clusters.cuh"
#include "../support/objects.cuh"

namespace {
namespace combined {

constexpr int lanes = 64;

struct row {
  unsigned words[lanes];
};

struct weights_on_chip {
  ib::block_channel<row, 2> weights;
};

__host__ __device__ unsigned weight_of(int task, int lane) { return 31U * task + lane + 1; }

/// A wavefront, and a last task that takes so many inputs that they overflow into device memory.
struct sweep {
  static constexpr int side = 9;

  sweep() {
    for (int task = 0; task < side * side; ++task) {
      std::vector<ib::task_id> inputs;
      if (task >= side) inputs.push_back(task - side);
      if (task % side != 0) inputs.push_back(task - 1);
      add(inputs);
    }
    std::vector<ib::task_id> all(70);
    for (int i = 0; i < 70; ++i) all[i] = side * side - 1 - i;
    add(all);
  }

  void add(const std::vector<ib::task_id>& inputs) {
    row made{};
    for (int lane = 0; lane < lanes; ++lane) {
      made.words[lane] = weight_of(graph.size(), lane);
      for (const ib::task_id input : inputs) made.words[lane] += 3 * outputs[input].words[lanes - 1 - lane];
    }
    outputs.push_back(made);
    graph.add(inputs);
  }

  template <class Flow>
  void expect_result(const Flow& flow) const {
    const row got = flow.result(graph.size() - 1, test::stream());
    EXPECT_TRUE(std::equal(got.words, got.words + lanes, outputs.back().words));
  }

  ib::graph graph;
  std::vector<row> outputs;
};

template <class Task>
__device__ void compute(const Task& task, int lane, unsigned weight) {
  for (const row& input : task.inputs()) weight += 3 * input.words[lanes - 1 - lane];
  task.output().words[lane] = weight;
}

/// The first warp loads each task's weights into a channel while the others wait for the task's inputs. The block that
/// finishes the last of all `total` tasks counts itself in `last`.
template <class Ref>
__global__ void load_while_waiting(Ref flow, ib::roles<weights_on_chip> roles, ib::counters finished, int total,
                                   int* last) {
  auto block = ib::enter(flow);
  roles.play(block, [&](weights_on_chip& shared, int /*index*/) {
    const auto loaders = block.template warps<0, 1, 1>();
    const auto workers = block.template warps<1, 2, 2>();
    auto out = shared.weights.sender(loaders);
    auto in = shared.weights.receiver(workers);
    for (auto task : flow.tasks(block)) {
      if (loaders.is_member()) {
        if (row* place = out.claim()) {
          for (int i = loaders.thread_rank(); i < lanes; i += loaders.size()) place->words[i] = weight_of(task.id(), i);
          out.commit();
        }
      } else if (const row* weights = task.wait(workers) ? in.peek() : nullptr) {
        compute(task, workers.thread_rank(), weights->words[workers.thread_rank()]);
        in.pop();
      }
      task.finish(block);
      if (finished.arrive(block, 0, total) && block.thread_rank() == 0) atomicAdd(last, 1);
    }
  });
}

template <class Ordering>
void run_with_loader(ib::clustering clusters) {
  const sweep job;
  ib::dataflow_options options;
  options.clusters = clusters;
  const auto finished = options.objects.add<ib::counters>(1, "finished");
  const ib::dataflow<row, Ordering> flow{ib::plan{job.graph, {4224, false, 4}}, test::stream(), options};
  const ib::buffer<int> last(1, test::stream());
  for (int launch = 0; launch < 3; ++launch) {
    flow.launch(load_while_waiting<ib::dataflow_ref<row, Ordering>>, 96, test::stream(), ib::roles<weights_on_chip>{},
                finished, job.graph.size(), last.data());
  }
  job.expect_result(flow);
  EXPECT_EQ(last.read(test::stream()).front(), 3);
}

TEST(Combined, ATaskGraphHasALoaderWarpAndACounter) {
  test::on_each_schedule(
      [] {
        run_with_loader<ib::ordered>(ib::clustering::automatic);
        run_with_loader<ib::message_only>(ib::clustering::automatic);
        run_with_loader<ib::message_only>(ib::clustering::none);
      },
      1);
}

TEST(Combined, SoHasAStreamingOne) {
  test::on_each_schedule(
      [] {
        constexpr int steps = 2;
        const sweep job;
        ib::dataflow_options options;
        const auto finished = options.objects.add<ib::counters>(1);
        const ib::streaming_dataflow<row> flow{job.graph, test::stream(), options};
        const ib::buffer<int> last(1, test::stream());
        flow.launch(load_while_waiting<ib::streaming_ref<row>>, 96, steps, test::stream(), ib::roles<weights_on_chip>{},
                    finished, steps * job.graph.size(), last.data());
        job.expect_result(flow);
        EXPECT_EQ(last.read(test::stream()).front(), 1);
      },
      1);
}

enum class slip : std::uint8_t { none, nobody_waits, block_waits_too, never_finishes };

/// By turns each warp waits by itself, the whole block waits, and one warp waits for both. The `culprit` task slips.
template <class Ordering>
__global__ void wait_in_many_ways(ib::dataflow_ref<row, Ordering> flow, slip what, int culprit) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    const slip now = task.id() == culprit ? what : slip::none;
    const int lane = block.thread_rank();
    bool ok = true;
    if (now == slip::nobody_waits) {
      ok = false;
    } else if (task.id() % 3 == 0) {
      ok = task.wait(block.warp()).ok;
    } else if (task.id() % 3 == 1) {
      task.wait(block);
    } else {
      ok = !block.any(lane >= 32 && !task.wait(block.warp()));
    }
    if (now == slip::block_waits_too) task.wait(block);
    if (now == slip::never_finishes) test::pause_for(200'000);
    if (ok) compute(task, lane, weight_of(task.id(), lane));
    task.finish(block);
  }
}

TEST(Combined, AnyGroupsWaitForATask) {
  test::on_each_schedule(
      [] {
        const sweep job;
        const ib::plan plan{job.graph, {4224, false, 4}};
        const ib::dataflow<row> ordered{plan, test::stream()};
        ordered.launch(wait_in_many_ways<ib::ordered>, lanes, test::stream(), slip::none, -1);
        job.expect_result(ordered);
        const ib::dataflow<row, ib::message_only> bare{plan, test::stream()};
        bare.launch(wait_in_many_ways<ib::message_only>, lanes, test::stream(), slip::none, -1);
        job.expect_result(bare);
      },
      1);
}

ib::report failure_of(slip what, int culprit, ib::clustering clusters) {
  const sweep job;
  auto options = test::with_deadline<ib::dataflow_options>(test::milliseconds{50});
  options.objects.add<ib::counters>(1, "not the flow");
  options.name = "sweep";
  options.clusters = clusters;
  ib::dataflow<row> flow{ib::plan{job.graph, {4224, false, 4}}, test::stream(), options};
  flow.launch(wait_in_many_ways<ib::ordered>, lanes, test::stream(), what, culprit);
  const ib::report found = test::report_of(flow);
  flow.reset(test::stream());
  flow.launch(wait_in_many_ways<ib::ordered>, lanes, test::stream(), slip::none, -1);
  job.expect_result(flow);
  return found;
}

TEST(Combined, SlipsOfGroupsAreReported) {
  for (const ib::clustering clusters : {ib::clustering::automatic, ib::clustering::none}) {
    for (const slip what : {slip::nobody_waits, slip::block_waits_too}) {
      const ib::fault cause = failure_of(what, 30, clusters).causes.at(0);
      EXPECT_EQ(cause.kind, ib::fault_kind::unfinished_task);
      EXPECT_EQ(cause.object, "sweep");
      EXPECT_EQ(cause.task, 30);
    }
    const ib::report stalled = failure_of(slip::never_finishes, 20, clusters);
    EXPECT_EQ(stalled.causes.at(0).kind, ib::fault_kind::stalled);
    EXPECT_TRUE(test::mentions(stalled.text(), {"\"sweep\"", "expected from task 20"}));
  }
}

/// The first block fails the launch, so that a warp may give its wait up while the other warp gets the inputs.
__global__ void wait_after_a_fault(ib::dataflow_ref<row> flow, ib::counters counters, test::checks expect) {
  auto block = ib::enter(flow);
  if (block.rank() == 0) counters.add(block.warp(), counters.size());
  for (auto task : flow.tasks(block)) {
    const bool ok = task.wait(block.warp()).ok;
    task.finish(block);
    expect(ok);
  }
}

TEST(Combined, ABlockEndsInFinishIfAnyOfItsGroupsGaveUp) {
  test::on_each_schedule(
      [] {
        const sweep job;
        auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{50});
        const auto counters = options.objects.add<ib::counters>(1);
        const ib::dataflow<row> flow{job.graph, test::stream(), options};
        const ib::buffer<int> failed(1, test::stream());
        flow.launch(wait_after_a_fault, lanes, test::stream(), counters, test::checks{failed.data()});
        EXPECT_EQ(test::report_of(flow).causes.at(0).kind, ib::fault_kind::out_of_range);
        EXPECT_EQ(failed.read(test::stream()).front(), 0);
      },
      3);
}

__global__ void enter_by_the_chain(ib::streaming_ref<int> flow, ib::chain<int> chain) {
  auto link = ib::enter(flow.workspace(), chain);
  for (auto task : flow.tasks(link)) {
    task.wait(link);
    task.finish(link);
  }
}

TEST(Combined, AStreamingLoopAfterAnotherEnterIsReported) {
  ib::graph graph;
  graph.add();
  auto options = test::with_limit<ib::dataflow_options>(test::milliseconds{50});
  const auto chain = options.objects.add<ib::chain<int>>(1);
  const ib::streaming_dataflow<int> flow{graph, test::stream(), options};
  flow.launch(enter_by_the_chain, 1, 1, test::stream(), chain);
  EXPECT_TRUE(test::mentions(test::report_of(flow).text(), {"did not enter by enter(flow)"}));
}

/// Stages of a dataflow without messages add to `cells` behind joins. Afterwards the blocks count their tasks twice
/// over: along a chain, and by a barrier.
__global__ void use_objects(ib::dataflow_ref<void> flow, ib::cells<int> cells, ib::chain<int> chain,
                            ib::barriers barriers, int width, test::checks expect) {
  auto block = ib::enter(flow.workspace());
  int mine = 0;
  for (auto task : flow.tasks(block)) {
    if (block.thread_rank() >= 32 && task.wait(block.warp()) && task.id() >= width) {
      const ib::outcome<int> earlier = cells.try_get(block.warp(), task.id() - width);
      expect(earlier.ok && earlier.value == task.id() - width);
    }
    cells.put(block, task.id(), task.id());
    task.finish(block);
    ++mine;
  }
  auto link = chain.link(block);
  const int so_far = mine + (block.rank() == 0 ? 0 : link.receive());
  link.send(so_far);
  const int total = barriers.join(block).sum(mine);
  expect(total == 3 * width && (block.rank() + 1U < gridDim.x || so_far == total));
}

TEST(Combined, ADataflowSharesItsWorkspaceWithObjectsThatNeedResidency) {
  test::on_each_schedule(
      [] {
        constexpr int width = 12;
        ib::graph stages;
        std::vector<ib::task_id> after;
        for (int stage = 0; stage < 3; ++stage) {
          std::vector<ib::task_id> members(width);
          for (ib::task_id& member : members) member = stages.add(after);
          after = {stages.join(members)};
        }
        ib::dataflow_options options;
        const auto cells = options.objects.add<ib::cells<int>>(3 * width);
        const auto barriers = options.objects.add<ib::barriers>({1, 3 * width});
        const auto chain = options.objects.add<ib::chain<int>>(3 * width);
        const ib::dataflow<void> flow{stages, test::stream(), options};
        const ib::buffer<int> failed(1, test::stream());
        for (int launch = 0; launch < 3; ++launch)
          flow.launch(use_objects, 64, test::stream(), cells, chain, barriers, width, test::checks{failed.data()});
        flow.check(test::stream());
        EXPECT_EQ(failed.read(test::stream()).front(), 0);
      },
      1);
}

struct odd_block {
  int words[50];
};

/// The kernel's own bytes, the role's struct and the chain's slot all lie in dynamic shared memory.
__global__ void chain_with_roles(ib::workspace_ref ws, test::checks expect, ib::chain<int> chain,
                                 ib::roles<row, odd_block> roles) {
  auto link = ib::enter(ws, chain);
  int* own = ib::dynamic_shared<int>();
  const auto relay = [&](auto& shared, int /*index*/) {
    const int i = link.thread_rank();
    own[i] = -i;
    shared.words[49 - i] = i;
    const int value = link.rank() == 0 ? 0 : link.receive() + 1;
    link.send(value);
    expect(value == link.rank() && own[i] == -i && static_cast<int>(shared.words[49 - i]) == i);
  };
  roles.play(link, relay, relay);
}

TEST(Combined, AChainHasRoles) {
  test::on_each_schedule(
      [] {
        test::rig rig;
        const auto chain = rig.add<ib::chain<int>>(24);
        rig.run(chain_with_roles, {24, 50, 50 * sizeof(int)}, chain, ib::roles<row, odd_block>{1, 2});
        rig.expect_success();
      },
      1);
}

__global__ void two_tables(ib::roles<row> /*roles*/, ib::cluster_shared<row> /*shared*/) {}
__global__ void two_entries(ib::dataflow_ref<row> /*flow*/, ib::cluster_shared<row> /*shared*/) {}

TEST(Combined, WhatDoesNotCombineIsRefused) {
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"a kernel has only one"}, [] {
    ib::launch(two_tables, {1, 1}, test::stream(), ib::roles<row>{}, ib::cluster_shared<row>{});
  }));
  const sweep job;
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"cannot take cluster_shared"}, [&] {
    ib::dataflow<row>{job.graph, test::stream()}.launch(two_entries, 1, test::stream(), ib::cluster_shared<row>{});
  }));
  ib::dataflow_options full;
  for (int i = 0; i < ib::layout::max_objects; ++i) full.objects.add<ib::counters>(1);
  EXPECT_TRUE(
      test::refuses(ib::errc::too_large, {"33 objects"}, [&] { ib::dataflow<row>{job.graph, test::stream(), full}; }));
}

}  // namespace combined
}  // namespace
