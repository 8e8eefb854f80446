// Traces and DOT.
#if defined(INTERBLOCK_TRACE)
#include <nlohmann/json.hpp>
#endif

#include "support/graphs.hpp"
#include "support/testing.cuh"

namespace {

using test::stream;

constexpr const char* awkward = "a \"b\" \\N </x> &amp; \n\t\xC3\xA9";

#if defined(INTERBLOCK_TRACE)
__global__ void take_time(ib::dataflow_ref<void> flow) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    test::pause_for(20);
    task.finish(block);
  }
}

TEST(Trace, ShowsEachTaskAfterItsInputsUnderTheUsersName) {
  const ib::dataflow<void> flow{test::strand_per_node(test::chain_of(5)), stream()};
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"has not run"}, [&] { ib::to_trace(flow, stream()); }));
  flow.launch(take_time, 32, stream());
  const auto trace =
      nlohmann::json::parse(ib::to_trace(flow, stream(), [](ib::task_id id) { return awkward + std::to_string(id); }));

  std::map<int, nlohmann::json> waits;
  std::map<int, nlohmann::json> works;
  for (const auto& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X") (event.at("name") == "wait" ? waits : works)[event.at("args").at("task")] = event;
  }
  ASSERT_EQ(works.size(), 5U);
  for (const auto& [task, work] : works) {
    EXPECT_EQ(work.at("name"), awkward + std::to_string(task));
    EXPECT_EQ(work.at("pid"), waits.at(task).at("pid"));
    EXPECT_NEAR(waits.at(task).at("ts").get<double>() + waits.at(task).at("dur").get<double>(),
                work.at("ts").get<double>(), 1e-6);
    EXPECT_GT(work.at("dur"), 0);
    EXPECT_TRUE(task == 0 || work.at("ts") > works.at(task - 1).at("ts"));
  }
}
#endif

TEST(Dot, DrawsStrandsAndKeepsNamesAsText) {
  ib::graph graph = test::chain_of(2);
  graph.add({graph.join({1})});
  const std::string dot = ib::to_dot(test::strand_per_node(graph), [](ib::task_id /*id*/) { return awkward; });
  EXPECT_TRUE(test::mentions(dot, {"subgraph cluster_3", "n0 -> n1 [color=red]", "n3 [label=\"join 0\", shape=diamond]",
                                   "[label=\"a \\\"b\\\" \\\\N </x> &amp;amp; \\n \xC3\xA9\"]"}));
  EXPECT_TRUE(test::mentions(ib::to_dot(ib::plan{graph}), {"n0 -> n1;", "label=\"task 2\""}));
}

}  // namespace
