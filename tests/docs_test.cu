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
  const auto prefix = layout.add<ib::prefix<int>>(4);
  const auto locks = layout.add<ib::mutexes>(1);
  const ib::workspace ws{layout, nullptr};
  const ib::buffer<int> in{std::vector<int>{1, 2, 3, 4, 5, 6, 7, 8}, nullptr};
  const ib::buffer<int> out(4, nullptr);
  ib::launch(place_lists, {4, 32}, nullptr, ws.ref(), prefix, in.data(), out.data());
  ib::launch(add_to_record, {10, 4}, nullptr, ws.ref(), locks, out.data());
  ws.check(nullptr);
  EXPECT_EQ(out.read(nullptr), (std::vector<int>{10, 11, 13, 16}));
}

__global__ void add_pairs(ib::workspace_ref ws, ib::phases phases, int* values, int size) {
  auto me = ib::enter(ws).thread();
  const auto next = [&](int phase) { return size >> (phase + 2); };
  for (const auto [phase, i] : phases.run_while(me, size / 2, next)) values[i] += values[i + (size >> (phase + 1))];
}

TEST(Docs, Phases) {
  ib::layout layout;
  const auto phases = layout.add<ib::phases>(1);
  const ib::workspace ws{layout, nullptr};
  const ib::buffer<int> terms{std::vector<int>(64, 3), nullptr};
  ib::launch(add_pairs, {3, 5}, nullptr, ws.ref(), phases, terms.data(), 64);
  ws.check(nullptr);
  EXPECT_EQ(terms.read(nullptr).front(), 192);
}

struct tile {
  int words[64];
};

struct buffers {
  ib::block_channel<tile, 2> weights;
};

__global__ void layer(ib::dataflow_ref<tile> flow, ib::roles<buffers> roles, ib::counters done, const tile* weights) {
  auto block = ib::enter(flow);
  roles.play(block, [&](buffers& mine, int /*index*/) {
    const auto loaders = block.warps<0, 1, 1>();
    const auto workers = block.warps<1, 2, 2>();
    auto out = mine.weights.sender(loaders);
    auto in = mine.weights.receiver(workers);
    for (auto task : flow.tasks(block)) {
      if (loaders.is_member()) {
        (void)out.send_from(weights + task.id());  // needs no input, so it does not wait for the task
      } else if (workers.is_member() && task.wait(workers)) {
        if (const tile* loaded = in.peek()) {
          const int i = workers.thread_rank();
          task.output().words[i] = loaded->words[i];
          for (const tile& input : task.inputs()) task.output().words[i] += input.words[i];
          in.pop();
        }
      }
      task.finish(block);
      done.add(block, 0);
    }
  });
}

TEST(Docs, CombinesAGraphWithOtherObjects) {
  cudaStream_t stream = nullptr;
  ib::graph graph;
  const ib::task_id root = graph.add({graph.add(), graph.add()});
  const ib::buffer<tile> weights{std::vector<tile>{{{1}}, {{20}}, {{300}}}, stream};
  ib::dataflow_options options;
  const auto done = options.objects.add<ib::counters>(1, "tasks done");
  const ib::dataflow<tile> flow{graph, stream, options};
  flow.launch(layer, 96, stream, ib::roles<buffers>{}, done, weights.data());
  EXPECT_EQ(flow.result(root, stream).words[0], 321);
}

}  // namespace
