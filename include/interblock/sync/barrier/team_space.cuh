// The workspace bytes of one barrier, and how their use depends on the size of the team.
//
// The zeroed bytes of a barrier hold, in this order:
//
//     counters       of the counted rounds; the `team_head` lies in the gap behind the first counter
//     digits         of the added rounds
//     marks          a `member_mark` for each member
//     tagged words   of the tagged rounds
//
// The persistent bytes hold the slots of the posted rounds, which need no zeroing: two sets, each with a slot for every
// member.
#pragma once

#include <interblock/platform/base.cuh>

namespace interblock::detail {

/// The bytes from one counter to the next. L2 serves one access to a line at a time, and nearby lines slow each other
/// down too. At this distance they do so least.
inline constexpr u32 counter_spacing = 10 * cache_line;

/// The number of shards into which the counted rounds divide a team of `size`. With these numbers, at most a few
/// hundred members add to any one counter or poll it.
INTERBLOCK_HOST_DEVICE constexpr u32 shards_for(u32 size) {
  return size <= 160 ? 1 : size <= 800 ? 4 : size <= 1300 ? 8 : 16;
}

/// The number of copies of each shard's counter.
INTERBLOCK_HOST_DEVICE constexpr u32 copies_for(u32 shards) { return shards < 4 ? shards : 4; }

/// The largest team that has added rounds. A digit's counter has 8 bits for the arrivals.
inline constexpr u32 most_adding_members = 255;

/// The largest team, and the most words of a value, for tagged rounds.
inline constexpr u32 most_tagged_members = 256;
inline constexpr u32 most_tagged_words = 2;

/// A tagged round writes each value in several copies, so that no more than this many members poll one word.
inline constexpr u32 readers_of_a_copy = 16;
INTERBLOCK_HOST_DEVICE constexpr u32 tagged_copies_for(u32 size) { return divide_up(size, readers_of_a_copy); }

/// What the members share outside the rounds. It has a line that the rounds do not touch.
struct team_head {
  u64 terms;    // [group size 32 | team size 32], as the first member to join gave them
  u32 gave_up;  // how many members have given up a wait
};

/// How far one member has come. Only reports read it, and reductions after a member has left.
struct member_mark {
  u64 arrivals;  // twice the number of the member's last arrival, and 1 more if the member left with that arrival
  u64 rank;      // 1 more than the rank of the member's block, or 0 until the member has joined
};

/// The offsets and sizes of a barrier's parts, in bytes.
struct team_space {
  // This constructor exists because nvcc and NVRTC refuse the struct in a constant expression if it is an aggregate.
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
