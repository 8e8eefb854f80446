// A chain on grids that clusters divide and grids that they do not, and blocks that leave it early.
#include "../support/clusters.cuh"

namespace {

template <class T, class Ordering>
__device__ void count_along(ib::workspace_ref ws, test::checks expect, ib::chain<T, Ordering> chain, int* notes,
                            int salt) {
  auto link = ib::enter(ws, chain);
  const int rank = link.rank();
  if (rank != 0) expect(link.receive().is(rank + salt));
  if constexpr (std::is_same_v<Ordering, ib::ordered>) {
    if (rank != 0) expect(notes[rank - 1] == salt && notes[rank / 2] == salt);
    if (link.thread_rank() == link.size() - 1) notes[rank] = salt;
  }
  link.send(T{link.thread_rank() == 0 ? rank + salt + 1 : -1});
}

template <class T, class Ordering>
__global__ void count_in_bands(ib::workspace_ref ws, test::checks expect, ib::chain<T, Ordering> chain, int* notes,
                               int salt) {
  count_along(ws, expect, chain, notes, salt);
}

template <class T, class Ordering>
__global__ void count_without_bands(ib::workspace_ref ws, test::checks expect,
                                    test::hidden<ib::chain<T, Ordering>> chain, int* notes, int salt) {
  count_along(ws, expect, chain.handle, notes, salt);
}

struct nine_ints {
  __device__ explicit nine_ints(int n) : at{n, 1, 2, 3, n, 5, 6, 7, ~n} {}
  [[nodiscard]] __device__ bool is(int n) const { return at[0] == n && at[4] == n && at[8] == ~n; }

  int at[9];
};

template <class T, class Ordering>
void expect_counting() {
  test::on_each_schedule([] {
    using links = ib::chain<T, Ordering>;
    constexpr int most = test::scaled(20'000, 24);
    test::rig rig;
    const auto chain = rig.add<links>(most);
    const ib::buffer<int> notes(most, test::stream());
    int salt = 0;
    for (const ib::extent threads : {ib::extent{1}, ib::extent{dim3{test::scaled(43, 5), 3}}}) {
      for (const ib::extent grid : {ib::extent{most}, ib::extent{1}, ib::extent{17}, ib::extent{dim3{6, 2}}})
        rig.run(count_in_bands<T, Ordering>, {grid, threads}, chain, notes.data(), ++salt);
      rig.run(count_without_bands<T, Ordering>, {8, threads}, test::hidden<links>{chain}, notes.data(), ++salt);
    }
    rig.expect_success();
  });
}

TEST(Chain, CarriesItsValueAndEarlierWrites) { expect_counting<test::awkward, ib::ordered>(); }
TEST(Chain, CarriesItsValueAlone) { expect_counting<nine_ints, ib::message_only>(); }

__global__ void note_cluster_size(ib::workspace_ref ws, test::checks /*expect*/, ib::chain<int> chain, unsigned* size) {
  const auto link = ib::enter(ws, chain);
  if (link.rank() == 0) *size = ib::detail::platform::blocks_in_cluster();
}

TEST(Chain, LaunchFormsClustersThatDivideTheGrid) {
  if (!test::can_form(4)) GTEST_SKIP() << "the GPU has no clusters of four";
  test::rig rig;
  const auto chain = rig.add<ib::chain<int>>(17);
  for (const auto& [blocks, size] : {std::pair{4, 4U}, {17, 1U}}) {
    EXPECT_EQ(test::computed<unsigned>(
                  [&, blocks = blocks](auto* out) { rig.run(note_cluster_size, {blocks, 1}, chain, out); }),
              size);
  }
  rig.expect_success();
}

enum class slip : std::uint8_t { returns, sends_unasked, sends_twice, receives_first };

/// Ranks from `last` on return at once, and the rank `culprit` slips.
template <class Ordering>
__global__ void slip_at(ib::workspace_ref ws, test::checks expect, ib::chain<int, Ordering> chain, int last,
                        int culprit, slip how) {
  auto link = ib::enter(ws, chain);
  const int rank = link.rank();
  const bool slips = rank == culprit;
  if (rank >= last || (slips && how == slip::returns)) return;
  if (slips ? how != slip::sends_unasked : rank != 0) expect(link.receive() == rank);
  link.send(rank + 1);
  if (slips && how == slip::sends_twice) link.send(rank + 1);
}

template <class Ordering>
void expect_slips() {
  test::on_each_schedule([] {
    test::rig rig;
    rig.options = test::with_limit(test::milliseconds{50});
    const auto chain = rig.add<ib::chain<int, Ordering>>(16, "links");
    const auto kernel = slip_at<Ordering>;
    const ib::launch_config config{16, test::scaled(70, 3)};
    rig.run(kernel, config, chain, 11, 5, slip::sends_unasked);
    rig.expect_success();

    const ib::report stalled = rig.failure_of(kernel, config, chain, 16, 4, slip::returns);
    ASSERT_EQ(stalled.causes.size(), 1U) << stalled.text();
    EXPECT_TRUE(test::mentions(stalled.causes[0].text, {"links", "rank 5 ", "expected from rank 4"}));
    EXPECT_EQ(rig.failure_of(kernel, config, chain, 16, 0, slip::receives_first).causes.at(0).kind,
              ib::fault_kind::out_of_range);
    EXPECT_EQ(rig.failure_of(kernel, config, chain, 16, 4, slip::sends_twice).causes.at(0).kind,
              ib::fault_kind::written_twice);
    rig.run(kernel, config, chain, 16, -1, slip::returns);
    rig.expect_success();
  });
}

TEST(Chain, BlocksMayLeaveEarly) {
  expect_slips<ib::ordered>();
  expect_slips<ib::message_only>();
}

}  // namespace
