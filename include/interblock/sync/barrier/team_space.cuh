// The bytes of one barrier, and how their use depends on the size of its team.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// L2 serves one access to a line at a time, and nearby lines slow each other down. At this distance they do so least.
inline constexpr u32 counter_spacing = 10 * cache_line;

/// A team's members are dealt to this many shards, and each shard's counter has several copies. A member adds to all
/// copies of its shard, and polls one copy of every shard. So at most a few hundred add to a counter or poll it.
INTERBLOCK_HOST_DEVICE constexpr u32 shards_for(u32 size) {
  return size <= 160 ? 1 : size <= 800 ? 4 : size <= 1300 ? 8 : 16;
}

INTERBLOCK_HOST_DEVICE constexpr u32 copies_for(u32 shards) { return shards < 4 ? shards : 4; }

/// The cycles between an arrival and the first poll. Polls that overtake arrivals delay them, and cost a further trip.
INTERBLOCK_HOST_DEVICE constexpr u32 hold_back_for(u32 shards) { return shards <= 4 ? 140 : 52 * shards; }

/// A small value of a team of up to this size travels in tagged words, in several copies.
inline constexpr u32 most_tagged_members = 256;
inline constexpr u32 most_tagged_words = 2;
inline constexpr u32 readers_of_a_copy = 16;
INTERBLOCK_HOST_DEVICE constexpr u32 tagged_copies_for(u32 size) { return divide_up(size, readers_of_a_copy); }

/// A team of up to this size adds floating-point values as digits, in a line that follows the counters.
inline constexpr u32 most_adding_members = 255;

/// It follows the first counter, on a line that the rounds do not touch.
struct team_head {
  u64 terms;       // the size and the group size that the first member gave
  u32 roll_calls;  // how many waiters have given up
};

struct member_mark {
  u64 arrivals;  // twice their count, and 1 more if the last was to leave
  u64 rank;      // 1 more than its block's, once it has joined
};

/// Cleared for each launch: counters, digits, marks and tagged words. Kept: a value for each member, twice.
struct team_space {
  // As an aggregate, nvcc and NVRTC refuse it in a constant expression.
  INTERBLOCK_HOST_DEVICE constexpr team_space(u32 members, u32 bytes) : most_members(members), most_bytes(bytes) {}

  u32 most_members;
  u32 most_bytes;
  u32 value_spacing = round_up<u32>(most_bytes, sizeof(u128));
  u32 digits_at =
      (shards_for(most_members) * copies_for(shards_for(most_members)) - 1) * counter_spacing + 2 * cache_line;
  u32 marks_at = digits_at + 2 * cache_line;
  u32 tagged_at = marks_at + round_up<u32>(most_members * sizeof(member_mark), cache_line);
  u32 zeroed_bytes = round_up(tagged_at + tagged_bytes(most_members), u32{2 * cache_line});
  usize persistent_bytes = usize{2} * most_members * value_spacing;

  static INTERBLOCK_HOST_DEVICE constexpr u32 tagged_bytes(u32 members) {
    const u32 size = members < most_tagged_members ? members : most_tagged_members;
    return 2 * tagged_copies_for(size) * most_tagged_words * size * sizeof(u128);
  }
};

}  // namespace interblock::detail
