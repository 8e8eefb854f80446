// Prefixes.
#include <numeric>

#include "../support/objects.cuh"
#include "common/numbers.cuh"
#include "common/tiles.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using PrefixOf = testing::Test;
TYPED_TEST_SUITE(PrefixOf, test::every_group, );

/// A run of numbers. Only neighbours in the right order combine, so the operator notices any garbage.
template <class Int, int Extra = 0>
struct stretch {
  Int ends[2 + Extra];

  static __host__ __device__ stretch between(std::size_t begin, std::size_t end) {
    stretch made{{static_cast<Int>(begin), static_cast<Int>(end)}};
    for (int i = 2; i < 2 + Extra; ++i) made.ends[i] = static_cast<Int>((end - begin) * i);
    return made;
  }

  __host__ __device__ bool operator==(const stretch& other) const {
    bool same = true;
    for (int i = 0; i < 2 + Extra; ++i) same = same && ends[i] == other.ends[i];
    return same;
  }
};

struct join_stretches {
  test::checks expect;

  template <class Int, int Extra>
  __device__ stretch<Int, Extra> operator()(stretch<Int, Extra> earlier, const stretch<Int, Extra>& later) const {
    expect(earlier.ends[1] == later.ends[0]);
    earlier.ends[1] = later.ends[1];
    for (int i = 2; i < 2 + Extra; ++i) earlier.ends[i] += later.ends[i];
    return earlier;
  }
};

/// Scans of `length` tiles lie side by side. Each starts from an initial value that reaches back to 0.
template <class Kind>
__global__ void scan_side_by_side(ib::workspace_ref ws, test::checks expect, ib::tickets tickets,
                                  ib::prefix<stretch<int>> prefix, std::size_t length, int* notes, int launch) {
  using part = stretch<int>;
  Kind::run(ib::enter(ws), [&](const auto& group, int /*me*/) {
    for (const std::size_t tile : tickets.below(group, prefix.size())) {
      const std::size_t first = tile - tile % length;
      const part mine = group.thread_rank() == 0 ? part::between(tile + 1, tile + 2) : part{};
      const part init = part::between(0, first + 1);
      if (test::is_last(group)) notes[tile] = launch;
      ib::outcome<part> before{};
      while (tile % 16 == 15 &&
             !(before = prefix.try_exclusive(group, tile, mine, init, join_stretches{expect}, first))) {
        __nanosleep(100);
      }
      if (!before)
        before.value = test::value_of(prefix.exclusive(group, tile, mine, init, join_stretches{expect}, first));
      expect(before.value == part::between(0, tile + 1));
      expect(notes[first] == launch && notes[tile - (tile != first ? 1 : 0)] == launch &&
             notes[(first + tile) / 2] == launch);
    }
  });
}

template <class Kind>
void expect_prefixes(std::size_t tiles, std::initializer_list<std::size_t> lengths) {
  test::rig rig;
  const auto tickets = rig.add<ib::tickets>(1);
  const auto prefix = rig.add<ib::prefix<stretch<int>>>(tiles);
  const ib::buffer<int> notes(tiles, stream());
  int launch = 0;
  for (const std::size_t length : lengths) {
    rig.run(scan_side_by_side<Kind>, {scaled(200, 3), Kind::threads}, tickets, prefix, length, notes.data(), ++launch);
  }
  rig.expect_success();
}

