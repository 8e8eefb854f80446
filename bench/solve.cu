// The triangular solve beside cuSPARSE's SpSV, on Laplacians and on the user's files.
#include <cusparse.h>

#include <cmath>
#include <filesystem>

#include "harness.hpp"
#include "triangular_solve/solve.cuh"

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
  ib::buffer<double> b{sides[0], stream};
  ib::buffer<double> x{b.size(), stream};
};

/// The least of three, so that loading code does not count.
template <class Analyse>
double analysis_microseconds(cudaStream_t stream, Analyse analyse) {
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

std::vector<setting> with_cells(solve_workload& data) {
  const auto analyse = [&] { return std::make_shared<example::triangular_solver<>>(data.matrix, data.stream); };
  const auto solve = analyse();
  setting only{"", [solve, &data] { (*solve)(data.b.data(), data.x.data(), data.stream); },
               [solve, &data] { solve->check(data.stream); }};
  only.counters["analysis_us"] = analysis_microseconds(data.stream, analyse);
  return {only};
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

/// The system in cuSPARSE's terms: compressed rows with the diagonal, already on the device.
struct sparse_system {
  explicit sparse_system(solve_workload& data) {
    const sparse_matrix& from = data.matrix;
    std::vector<int> host_starts{0};
    std::vector<int> host_columns;
    std::vector<double> host_values;
    for (int row = 0; row < from.rows(); ++row) {
      std::map<int, double> sorted{{row, from.diagonal[row]}};
      for (std::size_t i = from.row_starts[row]; i < from.row_starts[row + 1]; ++i)
        sorted[from.columns[i]] += from.values[i];
      for (const auto& [column, value] : sorted) host_columns.push_back(column), host_values.push_back(value);
      host_starts.push_back(static_cast<int>(host_columns.size()));
    }
    starts = {host_starts, data.stream};
    columns = {host_columns, data.stream};
    values = {host_values, data.stream};

    must(cusparseSetStream(library.get(), data.stream));
    matrix = owned<cusparseSpMatDescr_t>(
        [&](auto* made) {
          return cusparseCreateCsr(made, from.rows(), from.rows(), host_starts.back(), starts.data(), columns.data(),
                                   values.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                   CUDA_R_64F);
        },
        cusparseDestroySpMat);
    cusparseFillMode_t lower = CUSPARSE_FILL_MODE_LOWER;
    must(cusparseSpMatSetAttribute(matrix.get(), CUSPARSE_SPMAT_FILL_MODE, &lower, sizeof lower));
    const auto vector = [&](double* elements) {
      return owned<cusparseDnVecDescr_t>(
          [&](auto* made) { return cusparseCreateDnVec(made, from.rows(), elements, CUDA_R_64F); },
          cusparseDestroyDnVec);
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

  ib::buffer<int> starts;
  ib::buffer<int> columns;
  ib::buffer<double> values;
  std::shared_ptr<cusparseContext> library = owned<cusparseHandle_t>(cusparseCreate, cusparseDestroy);
  std::shared_ptr<cusparseSpMatDescr> matrix;
  std::shared_ptr<cusparseDnVecDescr> b;
  std::shared_ptr<cusparseDnVecDescr> x;
};

struct sparse_analysis {
  sparse_analysis(const sparse_system& system, cudaStream_t stream) {
    std::size_t bytes = 0;
    system.call(cusparseSpSV_bufferSize, found.get(), &bytes);
    storage = {bytes, stream};
    system.call(cusparseSpSV_analysis, found.get(), storage.data());
  }

  ib::buffer<char> storage;
  std::shared_ptr<cusparseSpSVDescr> found =
      owned<cusparseSpSVDescr_t>(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr);
};

std::vector<setting> with_cusparse(solve_workload& data) {
  const auto system = std::make_shared<sparse_system>(data);
  const auto analyse = [&] { return std::make_shared<sparse_analysis>(*system, data.stream); };
  setting only{"", [system, analysis = analyse()] { system->call(cusparseSpSV_solve, analysis->found.get()); }};
  only.counters["analysis_us"] = analysis_microseconds(data.stream, analyse);
  return {only};
}

void register_solve(const std::string& name, const std::function<sparse_matrix()>& make) {
  bench_case<solve_workload>{"solve/" + name, make}
      .variant("interblock", with_cells)
      .variant("cusparse", with_cusparse);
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
