// Factors a symmetric matrix as L times its transpose, with a task for each step on each tile.
#include <cstdio>

#include "common/arguments.hpp"
#include "common/matrix.hpp"
#include "common/runtime.hpp"
#include "tiles.cuh"

namespace ib = interblock;

namespace {

enum class step : std::uint8_t { factor, solve, update };

__global__ void factorise(ib::dataflow_ref<> flow, ib::matrix<double> a) {
  __shared__ example::shared_tile first, second;
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto tile = task.updates(a);
    task.wait(block);
    if (task.kind<step>() == step::factor) {
      if (const int bad = example::factor(block, tile, first); bad >= 0) task.cancel(tile.first_row() + bad);
    } else if (task.kind<step>() == step::solve) {
      example::solve(block, task.reads(a), tile, first, second);
    } else {
      example::update(block, task.reads(a, 0), task.reads(a, 1), tile, first, second);
    }
    task.finish(block);
  }
}

/// The loops of the serial algorithm, on `n` by `n` tiles. The library derives the edges.
void add_tasks(ib::graph& graph, const ib::matrix<double>& a, int n) {
  for (int k = 0; k < n; ++k) {
    graph.add(step::factor, ib::updates(a(k, k)), ib::may_cancel);
    for (int i = k + 1; i < n; ++i) graph.add(step::solve, ib::reads(a(k, k)), ib::updates(a(i, k)));
    for (int i = k + 1; i < n; ++i) {
      for (int j = k + 1; j <= i; ++j) graph.add(step::update, ib::reads(a(i, k), a(j, k)), ib::updates(a(i, j)));
    }
  }
}

/// Two entries may differ by rounding, measured against themselves or against the diagonal entries beside them.
void require_symmetric(const example::dense_matrix& matrix) {
  constexpr double rounding = 1e-12;
  for (int row = 0; row < matrix.order; ++row) {
    for (int column = 0; column < row; ++column) {
      const double lower = matrix.at(row, column);
      const double upper = matrix.at(column, row);
      if (lower == upper) continue;
      const double diagonal =
          std::sqrt(std::fabs(matrix.at(row, row))) * std::sqrt(std::fabs(matrix.at(column, column)));
      if (std::fabs(lower - upper) <= rounding * std::max({std::fabs(lower), std::fabs(upper), diagonal})) continue;
      throw std::runtime_error("the matrix is not symmetric: row " + std::to_string(row + 1) + " differs from column " +
                               std::to_string(row + 1) + " in entry " + std::to_string(column + 1));
    }
  }
}

void run(const std::string& path) {
  constexpr int most_rows = 16'384;  // which take 22 million tasks
  example::dense_matrix matrix = example::read_dense(path, most_rows);
  require_symmetric(matrix);
  const int order = matrix.order;
  ib::graph graph;
  const auto a = graph.matrix<double>(order, order, example::tile_side, example::tile_side, "A");
  add_tasks(graph, a, (order + example::tile_side - 1) / example::tile_side);

  const example::stream stream;
  const ib::dataflow<> flow{graph, stream};
  const ib::buffer<double> memory{matrix.elements, stream};
  flow.launch(factorise, example::on_simulator ? 2 : 256, stream, a.bind(memory.data(), ib::column_major{order}));
  if (const auto cancelled = flow.cancelled(stream)) {
    throw std::runtime_error("the matrix is not positive definite: the pivot of row " +
                             std::to_string(cancelled->value + 1) + " is not above zero");
  }

  matrix.elements = memory.read(stream);
  double logarithm = 0;
  for (int i = 0; i < order; ++i) logarithm += 2 * std::log(matrix.at(i, i));
  std::printf("log determinant: %.12e\n", logarithm);
  std::fprintf(stderr, "%d rows in %d tasks on %s\n", order, graph.size(), example::device_name().c_str());
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{
      "Factors a symmetric, positive definite matrix in one launch, and prints the logarithm of its determinant."};
  std::string path;
  program.file("FILE.mtx", path, "A square matrix in Matrix Market format");
  return program.run(argc, argv, [&] { run(path); });
}
