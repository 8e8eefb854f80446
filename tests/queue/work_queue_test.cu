// The work queue.
#include "../support/objects.cuh"

namespace {

using test::mentions;
using test::scaled;
using test::stream;

template <class Kind>
using WorkQueueOf = testing::Test;
TYPED_TEST_SUITE(WorkQueueOf, test::every_group, );

struct tree_node {
  int id;
  int check[2];
};

constexpr int tree_nodes = scaled(200'000, 90);

/// Node n finds 3n + 1 to 3n + 3, after it has written their plain depths. When all is over, every group reads some.
template <class Kind>
__global__ void unfold(ib::workspace_ref ws, test::checks expect, ib::work_queue<tree_node> queue, int* depths,
                       int* visits) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    if (me == 0) queue.producer(group).push({0, {0, 0}}, test::is_last(group));
    for (auto batch : queue.batches(group)) {
      tree_node children[3];
      int count = 0;
      if (const tree_node& node = batch.item(); batch.has_item()) {
        expect(node.check[0] == -node.id && node.check[1] == depths[node.id]);
        ++visits[node.id];
        for (int id = 3 * node.id + 1; count < 3 && id < tree_nodes; ++id) {
          children[count++] = {id, {-id, depths[id] = node.check[1] + 1}};
        }
      }
      expect(batch.push_many(children, count));
    }
    expect(visits[tree_nodes - 1 - (me + group.thread_rank()) % tree_nodes] == 1);
  });
}

