// All-reduce and broadcast.
#include <cmath>
#include <limits>
#include <numeric>

#include "../support/objects.cuh"
#include "common/numbers.cuh"
#include "common/tiles.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using ReductionsOf = testing::Test;
TYPED_TEST_SUITE(ReductionsOf, test::every_group, );

/// The function `x * factor + offset`. Chaining them is associative, and does not commute.
struct affine {
  unsigned factor;
  unsigned offset;
  unsigned seal;  // the other two mixed, so that garbage shows

  static __host__ __device__ affine of(unsigned factor, unsigned offset) { return {factor, offset, factor ^ ~offset}; }
  static __host__ __device__ affine from(int member, int round) { return of(2 * member + 3, member * round + 1); }
  [[nodiscard]] __host__ __device__ affine then(const affine& later) const {
    return of(factor * later.factor, offset * later.factor + later.offset);
  }
  __host__ __device__ bool operator==(const affine& other) const {
    return factor == other.factor && offset == other.offset && seal == other.seal;
  }
};

struct chained {
  test::checks expect;

  __device__ affine operator()(const affine& earlier, const affine& later) const {
    expect(earlier == affine::of(earlier.factor, earlier.offset) && later == affine::of(later.factor, later.offset));
    return earlier.then(later);
  }
};

/// Members leave from the front: `leavers` of them before round 2, and as many again before round 3.
struct attendance {
  int size;
  int leavers;

  [[nodiscard]] __host__ __device__ int first(int round) const {
    return round < 2 ? 0 : round == 2 ? leavers : 2 * leavers;
  }
  [[nodiscard]] affine total(int round) const {
    affine all = affine::of(1, 0);
    for (int member = first(round); member < size; ++member) all = all.then(affine::from(member, round));
    return all;
  }
};

constexpr int reducing_rounds = 4;

template <class Kind>
__global__ void reduce_in_every_way(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, attendance who,
                                    const affine* totals, affine* spans, int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    auto team = barriers.join(group, 0, me, who.size);
    affine* span = spans + 2 * me;
    const bool leads = group.thread_rank() == 0;
    for (int round = 0; round < reducing_rounds; ++round) {
      if (me < who.first(round)) return team.leave();
      const affine mine = affine::from(me, round);
      const int last = who.size - 1;
      if (test::is_last(group)) notes[me] = round, span[0] = span[1] = mine;
      expect(test::value_of(team.all_reduce(leads ? mine : affine{}, chained{expect})) == totals[round]);
      expect(notes[last] == round);
      for (int again = 0; again < 3; ++again) {
        expect(test::value_of(team.sum(1.0 * again, ib::message_only{})) == again * (who.size - who.first(round)));
      }
      expect(test::value_of(team.sum(leads ? -3 : 9)) == -3 * (who.size - who.first(round)));
      expect(test::succeeds([&] { return team.all_reduce_into(span, span, 2, chained{expect}); }));
      expect(span[0] == totals[round] && span[1] == totals[round]);
      expect(test::value_of(team.broadcast(test::awkward{leads ? me + round : 0}, last)).is(last + round));
    }
  });
}

template <class Kind>
void expect_reductions(int size, int leavers, int threads = Kind::threads) {
  const attendance who{size, leavers};
  std::vector<affine> expected(reducing_rounds);
  for (int round = 0; round < reducing_rounds; ++round) expected[round] = who.total(round);
  test::rig rig;
  const auto barriers = rig.add<ib::barriers>({1, size, 2 * sizeof(affine)});
  const ib::buffer<affine> totals{expected, stream()};
  const ib::buffer<affine> spans(2 * size, stream());
  const ib::buffer<int> notes(size, stream());
  for (int launch = 0; launch < scaled(20, 1); ++launch) {
    rig.run(reduce_in_every_way<Kind>, {size / Kind::per_block, threads}, barriers, who, totals.data(), spans.data(),
            notes.data());
  }
  rig.expect_success();
}

TYPED_TEST(ReductionsOf, CombineInOrderWhoeverLeaves) {
  test::on_each_schedule([] { expect_reductions<TypeParam>(scaled(12, 3) * TypeParam::per_block, 1); }, 4, 8);
}

TEST(Reductions, HoldAtEverySizeThatChangesTheAlgorithm) {
  const auto sizes = scaled(0, 1) == 0 ? std::vector<int>{1, 32, 33, 64, 65, 129, 161, 255, 256, 257, 1024, 1025}
                                       : std::vector<int>{1, 35, 161};
  for (const int wanted : sizes) {
    const int threads = scaled(wanted > 300 ? 32 : 128, wanted > 100 ? 4 : 32);
    test::on_each_schedule(
        [&] {
          const int size = test::fitting(reduce_in_every_way<test::blocks>, threads, wanted);
          expect_reductions<test::blocks>(size, size * 2 / 5, threads);
        },
        1, wanted);
  }
}

__global__ void chain_all(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, affine total) {
  auto block = ib::enter(ws);
  expect(barriers.join(block).all_reduce(affine::from(block.rank(), 1), chained{expect}) == total);
}

TEST(Reductions, KeepTheOrderAcrossTheWarpsThatRead) {
  constexpr int size = 67;
  const auto body = [] {
    test::rig rig;
    rig.run(chain_all, {size, 64}, rig.add<ib::barriers>({1, size}), attendance{size, 0}.total(1));
    rig.expect_success();
  };
  test::on_each_schedule(body, 1, size);
}

__global__ void add_replayed(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, const int* r,
                             int* runs) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  const int size = static_cast<int>(gridDim.x);
  if (block.rank() == 0 && *r % 64 == 0) test::pause_for(20);
  expect(team.sum(block.rank() + *r) == size * (size - 1) / 2 + size * *r);
  expect(team.sum(1.0 * block.rank() + *r) == size * (size - 1) / 2.0 + size * *r);
  team.sync();
  if (block.rank() == 0 && block.thread_rank() == 0) ++*runs;
}

