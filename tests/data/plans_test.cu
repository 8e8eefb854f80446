// What the planner makes of declared data, and what a graph refuses.
#include <map>
#include <memory>
#include <random>

#include "../support/testing.cuh"

namespace data_plans {
namespace {

using test::refuses;

const ib::detail::planned& inside(const ib::plan& plan) { return *ib::detail::access::view(plan); }

std::size_t edges_of(const ib::plan& plan) {
  std::size_t edges = 0;
  for (unsigned node = 0; node < inside(plan).shape.nodes(); ++node) edges += inside(plan).shape.inputs(node).size();
  return edges;
}

TEST(DeclaredPlan, GivesStagesEdgesLinearInTheirTasks) {
  constexpr int width = 500;
  ib::graph graph;
  const auto x = graph.data<double>(2, width);
  for (int i = 0; i < 6 * width; ++i)
    graph.add(ib::reads(x.row(i / width % 2)), ib::writes(x(1 - i / width % 2, i % width)));
  for (const int bytes : {0, 20480}) EXPECT_LE(edges_of(ib::plan{graph, {4224, true, 1, bytes}}), 5U * graph.size());
}

TEST(DeclaredPlan, GivesManyReadersOfSomeRangesEdgesLinearInTheirTasks) {
  constexpr int width = 1000;
  ib::graph graph;
  const auto x = graph.data<char>(width);
  for (int i = 0; i < width; ++i) graph.add(ib::writes(x(i)));
  for (int i = 0; i < width; ++i) graph.add(ib::reads(x.range(0, width - i % 7)));
  EXPECT_LE(edges_of(ib::plan{graph}), 8U * width);
}

TEST(DeclaredPlan, TakesNoTimeForThePiecesOfAWholeArray) {
  ib::graph graph;
  const auto x = graph.data<float>(1 << 24);
  for (int i = 0; i < 20'000; ++i) graph.add(ib::updates(x.all())), graph.add(ib::updates(x(i * 800)));
  EXPECT_LE(edges_of(ib::plan{graph}), 2U * graph.size());
}

TEST(DeclaredPlan, GivesSinglePiecesTheEdgesThatRangesWouldGet) {
  constexpr int tasks = 3000;
  constexpr int pieces = 20;
  // A last task that names a whole array takes the records of single pieces from that array.
  const auto inputs_with = [](int ranged_arrays) {
    std::mt19937 random{1};
    ib::graph graph;
    const ib::array<char> arrays[] = {graph.data<char>(pieces), graph.data<char>(pieces)};
    const auto pick = [&] {
      const unsigned piece = random() % (2 * pieces);
      return arrays[piece % 2](piece / 2);
    };
    for (int task = 0; task < tasks; ++task) {
      std::vector<ib::piece> read, written;
      for (unsigned count = random() % 8; count != 0; --count) read.push_back(pick());
      for (unsigned count = random() % 5 / 2; count != 0; --count) written.push_back(pick());
      task % 2 == 0 ? graph.add(ib::reads(read), ib::writes(written))
                    : graph.add(ib::updates(written), ib::reads(read));
    }
    const auto last = [&](int a) { return a < ranged_arrays ? arrays[a].range(0, 2) : arrays[a](0); };
    graph.add(ib::reads(last(0), last(1)));

    const ib::plan plan{graph};
    const ib::detail::topology& shape = inside(plan).shape;
    EXPECT_GT(shape.joins(), 0U);
    std::vector<std::vector<unsigned>> inputs;
    for (unsigned node = 0; node < shape.nodes(); ++node) {
      if (node != tasks) inputs.emplace_back(shape.inputs(node).begin(), shape.inputs(node).end());
    }
    return inputs;
  };
  EXPECT_TRUE(inputs_with(0) == inputs_with(2));
  EXPECT_TRUE(inputs_with(1) == inputs_with(2));
}

TEST(DeclaredPlan, KeepsAPieceWithOneBlockThroughItsUpdates) {
  constexpr int n = 8;
  ib::graph graph;
  const auto a = graph.matrix<float>(64 * n, 64 * n, 64, 64);
  std::vector<int> tile_of;
  for (int k = 0; k < n; ++k) {
    for (int j = k; j < n; ++j) {
      for (int i = j; i < n; ++i)
        graph.add(ib::reads(a(j == k ? k : i, k), a(j, k)), ib::updates(a(i, j))), tile_of.push_back(i * n + j);
    }
  }
  const ib::plan plan{graph};
  std::map<int, std::set<int>> strands;
  for (int task = 0; task < graph.size(); ++task) strands[tile_of[task]].insert(plan.strand_of(task));
  for (int j = 0; j < n - 2; ++j) EXPECT_EQ(strands[(n - 1) * n + j].size(), 1U) << j;
  EXPECT_LE(plan.strands(), n * (n + 1) / 2);
}

TEST(DeclaredPlan, StartsTheCriticalPathFirstAndSpreadsItThroughTheList) {
  constexpr int free_tasks = 5000;
  ib::graph graph;
  const auto x = graph.data<int>(free_tasks + 200);
  for (int i = 0; i < free_tasks; ++i) graph.add(ib::writes(x(i)));
  for (int i = free_tasks; i < free_tasks + 200; i += 2) {  // each link of the chain also feeds a task beside it
    graph.add(ib::reads(x(i - 2)), ib::writes(x(i)));
    graph.add(ib::reads(x(i)), ib::writes(x(i + 1)));
  }
  const ib::plan plan{graph};
  EXPECT_EQ(plan.strand_of(free_tasks), 0);
  EXPECT_NEAR(plan.strand_of(free_tasks + 100), plan.strands() / 2.0, plan.strands() / 10.0);
}

// Blocks at the same place in their clusters tend to share an SM.
TEST(DeclaredPlan, PutsATreesUpperLevelsAtDifferentPlacesInTheirClusters) {
  ib::graph graph;
  const auto x = graph.data<int>(4096);
  for (int node = 2047; node != 0; --node) graph.add(ib::reads(x.range(2 * node, 2)), ib::writes(x(node)));
  const ib::plan plan{graph, {4224, true, 16}};
  int at_place[16] = {};
  for (int node = 32; node < 64; ++node) ++at_place[inside(plan).paths.value().strand_of[2047 - node] % 16];
  EXPECT_LE(*std::max_element(at_place, at_place + 16), 4);
}

TEST(DeclaredPlan, BoundsTheMemoryForVersions) {
  const auto staged_arrays = [](int versions) {
    ib::graph graph;
    const auto x = graph.vector<float>(1024, 512);
    for (int i = 0; i < versions; ++i) graph.add(ib::reads(x(i % 2)), ib::writes(x(1 - i % 2)));
    return inside(ib::plan{graph}).data->staged;
  };
  EXPECT_EQ(staged_arrays(4096), 1U);
  EXPECT_EQ(staged_arrays(4097), 0U);
}

TEST(DeclaredPlan, StagesALargeArrayOnlyIfMostOfItIsInFlight) {
  const auto staged_arrays = [](int width) {
    constexpr int pieces = 8192;
    ib::graph graph;
    const auto large = graph.vector<float>(512 * pieces, 512);
    const auto small = graph.data<float>(pieces);
    for (int i = 0; i < pieces; ++i)
      graph.add(ib::reads(large(i < width ? i : i - width)), ib::writes(large(i), small(i)));
    return inside(ib::plan{graph}).data->staged;
  };
  EXPECT_EQ(staged_arrays(64), 2U);
  EXPECT_EQ(staged_arrays(4096), 3U);
}

/// The uses that a graph or a plan holds, as the first piece of each.
template <class Holder>
std::vector<unsigned> firsts_of(const Holder& holder) {
  std::vector<unsigned> firsts;
  for (const ib::detail::data_use& use : holder.uses) firsts.push_back(use.first);
  return firsts;
}

TEST(DeclaredPlan, KeepsItsTasksWhileItsGraphAndACopyOfThatGrowApart) {
  auto graph = std::make_unique<ib::graph>();
  const auto x = graph->data<int>(100);
  for (int i = 0; i < 3; ++i) graph->add(ib::writes(x(i)), ib::word(i));  // which leaves room for more
  const ib::plan plan{*graph};
  ib::graph copy = *graph;
  graph->add(ib::writes(x(10)), ib::word(10));
  copy.add(ib::writes(x(20)), ib::word(20));
  EXPECT_EQ(firsts_of(ib::detail::access::view(*graph)), (std::vector<unsigned>{0, 1, 2, 10}));
  EXPECT_EQ(inside(ib::plan{*graph}).shape.info(3).word, 10U);
  graph.reset();
  EXPECT_EQ(firsts_of(ib::detail::access::view(copy)), (std::vector<unsigned>{0, 1, 2, 20}));
  EXPECT_EQ(firsts_of(*inside(plan).data), (std::vector<unsigned>{0, 1, 2}));
  EXPECT_EQ(inside(plan).shape.info(2).word, 2U);
}

TEST(DeclaredGraph, IsEmptyOnceItWasMoved) {
  ib::graph graph;
  const auto x = graph.data<int>(4);
  graph.join({graph.add(ib::writes(x(0)), ib::reads(ib::delay{1}, x(1)))});
  ib::graph other;
  other = std::move(graph);
  EXPECT_EQ(other.size(), 1);

  const auto y = graph.data<int>(4);  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  graph.add(ib::reads(y(0)));
  const ib::plan plan{graph};
  EXPECT_EQ(inside(plan).shape.nodes(), 1U);
  EXPECT_EQ(inside(plan).data->written, 0U);
}

TEST(DeclaredPlan, GivesNoOperandsToTasksWithoutDeclarations) {
  ib::graph graph;
  const auto x = graph.data<int>(2);
  graph.add(), graph.add();
  graph.add(ib::reads(x(0)), ib::writes(x(1)));
  graph.add({2});
  graph.add(ib::updates(x(0)));
  graph.add();
  const ib::plan plan{graph};
  std::vector<unsigned> ends;
  for (const ib::detail::stored_task& task : inside(plan).data->tasks) ends.push_back(task.end_use());
  EXPECT_EQ(ends, (std::vector<unsigned>{0, 0, 2, 2, 3, 3}));
}

TEST(PieceRuns, AgreeWithAValueForEachPiece) {
  constexpr unsigned pieces = 300'000;
  std::mt19937 random{1};
  ib::detail::piece_runs<int> runs{pieces, 0};
  std::vector<int> each(pieces);
  for (int value = 1; value < 400; ++value) {
    const unsigned first = random() % pieces;
    const unsigned end = first + 1 + random() % std::min(pieces - first, 1U << random() % 19);
    runs.cut(first, end);
    for (unsigned at = first; at != end; at = runs[at].end) ASSERT_EQ(runs[at].value, each[runs[at].end - 1]);
    runs.merge(first, end);
    std::fill(each.begin() + first, each.begin() + end, runs[first].value = value);
  }
}

TEST(ZeroedVector, GrowsByZerosInMemoryThatWasUsed) {
  for (int round = 0; round < 3; ++round) {
    ib::detail::zeroed_vector<unsigned> table;
    for (const std::size_t size : {10, 1000, 300'000, 600'000}) {
      const std::size_t before = table.size();
      table.resize(size);
      EXPECT_EQ(std::count(table.begin(), table.end(), 0U), static_cast<std::ptrdiff_t>(size - before));
      std::fill(table.begin(), table.end(), 1U);
    }
  }
}

TEST(DeclaredGraph, RefusesBadDeclarationsAndStaysAsItWas) {
  constexpr auto invalid = ib::errc::invalid_argument;
  enum class kind : int { negative = -1 };
  ib::graph graph;
  const auto x = graph.vector<float>(10, 4, "x");
  const auto grid = graph.data<int>(2, 3, "grid");
  const auto m = graph.matrix<float>(5, 5, 2, 2);
  const auto refused = [&](std::initializer_list<std::string> parts, const auto&... declarations) {
    return refuses(invalid, parts, [&] { graph.add(ib::writes(x(0)), declarations...); });
  };
  EXPECT_TRUE(refused({"task 0 names piece 3 of \"x\", which has 3 pieces"}, ib::reads(x(3))));
  EXPECT_TRUE(refused({"piece -1"}, ib::reads(x(-1))));
  EXPECT_TRUE(refused({"2 pieces from 2 on"}, ib::reads(x.range(2, 2))));
  EXPECT_TRUE(refused({"0 pieces from 0 on"}, ib::reads(x.range(0, 0))));
  EXPECT_TRUE(refused({"piece 1 of \"grid\", which has 2 by 3"}, ib::reads(grid(1))));
  EXPECT_TRUE(refused({"piece (0, 3)"}, ib::updates(grid(0, 3))));
  EXPECT_TRUE(refused({"row 2"}, ib::updates(grid.row(2))));
  EXPECT_TRUE(refused({"\"array 2\", which has 3 by 3"}, ib::updates(m(3, 0))));
  EXPECT_TRUE(refused({"another graph"}, ib::reads(ib::graph{}.vector<float>(10, 5, "x")(0))));
  EXPECT_TRUE(refused({"unknown task 4"}, ib::after(4)));
  EXPECT_TRUE(refused({"kind -1"}, kind::negative));
  EXPECT_TRUE(refused({"cost"}, ib::cost(-1)));
  EXPECT_TRUE(
      refuses(ib::errc::too_large, {"65 operands"}, [&] { graph.add(ib::reads(std::vector<ib::piece>(65, x(0)))); }));
  EXPECT_TRUE(refuses(invalid, {"\"y\" has 0 elements in a slice"}, [&] { graph.vector<int>(4, 0, "y"); }));
  EXPECT_TRUE(refuses(ib::errc::too_large, {"pieces"}, [&] { graph.data<int>(1 << 20, 1 << 20); }));
  EXPECT_EQ(graph.size(), 0);
  EXPECT_TRUE(ib::detail::access::view(graph).uses.empty());
  EXPECT_EQ(ib::detail::access::view(graph).written, 0U);
  EXPECT_EQ(ib::detail::access::view(graph).named_bytes, 0);
  EXPECT_EQ(ib::detail::access::view(graph).total_cost, 0);

  graph.add(ib::writes(x(0)));
  graph.add_edge(graph.add(ib::writes(x(1))), 0);
  EXPECT_TRUE(refuses(ib::errc::cycle, {"task 0 comes after task 1"}, [&] { (void)ib::plan{graph}; }));
  while (ib::detail::access::view(graph).arrays.size() < 32) graph.data<int>(1);
  EXPECT_TRUE(refuses(ib::errc::too_large, {"33 arrays"}, [&] { graph.data<int>(1); }));
}

}  // namespace
}  // namespace data_plans
