// The code in docs/. tests/docs_test.py checks that each block there stands here, or in an example, line for line.
#include <interblock/sim.hpp>

#include "support/testing.cuh"

namespace {

__global__ void count_up(ib::workspace_ref ws, ib::cells<int> baton, int* total) {
  auto block = ib::enter(ws);
  const int me = block.rank();
  const int mine = me == 0 ? 1 : baton.get(block, me - 1, ib::from_rank{me - 1}) + 1;
  baton.put(block, me, mine);
  if (me == static_cast<int>(gridDim.x) - 1 && block.thread_rank() == 0) *total = mine;
}

int count_to(int blocks, cudaStream_t stream) {
  ib::layout layout;
  const auto baton = layout.add<ib::cells<int>>(blocks, "baton");
  const ib::workspace ws{layout, stream};
  const ib::buffer<int> total(1, stream);
  ib::launch(count_up, {blocks, 64}, stream, ws.ref(), baton, total.data());
  ws.check(stream);
  return total.read(stream)[0];
}

TEST(Docs, Explore) {
  const auto findings = ib::sim::explore([] {
    if (count_to(20, nullptr) != 20) throw std::runtime_error("wrong total");
  });
  for (const auto& finding : findings) ADD_FAILURE() << finding.text;
}

TEST(Docs, BuildsAGraph) {
  ib::graph graph;
  const ib::task_id load = graph.add();
  const ib::task_id left = graph.add({load}, {/*kind*/ 1, /*word*/ 0, /*cost in ns*/ 5000});
  const ib::task_id right = graph.add();
  graph.add_edge(load, right);
  const ib::task_id both = graph.join({left, right});
  graph.add({load, both});
  graph.keep(load);

  EXPECT_EQ(graph.size(), 4);
  EXPECT_TRUE(test::mentions(ib::to_dot(ib::plan{graph}), {"join 0"}));
}

__global__ void sum_rows(ib::workspace_ref ws, ib::tickets tickets, ib::counters done, const int* table, int rows,
                         int* sums, int* total) {
  auto warp = ib::enter(ws).warp();
  for (const auto row : tickets.below(warp, rows)) {
    if (warp.thread_rank() == 0) sums[row] = table[2 * row] + table[2 * row + 1];
    if (done.arrive(warp, 0, rows) && warp.thread_rank() == 0) {
      for (int i = 0; i < rows; ++i) *total += sums[i];  // the last to arrive sees all sums
    }
  }
}

__global__ void place_lists(ib::workspace_ref ws, ib::prefix<int> prefix, const int* lengths, int* offsets) {
  auto block = ib::enter(ws);
  const int tile = block.rank();
  const int offset = prefix.exclusive(block, tile, lengths[tile], 0, [](int a, int b) { return a + b; });
  if (block.thread_rank() == 0) offsets[tile] = offset;
}

__global__ void add_to_record(ib::workspace_ref ws, ib::mutexes locks, int* record) {
  auto block = ib::enter(ws);
  const auto guard = locks.lock(block, 0);
  ++record[block.thread_rank()];
}

TEST(Docs, HandOffs) {
  ib::layout layout;
  const auto tickets = layout.add<ib::tickets>(1);
  const auto done = layout.add<ib::counters>(1);
  const auto prefix = layout.add<ib::prefix<int>>(4);
  const auto locks = layout.add<ib::mutexes>(1);
  const ib::workspace ws{layout, nullptr};
  const ib::buffer<int> in{std::vector<int>{1, 2, 3, 4, 5, 6, 7, 8}, nullptr};
  const ib::buffer<int> out(4, nullptr);
  const ib::buffer<int> total(1, nullptr);
  ib::launch(sum_rows, {2, 40}, nullptr, ws.ref(), tickets, done, in.data(), 4, out.data(), total.data());
  ib::launch(place_lists, {4, 32}, nullptr, ws.ref(), prefix, in.data(), out.data());
  ib::launch(add_to_record, {10, 4}, nullptr, ws.ref(), locks, out.data());
  ws.check(nullptr);
  EXPECT_EQ(total.read(nullptr).front(), 36);
  EXPECT_EQ(out.read(nullptr), (std::vector<int>{10, 11, 13, 16}));
}

__global__ void smooth(ib::workspace_ref ws, ib::barriers barriers, float* values, int* rounds) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  const int me = block.rank();
  const int next = (me + 1) % static_cast<int>(gridDim.x);
  for (int round = 1;; ++round) {
    const float step = (values[next] - values[me]) / 2;
    const float unrest = team.sum(step * step);  // also a barrier: all have read
    if (unrest < 1e-6F) return;                  // the same bits in every block, so all return together
    if (block.thread_rank() == 0) values[me] += step;
    if (block.thread_rank() == 0 && me == 0) *rounds = round;
    team.sync();
  }
}

void smooth_all(float* values, int blocks, int* rounds, cudaStream_t stream) {
  ib::layout layout;
  const auto barriers = layout.add<ib::barriers>({1, blocks}, "smoothing");
  const ib::workspace ws{layout, stream};
  ib::launch(smooth, {blocks, 128}, stream, ws.ref(), barriers, values, rounds);
  ws.check(stream);
}