TYPED_TEST(WorkQueueOf, RunsEachItemOnceAndEndsOnAnyGrid) {
  const auto body = [] {
    test::rig rig;
    const auto queue = rig.add<ib::work_queue<tree_node>>(tree_nodes);
    for (const int blocks : {scaled(10'000, 4), 1}) {
      const ib::buffer<int> depths(tree_nodes, stream());
      const ib::buffer<int> visits(tree_nodes, stream());
      rig.run(unfold<TypeParam>, {blocks, TypeParam::threads}, queue, depths.data(), visits.data());
      rig.expect_success();
      EXPECT_EQ(visits.read(stream()), std::vector<int>(tree_nodes, 1));
    }
  };
  test::on_each_schedule(body, 1);
}

using number_queue = ib::work_queue<int, ib::message_only>;

constexpr int producers = scaled(32, 5);
constexpr int consumers = scaled(8, 3);
constexpr int numbers_each = scaled(10'000, 20);

__global__ void produce_or_consume(ib::workspace_ref ws, test::checks /*expect*/, number_queue queue, int* seen,
                                   unsigned long long* sum) {
  auto block = ib::enter(ws);
  if (block.rank() < producers) {
    auto out = queue.producer(block);
    for (int first = 0; first < numbers_each; first += block.size()) {
      const int n = first + block.thread_rank();
      out.push(block.rank() * numbers_each + n, n < numbers_each);
    }
    return;
  }
  for (auto batch : queue.batches(block)) {
    test::pause_for(3);
    if (!batch.has_item()) continue;
    atomicAdd(&seen[batch.item()], 1);
    atomicAdd(sum, static_cast<unsigned long long>(batch.item()));
  }
}

TEST(WorkQueue, TakesFastProducersThroughFewSlotsToSlowConsumers) {
  const auto body = [] {
    constexpr long long total = producers * numbers_each;
    test::rig rig;
    const auto queue = rig.add<number_queue>({scaled(64, 4), producers, ib::when_full::wait});
    const ib::buffer<int> seen(total, stream());
    const auto sum = test::computed<unsigned long long>([&](auto* into) {
      rig.run(produce_or_consume, {producers + consumers, scaled(64, 3)}, queue, seen.data(), into);
      rig.expect_success();
    });
    EXPECT_EQ(sum, total * (total - 1) / 2);  // 51,199,840,000 at full size
    EXPECT_EQ(seen.read(stream()), std::vector<int>(total, 1));
  };
  test::on_each_schedule(body, 4, producers + consumers);
}

/// A few items each count down to zero, so the ring goes round many times, and past tickets that busy groups hold.
template <bool OneForAll>
__global__ void count_down(ib::workspace_ref ws, test::checks expect, number_queue queue, int* done, int length) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) queue.producer(block).push(length, block.thread_rank() < 3);
  const auto work = [&](auto batch) {
    const int left = batch.item();
    const bool mine = OneForAll ? test::is_last(block) : batch.has_item();
    if (mine) atomicAdd(done, 1);
    batch.push(left - 1, mine && left > 1);
  };
  if constexpr (OneForAll) {
    for (auto item : queue.items(block)) work(item);
  } else {
    for (auto batch : queue.batches(block)) work(batch);
  }
  expect(!ib::launch_failed(block));
}

TEST(WorkQueue, NeitherEndsEarlyNorOverflowsWhileItsItemsFit) {
  const auto body = [] {
    constexpr int length = scaled(2'000, 12);
    test::rig rig;
    const auto queue = rig.add<number_queue>(3);
    EXPECT_EQ(queue.capacity(), 4U);
    for (const auto kernel : {count_down<false>, count_down<true>}) {
      EXPECT_EQ(
          test::computed<int>([&](int* done) { rig.run(kernel, {scaled(50, 4), scaled(40, 3)}, queue, done, length); }),
          3 * length);
    }
    rig.expect_success();
  };
  test::on_each_schedule(body, 6);
}

/// Sets the counters and the ring as if `start` items had gone through.
__global__ void circulate_items(ib::workspace_ref ws, test::checks expect, number_queue queue, std::uint64_t start) {
  using control = ib::detail::queue_counters;
  auto block = ib::enter(ws);
  auto* state = ib::detail::access::view(block).zeroed<control>(0);
  state->pushed.value = state->drawn.value = state->finished.value = start;
  for (std::uint64_t ticket = start; ticket != start + 4; ++ticket) {
    reinterpret_cast<ib::detail::u128*>(state + 1)[ticket % 4] = ib::detail::tagged::pack(0, 2 * ticket);
  }
  queue.producer(block).push(0);
  int n = 0;
  for (auto item : queue.items(block)) {
    expect(item.item() == n++);
    item.push(n, n < 10);
  }
  expect(n == 10);
}

TEST(WorkQueue, SurvivesEveryWrap) {
  test::rig rig;
  const auto queue = rig.add<number_queue>(4);
  for (const std::uint64_t edge : test::edges) rig.run(circulate_items, {1, 1}, queue, edge - 3);
  rig.expect_success();
}

enum class queue_misdeed : std::uint8_t {
  none,
  multiplies,
  leaves,
  no_producer,
  all_produce,
  pushes_after_close,
  pushes_minus_one
};

__global__ void misuse_queue(ib::workspace_ref ws, test::checks /*expect*/, number_queue queue, queue_misdeed what) {
  auto block = ib::enter(ws);
  if ((block.rank() == 0 && what != queue_misdeed::no_producer) || what == queue_misdeed::all_produce) {
    auto out = queue.producer(block);
    if (what == queue_misdeed::pushes_after_close) out.close();
    const int one = 1;
    out.push_many(&one, what == queue_misdeed::pushes_minus_one ? -1 : 1);
  }
  for (auto batch : queue.batches(block)) {
    if (what == queue_misdeed::leaves) break;
    const int many[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    batch.push_many(many, what == queue_misdeed::multiplies ? 9 : 0);
  }
}

TEST(WorkQueue, NamesItsCapacityWhenEveryWorkerPushesAndNamesEachMisuse) {
  for (const ib::when_full policy : {ib::when_full::report, ib::when_full::wait}) {
    test::rig rig;
    const auto queue = rig.add<number_queue>({16, 1, policy}, "jobs");
    const auto says = [&](queue_misdeed what, std::initializer_list<std::string> parts) {
      return mentions(rig.failure_of(misuse_queue, {4, 3}, queue, what).text(), parts);
    };
    EXPECT_TRUE(says(queue_misdeed::multiplies, {"\"jobs\"", "full at its capacity of 16"}));
    EXPECT_TRUE(says(queue_misdeed::leaves, {"left the queue's loop"}));
    EXPECT_TRUE(says(queue_misdeed::no_producer, {"producers not opened: 1"}));
    EXPECT_TRUE(says(queue_misdeed::all_produce, {"producer 2, but the layout gives the queue 1"}));
    EXPECT_TRUE(says(queue_misdeed::pushes_after_close, {"after close"}));
    EXPECT_TRUE(says(queue_misdeed::pushes_minus_one, {"-1 items at once", "1048576"}));
    rig.run(misuse_queue, {4, 3}, queue, queue_misdeed::none);
    rig.expect_success();
  }
}

TEST(WorkQueue, RefusesAShapeOutOfRange) {
  const auto make = [](long long capacity, int sources) {
    ib::layout layout;
    layout.add<number_queue>({capacity, sources});
    const ib::workspace ws{layout, stream()};
  };
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"0 items", "capacity"}, [&] { make(0, 1); }));
  EXPECT_TRUE(test::refuses(ib::errc::too_large, {"1073741824"}, [&] { make(1LL << 40, 1); }));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"0 producers"}, [&] { make(1, 0); }));
}

}  // namespace
