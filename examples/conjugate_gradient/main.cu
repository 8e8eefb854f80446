// Solves A x = 1 with solver.cuh, and checks the residual on the CPU.
#include <cmath>
#include <cstdio>
#include <map>

#include "common/arguments.hpp"
#include "matrices.cuh"
#include "solver.cuh"

namespace ib = interblock;

namespace {

constexpr double tolerance = 1e-10;

/// `times(x, row)` is the CPU's product.
template <class Matrix, class Times>
void solve(const Matrix& a, Times times, const std::vector<double>& b, int most_iterations, cudaStream_t stream) {
  const example::cg_solver<Matrix> solver{a, stream};
  const int rows = static_cast<int>(b.size());
  const ib::buffer<double> device_b{b, stream};
  const ib::buffer<double> device_x(rows, stream);
  const auto enqueue = [&] { solver(device_b.data(), device_x.data(), tolerance, most_iterations, stream); };
  enqueue();
  const example::cg_result result = solver.result(stream);
  const std::string iterations = std::to_string(result.iterations) + " iterations";
  if (!result.definite) throw std::runtime_error("the matrix is not positive definite, as shown after " + iterations);
  if (!result.converged) throw std::runtime_error("no convergence in " + iterations + "; see --iterations");

  const std::vector<double> x = device_x.read(stream);
  double rr = 0;
  double bb = 0;
  for (int row = 0; row < rows; ++row) {
    rr += std::pow(b[row] - times(x.data(), row), 2);
    bb += b[row] * b[row];
  }
  // Rounding lets the true residual drift from the one that the iteration carries along.
  const double residual = std::sqrt(rr / bb);
  if (!(residual < 1e-6))
    throw std::runtime_error("the residual is still " + std::to_string(residual) + " after " + iterations);
  std::printf("iterations: %d\nresidual: %.1e\n", result.iterations, residual);
  std::fprintf(stderr, "%d rows on %s\n", rows, example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  std::fprintf(stderr, "%.2f us an iteration\n", example::microseconds(stream, enqueue) / result.iterations);
#endif
}

/// Scales rows and columns so that the diagonal becomes 1, which is Jacobi's preconditioner. Returns the scaled b.
std::vector<double> equilibrate(example::sparse_matrix& a, const std::string& path) {
  const auto refuse = [&](int row, int column, const std::string& why) {
    throw std::runtime_error(path + ": the entry in row " + std::to_string(row + 1) + ", column " +
                             std::to_string(column + 1) + " " + why);
  };
  std::vector<double> scales(a.rows());
  for (int row = 0; row < a.rows(); ++row) {
    if (!(a.diagonal[row] > 0) || !std::isfinite(a.diagonal[row]))
      refuse(row, row, "is not a positive number, so the matrix is not positive definite");
    scales[row] = 1 / std::sqrt(a.diagonal[row]);
  }
  std::map<std::pair<int, int>, double> asymmetry;
  for (int row = 0; row < a.rows(); ++row) {
    for (std::size_t i = a.row_starts[row]; i < a.row_starts[row + 1]; ++i) {
      const int column = a.columns[i];
      if (!std::isfinite(a.values[i])) refuse(row, column, "is not finite");
      a.values[i] *= scales[row] * scales[column];
      asymmetry[std::minmax(row, column)] += row < column ? a.values[i] : -a.values[i];
    }
  }
  for (const auto& [place, difference] : asymmetry) {
    if (std::fabs(difference) > tolerance)
      refuse(place.first, place.second, "differs from its mirror image, so the matrix is not symmetric");
  }
  return scales;
}

void run(const std::string& path, int side, int most_iterations) {
  const example::stream stream;
  if (path.empty()) {
    const example::laplacian a{side, example::cg_solver<example::laplacian>::most_blocks(stream)};
    const auto times = [&](const double* x, int row) { return a.times(x, row); };
    return solve(a, times, std::vector<double>(side * side, 1.0), most_iterations, stream);
  }
  example::sparse_matrix a = example::read_matrix(path, example::part::whole);
  const std::vector<double> b = equilibrate(a, path);
  const auto times = [&](const double* x, int row) {
    double sum = x[row];
    for (std::size_t i = a.row_starts[row]; i < a.row_starts[row + 1]; ++i) sum += a.values[i] * x[a.columns[i]];
    return sum;
  };
  const example::divided_matrix divided{a, example::cg_solver<example::unit_matrix>::most_blocks(stream), stream};
  solve(divided.ref(), times, b, most_iterations, stream);
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Solves A x = 1 by conjugate gradient, in one launch."};
  std::string path;
  int side = example::on_simulator ? 32 : 512;
  int iterations = 100'000;
  program.optional_file("FILE.mtx", path, "A symmetric, positive definite matrix in Matrix Market format");
  program.option("--side", side, 1, 4096, "Without a file, A is the Laplacian on a square of this side");
  program.option("--iterations", iterations, 1, std::numeric_limits<int>::max(), "Gives up after this many");
  return program.run(argc, argv, [&] { run(path, side, iterations); });
}
