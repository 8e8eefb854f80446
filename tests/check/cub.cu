// CUB's algorithms on so many integers, beside the standard library's: `cub COUNT`, or `cub COUNT scan` for that alone.
#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>
#include <string>
#include <vector>

struct is_odd {
  __host__ __device__ bool operator()(int number) const { return number % 2 != 0; }
};

int main(int argc, char** argv) {
  const int count = argc > 1 ? std::stoi(argv[1]) : 1;
  int *in = nullptr, *out = nullptr;
  cudaMallocManaged(&in, count * sizeof(int));
  cudaMallocManaged(&out, (count + 1) * sizeof(int));
  for (int i = 0; i < count; ++i) in[i] = static_cast<int>(i * 2654435761U >> 24);

  std::vector<int> expected(count);
  const auto compare = [&](const char* name, auto call) {
    void* scratch = nullptr;
    std::size_t bytes = 0;
    call(scratch, bytes);
    cudaMalloc(&scratch, bytes);
    const bool has_run = call(scratch, bytes) == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
    std::printf("%s is %s\n", name, has_run && std::equal(expected.begin(), expected.end(), out) ? "right" : "wrong");
  };

  std::partial_sum(in, in + count, expected.begin());
  compare("scan", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count);
  });
  if (argc > 2) return 0;

  std::partial_sort_copy(in, in + count, expected.begin(), expected.end());
  compare("sort", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, count);
  });

  expected.erase(std::copy_if(in, in + count, expected.begin(), is_odd{}), expected.end());
  compare("select", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, in, out, out + count, count, is_odd{});
  });
}
