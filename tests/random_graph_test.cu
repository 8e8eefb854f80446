// Seeded random graphs against a serial run, for every kind of message, cut and grid.
#include "support/graphs.hpp"
#include "support/testing.cuh"

namespace {

using test::scaled;
using test::stream;

template <int Bytes, int Alignment = 1>
struct alignas(Alignment) bytes {
  unsigned char at[Bytes];

  friend bool operator==(const bytes& a, const bytes& b) { return std::equal(a.at, a.at + Bytes, b.at); }
};

/// Depends on the order of the inputs, and on bytes that other threads received.
template <class Message>
__host__ __device__ unsigned char output_byte(unsigned salt, int task, const Message* inputs, int count, int i) {
  unsigned hash = salt + 977U * task + i;
  for (int k = 0; k < count; ++k) hash = hash * 31 + inputs[k].at[(i + 9 * k + 5) % sizeof(Message)];
  return static_cast<unsigned char>(hash * 0x9E3779B1U >> 24);
}

/// What goes through device memory: in an ordered flow each task also hashes the notes of those that it comes after.
struct side_channel {
  const int* starts;
  const int* before;
  unsigned* notes;
  unsigned salt;

  __host__ __device__ void write_note(int task, bool ordered) const {
    unsigned hash = salt + task;
    for (int k = starts[task]; ordered && k < starts[task + 1]; ++k) hash = hash * 33 + notes[before[k]];
    notes[task] = hash;
  }
};

template <class Message, class Ordering>
__global__ void evaluate(ib::dataflow_ref<Message, Ordering> flow, side_channel side, int* runs) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    bool intact = task.kind() == task.id() * 257 % 65536 && task.word() == ~static_cast<unsigned>(task.id());
    if constexpr (!std::is_void_v<Message>) {
      const auto inputs = task.inputs();
      intact =
          intact && (reinterpret_cast<std::size_t>(inputs.data()) | reinterpret_cast<std::size_t>(&task.output())) %
                            alignof(Message) ==
                        0;
      for (int i = block.thread_rank(); i < static_cast<int>(sizeof(Message)); i += block.size()) {
        task.output().at[i] = output_byte(side.salt, task.id(), inputs.data(), static_cast<int>(inputs.size()), i);
      }
    }
    if (block.thread_rank() == block.size() - 1 && intact) {
      side.write_note(task.id(), std::is_same_v<Ordering, ib::ordered>);
      ++runs[task.id()];
    }
    task.finish(block);
  }
}

template <class Message>
std::vector<Message> serial_outputs(const test::sample& sample, unsigned salt) {
  std::vector<Message> outputs(sample.order.size());
  for (const int task : sample.order) {
    std::vector<Message> inputs;
    for (const int input : sample.inputs[task]) inputs.push_back(outputs[input]);
    for (int i = 0; i < static_cast<int>(sizeof(Message)); ++i) {
      outputs[task].at[i] = output_byte(salt, task, inputs.data(), static_cast<int>(inputs.size()), i);
    }
  }
  return outputs;
}

/// Launches on 1, 2, 3 and many blocks and on the plan's own grid, with new inputs each time.
template <class Message, class Ordering>
void expect_serial_result(const test::sample& sample, const ib::plan& plan, dim3 threads) {
  std::vector<int> starts{0};
  std::vector<int> before;
  std::vector<bool> kept(sample.order.size(), true);
  for (std::size_t task = 0; task < sample.order.size(); ++task) {
    before.insert(before.end(), sample.before[task].begin(), sample.before[task].end());
    starts.push_back(static_cast<int>(before.size()));
    for (const int input : sample.inputs[task]) kept[input] = input % 7 == 0;
  }
  const ib::buffer<int> device_starts{starts, stream()};
  const ib::buffer<int> device_before{before, stream()};
  const ib::buffer<unsigned> notes(sample.order.size(), stream());
  const ib::buffer<int> runs(sample.order.size(), stream());
  const ib::dataflow<Message, Ordering> flow{plan, stream()};

  int launches = 0;
  for (const int blocks : {0, 1, 2, 3, plan.strands() + 2}) {
    const unsigned salt = 1000U * ++launches;
    const side_channel side{device_starts.data(), device_before.data(), notes.data(), salt};
    if (blocks == 0) {
      flow.launch(evaluate<Message, Ordering>, threads, stream(), side, runs.data());
    } else {
      ib::launch(evaluate<Message, Ordering>, {blocks, threads, flow.shared_bytes()}, stream(), flow.ref(), side,
                 runs.data());
    }
    flow.check(stream());

    std::vector<unsigned> expected_notes(sample.order.size());
    const side_channel on_host{starts.data(), before.data(), expected_notes.data(), salt};
    for (const int task : sample.order) on_host.write_note(task, std::is_same_v<Ordering, ib::ordered>);
    ASSERT_EQ(runs.read(stream()), std::vector<int>(sample.order.size(), launches)) << blocks << " blocks";
    ASSERT_EQ(notes.read(stream()), expected_notes) << blocks << " blocks";
    if constexpr (!std::is_void_v<Message>) {
      std::vector<Message> expected = serial_outputs<Message>(sample, salt);
      const auto is_dropped = [&](const Message& output) { return !kept[&output - expected.data()]; };
      expected.erase(std::remove_if(expected.begin(), expected.end(), is_dropped), expected.end());
      ASSERT_TRUE(flow.results(stream()) == expected) << blocks << " blocks";
    }
  }
}

