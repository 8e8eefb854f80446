// Snapshots.
#include "../support/objects.cuh"

namespace {

using test::scaled;
using test::stream;

template <class Kind>
using SnapshotsOf = testing::Test;
TYPED_TEST_SUITE(SnapshotsOf, test::every_group, );

/// Every word of version v is v.
template <int Words>
struct versioned {
  int words[Words];

  [[nodiscard]] __device__ bool is_whole() const {
    bool same = true;
    for (const int word : words) same = same && word == words[0];
    return same;
  }
};
using wide = versioned<scaled(128, 9)>;
using narrow = versioned<5>;

/// Member 0 publishes the versions after `old` up to `last`, and the others read until they have that one. A wide
/// record comes with an ordinary write.
template <class Kind>
__global__ void watch(ib::workspace_ref ws, test::checks expect, ib::snapshots<wide> wides,
                      ib::snapshots<narrow, ib::message_only> narrows, wide* copies, int* notes, int old, int last) {
  Kind::run(ib::enter(ws), [&](const auto& group, int me) {
    wide& mine = copies[me];
    for (int v = old + 1; me == 0 && v <= last; ++v) {
      if (test::is_last(group)) {
        for (int& word : mine.words) word = v;
        notes[v] = v;
      }
      wides.publish_from(group, 1, &mine);
      narrows.publish(group, 0, {{v, v, v, v, v}});
    }
    for (int seen = old, seen_narrow = old; me != 0 && (seen != last || seen_narrow != last); __nanosleep(50)) {
      if (me % 2 == 0 ? wides.try_read_into(group, 1, &mine)
                      : test::succeeds([&] { return wides.read_into(group, 1, &mine); })) {
        expect(mine.is_whole() && mine.words[0] >= seen && notes[mine.words[0]] == mine.words[0]);
        seen = mine.words[0];
      }
      const auto got =
          me % 2 == 0 ? ib::outcome<narrow>{test::value_of(narrows.read(group, 0)), true} : narrows.try_read(group, 0);
      if (!got) continue;
      expect(got.value.is_whole() && got.value.words[0] >= seen_narrow);
      seen_narrow = got.value.words[0];
    }
  });
}

template <class Kind>
void expect_whole_records(std::uint64_t first_number, int versions) {
  constexpr int members = scaled(256, 6);
  test::rig rig;
  const auto wides = rig.add<ib::snapshots<wide>>(2);
  const auto narrows = rig.add<ib::snapshots<narrow, ib::message_only>>(1);
  const ib::buffer<wide> copies(members, stream());
  const ib::buffer<int> notes(2 * versions + 1, stream());
  rig.poke(narrows, 0, first_number);
  for (const int old : {0, versions}) {
    rig.run(watch<Kind>, test::grid_of<Kind>(members), wides, narrows, copies.data(), notes.data(), old,
            old + versions);
  }
  rig.expect_success();
}

TYPED_TEST(SnapshotsOf, AreWholeAndNeverGoBack) {
  test::on_each_schedule([] { expect_whole_records<TypeParam>(0, scaled(500, 3)); }, 2);
}

TEST(Snapshots, SurviveEveryWrap) {
  for (const std::uint64_t edge : test::edges) expect_whole_records<test::warps>(edge - 3, 5);
}

__global__ void swap_record(ib::workspace_ref ws, test::checks expect, ib::snapshots<test::awkward> small,
                            ib::snapshots<long long> single, int before) {
  auto block = ib::enter(ws);
  expect(single.read(block, 0) == before);
  expect(before == 0 ? small.read(block, 0).bytes[7] == 0 : small.read(block, 0).is(before));
  single.publish(block, 0, before + 1);
  small.publish(block, 0, test::awkward{before + 1});
}

TEST(Snapshots, StartAsZeroAndLastFromLaunchToLaunch) {
  test::rig rig;
  const auto small = rig.add<ib::snapshots<test::awkward>>(1);
  const auto single = rig.add<ib::snapshots<long long>>(1);
  for (int launch = 0; launch < 3; ++launch) rig.run(swap_record, {1, 33}, small, single, launch);
  rig.expect_success();
}

__global__ void read_mixture(ib::workspace_ref ws, test::checks expect, ib::snapshots<narrow> records) {
  auto block = ib::enter(ws);
  expect(!records.try_read(block, 0));
  (void)records.read(block, 0);
  expect(false);
}

TEST(Snapshots, ReportWhatTwoWritersLeftMixed) {
  test::rig rig;
  rig.options = test::with_limit(test::milliseconds{50});
  const auto records = rig.add<ib::snapshots<narrow>>(1, "state");
  for (const int threads : {1, 2, 64}) {
    rig.poke(records, 7, 9);  // the version of the third word
    EXPECT_TRUE(test::mentions(rig.failure_of(read_mixture, {1, threads}, records).text(),
                               {"\"state\"", "element 0 to be whole", "9", "two groups may have published at once"}));
  }
}

}  // namespace
