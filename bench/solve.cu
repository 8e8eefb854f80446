// The triangular solve beside cuSPARSE's SpSV, on Laplacians and on the user's files.
#include <cusparse.h>

#include <cmath>
#include <filesystem>

#include "harness.hpp"
#include "triangular_solve/solver.cuh"

namespace bench::solve_cases {
namespace {

namespace ib = interblock;
using example::sparse_matrix;

sparse_matrix laplacian(int side, int dimensions) {
  sparse_matrix matrix;
  const int rows = static_cast<int>(std::lround(std::pow(side, dimensions)));
  for (int row = 0; row < rows; ++row) {
    for (int stride = rows / side; stride != 0; stride /= side) {
      if (row / stride % side == 0) continue;
      matrix.columns.push_back(row - stride);
      matrix.values.push_back(-1);
    }
    matrix.row_starts.push_back(matrix.columns.size());
    matrix.diagonal.push_back(2 * dimensions);
  }
  return matrix;
}

struct solve_workload : workload {
  explicit solve_workload(const std::function<sparse_matrix()>& make) : matrix(make()), expected(sides[1]) {
    for (int row = 0; row < matrix.rows(); ++row) {
      for (std::size_t i = matrix.row_starts[row]; i < matrix.row_starts[row + 1]; ++i) {
        expected[row] -= matrix.values[i] * expected[matrix.columns[i]];
      }
      expected[row] /= matrix.diagonal[row];
    }
  }

  void load_inputs(bool second_set) override {
    b.write(sides[second_set ? 1 : 0], stream);
    example::must(cudaMemsetAsync(x.data(), 0, x.size() * sizeof(double), stream));
  }

  /// The order of a row's sum is free, so the last bits may differ.
  bool is_right() override {
    double largest = 0;
    for (const double value : expected) largest = std::max(largest, std::fabs(value));
    const std::vector<double> got = x.read(stream);
    return std::equal(got.begin(), got.end(), expected.begin(),
                      [&](double one, double other) { return std::fabs(one - other) <= 1e-10 * largest; });
  }

  sparse_matrix matrix;
  std::vector<double> sides[2] = {std::vector<double>(matrix.rows(), 1.0), std::vector<double>(matrix.rows(), 3.0)};
  std::vector<double> expected;
  example::device_triangle triangle{matrix, stream};
  ib::buffer<double> b{sides[0], stream};
  ib::buffer<double> x{b.size(), stream};
};

/// The least of three, so that loading code does not count.
template <class Analyse>
double analysis_microseconds(cudaStream_t stream, const Analyse& analyse) {
  double least = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const auto kept = analyse();
    example::must(cudaStreamSynchronize(stream));
    least =
        std::min(least, std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}.count());
  }
  return least;
}

/// The case solve, which times the analysis apart. `analyse` returns a pointer to something that has the two calls of
/// `triangular_solver`.
template <class Analyse>
std::vector<setting> one_solve(solve_workload& data, const Analyse& analyse) {
  const auto solver = analyse();
  setting only{"", [solver, &data] { (*solver)(data.b.data(), data.x.data(), data.stream); },
               [solver, &data] { solver->check(data.stream); }};
  only.counters["analysis_us"] = analysis_microseconds(data.stream, analyse);
  return {only};
}

constexpr int few_solves = 10;

/// The case solve10, which includes allocating and freeing the analysis.
template <class Analyse>
std::vector<setting> ten_solves(solve_workload& data, const Analyse& analyse) {
  setting only{"", [analyse, &data] {
                 const auto solver = analyse();
                 for (int i = 0; i < few_solves; ++i) (*solver)(data.b.data(), data.x.data(), data.stream);
                 solver->check(data.stream);
               }};
  only.captured = false;
  return {only};
}

auto with_cells(solve_workload& data, double solves) {
  return [&data, solves] { return std::make_shared<example::triangular_solver>(data.triangle, solves, data.stream); };
}

