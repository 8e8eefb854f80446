// The code of docs/guides/task-graphs.md that is no whole program. The simulator has no CUB.
#if !defined(INTERBLOCK_SIMULATOR)
#include <cub/block/block_reduce.cuh>

#include "../support/testing.cuh"

namespace data_docs {
namespace {

__global__ void sum_columns(ib::dataflow_ref<> flow, ib::matrix<float> m, ib::array<float> sums) {
  using reduction = cub::BlockReduce<float, 128>;
  __shared__ reduction::TempStorage storage;
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto column = task.reads(m);
    task.wait(block);
    const int row = block.thread_rank();
    const float sum = reduction{storage}.Sum(row < column.rows() ? column(row, 0) : 0.0F);
    if (row == 0) *task.updates(sums) += sum;
    task.finish(block);  // a barrier, so the next task may use the storage again
  }
}

TEST(DeclaredDocs, ATaskCallsCub) {
  ib::graph graph;
  const auto m = graph.matrix<float>(300, 3, 128, 1);
  const auto sums = graph.data<float>(3);
  for (int i = 0; i < 9; ++i) graph.add(ib::reads(m(i / 3, i % 3)), ib::updates(sums(i % 3)));
  std::vector<float> elements(900);
  for (int i = 0; i < 900; ++i) elements[i] = static_cast<float>(i % 3 + 1);
  const ib::buffer<float> matrix{elements, test::stream()};
  const ib::buffer<float> totals(3, test::stream());
  const ib::dataflow<> flow{graph, test::stream()};
  flow.launch(sum_columns, 128, test::stream(), m.bind(matrix.data(), ib::row_major{3}), sums.bind(totals));
  EXPECT_EQ(totals.read(test::stream()), (std::vector<float>{300, 600, 900}));
}

}  // namespace
}  // namespace data_docs
#endif
