// The case matmul: the product of the example matmul_roles, with warp roles and with ordinary blocks.
#include <random>

#include "harness.hpp"
#include "matmul_roles/products.cuh"

namespace bench::matmul_cases {
namespace {

namespace ib = interblock;

constexpr int order = 4096;
constexpr std::size_t elements = std::size_t{order} * order;

/// The elements are sixteenths, so every sum is exact.
struct matmul_workload : workload {
  void load_inputs(bool second_set) override {
    const std::size_t set = second_set ? shift : 0;
    job = {factors.data() + set, factors.data() + elements + set, c.data(), order};
    example::must(cudaMemsetAsync(c.data(), 0, elements * sizeof(float), stream));
  }

  /// One element of each row, and so of each column.
  bool is_right() override {
    const std::vector<float> found = c.read(stream);
    for (std::size_t row = 0; row < order; ++row) {
      const std::size_t column = row * 37 % order;
      float sum = 0;
      for (std::size_t k = 0; k < elements; k += order)
        sum += values[k + row + shift] * values[elements + k + column + shift];
      if (found[row * order + column] != sum) return false;
    }
    return true;
  }

  static constexpr std::size_t shift = 128;  // of the second set of inputs
  std::vector<float> values = [] {
    std::minstd_rand random;
    std::vector<float> made(2 * elements + shift);
    for (float& value : made) value = static_cast<float>(random() % 33) / 16 - 1;
    return made;
  }();
  ib::buffer<float> factors{values, stream};
  ib::buffer<float> c{elements, stream};
  example::product job{};
};

}  // namespace

void register_all() {
  bench_case<matmul_workload>{"matmul"}
      .variant(
          "interblock",
          [](matmul_workload& data) {
            const auto ws = std::make_shared<ib::workspace>(ib::layout{}, data.stream);
            return std::vector<setting>{{"", [ws, &data] { example::enqueue_warp_roles(data.job, *ws, data.stream); },
                                         [ws, &data] { ws->check(data.stream); }}};
          })
      .variant("ordinary_blocks", [](matmul_workload& data) {
        return std::vector<setting>{{"", [&data] { example::enqueue_two_blocks(data.job, data.stream); }}};
      });
}

}  // namespace bench::matmul_cases
