// The mistakes in a graph's declarations that the checker finds, whatever the plan.
#include <interblock/sim.hpp>

#include "../support/testing.cuh"

namespace data_checks {
namespace {

using test::mentions;

enum class slip : std::uint8_t {
  none,
  raw_pointer,
  past_the_end,
  writes_a_read,
  leaves_a_gap,
  adds_to_a_write,
  before_wait,
  after_finish,
  adds_atomically,
  wrong_index,
};

struct padded {
  char small;
  double large;
};

/// Beside its slip, every task uses shared memory, an atomic, and global memory that belongs to its block.
__global__ void copy(ib::dataflow_ref<> flow, ib::array<int> x, ib::array<padded> records, int* raw, int* own) {
  __shared__ int staging;
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto what = task.kind<slip>();
    const auto in = task.reads(x);
    const auto out = task.writes(x);
    staging = what == slip::before_wait ? in[0] : 0;
    task.wait(block);
    atomicAdd(own, 1);
    if (what == slip::raw_pointer) staging += raw[0];
    if (what == slip::past_the_end) staging += out.data()[4];
    if (what == slip::wrong_index) staging += in[in.first() + 4];
    if (what == slip::adds_atomically) atomicAdd(&out[1], 1);
    if (what == slip::writes_a_read) const_cast<int&>(in[1]) = 1;
    if (what == slip::adds_to_a_write) out[2] += 1;
    for (int i = 0; i < out.size(); ++i) what == slip::leaves_a_gap&& i == 2 ? void() : void(out[i] = in[i] + 1);
    own[1 + block.rank()] += staging;
    task.writes(records)->small = 1;
    task.writes(records)->large = 2;
    task.finish(block);
    if (what == slip::after_finish) out[0] = 3;
  }
}

std::string findings_of(slip what, int operand_bytes) {
  const auto body = [&] {
    ib::graph graph;
    const auto x = graph.vector<int>(20, 4, "x");
    const auto records = graph.data<padded>(4, "records");
    for (int i = 0; i < 4; ++i)
      graph.add(i == 2 ? what : slip::none, ib::reads(x(i / 2 * 2)), ib::writes(x(i + 1), records(i)));
    const ib::dataflow<> flow{ib::plan{graph, {8, true, 1, operand_bytes}}, nullptr};
    const ib::buffer<int> values(20, nullptr), own(1 + flow.plan().blocks(), nullptr);
    const ib::buffer<padded> record_memory(4, nullptr);
    flow.launch(copy, 1, nullptr, x.bind(values), records.bind(record_memory), values.data(), own.data());
    flow.check(nullptr);
  };
  std::string all;
  for (const ib::sim::finding& found : ib::sim::explore(body, {1, {1, 3}})) all += found.text + "\n";
  return all;
}

TEST(DeclaredChecks, NameTheTaskItsKindAndTheArray) {
  for (const int bytes : {0, 1024}) {
    EXPECT_EQ(findings_of(slip::none, bytes), "");
    EXPECT_TRUE(mentions(findings_of(slip::raw_pointer, bytes),
                         {"task 2 of kind 1 reads \"x\" outside its operands", "checker_test.cu:"}));
    EXPECT_TRUE(mentions(findings_of(slip::past_the_end, bytes), {"task 2 of kind 2 reads", "\"x\""}));
    EXPECT_TRUE(mentions(findings_of(slip::writes_a_read, bytes),
                         {"task 2 of kind 3 writes an operand in \"x\"", "with reads"}));
    EXPECT_TRUE(mentions(findings_of(slip::leaves_a_gap, bytes), {"task 2 of kind 4", "\"x\"", "element 2"}));
    EXPECT_TRUE(
        mentions(findings_of(slip::adds_to_a_write, bytes), {"task 2 of kind 5 reads", "\"x\"", "with updates"}));
    EXPECT_TRUE(mentions(findings_of(slip::before_wait, bytes), {"task 2 of kind 6", "\"x\" before its wait"}));
    EXPECT_TRUE(mentions(findings_of(slip::after_finish, bytes), {"task 2 of kind 7 writes", "after its finish"}));
    EXPECT_TRUE(mentions(findings_of(slip::adds_atomically, bytes), {"task 2 of kind 8 reads", "with updates"}));
    EXPECT_TRUE(mentions(findings_of(slip::wrong_index, bytes), {"task 2 of kind 9", "index 12", "only 4"}));
  }
}

__global__ void reads_too_early(ib::streaming_ref<> flow, ib::array<int> x) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const int early = task.reads(x)[0];
    task.wait(block);
    task.updates(x)[0] = early;
    task.finish(block);
  }
}

TEST(DeclaredChecks, WatchTheCopiesOfEarlierSteps) {
  const auto body = [] {
    ib::graph graph;
    const auto x = graph.vector<int>(600, 600, "x");
    graph.add(ib::reads(ib::delay{2}, x(0)), ib::updates(x(0)));
    const ib::streaming_dataflow<> flow{graph, nullptr};
    const ib::buffer<int> memory(600, nullptr);
    flow.launch(reads_too_early, 1, 3, nullptr, x.bind(memory));
    flow.check(nullptr);
  };
  const std::vector<ib::sim::finding> found = ib::sim::explore(body, {1, {1}});
  ASSERT_FALSE(found.empty());
  EXPECT_TRUE(mentions(found[0].text, {"task 0", "\"x\" before its wait"}));
}

__global__ void count(ib::dataflow_ref<void> flow, int* total) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    ++*total;
    task.finish(block);
  }
}

TEST(DeclaredChecks, FindARaceBetweenTasksThatThePlanPutsOnOneBlock) {
  const auto body = [] {
    ib::graph graph;
    graph.add({graph.add({}, {5}), graph.add({}, {6})});
    const ib::dataflow<void> flow{graph, nullptr};
    const ib::buffer<int> total(1, nullptr);
    flow.launch(count, 1, nullptr, total.data());
    flow.check(nullptr);
  };
  EXPECT_TRUE(ib::sim::explore(body, {3, {8}, /*separate_tasks=*/false}).empty());
  const std::vector<ib::sim::finding> found = ib::sim::explore(body, {3, {8}});
  ASSERT_FALSE(found.empty());
  EXPECT_TRUE(mentions(found[0].text,
                       {"data race", "in task 0 of kind 5", "in task 1 of kind 6", "INTERBLOCK_SIM_SEPARATE=1"}));
  EXPECT_TRUE(found[0].replay.separate_tasks);
}

}  // namespace
}  // namespace data_checks