TYPED_TEST(PrefixOf, CombinesNeighboursInOrderAndPublishes) {
  test::on_each_schedule([] { expect_prefixes<TypeParam>(scaled(40'000, 70), {1U << 20, scaled(1057, 35)}); }, 1, 2);
}

TEST(Prefix, ClimbsEveryLevelFromAnyFirstTile) {
  expect_prefixes<test::lone_threads>(scaled(70'000, 390), {1U << 20, 1, 31, 32, 33, 128, 129, 161});
  expect_prefixes<test::lone_threads>(scaled(70'000, 2260), {1130});
  expect_prefixes<test::warps>(scaled(1 << 20, 1) + 1130, {1U << 21});
}

constexpr int values_per_tile = 64;

/// A whole scan in the plainest form: a block's first thread runs through the tile.
template <class T, class Combine>
__global__ void scan_plainly(ib::workspace_ref ws, test::checks /*expect*/, ib::prefix<T, ib::message_only> prefix,
                             const T* in, T* out, std::size_t size, T init, Combine combine, unsigned delays) {
  auto block = ib::enter(ws);
  const std::size_t begin = std::size_t{values_per_tile} * block.rank();
  const std::size_t end = block.thread_rank() != 0 ? begin : min(begin + values_per_tile, size);
  T sum = in[begin];
  for (std::size_t i = begin + 1; i < end; ++i) sum = combine(sum, in[i]);
  if (delays != 0) __nanosleep(ib::detail::hash_step(delays, block.rank()) % 4096);
  sum = prefix.exclusive(block, block.rank(), sum, init, combine);
  for (std::size_t i = begin; i < end; ++i) out[i] = sum = combine(sum, in[i]);
}

template <class T>
void expect_scan_of_stretches() {
  constexpr std::size_t size = scaled(1 << 22, 35 * values_per_tile);
  std::vector<T> values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = T::between(i, i + 1);
  const ib::buffer<T> array{values, stream()};
  const ib::buffer<int> garbage(1, stream());
  test::rig rig;
  const auto prefix = rig.add<ib::prefix<T, ib::message_only>>(size / values_per_tile);
  rig.run(scan_plainly<T, join_stretches>, {prefix.size(), 32}, prefix, array.data(), array.data(), size,
          T::between(0, 0), join_stretches{{garbage.data()}}, 0);
  rig.expect_success();
  EXPECT_EQ(garbage.read(stream()).front(), 0);
  for (std::size_t i = 0; i < size; ++i) values[i] = T::between(0, i + 1);
  EXPECT_TRUE(array.read(stream()) == values);
}

TEST(Prefix, ScansValuesOf4And8And40Bytes) {
  expect_scan_of_stretches<stretch<std::uint16_t>>();
  expect_scan_of_stretches<stretch<std::uint32_t>>();
  expect_scan_of_stretches<stretch<std::uint64_t, 3>>();
}

struct differing_bits {
  const float* one;
  const float* other;

  __device__ std::uint64_t operator()(std::size_t i) const {
    return __float_as_uint(one[i]) != __float_as_uint(other[i]) ? 1 : 0;
  }
};

TEST(Prefix, RepeatsFloatsBitForBit) {
  constexpr std::size_t size = scaled(1'000'003, 40 * values_per_tile + 3);
  std::vector<float> values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = 1e-9F * static_cast<float>(example::random_numbers{}(i));
  const ib::buffer<float> in{values, stream()};
  const ib::buffer<float> first(size, stream());
  const ib::buffer<float> again(size, stream());
  unsigned runs = 0;
  test::on_each_schedule([&] {
    test::rig rig;
    const auto prefix = rig.add<ib::prefix<float, ib::message_only>>(size / values_per_tile + 1);
    for (int repeat = 0; repeat < scaled(1000, 1); ++repeat, ++runs) {
      rig.run(scan_plainly<float, example::plus>, {prefix.size(), 32}, prefix, in.data(),
              (runs == 0 ? first : again).data(), size, 0.0F, example::plus{}, runs);
      if (runs == 0) continue;
      ASSERT_EQ(example::sum_on_device(size, differing_bits{first.data(), again.data()}, stream()), 0U) << runs;
    }
    rig.expect_success();
  });
  const double exact = std::accumulate(values.begin(), values.end(), 0.0);
  EXPECT_NEAR(first.read(stream()).back(), exact, 1e-5 * exact);
}

__global__ void leave_a_tile_out(ib::workspace_ref ws, test::checks /*expect*/, ib::prefix<int> prefix, int missing) {
  auto block = ib::enter(ws);
  if (block.rank() != missing) (void)prefix.exclusive(block, block.rank(), 1, 0, example::plus{});
}

TEST(Prefix, ReportsTheMissingTile) {
  test::rig rig;
  const auto prefix = rig.add<ib::prefix<int>>(135, "offsets");
  for (const int missing : {5, 31, 32}) {
    const ib::report found = rig.failure_of(leave_a_tile_out, {135, 32}, prefix, missing);
    ASSERT_EQ(found.causes.size(), 1U);
    EXPECT_EQ(found.causes[0].rank, missing + 1);
    EXPECT_TRUE(test::mentions(found.text(), {"\"offsets\"", "waits for tile " + std::to_string(missing) + " "}));
  }
}

__global__ void scan_twice(ib::workspace_ref ws, test::checks /*expect*/, ib::prefix<int> prefix) {
  auto block = ib::enter(ws);
  for (const int aggregate : {1, 2}) (void)prefix.exclusive(block, 0, aggregate, 0, example::plus{});
}

TEST(Prefix, ReportsASecondScanOnTheSameTiles) {
  test::rig rig;
  const auto prefix = rig.add<ib::prefix<int>>(1);
  for (const int threads : {1, 40}) {
    EXPECT_EQ(rig.failure_of(scan_twice, {1, threads}, prefix).causes.at(0).kind, ib::fault_kind::written_twice);
  }
}

}  // namespace
