// The kernels of the scan and compact examples, at the sizes where an index could overflow.
#include <algorithm>
#include <functional>
#include <numeric>

#include "../support/objects.cuh"
#include "common/numbers.cuh"
#include "compact/compact.cuh"
#include "scan/scan.cuh"

namespace {

using test::scaled;
using test::stream;

/// Around the ends of chunks, warps and tiles; and past 32 bits where the device has room for `element_bytes` each.
std::vector<std::size_t> sizes_for([[maybe_unused]] std::size_t element_bytes) {
  std::vector<std::size_t> sizes{0, 1, 3, 255, 256, 513, scaled(1 << 22, 1030)};
#if !defined(INTERBLOCK_SIMULATOR) && !defined(INTERBLOCK_SMALL_TESTS)
  std::size_t unused = 0;
  std::size_t total = 0;
  example::must(cudaMemGetInfo(&unused, &total));
  for (const std::size_t size : {(std::size_t{1} << 31) + 1, (std::size_t{1} << 32) + 1}) {
    if (size * element_bytes < unused / 10 * 9) {
      sizes.push_back(size);
    } else {
      std::printf("left out for want of memory: %zu elements\n", size);
    }
  }
#endif
  return sizes;
}

/// The numbers `first`, `first + step`, ...
struct progression {
  std::uint64_t first;
  std::uint64_t step;

  __device__ std::uint64_t operator()(std::size_t i) const { return first + i * step; }
};

template <class Expected>
struct mismatch {
  const std::uint64_t* values;
  Expected expected;

  __device__ std::uint64_t operator()(std::size_t i) const { return values[i] != expected(i) ? 1 : 0; }
};

TEST(Scan, OfOnesCounts) {
  for (const std::size_t size : sizes_for(sizeof(std::uint64_t))) {
    const ib::buffer<std::uint64_t> values(size, stream());
    example::fill(values, progression{1, 0}, stream());
    const example::scanner<std::uint64_t, scaled(8, 2), scaled(16, 2)> scan{size, stream()};
    scan(values.data(), values.data(), stream());
    scan.check(stream());
    EXPECT_EQ(example::sum_on_device(size, mismatch<progression>{values.data(), {1, 1}}, stream()), 0U) << size;
  }
}

/// All but one: every tile moves onto the one before it.
struct all_but_two {
  __device__ bool operator()(std::uint64_t value) const { return value != 2; }
};

struct numbers_without_two {
  __device__ std::uint64_t operator()(std::size_t i) const { return i < 2 ? i : i + 1; }
};

TEST(Compaction, WorksInPlace) {
  test::on_each_schedule(
      [] {
        for (const std::size_t size : sizes_for(sizeof(std::uint64_t))) {
          const ib::buffer<std::uint64_t> values(size, stream());
          const ib::buffer<std::uint64_t> kept{std::vector<std::uint64_t>{77}, stream()};
          example::fill(values, progression{0, 1}, stream());
          const example::compactor<std::uint64_t, scaled(8, 2), scaled(16, 4)> compact{size, stream()};
          compact(values.data(), all_but_two{}, kept.data(), stream());
          compact.check(stream());
          const std::size_t expected = size > 2 ? size - 1 : size;
          EXPECT_EQ(kept.read(stream()).front(), expected);
          EXPECT_EQ(example::sum_on_device(expected, mismatch<numbers_without_two>{values.data(), {}}, stream()), 0U)
              << size;
        }
      },
      1);
}

/// Random elements, more than half tiles are used for, and one to spare before them.
template <class T>
std::vector<T> elements_for_full_tiles() {
  std::vector<T> values(example::sm_count() * example::warp_run<T, 2, 12>::items + 78);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = T{static_cast<std::uint8_t>(example::random_numbers{}(i))};
  return values;
}

TEST(Scan, TakesFullTilesAtAnyAlignment) {
  for (const int skipped : {0, 1}) {
    auto expected = elements_for_full_tiles<std::uint16_t>();
    const ib::buffer<std::uint16_t> values{expected, stream()};
    const example::scanner<std::uint16_t, 2, 12> scan{values.size() - skipped, stream()};
    scan(values.data() + skipped, values.data() + skipped, stream());
    scan.check(stream());
    std::partial_sum(expected.begin() + skipped, expected.end(), expected.begin() + skipped);
    EXPECT_TRUE(values.read(stream()) == expected) << skipped;
  }
}

template <class Int, int Count>
struct record {
  Int key;
  Int rest[Count - 1] = {};

  bool operator==(const record& other) const { return key == other.key; }
};

/// Nearly all, so that whole rows stay too.
struct key_is_not_small {
  template <class T>
  __host__ __device__ bool operator()(const T& element) const {
    return element.key > 1;
  }
};

template <class T>
void expect_full_tiles_compacted() {
  for (const int skipped : {0, 1}) {
    auto expected = elements_for_full_tiles<T>();
    const ib::buffer<T> values{expected, stream()};
    const ib::buffer<std::uint64_t> kept(1, stream());
    const example::compactor<T, 2, 12> compact{values.size() - skipped, stream()};
    compact(values.data() + skipped, key_is_not_small{}, kept.data(), stream());
    compact.check(stream());
    expected.erase(std::remove_if(expected.begin() + skipped, expected.end(), std::not_fn(key_is_not_small{})),
                   expected.end());
    EXPECT_EQ(kept.read(stream()).front() + skipped, expected.size());
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), values.read(stream()).begin())) << skipped;
  }
}

TEST(Compaction, TakesFullTilesOfAnyElementAtAnyAlignment) {
  expect_full_tiles_compacted<record<std::uint8_t, 2>>();
  expect_full_tiles_compacted<record<std::uint32_t, 3>>();
}

}  // namespace
