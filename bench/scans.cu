// The cases that make one pass over an array: scan and compact.
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "common/numbers.cuh"
#include "compact/compact.cuh"
#include "harness.hpp"
#include "scan/scan.cuh"

namespace bench::scan_cases {
namespace {

namespace ib = interblock;
using example::must;
using example::random_numbers;
using word = std::uint32_t;

/// Runs a CUB algorithm, given as a function of its temporary storage.
template <class Call>
std::vector<setting> cub_setting(cudaStream_t stream, Call call) {
  std::size_t bytes = 0;
  must(call(nullptr, bytes));
  const auto storage = std::make_shared<ib::buffer<char>>(bytes, stream);
  return {{"", [storage, call, bytes]() mutable { must(call(storage->data(), bytes)); }}};
}

struct scan_workload : workload {
  explicit scan_workload(int count) : size(count) {}

  void load_inputs(bool second_set) override {
    example::fill(in, random_numbers{second_set ? 2U : 1U}, stream);
    must(cudaMemsetAsync(out.data(), 0, out.size() * sizeof(word), stream));
  }

  bool is_right() override { return example::checksum(out.data(), size, stream) == expected; }

  int size;
  ib::buffer<word> in{static_cast<std::size_t>(size), stream};
  ib::buffer<word> out{in.size(), stream};
  std::uint64_t expected = example::checksum_of_sums({2}, size);
};

std::vector<setting> scan_with_prefix(scan_workload& data) {
  const auto scan = std::make_shared<example::scanner<word>>(data.size, data.stream);
  return {{"", [scan, &data] { (*scan)(data.in.data(), data.out.data(), data.stream); },
           [scan, &data] { scan->check(data.stream); }}};
}

std::vector<setting> scan_with_cub(scan_workload& data) {
  return cub_setting(data.stream, [&data](void* storage, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(storage, bytes, data.in.data(), data.out.data(), data.size, data.stream);
  });
}

struct random_half {
  word factor;

  __host__ __device__ bool operator()(word value) const { return value * factor >> 31 != 0; }
};

/// An evaluation changes its own input. So each of a batch selects by another rule, and keeps half again.
struct compact_workload : workload {
  explicit compact_workload(int count) : size(count) {}

  void load_inputs(bool second_set) override {
    example::fill(values, random_numbers{second_set ? 2U : 1U}, stream);
    must(cudaMemsetAsync(kept.data(), 0, sizeof(std::uint64_t), stream));
    rules = 0;
  }

  void before_batch() override { load_inputs(false); }

  bool is_right() override {
    return kept.read(stream).front() == expected.size &&
           example::checksum(values.data(), expected.size, stream) == expected.checksum;
  }

  random_half next_rule() { return {random_numbers{3}(rules++) | 1}; }

  int size;
  unsigned rules = 0;
  ib::buffer<word> values{static_cast<std::size_t>(size), stream};
  ib::buffer<std::uint64_t> kept{1, stream};
  example::selection expected = example::selection_of({2}, size, next_rule());
};

std::vector<setting> compact_with_prefix(compact_workload& data) {
  const auto compact = std::make_shared<example::compactor<word>>(data.size, data.stream);
  return {{"", [compact, &data] { (*compact)(data.values.data(), data.next_rule(), data.kept.data(), data.stream); },
           [compact, &data] { compact->check(data.stream); }}};
}

std::vector<setting> compact_with_cub(compact_workload& data) {
  return cub_setting(data.stream, [&data](void* storage, std::size_t& bytes) {
    return cub::DeviceSelect::If(storage, bytes, data.values.data(), data.kept.data(), data.size, data.next_rule(),
                                 data.stream);
  });
}

}  // namespace

void register_all() {
  for (const int bits : {20, 28}) {
    bench_case<scan_workload>{"scan/" + std::to_string(bits), 1 << bits}
        .variant("interblock", scan_with_prefix)
        .variant("cub", scan_with_cub);
    bench_case<compact_workload>{"compact/" + std::to_string(bits), 1 << bits}
        .variant("interblock", compact_with_prefix)
        .variant("cub", compact_with_cub);
  }
}

}  // namespace bench::scan_cases
