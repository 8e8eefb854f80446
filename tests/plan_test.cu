// Graphs and plans, on the host alone.
#include <interblock/graph/encode/output.hpp>

#include "support/errors.hpp"
#include "support/graphs.hpp"

namespace {

using ib::errc;
using test::refuses;

ib::detail::program encoded(const ib::plan& plan, std::size_t message_bytes, std::size_t cache_bytes = 50 << 20) {
  return ib::detail::encoder<>{*ib::detail::access::view(plan), {message_bytes, 1, true}, {232'448, cache_bytes}}.run();
}

/// The tasks whose mailboxes, of `words` words each, the strand warms in L2. The strand's first instruction does that,
/// in whichever page it lies. That instruction must bear the id of `first_task`, for reports.
std::vector<unsigned> warmed_by(const ib::detail::program& made, unsigned strand, unsigned words, unsigned first_task) {
  using ib::detail::control_word;
  ib::detail::instruction head{};
  std::size_t at = std::size_t{strand} * made.first_page_words;
  std::memcpy(&head, &made.words[at], sizeof head);
  if (head.control.has(control_word::jumps) && head.word != 0)
    std::memcpy(&head, &made.words[at = head.id], sizeof head);
  if (!head.control.has(control_word::hidden) || !head.control.has(control_word::sends)) return {};
  EXPECT_EQ(head.id, first_task);
  ib::detail::operands extra{};
  std::memcpy(&extra, &made.words[at + 1], sizeof extra);
  const auto first = made.mailbox_senders.begin() + extra.mailbox / words;
  return {first, first + head.word / words};
}

TEST(Graph, NumbersTasksDenselyAroundJoins) {
  ib::graph graph;
  EXPECT_EQ(graph.add(), 0);
  const ib::task_id join = graph.join({0});
  EXPECT_EQ(graph.add({join}), 1);
  EXPECT_EQ(graph.size(), 2);
}

TEST(Graph, RefusesBadInputAndStaysAsItWas) {
  ib::graph graph = test::chain_of(2);
  const ib::task_id join = graph.join({1});
  EXPECT_TRUE(refuses(errc::invalid_argument, {"unknown task 2", "tasks so far: 2"}, [&] { graph.add({0, 2}); }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"unknown task -1"}, [&] { graph.join({0, -1}); }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"unknown join 1"}, [&] { graph.add_edge(0, join + 1); }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"join 0", "no output"}, [&] { graph.keep(join); }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"cost"}, [&] { graph.add({0}, {0, 0, -1}); }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"cost"}, [&] { graph.add({0}, {0, 0, std::nanf("")}); }));
  EXPECT_EQ(graph.add(), 2);
  EXPECT_EQ(ib::detail::topology{graph}.inputs(2).size(), 0U);
}

TEST(Plan, NamesTheTasksOfACycle) {
  ib::graph graph = test::chain_of(6);
  graph.add_edge(4, 2);
  EXPECT_TRUE(refuses(errc::cycle, {"task 4 -> task 2 -> task 3 -> task 4"}, [&] { ib::plan{graph}; }));

  ib::graph loop = test::chain_of(1);
  loop.add_edge(0, 0);
  EXPECT_TRUE(refuses(errc::cycle, {"task 0 -> task 0"}, [&] { ib::plan{loop}; }));

  ib::graph through_join = test::chain_of(1);
  through_join.add_edge(through_join.join({0}), 0);
  EXPECT_TRUE(refuses(errc::cycle, {"task 0 -> join 0 -> task 0"}, [&] { ib::plan{through_join}; }));

  ib::graph ring = test::chain_of(1000);
  ring.add_edge(999, 0);
  EXPECT_TRUE(refuses(errc::cycle, {"task 1 -> task 2", "988 more"}, [&] { ib::plan{ring}; }));
}

TEST(Plan, RefusesBadArguments) {
  const ib::graph graph = test::chain_of(2);
  EXPECT_TRUE(refuses(errc::invalid_argument, {"0 resident blocks"}, [&] { ib::plan{graph, {0}}; }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"clusters of 0"}, [&] { ib::plan{graph, {4224, true, 0}}; }));
  EXPECT_TRUE(refuses(errc::too_large, {"clusters of 17", "16"}, [&] { ib::plan{graph, {4224, true, 17}}; }));
  EXPECT_TRUE(refuses(errc::invalid_argument, {"task 2"}, [&] { (void)ib::plan{graph}.strand_of(2); }));
}

TEST(Plan, PutsEveryInputEarlierInItsStrandOrInALowerOne) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const int tasks = static_cast<int>(seed * seed % 500);
    const ib::plan plan{test::random_graph(seed, tasks, seed % 2 == 0).graph,
                        {1 << (seed % 13), seed % 3 == 0, static_cast<int>(1 + seed % 16)}};
    const auto& shape = ib::detail::access::view(plan)->shape;
    const auto& cut = ib::detail::access::view(plan)->cut;
    ASSERT_GE(plan.blocks(), 1);
    std::vector<bool> done(shape.nodes());
    for (const unsigned node : cut.strands.nodes) {  // one block, running the strands in order
      for (const unsigned input : shape.inputs(node)) ASSERT_TRUE(done[input]) << "seed " << seed;
      done[node] = true;
    }
    ASSERT_EQ(std::count(done.begin(), done.end(), true), shape.nodes());
  }
}

TEST(Plan, CopesWithTheLargestCosts) {
  ib::graph graph;
  for (int i = 0; i < 4; ++i) graph.add({}, {0, 0, std::numeric_limits<float>::max()});
  EXPECT_EQ(ib::plan{graph}.strands(), 4);
}

