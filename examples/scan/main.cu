// Sums an array of random numbers with scan.cuh, and checks it against the CPU.
#include <cstdio>

#include "common/arguments.hpp"
#include "common/numbers.cuh"
#include "scan.cuh"

namespace ib = interblock;

namespace {

void run(std::size_t size) {
  const example::stream stream;
  const example::random_numbers numbers;
  const ib::buffer<std::uint32_t> values(size, stream);
  example::fill(values, numbers, stream);

  const example::scanner<std::uint32_t> scan{size, stream};
  scan(values.data(), values.data(), stream);
  scan.check(stream);

  if (example::checksum(values.data(), size, stream) != example::checksum_of_sums(numbers, size)) {
    throw std::runtime_error("the sums differ from the CPU's");
  }
  std::printf("%zu sums on %s: their checksum matches the CPU's\n", size, example::device_name().c_str());
#if !defined(INTERBLOCK_SIMULATOR)
  std::printf("%.1f us\n", example::median_microseconds(stream, [&] { scan(values.data(), values.data(), stream); }));
#endif
}

}  // namespace

int main(int argc, char** argv) {
  example::program program{"Computes the running sums of an array in one pass and one launch."};
  long long size = example::on_simulator ? 100'000 : 1 << 28;
  program.option("--size", size, 0, 1LL << 40, "Elements of 32 bits");
  return program.run(argc, argv, [&] { run(size); });
}
