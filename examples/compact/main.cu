// Keeps the odd elements of an array of random numbers with compact.cuh, and checks it against the CPU.
#include <cstdio>

#include "common/arguments.hpp"
#include "common/numbers.cuh"
#include "compact.cuh"

namespace ib = interblock;

namespace {

struct is_odd {
  __host__ __device__ bool operator()(std::uint32_t value) const { return value % 2 != 0; }
};

void run(std::size_t size) {
  const example::stream stream;
  const example::random_numbers numbers;
  const ib::buffer<std::uint32_t> values(size, stream);
  const ib::buffer<std::uint64_t> new_size(1, stream);
  example::fill(values, numbers, stream);

  const example::compactor<std::uint32_t> compact{size, stream};
  const auto enqueue = [&] { compact(values.data(), is_odd{}, new_size.data(), stream); };
  enqueue();
  compact.check(stream);

  const std::size_t kept = new_size.read(stream).front();
  const example::selection expected = example::selection_of(numbers, size, is_odd{});
  if (kept != expected.size || example::checksum(values.data(), kept, stream) != expected.checksum) {
    throw std::runtime_error("the result differs from the CPU's");
  }
  std::printf("kept %zu of %zu on %s: their checksum matches the CPU's\n", kept, size, example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  example::fill(values, numbers, stream);
  std::printf("%.1f us\n", example::microseconds(stream, enqueue));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Removes the even elements of an array in place, in one pass and one launch."};
  long long size = example::on_simulator ? 100'000 : 1 << 28;
  program.option("--size", size, 0, 1LL << 40, "Elements of 32 bits");
  return program.run(argc, argv, [&] { run(size); });
}
