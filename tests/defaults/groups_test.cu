// Which calls are barriers of their group, and calls that only a part of it makes.
#include "../support/graphs.hpp"
#include "../support/objects.cuh"

namespace {

/// Fails unless `call` is a barrier of the block: the last thread comes late, with a value for the first.
template <class Call>
__device__ void expect_barrier(const ib::block_group& block, test::checks expect, int value, Call call) {
  __shared__ int handed;
  block.sync();
  if (test::is_last(block)) test::pause_for(5), handed = value;
  call();
  if (block.thread_rank() == 0) expect(handed == value);
}

template <class Flow>
__global__ void share_across_wait(Flow flow, test::checks expect) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    expect_barrier(block, expect, 2 * task.id() + 100 * task.step() + 1, [&] { task.wait(block); });
    expect_barrier(block, expect, 2 * task.id() + 100 * task.step() + 2, [&] { task.wait(block); });
    task.finish(block);
  }
}

TEST(GroupBarrier, IsEveryWaitOfATaskWhateverThePlan) {
  test::on_each_schedule(
      [] {
        const ib::graph tree = test::tree_of(8);
        const ib::buffer<int> failed(1, test::stream());
        const test::checks expect{failed.data()};
        for (const ib::plan& plan : {ib::plan{tree}, test::strand_per_node(tree), test::random_plan(tree, 1, 100, 4)}) {
          const ib::dataflow<int> flow{plan, test::stream()};
          flow.launch(share_across_wait<ib::dataflow_ref<int>>, 64, test::stream(), expect);
        }
        const ib::streaming_dataflow<void> steps{tree, test::stream()};
        steps.launch(share_across_wait<ib::streaming_ref<void>>, 64, 3, test::stream(), expect);
        EXPECT_EQ(failed.read(test::stream()).front(), 0);
      },
      1, 8);
}

__global__ void share_across_receive(ib::workspace_ref ws, test::checks expect, ib::chain<int> chain) {
  auto link = ib::enter(ws, chain);
  if (link.rank() != 0) expect_barrier(link, expect, link.rank(), [&] { (void)link.receive(); });
  link.send(0);
}

__global__ void share_across_calls(ib::workspace_ref ws, test::checks expect, ib::channels<int> pipe, ib::mutexes locks,
                                   ib::barriers barriers) {
  auto block = ib::enter(ws);
  expect_barrier(block, expect, 1, [&] { (void)barriers.join(block); });
  auto out = pipe.sender(block, 0);
  auto in = pipe.receiver(block, 0);
  out.send(1);
  for (const int value : {2, 3}) expect_barrier(block, expect, value, [&] { out.close(); });
  expect(in.peek() != nullptr);
  expect_barrier(block, expect, 4, [&] { in.pop(); });
  for (const int value : {5, 6}) expect_barrier(block, expect, value, [&] { expect(!in.receive()); });
  auto guard = locks.lock(block, 0);
  for (const int value : {7, 8}) expect_barrier(block, expect, value, [&] { guard.unlock(); });
}

TEST(GroupBarrier, DoesNotDependOnTheClustersOrOnTheStateOfAnObject) {
  test::on_each_schedule(
      [] {
        test::rig links;
        links.run(share_across_receive, {8, 64}, links.add<ib::chain<int>>(8));
        links.expect_success();
        test::rig rig;
        const auto pipe = rig.add<ib::channels<int>>({1, 2});
        const auto locks = rig.add<ib::mutexes>(1);
        rig.run(share_across_calls, {1, 64}, pipe, locks, rig.add<ib::barriers>({1, 1}));
        rig.expect_success();
      },
      1, 8);
}

struct four_words {
  long long words[4];
};

struct group_objects {
  ib::cells<four_words> cells;
  ib::counters counters;
  ib::tickets tickets;
  ib::phases phases;
  ib::snapshots<four_words> snapshots;
  ib::prefix<int> prefix;
  ib::barriers barriers;
};

constexpr int calls_that_count_threads = 9;

/// The usual guard against the end of an array, before a call for the whole block or warp.
__global__ void call_after_guard(ib::workspace_ref ws, test::checks expect, group_objects all, int threads, int call) {
  __shared__ four_words shared;
  auto block = ib::enter(ws);
  all.cells.put(block, 0, four_words{});
  auto team = all.barriers.join(block);
  if (block.thread_rank() >= threads) return;
  if (call == 0) (void)all.cells.get(block, 0);
  if (call == 1) (void)all.cells.get_into(block.warp(), 0, &shared);
  if (call == 2) all.cells.put_from(block, 1, &shared);
  if (call == 3) (void)all.counters.arrive(block, 0, 1);
  if (call == 4) (void)all.tickets.draw(block);
  if (call == 5) (void)all.phases.run(block, 1, 1).begin();
  if (call == 6) (void)all.snapshots.read(block, 0);
  if (call == 7) (void)all.prefix.exclusive(block, 0, 1, 0, [](int a, int b) { return a + b; });
  if (call == 8) team.sync();
  expect(false);
}