__global__ void add_pairs(ib::workspace_ref ws, ib::phases phases, int* values, int size) {
  auto me = ib::enter(ws).thread();
  const auto next = [&](int phase) { return size >> (phase + 2); };
  for (const auto [phase, i] : phases.run_while(me, size / 2, next)) values[i] += values[i + (size >> (phase + 1))];
}

TEST(Docs, GridWideSteps) {
  const ib::buffer<float> values{std::vector<float>{0, 4, 8}, nullptr};
  const ib::buffer<int> rounds(1, nullptr);
  smooth_all(values.data(), 3, rounds.data(), nullptr);
  for (const float value : values.read(nullptr)) EXPECT_NEAR(value, 4, 0.01);
  EXPECT_GT(rounds.read(nullptr).front(), 5);

  ib::layout layout;
  const auto phases = layout.add<ib::phases>(1);
  const ib::workspace ws{layout, nullptr};
  const ib::buffer<int> terms{std::vector<int>(64, 3), nullptr};
  ib::launch(add_pairs, {3, 5}, nullptr, ws.ref(), phases, terms.data(), 64);
  ws.check(nullptr);
  EXPECT_EQ(terms.read(nullptr).front(), 192);
}

__global__ void square_and_sum(ib::workspace_ref ws, ib::channels<int> pipe, int* total) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) {
    auto out = pipe.sender(block, 0);
    for (int n = 1; n <= 100; ++n) out.send(n * n);
    out.close();
  } else {
    auto in = pipe.receiver(block, 0);
    while (const auto square = in.receive()) {
      if (block.thread_rank() == 0) *total += square.value;
    }
  }
}

TEST(Docs, SendsThroughAChannel) {
  cudaStream_t stream = nullptr;
  const ib::buffer<int> total(1, stream);
  ib::layout layout;
  const auto pipe = layout.add<ib::channels<int>>({/*channels*/ 1, /*capacity*/ 16}, "pipe");
  const ib::workspace ws{layout, stream};
  ib::launch(square_and_sum, {2, 32}, stream, ws.ref(), pipe, total.data());
  ws.check(stream);
  EXPECT_EQ(total.read(stream).front(), 338'350);
}

__global__ void count_leaves(ib::workspace_ref ws, ib::work_queue<int> queue, int* leaves) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) queue.producer(block).push(6, block.thread_rank() == 0);
  for (auto batch : queue.batches(block)) {
    const int height = batch.has_item() ? batch.item() : -1;
    if (height == 0) atomicAdd(leaves, 1);
    const int halves[] = {height - 1, height - 1};
    batch.push_many(halves, height > 0 ? 2 : 0);
  }
}

TEST(Docs, FindsWorkOnTheWay) {
  cudaStream_t stream = nullptr;
  const ib::buffer<int> leaves(1, stream);
  ib::layout layout;
  const auto queue = layout.add<ib::work_queue<int>>(/*capacity*/ 1024, "subtrees");
  const ib::workspace ws{layout, stream};
  ib::launch(count_leaves, {20, 32}, stream, ws.ref(), queue, leaves.data());
  ws.check(stream);
  EXPECT_EQ(leaves.read(stream).front(), 64);
}

__global__ void fibonacci(ib::streaming_ref<int> flow) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (block.thread_rank() == 0) task.output() = task.inputs()[0] + task.inputs()[1];
    task.finish(block);
  }
}

TEST(Docs, StreamsAGraph) {
  cudaStream_t stream = nullptr;
  ib::graph graph;
  const ib::task_id sum = graph.add();
  graph.add_edge(sum, sum, ib::delay{1});
  graph.add_edge(sum, sum, ib::delay{2});
  const auto initial = [](ib::task_id /*from*/, ib::task_id /*to*/) { return 1; };
  const ib::streaming_dataflow<int> flow{graph, initial, stream};
  flow.launch(fibonacci, 32, /*steps*/ 10, stream);
  const int last = flow.result(sum, stream);  // 144
  EXPECT_EQ(last, 144);
}

__global__ void wait_in_vain(ib::workspace_ref ws, ib::cells<int> baton) { (void)baton.get(ib::enter(ws), 0); }

TEST(Docs, ReadsAReport) {
  ib::layout layout;
  const auto baton = layout.add<ib::cells<int>>(1, "baton");
  cudaStream_t stream = nullptr;
  ib::workspace_options options;
  options.wait_limit = std::chrono::milliseconds{100};
  options.action = ib::on_fault::drain;
  ib::workspace ws{layout, stream, options};

  ib::launch(wait_in_vain, {1, 1}, stream, ws.ref(), baton);
  testing::internal::CaptureStdout();
  try {
    ws.check(stream);
  } catch (const ib::error& error) {
    if (error.report() == nullptr) throw;
    for (const ib::fault& cause : error.report()->causes) std::puts(cause.text.c_str());
    ws.reset(stream);
  }
  EXPECT_TRUE(test::mentions(testing::internal::GetCapturedStdout(), {"\"baton\": rank 0"}));
  ws.check(stream);
}

}  // namespace