void must(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

template <class Handle, class Create, class Destroy>
std::shared_ptr<std::remove_pointer_t<Handle>> owned(Create create, Destroy destroy) {
  Handle handle = nullptr;
  must(create(&handle));
  return {handle, destroy};
}

/// The system in cuSPARSE's terms.
struct sparse_system {
  explicit sparse_system(solve_workload& data) {
    const example::triangle_ref from = data.triangle.ref();
    must(cusparseSetStream(library.get(), data.stream));
    matrix = owned<cusparseSpMatDescr_t>(
        [&](auto* made) {
          return cusparseCreateCsr(made, from.rows, from.rows, static_cast<std::int64_t>(data.triangle.entries()),
                                   const_cast<int*>(from.row_starts), const_cast<int*>(from.columns),
                                   const_cast<double*>(from.values), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                   CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
        },
        cusparseDestroySpMat);
    cusparseFillMode_t lower = CUSPARSE_FILL_MODE_LOWER;
    must(cusparseSpMatSetAttribute(matrix.get(), CUSPARSE_SPMAT_FILL_MODE, &lower, sizeof lower));
    const auto vector = [&](double* elements) {
      return owned<cusparseDnVecDescr_t>(
          [&](auto* made) { return cusparseCreateDnVec(made, from.rows, elements, CUDA_R_64F); }, cusparseDestroyDnVec);
    };
    b = vector(data.b.data());
    x = vector(data.x.data());
  }

  /// The three steps of SpSV start with the same arguments.
  template <class Step, class... Rest>
  void call(Step step, Rest... rest) const {
    static const double one = 1;
    must(step(library.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix.get(), b.get(), x.get(), CUDA_R_64F,
              CUSPARSE_SPSV_ALG_DEFAULT, rest...));
  }

  std::shared_ptr<cusparseContext> library = owned<cusparseHandle_t>(cusparseCreate, cusparseDestroy);
  std::shared_ptr<cusparseSpMatDescr> matrix;
  std::shared_ptr<cusparseDnVecDescr> b;
  std::shared_ptr<cusparseDnVecDescr> x;
};

/// Solves for the system's own vectors.
class sparse_solver {
 public:
  sparse_solver(std::shared_ptr<const sparse_system> system, cudaStream_t stream) : system_(std::move(system)) {
    std::size_t bytes = 0;
    system_->call(cusparseSpSV_bufferSize, found_.get(), &bytes);
    storage_ = {bytes, stream};
    system_->call(cusparseSpSV_analysis, found_.get(), storage_.data());
  }

  void operator()(const double* /*b*/, double* /*x*/, cudaStream_t /*stream*/) const {
    system_->call(cusparseSpSV_solve, found_.get());
  }
  static void check(cudaStream_t stream) { example::must(cudaStreamSynchronize(stream)); }

 private:
  std::shared_ptr<const sparse_system> system_;
  ib::buffer<char> storage_;
  std::shared_ptr<cusparseSpSVDescr> found_ =
      owned<cusparseSpSVDescr_t>(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr);
};

auto with_cusparse(solve_workload& data) {
  return [&data, system = std::make_shared<sparse_system>(data)] {
    return std::make_shared<sparse_solver>(system, data.stream);
  };
}

void register_solve(const std::string& name, const std::function<sparse_matrix()>& make) {
  constexpr double many_solves = 1e9;
  bench_case<solve_workload>{"solve/" + name, make}
      .variant("interblock", [](solve_workload& data) { return one_solve(data, with_cells(data, many_solves)); })
      .variant("interblock_quick", [](solve_workload& data) { return one_solve(data, with_cells(data, 0)); })
      .variant("cusparse", [](solve_workload& data) { return one_solve(data, with_cusparse(data)); });
  bench_case<solve_workload>{"solve10/" + name, make}
      .variant("interblock", [](solve_workload& data) { return ten_solves(data, with_cells(data, few_solves)); })
      .variant("cusparse", [](solve_workload& data) { return ten_solves(data, with_cusparse(data)); });
}

}  // namespace

void register_all(const std::vector<std::string>& files) {
  register_solve("256x256", [] { return laplacian(256, 2); });
  register_solve("1024x1024", [] { return laplacian(1024, 2); });
  register_solve("64x64x64", [] { return laplacian(64, 3); });
  register_solve("128x128x128", [] { return laplacian(128, 3); });
  for (const std::string& path : files) {
    register_solve(std::filesystem::path{path}.stem(),
                   [path] { return example::read_matrix(path, example::part::lower); });
  }
}

}  // namespace bench::solve_cases
