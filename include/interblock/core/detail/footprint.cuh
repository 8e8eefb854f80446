// What an object needs of a workspace, and where a layout puts it.
//
// Counters must start each launch at zero, and a memset would cost time. So a workspace holds two *scratch copies* of
// such *zeroed bytes*: each launch uses one copy, and zeroes the other for the next launch. *Persistent bytes* exist
// once, and keep their values from launch to launch.
#pragma once

#include <interblock/core/detail/header.cuh>
#include <interblock/report/detail/bound.cuh>
#include <interblock/report/detail/fault_log.cuh>

namespace interblock::detail {

inline constexpr usize most_elements = usize{1} << 36;

struct footprint {
  const char* kind;  // names the object in reports, if the user does not
  u64 variant;       // whatever else tells two objects of one kind apart
  usize persistent;
  usize zeroed;
  bool residency = false;  // whether all blocks of a launch must run at once
  bound broken = {};       // the first limit that does not hold, if any

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr footprint resident(bool needed = true) const {
    return {kind, variant, persistent, zeroed, needed, broken};
  }

  /// Adds a limit, for which the host refuses the layout unless it holds.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr footprint within(const char* what, u64 value, u64 least,
                                                                  u64 most) const {
    return {kind, variant, persistent, zeroed, residency, broken.holds() ? bound{what, value, least, most} : broken};
  }
};

/// Where an object was put.
struct placement {
  usize persistent;  // from the start of the workspace
  usize zeroed;      // from the start of a scratch copy
  usize count;
  u32 object;  // its place in the layout
  u32 id;      // a hash of its kind, size and name, and of all objects before it
};

/// The contents of a `layout`.
struct object_list {
  const char* names[most_objects] = {};
  const char* kinds[most_objects] = {};
  u32 ids[most_objects] = {};
  u32 count = 0;
  bound broken;
  bool residency = false;
  usize persistent = sizeof(header);
  usize zeroed = 0;
  u64 fingerprint = 0x696E746572626C6BULL;

  INTERBLOCK_HOST_DEVICE constexpr placement place(footprint need, usize elements, const char* name) {
    if (broken.holds()) broken = need.within("elements in an object", elements, 0, most_elements).broken;
    residency = residency || need.residency;
    fingerprint =
        hash_step(hash_step(hash_step(hash_text(fingerprint, need.kind), need.variant), need.persistent), need.zeroed);
    const auto id = static_cast<u32>(hash_step(hash_text(hash_step(fingerprint, elements), name), 0) >> 32);
    const placement where{persistent, zeroed, elements, count++, id};
    if (where.object < most_objects) {
      names[where.object] = name;
      kinds[where.object] = need.kind;
      ids[where.object] = id;
    }
    persistent += round_up(need.persistent, cache_line);
    zeroed += round_up(need.zeroed, cache_line);
    return where;
  }
};

/// The ids of a layout's objects, by which a kernel knows a handle of another layout. They travel in the kernel's
/// arguments, where looking one up takes no access to memory. So they share 256 bits: up to 8 objects keep all 32 bits
/// of theirs, and 32 objects keep 8 each.
struct object_ids {
  u64 words[4];
  u32 count;
  u32 bits;  // of each: 8, 16 or 32

  static INTERBLOCK_HOST_DEVICE constexpr object_ids of(const object_list& objects) {
    object_ids ids{{}, objects.count, objects.count <= 8 ? 32U : objects.count <= 16 ? 16U : 8U};
    for (u32 i = 0; i < ids.count; ++i) {
      ids.words[i * ids.bits / 64] |= (objects.ids[i] & ((u64{1} << ids.bits) - 1)) << i * ids.bits % 64;
    }
    return ids;
  }

  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr bool contain(const placement& handle) const {
    const u32 at = handle.object * bits;
    // An index that is not a constant would move the arguments to local memory.
    const u64 low = (at & 64) == 0 ? words[0] : words[1];
    const u64 high = (at & 64) == 0 ? words[2] : words[3];
    const auto id = static_cast<u32>(((at & 128) == 0 ? low : high) >> at % 64);
    return (handle.object < count) & ((id ^ handle.id) << (32 - bits) == 0);
  }
};

}  // namespace interblock::detail
