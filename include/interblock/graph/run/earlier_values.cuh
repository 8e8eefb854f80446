// Copies the values that later steps read: into mailboxes at the start of a launch, and into the histories of arrays.
// graph/format/step_format.cuh defines the terms. The callers order these plain accesses.
#pragma once

#include <interblock/graph/format/step_format.cuh>
#include <interblock/graph/run/task_operands.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// A mailbox's tag is the epoch, with this bit flipped in odd laps. One bit is enough, since a word's write of the lap
/// before happens before any read of this lap, or the reader's block has seen it. The steps before the first count as
/// an odd lap.
inline constexpr u64 odd_lap = u64{1} << 63;

/// Copy number `set` of an array's history.
INTERBLOCK_DEVICE array_home copy_in(const array_history& history, const array_home& home, u32 set) {
  const bool by_rows = home.row_stride != 1;
  return {history.start + set * history.bytes, home.hash, by_rows ? history.lead : 1, by_rows ? 1 : history.lead};
}

/// Which of several threads the caller is, as they share a copy. A cooperative launch has far fewer than 2^32.
struct copy_share {
  u32 rank;
  u32 size;
};

/// As many threads as it takes share a line, and the others take the next lines.
template <class Unit>
INTERBLOCK_DEVICE void copy_lines(const checked_region& to, const checked_region& from, copy_share mine) {
  const u64 units = from.line_bytes / sizeof(Unit);
  const u32 across = units < mine.size ? static_cast<u32>(units) : mine.size;
  const u32 down = mine.size / across;
  INTERBLOCK_NO_UNROLL
  for (u32 line = mine.rank / across; line < from.lines && mine.rank < down * across; line += down) {
    INTERBLOCK_NO_UNROLL
    for (u64 unit = mine.rank % across; unit < units; unit += across) {
      reinterpret_cast<Unit*>(const_cast<u8*>(to.start) + line * to.stride)[unit] =
          reinterpret_cast<const Unit*>(from.start + line * from.stride)[unit];
    }
  }
}

/// Copies the `place` of an array from its home into one copy of its history, which is aligned as the home is.
INTERBLOCK_DEVICE void save_place(const array_history& history, const array_home& home, u32 set,
                                  const operand_place& place, copy_share mine) {
  const auto region_in = [&](const array_home& memory) {
    const bool is_matrix = history.is_matrix != 0;
    return region_of(locate_in(memory, place, is_matrix, history.element_bytes), is_matrix, history.element_bytes);
  };
  const checked_region from = region_in(home);
  const checked_region to = region_in(copy_in(history, home, set));
  const u64 offsets = reinterpret_cast<u64>(from.start) | from.line_bytes | (from.lines == 1 ? 0 : from.stride);
  if (offsets % sizeof(u128) == 0) return copy_lines<u128>(to, from, mine);
  offsets % sizeof(u32) == 0 ? copy_lines<u32>(to, from, mine) : copy_lines<u8>(to, from, mine);
}

/// One block's share of giving the first steps their earlier values, where `blocks` take part.
INTERBLOCK_DEVICE void save_initial_values(const block_group& block, u32 blocks, const flow_view& flow,
                                           const arrays_view& arrays, const steps_view& steps,
                                           const array_histories& histories) {
  const launch_view& launch = access::view(block);
  const auto threads = static_cast<u32>(block.size());
  INTERBLOCK_NO_UNROLL
  for (u32 i = launch.rank; i < steps.initial_count; i += blocks) {
    const initial_version one = steps.initial[i];
    INTERBLOCK_NO_UNROLL
    for (u32 word = launch.thread; word < one.words; word += threads) {
      const u8* from = arrays.homes[one.array].start + (u64{one.home} * 4 + word * one.payload_bytes);
      u64 bits = 0;
      INTERBLOCK_UNROLL
      for (u32 k = 0; k < sizeof bits; ++k) bits |= k < one.payload_bytes ? u64{from[k]} << 8 * k : 0;
      INTERBLOCK_NO_UNROLL
      for (u32 set = steps.depth - one.steps; set < steps.depth; ++set)
        tagged::store(flow.mailboxes + (set * steps.mailbox_words + one.mailbox + word), bits, launch.epoch ^ odd_lap);
    }
  }
  const copy_share mine{launch.rank * threads + launch.thread, blocks * threads};
  INTERBLOCK_NO_UNROLL
  for (u32 a = 0; a < arrays.count; ++a) {
    const array_history& history = histories[a];
    INTERBLOCK_NO_UNROLL
    for (u32 set = history.depth - history.initial_copies; set < history.depth; ++set)
      save_place(history, arrays.homes[a], set, {0, history.rows, 0, history.columns}, mine);
  }
}

}  // namespace interblock::detail
