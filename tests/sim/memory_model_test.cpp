// Drives the checker's memory model with plain events. This program links nothing of the engine.
#include "../../sim/checker/memory_model.hpp"

#include <gtest/gtest.h>

namespace {

using namespace interblock::sim::detail;

constexpr std::uintptr_t data = 0x1000;
constexpr std::uintptr_t flag = 0x2000;
enum site : u32 { writes_data = 1, writes_flag, reads_flag, reads_data };

constexpr thread_id writer{0, 0};
constexpr thread_id same_block{0, 1};
constexpr thread_id other_block{1, 1};

/// One launch of a cluster of two blocks, each of two threads. The blocks have the ids 0 and 1, and the indices 10
/// and 11.
struct MemoryModel : testing::Test {
  MemoryModel() {
    model.start_launch(1);
    for (u32 id = 0; id < 2; ++id) model.start_block({id, 1, 10 + id, 2, id, 2});
  }

  void write_data() { model.plain_access({writer, data, 4, writes_data}, true); }
  void read_data(thread_id by) { model.plain_access({by, data, 4, reads_data}, false); }
  void set_flag(atomic_info how) { model.atomic_write({writer, flag, 4, writes_flag}, how, {0}, write_kind::store); }
  u64 read_flag(thread_id by, atomic_info how, std::size_t lag = 0) {
    return model.atomic_load({by, flag, 4, reads_flag}, how, {1}, lag).low;
  }

  void pass_message(thread_id reader, atomic_info store, atomic_info load) {
    write_data();
    set_flag(store);
    read_flag(reader, load);
    read_data(reader);
  }

  /// The earlier and the later site of each violation.
  using site_pairs = std::vector<std::pair<u32, u32>>;
  [[nodiscard]] site_pairs sites() const {
    site_pairs all;
    for (const violation& each : found) all.emplace_back(each.earlier.site, each.later.site);
    return all;
  }

  const site_pairs race_on_data{{writes_data, reads_data}};
  std::vector<violation> found;
  memory_model model{[this](const violation& reported) { found.push_back(reported); }};
};

TEST_F(MemoryModel, ReleaseAndAcquirePassAMessage) {
  pass_message(other_block, {order::release}, {order::acquire});
  EXPECT_EQ(sites(), site_pairs{});
}

TEST_F(MemoryModel, WithoutTheReleaseTheDataRaces) {
  pass_message(other_block, {order::relaxed}, {order::acquire});
  ASSERT_EQ(sites(), race_on_data);
  EXPECT_EQ(found[0].kind, violation::type::race);
  EXPECT_TRUE(found[0].earlier.writes);
  EXPECT_EQ(found[0].earlier.block_index, 10U);
  EXPECT_EQ(found[0].later.block_index, 11U);
  EXPECT_EQ(found[0].later.thread, 1U);
}

TEST_F(MemoryModel, WithoutTheAcquireTheDataRaces) {
  pass_message(other_block, {order::release}, {order::relaxed});
  EXPECT_EQ(sites(), race_on_data);
}

TEST_F(MemoryModel, FencesPassAMessageThroughARelaxedFlag) {
  write_data();
  model.fence(writer, order::release, scope::device);
  set_flag({order::relaxed});
  read_flag(other_block, {order::relaxed});
  model.fence(other_block, order::acquire, scope::device);
  read_data(other_block);
  EXPECT_EQ(sites(), site_pairs{});
}

TEST_F(MemoryModel, BlockScopeIsEnoughWithinABlock) {
  pass_message(same_block, {order::release, scope::block}, {order::acquire, scope::block});
  EXPECT_EQ(sites(), site_pairs{});
}

TEST_F(MemoryModel, BlockScopeIsTooNarrowForAnotherBlock) {
  pass_message(other_block, {order::release, scope::block}, {order::acquire, scope::device});
  ASSERT_EQ(sites(), (site_pairs{{writes_flag, reads_flag}, {writes_data, reads_data}}));
  EXPECT_EQ(found[0].earlier.level, strength::block);
}

TEST_F(MemoryModel, ABarrierOrdersOnlyItsMembers) {
  write_data();
  model.barrier({writer, same_block});
  read_data(same_block);
  EXPECT_EQ(sites(), site_pairs{});
  read_data(other_block);
  EXPECT_EQ(sites(), race_on_data);
}

TEST_F(MemoryModel, ALoadMayBeStaleButNeverGoesBack) {
  set_flag({order::relaxed});
  EXPECT_EQ(read_flag(other_block, {order::relaxed}, 1), 0U);
  EXPECT_EQ(read_flag(other_block, {order::relaxed}, 0), 1U);
  EXPECT_EQ(read_flag(other_block, {order::relaxed}, 1), 1U);
}

TEST_F(MemoryModel, ABlockMustOutliveAccessesToItsSharedMemory) {
  model.plain_access({writer, data, 4, writes_data, other_block.block}, true);
  model.end_block(other_block.block, true);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].kind, violation::type::early_exit);
  EXPECT_EQ(found[0].earlier.site, writes_data);
  EXPECT_EQ(found[0].later.block_index, 11U);
}

}  // namespace
