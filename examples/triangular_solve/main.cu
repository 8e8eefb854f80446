// Solves tril(A) x = 1 with solver.cuh, and prints the 2-norm of x.
#include <cmath>
#include <cstdio>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "solver.cuh"

namespace ib = interblock;

namespace {

/// The square of a finite double cannot overflow a long double.
double norm_of(const std::vector<double>& x) {
  long double squares = 0;
  for (const long double value : x) squares += value * value;
  return std::fabs(static_cast<double>(std::sqrt(squares)));  // a NaN may have a sign
}

void run(const std::string& path, int solves) {
  const example::sparse_matrix matrix = example::read_matrix(path, example::part::lower);
  const example::stream stream;
  const example::device_triangle triangle{matrix, stream};
  const example::triangular_solver solve{triangle, static_cast<double>(solves), stream};
  const ib::buffer<double> b{std::vector<double>(triangle.rows(), 1.0), stream};
  const ib::buffer<double> x(triangle.rows(), stream);
  const auto enqueue = [&] { solve(b.data(), x.data(), stream); };
  enqueue();
  solve.check(stream);

  std::printf("norm: %.12e\n", norm_of(x.read(stream)));
  std::fprintf(stderr, "%zu rows in %s on %s\n", x.size(), solve.summary().c_str(), example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  std::fprintf(stderr, "%.1f us a solve\n", example::median_microseconds(stream, enqueue));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Solves tril(A) x = 1 in one launch, and prints the 2-norm of x."};
  std::string path;
  program.file("FILE.mtx", path, "A square matrix in Matrix Market format");
  int solves = 1;
  program.option("--solves", solves, 0, INT_MAX, "How many solves to analyse for; the more, the more thorough");
  return program.run(argc, argv, [&] { run(path, solves); });
}