TEST(Reductions, StayRightThroughReplaysAndLaunchesOfOtherSizes) {
  test::rig rig;
  const int most = test::fitting(add_replayed, 32, 64);
  const auto barriers = rig.add<ib::barriers>({1, most});
  const ib::buffer<int> r(1, stream());  // also the number of launches so far
  const auto launch = [&](int blocks) { rig.run(add_replayed, {blocks, 32}, barriers, r.data(), r.data()); };
  launch(8);
  const example::captured replay{stream(), [&] { launch(8); }};
  constexpr int repeats = scaled(10'000, 6);
  for (int i = 0; i < repeats; ++i) {
    replay();
    launch(i % 3 == 0 ? 2 : i % 3 == 1 ? 7 : most);
  }
  rig.expect_success();
  EXPECT_EQ(r.read(stream()).front(), 2 * repeats + 1);
}

/// In each round three members bring `terms`, and the others 0. The last member's note must come with the sum.
struct sum_case {
  double terms[3];
  double sum;
};

template <class Kind>
__global__ void add_cases(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, int size,
                          const sum_case* cases, int count, int* notes) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    auto team = barriers.join(group, 0, me, size);
    for (int round = 0; round < count; ++round) {
      const sum_case& now = cases[round];
      if (me == size - 1 && test::is_last(group)) notes[round] = size + round;
      const double mine = group.thread_rank() != 0 ? 7 : me < 3 ? now.terms[me] : 0;
      const double sum = test::value_of(team.sum(mine));
      expect(sum == now.sum || (std::isnan(sum) && std::isnan(now.sum)));
      expect(notes[round] == size + round);
    }
  });
}

template <class Kind>
void expect_sums(const std::vector<sum_case>& cases) {
  constexpr int size = 4;
  test::rig rig;
  const ib::buffer<sum_case> on_device{cases, stream()};
  const ib::buffer<int> notes(cases.size(), stream());
  rig.run(add_cases<Kind>, {size / Kind::per_block, 32 * Kind::per_block}, rig.add<ib::barriers>({1, size}), size,
          on_device.data(), static_cast<int>(cases.size()), notes.data());
  rig.expect_success();
}

TEST(Reductions, AddDoublesInFixedPoint) {
  constexpr double full = 0x1.FFFF'FFFF'FFFF'Fp0;
  std::vector<sum_case> cases{
      {{0, -0.0, 0}, 0}, {{1, 1e-300, 5e-324}, 1}, {{0x1p-100, 0x1p-150, 0}, 0x1p-100 + 0x1p-150}};
  // A sum in pairs would lose the small term. The step is prime to a digit's bits.
  for (int exponent = -108; exponent < 88; exponent += scaled(1, 13)) {
    const double term = std::ldexp(exponent % 2 == 0 ? full : -full, exponent);
    cases.push_back({{0x1p87, term, -0x1p87}, term});
  }
  test::on_each_schedule([&] { expect_sums<test::blocks>(cases), expect_sums<test::warps>(cases); }, 2, 4);
}

TEST(Reductions, AddInPairsWhatFixedPointCannotHold) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const sum_case plain{{1, 2, -0.5}, 2.5};
  for (const sum_case& odd : {sum_case{{0x1p88, 0x1p87, 0}, 0x1.8p88},
                              {{0x1p-101, 0, 0}, 0x1p-101},
                              {{1e-300, 1e-300, 0}, 2e-300},
                              {{0, 5e-324, 0}, 5e-324},
                              {{1, -infinity, 1}, -infinity},
                              {{infinity, -infinity, 1}, std::nan("")},
                              {{1, 1, std::nan("")}, std::nan("")}}) {
    test::on_each_schedule([&] { expect_sums<test::blocks>({plain, odd, plain}); }, 1, 4);
  }
}

/// The first result is kept, and every later one must have its bits.
__global__ void add_floats(ib::workspace_ref ws, test::checks expect, ib::barriers barriers, const float* values,
                           int size, unsigned delays, float* first) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  float mine = 0;
  for (int i = block.rank(); block.thread_rank() == 0 && i < size; i += static_cast<int>(gridDim.x)) mine += values[i];
  __nanosleep(ib::detail::hash_step(ib::detail::hash_step(delays, block.rank()), 0) % 4096);
  const float total = team.sum(mine);
  if (delays != 0) expect(__float_as_uint(total) == __float_as_uint(*first));
  if (delays == 0 && block.rank() == 0 && block.thread_rank() == 0) *first = total;
}

TEST(Reductions, RepeatFloatsBitForBit) {
  constexpr int size = scaled(1'000'003, 1003);
  std::vector<float> values(size);
  for (int i = 0; i < size; ++i) values[i] = 1e-9F * static_cast<float>(example::random_numbers{}(i));
  const ib::buffer<float> in{values, stream()};
  const ib::buffer<float> first(1, stream());
  for (const int threads : {128, 8}) {
    test::rig rig;
    const int blocks = test::fitting(add_floats, threads, scaled(threads == 8 ? 1100 : 250, 8));
    const auto barriers = rig.add<ib::barriers>({1, blocks});
    for (unsigned run = 0; run < scaled(1000, 5); ++run)
      rig.run(add_floats, {blocks, threads}, barriers, in.data(), size, run, first.data());
    rig.expect_success();
    const double exact = std::accumulate(values.begin(), values.end(), 0.0);
    EXPECT_NEAR(first.read(stream()).front(), exact, 1e-5 * exact);
  }
}

}  // namespace
