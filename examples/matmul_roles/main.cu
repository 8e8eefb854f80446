// Is one huge block with its threads split into roles better for a matrix product than two ordinary ones?
#if !defined(INTERBLOCK_SIMULATOR)
#include <cublas_v2.h>
#endif

#include <cmath>
#include <cstdio>
#include <random>

#include <interblock/interblock.cuh>

#include "common/arguments.hpp"
#include "common/runtime.hpp"
#include "products.cuh"

namespace example {
namespace {

class contest {
 public:
  explicit contest(int size)
      : size_(size), a_(random_values(size * size)), b_(random_values(size * size)), x_(random_values(size)) {
    const std::vector<double> bx = times(b_, std::vector<double>(x_.begin(), x_.end()), size_, 1);
    expected_ = times(a_, bx, 1, size_);
  }

  /// Checks C x against A (B x) in doubles, which a wrong element of C would upset.
  template <class Enqueue>
  void enter(const char* name, Enqueue enqueue) {
    must(cudaMemsetAsync(device_c_.data(), 0xFF, device_c_.size() * sizeof(float), stream));
    const auto run = [&] { enqueue(product{device_a_.data(), device_b_.data(), device_c_.data(), size_}); };
    run();
    ws.check(stream);
    const std::vector<double> found =
        times(device_c_.read(stream), std::vector<double>(x_.begin(), x_.end()), size_, 1);
    for (int i = 0; i < size_; ++i) {
      // A sum has `size` squared terms of about 0.2, each with a relative error that grows as the root of `size`.
      const bool close = std::abs(found[i] - expected_[i]) <= 1e-7 * size_ * std::sqrt(size_);
      if (!close) throw std::runtime_error(std::string{name} + ": the product differs from the CPU's");
    }
    std::printf("%-42s matches the CPU's", name);
#if !defined(INTERBLOCK_SIMULATOR)
    const double time = median_microseconds(stream, run);
    std::printf(", %9.1f us, %5.1f TFLOP/s", time, 2e-6 * size_ * size_ * size_ / time);
#endif
    std::puts("");
  }

  example::stream stream;
  ib::workspace ws{ib::layout{}, stream};

 private:
  std::vector<float> random_values(int count) {
    std::uniform_real_distribution<float> any{-1, 1};
    std::vector<float> values(count);
    for (float& value : values) value = any(random_);
    return values;
  }

  [[nodiscard]] std::vector<double> times(const std::vector<float>& matrix, const std::vector<double>& x, int row_step,
                                          int column_step) const {
    std::vector<double> y(size_);
    for (int i = 0; i < size_; ++i) {
      for (int j = 0; j < size_; ++j) y[i] += matrix[i * row_step + j * column_step] * x[j];
    }
    return y;
  }

  int size_;
  std::mt19937 random_{1};
  std::vector<float> a_, b_, x_;
  std::vector<double> expected_;
  ib::buffer<float> device_a_{a_, stream};
  ib::buffer<float> device_b_{b_, stream};
  ib::buffer<float> device_c_{a_.size(), stream};
};

#if !defined(INTERBLOCK_SIMULATOR)
void enter_cublas(contest& all) {
  const auto require = [](cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw std::runtime_error(std::string{"cuBLAS: "} + cublasGetStatusString(status));
  };
  cublasHandle_t handle = nullptr;
  require(cublasCreate(&handle));
  const std::unique_ptr<cublasContext, decltype(&cublasDestroy)> owned{handle, cublasDestroy};
  require(cublasSetStream(handle, all.stream));
  all.enter("cuBLAS, without tensor cores", [&](const product& job) {
    const float one = 1;
    const float zero = 0;
    const int n = job.size;
    require(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, job.b, n, job.a, n, &zero, job.c, n));
  });
}
#endif

void run(int size) {
  if (size % side != 0) throw std::runtime_error("--size must be a multiple of " + std::to_string(side));
  contest all{size};
  std::printf("%d x %d x %d floats on %s\n", size, size, size, device_name().c_str());
  all.enter("two ordinary blocks on each SM", [&](const product& job) { enqueue_two_blocks(job, all.stream); });
  all.enter("one block, with loader and compute warps",
            [&](const product& job) { enqueue_warp_roles(job, all.ws, all.stream); });
#if !defined(INTERBLOCK_SIMULATOR)
  enter_cublas(all);
#endif
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  constexpr int side = example::side;
  example::program program{"Multiplies matrices with ordinary blocks and with warp roles, beside cuBLAS."};
  int size = example::on_simulator ? 256 : 4096;
  program.option("--size", size, side, 16'384, "Rows and columns of each matrix, a multiple of 128");
  return program.run(argc, argv, [&] { example::run(size); });
}