TEST(PartOfAGroup, IsReportedIfTheOtherThreadsHaveReturned) {
  test::rig rig;
  const group_objects all{rig.add<ib::cells<four_words>>(2),
                          rig.add<ib::counters>(1),
                          rig.add<ib::tickets>(1),
                          rig.add<ib::phases>(1),
                          rig.add<ib::snapshots<four_words>>(1),
                          rig.add<ib::prefix<int>>(1),
                          rig.add<ib::barriers>({1, 1})};
  for (int call = 0; call < calls_that_count_threads; ++call) {
    for (const int threads : {1, 2}) {
      const ib::fault cause = rig.failure_of(call_after_guard, {1, 128}, all, threads, call).causes.at(0);
      EXPECT_EQ(cause.kind, ib::fault_kind::partial_group) << call;
      EXPECT_EQ(cause.seen, static_cast<unsigned>(threads)) << call;
      EXPECT_EQ(cause.wanted, call == 1 ? 32U : 128U) << call;
    }
  }
}

/// Right code: those that stay use CUDA's barrier, and the library only as lone threads.
__global__ void guard_own_work(ib::workspace_ref ws, test::checks expect, ib::cells<int> cells, int threads) {
  __shared__ int values[128];
  auto block = ib::enter(ws);
  const int me = block.thread_rank();
  if (me >= threads) return;
  for (int round = 0; round < 3; ++round) {
    values[me] = me + round;
    __syncthreads();
    expect(values[threads - 1 - me] == threads - 1 - me + round);
    __syncthreads();
  }
  cells.put(block.thread(), block.rank() * 128 + me, me);
  expect(cells.get(block.thread(), block.rank() * 128).value == 0);
}

TEST(PartOfAGroup, MayReturnIfTheRestMakeNoCallForIt) {
  test::rig rig;
  const auto cells = rig.add<ib::cells<int>>(3 * 128);
  for (const int threads : {1, 2, 40, 127}) rig.run(guard_own_work, {3, 128}, cells, threads);
  rig.expect_success();
}

__global__ void guard_before_enter(ib::workspace_ref ws, test::checks expect, unsigned first, unsigned end) {
  if (blockIdx.x == 1 && (threadIdx.x < first || threadIdx.x >= end)) return;
  const auto block = ib::enter(ws);
  expect(blockIdx.x != 1);
}

TEST(PartOfAGroup, DoesNotEnter) {
  const auto body = [] {
    test::rig rig;
    const ib::fault cause = rig.failure_of(guard_before_enter, {3, 64}, 0U, 33U).causes.at(0);
    EXPECT_EQ(cause.kind, ib::fault_kind::partial_group);
    EXPECT_EQ(cause.seen, 33U);
  };
  test::on_each_schedule(body, 1, 8, test::partial_groups::expected);
}

#if !defined(INTERBLOCK_SIMULATOR)  // which names the missing thread itself
TEST(PartOfAGroupDeathTest, TrapsWithoutItsFirstThread) {
  const auto program = [] {
    test::rig rig;
    rig.run(guard_before_enter, {3, 64}, 32U, 64U);
    std::_Exit(cudaStreamSynchronize(test::stream()) == cudaErrorAssert ? 3 : 0);
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(3), "thread 0 of the block returned before enter");
}
#endif

constexpr int calls_that_copy = 8;

__global__ void copy_own_variable(ib::workspace_ref ws, test::checks expect, ib::cells<int> cells,
                                  ib::snapshots<int> snapshots, ib::channels<int> channels, ib::barriers barriers,
                                  int* common, int call) {
  auto block = ib::enter(ws);
  int own = 0;
  if (call == 0) cells.put_from(block, 0, &own);
  if (call == 1) cells.get_into(block, 0, &own);
  if (call == 2) snapshots.publish_from(block, 0, &own);
  if (call == 3) snapshots.read_into(block, 0, &own);
  if (call == 4) channels.sender(block, 0).send_from(&own);
  if (call == 5) expect(channels.receiver(block, 0).receive_into(&own));
  if (call >= 6) {
    barriers.join(block).all_reduce_into(call == 6 ? &own : common, call == 6 ? common : &own, 1,
                                         [](int a, int b) { return a + b; });
  }
  expect(false);
}

TEST(OwnVariable, IsRefusedWhereAGroupCopiesTogether) {
  test::rig rig;
  const auto cells = rig.add<ib::cells<int>>(1);
  const auto snapshots = rig.add<ib::snapshots<int>>(1);
  const auto channels = rig.add<ib::channels<int>>({1, 1});
  const auto barriers = rig.add<ib::barriers>({1, 1, sizeof(int)});
  const ib::buffer<int> common(1, test::stream());
  for (int call = 0; call < calls_that_copy; ++call) {
    EXPECT_TRUE(test::mentions(
        rig.failure_of(copy_own_variable, {1, 4}, cells, snapshots, channels, barriers, common.data(), call).text(),
        {"gave a variable of its own", "the 4 threads"}))
        << call;
  }
}

}  // namespace