template <class Message, class Ordering>
void expect_random_graphs(int most_tasks, std::vector<dim3> shapes, int graphs = scaled(24, 2)) {
  unsigned seed = 0;  // runs on through the schedules, so that each sees other graphs
  test::on_each_schedule([&] {
    for (int i = 0; i < graphs && !testing::Test::HasFailure(); ++i, ++seed) {
      SCOPED_TRACE("graph " + std::to_string(seed));
      const int tasks = seed < 3 ? static_cast<int>(seed) : most_tasks - static_cast<int>(seed * 37 % (most_tasks / 2));
      const test::sample sample = test::random_graph(seed, tasks, std::is_same_v<Ordering, ib::ordered>);
      const unsigned percent_new[] = {100, 30, 3};
      const ib::plan plan = seed % 5 < 2 ? ib::plan{sample.graph, {seed % 5 == 0 ? 4 : 4224}}
                                         : test::random_plan(sample.graph, seed, percent_new[seed % 5 - 2]);
      expect_serial_result<Message, Ordering>(sample, plan, shapes[seed % shapes.size()]);
    }
  });
}

TEST(RandomGraphs, OrderOnly) { expect_random_graphs<void, ib::ordered>(scaled(2000, 150), {1, 5, 33}); }

TEST(RandomGraphs, OddSizedMessages) { expect_random_graphs<bytes<11>, ib::ordered>(scaled(2000, 150), {1, 4, 33}); }

TEST(RandomGraphs, MessageOnly) {
  expect_random_graphs<bytes<256, 8>, ib::message_only>(scaled(1000, 40), {64, dim3{5, 3, 2}, scaled(1024, 7)});
}

TEST(RandomGraphs, LongAlignedMessages) {
  expect_random_graphs<bytes<1088, 64>, ib::ordered>(scaled(300, 12), {32, scaled(200, 50)});
}

/// With so few strands that all fit at once, in implicit clusters of 2 to 16.
template <class Message, class Ordering>
void expect_random_clusters(std::vector<dim3> shapes) {
  unsigned seed = 0;
  const auto run_one = [&] {
    SCOPED_TRACE("graph " + std::to_string(++seed));
    const test::sample sample = test::random_graph(seed, scaled(600, 60), std::is_same_v<Ordering, ib::ordered>);
    const ib::plan plan = test::random_plan(sample.graph, seed, seed % 3 == 0 ? 3 : 20, 2 + seed * 7 % 15);
    expect_serial_result<Message, Ordering>(sample, plan, shapes[seed % shapes.size()]);
  };
  test::on_each_schedule(
      [&] {
        for (int i = 0; i < scaled(30, 1) && !testing::Test::HasFailure(); ++i) run_one();
      },
      6, 32);
}

TEST(RandomGraphs, InClusters) { expect_random_clusters<bytes<20, 4>, ib::ordered>({1, 4, scaled(33, 7)}); }

TEST(RandomGraphs, MessageOnlyInClusters) {
  expect_random_clusters<bytes<scaled(512, 64), 32>, ib::message_only>({3, scaled(64, 4), scaled(200, 5)});
  expect_random_clusters<bytes<20, 4>, ib::message_only>({1, scaled(33, 7)});
}

TEST(RandomGraphs, MessagesThatFillSharedMemory) {
  if (ib::detail::device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) < 210'000)
    GTEST_SKIP() << "too little shared memory";
  const test::sample sample = test::random_graph(5, scaled(20, 3), false);
  expect_serial_result<bytes<100'004, 4>, ib::message_only>(sample, test::random_plan(sample.graph, 1, 50),
                                                            scaled(256, 4));
}

/// Such a flow warms its mailboxes in L2 before it sends, and on a GPU has enough strands to prefetch their pages.
TEST(RandomGraphs, LayersThatOutgrowTheCache) {
  const test::sample sample = test::random_layers(3, scaled(64, 8), scaled(1024, 4));
  const ib::plan plan{sample.graph};
  test::on_each_schedule([&] { expect_serial_result<bytes<256, 8>, ib::message_only>(sample, plan, scaled(96, 5)); },
                         1);
}

/// One task that is a member of many joins and one that comes after them all, so that their links fill several
/// instructions.
TEST(Joins, VeryManyAtOneTask) {
  constexpr int count = 150;
  test::sample sample = test::loose_tasks(count + 2);
  for (int i = 1; i <= count; ++i) {
    sample.graph.add_edge(sample.graph.join({0, i}), count + 1);
    sample.before[count + 1].insert(sample.before[count + 1].end(), {0, i});
  }
  test::on_each_schedule(
      [&] { expect_serial_result<void, ib::ordered>(sample, test::strand_per_node(sample.graph), 3); }, 1);
}

TEST(Joins, TwoInOneStrandAreBothPassedOn) {
  test::sample sample = test::loose_tasks(4);
  ib::graph& graph = sample.graph;
  graph.add_edge(graph.join({graph.join({0, 1, 2}), graph.join({2})}), 3);
  sample.before[3] = {0, 1, 2};
  test::on_each_schedule([&] { expect_serial_result<void, ib::ordered>(sample, ib::plan{graph}, 3); });
}

}  // namespace
