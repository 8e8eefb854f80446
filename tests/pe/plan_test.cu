// The plan of a task graph over all PEs, and the distribution of its arrays. Nothing here launches a kernel.
#include "../support/pes.cuh"

namespace pe_plans {

TEST(PePlan, SendsEachVersionOnceToEachPe) {
  ib::graph graph;
  const auto x = graph.vector<int>(40, 10);
  ib::distribution where{graph, 2};
  where.place(x, ib::block_cyclic{2});
  for (int version = 0; version < 50; ++version) {
    graph.add(ib::updates(x(0)));
    graph.add(ib::reads(x(0)), ib::updates(x(1)));
    graph.add(ib::reads(x(0)), ib::updates(x(3)));
  }
  const ib::pe_plan plan{graph, where};
  EXPECT_EQ(std::pair(plan.pe_of(0), plan.pe_of(2)), std::pair(0, 1));
  EXPECT_EQ(std::pair(plan.traffic(0, 1).messages, plan.traffic(0, 1).bytes), std::pair(50LL, 50LL * 40));
  EXPECT_EQ(plan.traffic(1, 0).messages, 0);

  ib::pe_dataflow_options tight;
  tight.copy_bytes = 256;
  const ib::pe_plan reusing{graph, where, tight};
  EXPECT_EQ(reusing.traffic(1, 0).messages, 48 * 2);  // each reader frees its copy
  EXPECT_LT(reusing.workspace_bytes(), plan.workspace_bytes());
}

TEST(PePlan, LaysSharesOutAsScalapackDoes) {
  ib::graph graph;
  const auto a = graph.matrix<float>(9, 9, 2, 2);
  ib::distribution where{graph, 6};
  where.place(a, ib::block_cyclic{2, 3});
  EXPECT_EQ(std::pair(where.local_rows(a, 0), where.local_columns(a, 0)), std::pair(5LL, 4LL));
  EXPECT_EQ(std::pair(where.local_rows(a, 4), where.local_columns(a, 4)), std::pair(4LL, 3LL));
  where.place(a, ib::block_cyclic{1, 3, 3});
  EXPECT_EQ(std::pair(where.local_rows(a, 2), where.local_columns(a, 2)), std::pair(0LL, 0LL));
  where.place(a, ib::block_cyclic{2, 3});
  const ib::location at = where.locate(a, 7, 8);
  EXPECT_EQ(std::tuple(at.pe, at.row, at.column), std::tuple(4, 3LL, 2LL));
}

TEST(PePlan, RefusesWhatCannotRun) {
  ib::graph graph;
  const auto x = graph.data<int>(4, "x");
  ib::distribution where{graph, 2};
  const auto refused = [&](const char* words, const auto&... task) {
    ib::graph with_task = graph;
    with_task.add(task...);
    return test::refuses(ib::errc::invalid_argument, {words}, [&] { const ib::pe_plan plan{with_task, where}; });
  };
  EXPECT_TRUE(refused("\"x\" is on no PE", ib::reads(x(0))));
  where.replicate(x);
  EXPECT_TRUE(refused("replicated, but a task writes it", ib::writes(x(0))));
  EXPECT_TRUE(test::refuses(ib::errc::invalid_argument, {"on PE 2"}, [&] { where.place(x, ib::block_cyclic{3}); }));
  where.place(x, ib::block_cyclic{2});
  EXPECT_TRUE(refused("not on PE 0", ib::writes(x(0), x(1))));
  EXPECT_TRUE(refused("not on PE 0", ib::updates(x.all())));
  EXPECT_TRUE(refused("spans PEs", ib::reads(x.all()), ib::updates(x(1))));
  EXPECT_TRUE(refused("has a delay", ib::reads(ib::delay{1}, x(0))));
  graph.data<int>(1);
  EXPECT_TRUE(refused("before the graph had all its arrays", ib::reads(x(0))));
}

}  // namespace pe_plans