TEST(Plan, KeepsAChainOfTenMillionInOneStrandAndOnChip) {
  const ib::plan plan{test::chain_of(10'000'000)};
  EXPECT_EQ(plan.strands(), 1);
  EXPECT_EQ(encoded(plan, 256).mailbox_senders, ib::detail::large_vector<unsigned>{9'999'999});
}

TEST(Plan, GivesAWavefrontAStrandForEachRow) {
  constexpr int side = 64;
  ib::graph graph = test::chain_of(side);
  for (int id = side; id < side * side; ++id) id % side == 0 ? graph.add({id - side}) : graph.add({id - side, id - 1});
  EXPECT_EQ(ib::plan{graph}.strands(), side);
}

TEST(Plan, SendsOnlyWhatCrossesStrands) {
  const ib::plan plan{test::tree_of(1 << 16)};
  EXPECT_LT(plan.strands(), (1 << 16) / 4);
  EXPECT_EQ(encoded(plan, 256).mailbox_senders.size(), plan.strands());  // each strand's last task
}

TEST(Plan, WarmsAStrandsFirstMailboxesIfTheyOutgrowTheCache) {
  constexpr unsigned words = 64;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const ib::plan plan = test::random_plan(test::random_graph(seed, 300, true).graph, seed, seed % 2 == 0 ? 60 : 10);
    const auto& shape = ib::detail::access::view(plan)->shape;
    const auto& cut = ib::detail::access::view(plan)->cut;
    std::vector<bool> crosses(shape.nodes());
    for (unsigned task = 0; task < shape.tasks(); ++task) {
      for (const unsigned input : shape.inputs(task)) {
        if (cut.strand_of[input] != cut.strand_of[task])
          crosses[input] =
              !shape.is_join(input) && !std::binary_search(shape.kept().begin(), shape.kept().end(), input);
      }
    }
    const ib::detail::program fitting = encoded(plan, words * 8);
    const ib::detail::program outgrowing = encoded(plan, words * 8, 4096);
    for (unsigned strand = 0; strand < cut.strands.size(); ++strand) {
      std::vector<unsigned> expected;
      unsigned first = ib::detail::nobody;
      for (const unsigned node : cut.strands[strand]) {
        if (first == ib::detail::nobody && !shape.is_join(node)) first = node;
        if (crosses[node] && expected.size() < 256 / words) expected.push_back(node);
      }
      ASSERT_EQ(warmed_by(outgrowing, strand, words, first), expected) << "seed " << seed;
      ASSERT_TRUE(warmed_by(fitting, strand, words, first).empty()) << "seed " << seed;
    }
  }
}

TEST(Plan, LeavesNoRoomToWarmMessagesThatAreTooLong) {
  const ib::plan plan = test::strand_per_node(test::chain_of(10));
  EXPECT_GT(encoded(plan, 2048, 4096).needs.shared_bytes, encoded(plan, 2048).needs.shared_bytes);
  EXPECT_EQ(encoded(plan, 2049, 4096).needs.shared_bytes, encoded(plan, 2049).needs.shared_bytes);
}

TEST(Plan, KeepsWideLayersFromFillingTheDevice) {
  const ib::graph graph = test::random_layers(7, 64, 2048).graph;
  EXPECT_EQ((ib::plan{graph, {4224, false}}.blocks()), 3168);
}

TEST(Plan, StoresAllButOneMessageOfEachClusterOfATreeRemotely) {
  const ib::plan plan{test::tree_of(1024), {4224, false, 16}};
  const ib::detail::program portable = encoded(plan, 256);
  const ib::detail::program clustered =
      ib::detail::encoder<>{*ib::detail::access::view(plan), {256, 1, false}, {232'448, 50 << 20}, &portable}.run();
  ASSERT_EQ(plan.strands() % 16, 0);
  EXPECT_EQ(clustered.mbarrier_senders.nodes.size(), plan.strands() / 16 * 15);
  EXPECT_EQ(clustered.mailbox_senders.size() - portable.mailbox_senders.size(),
            plan.strands() / 16 - 1);  // the root's is shared
}

TEST(Plan, RelaysIntoEachLaterClusterOfAWavefrontAndStoresInPlaceOfCopies) {
  constexpr int side = 40;
  ib::graph graph;
  graph.add();
  for (int id = 1; id < side * side; ++id)
    graph.add({id < side ? id - 1 : id - side, id % side == 0 ? id - side : id - 1});
  const ib::plan plan{graph, {4224, false, 16}};
  const ib::detail::planned& chosen = *ib::detail::access::view(plan);
  const ib::detail::remote_store_table<> stores{chosen.shape, chosen.cut, {64, 128, false}};
  ASSERT_EQ(ib::detail::divide_up(plan.strands(), 16), 3);
  EXPECT_EQ(stores.of_strand(0).relayed.size(), 0U);
  EXPECT_EQ(stores.of_strand(16).relayed.size(), side + 1U);  // a task on the border takes its input twice
  EXPECT_EQ(stores.senders[0].size(), side - 2U);             // the corner has no route to spare
}

TEST(Plan, PacksCheapTasksButNotCostlyOnes) {
  const auto strands_for = [](float cost) {
    ib::graph tree;
    for (int i = 0; i < 4096; ++i) tree.add({}, {0, 0, cost});
    for (int i = 0; i < 4095; ++i) tree.add({2 * i, 2 * i + 1}, {0, 0, cost});
    return ib::plan{tree}.strands();
  };
  EXPECT_LT(strands_for(50), 4096);
  EXPECT_EQ(strands_for(50'000), 4096);
}

}  // namespace
