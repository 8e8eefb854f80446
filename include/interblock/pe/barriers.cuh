// Barriers for a team that has members on every PE, with all-reduce.
//
// A round has two stages. The members of each PE meet at an ordinary barrier, which combines their values. Then the
// PEs exchange those, as pe/detail/pe_rounds.cuh says.
#pragma once

#include <interblock/pe/detail/pe_rounds.cuh>
#include <interblock/sync/barriers.cuh>

namespace interblock {

/// A group's handle on its team, from `pe_barriers::join`. The calls are those of a `team`, and all members of all PEs
/// make the same one in each round. Values are combined by PE, and within a PE by member. All get the same bits.
///
/// Progress: all members run. All blocks of all PEs do.
/// Publishes: all that the group wrote before the call.
/// Sees: what every member wrote before its call.
template <class Group>
class pe_team {
  using u32 = detail::u32;
  using usize = detail::usize;

 public:
  /// Waits until all members have arrived.
  INTERBLOCK_DEVICE auto sync() {
    const bool ok = rounds_.template start<char>(0) && on_own_pe([&] { return local_.sync(); }) &&
                    rounds_.meet(signature<char>(call::sync, 0));
    return detail::delivered<Group>(outcome<void>{ok});
  }

  /// A `sync` that combines the values of the groups' first threads. `combine(earlier, later)` is associative.
  template <class T, class Combine>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto all_reduce(const T& value, Combine combine) {
    return reduce(value, combine, call::reduce, [&] { return local_.all_reduce(value, combine); });
  }

  /// `all_reduce` with `+`.
  template <class T>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto sum(const T& value) {
    const auto plus = [](const T& earlier, const T& later) { return static_cast<T>(earlier + later); };
    return reduce(value, plus, call::sum, [&] { return local_.sum(value); });
  }

  /// `all_reduce` of each of `count` elements in shared or global memory, by all threads of the group together.
  /// `target` belongs to this group alone, and may be `source`.
  template <class T, class Combine>
  INTERBLOCK_DEVICE auto all_reduce_into(const T* source, T* target, usize count, Combine combine) {
    const Group& group = rounds_.group;
    detail::require_common(group, source), detail::require_common(group, target);
    if (!rounds_.template start<T>(count) ||
        !on_own_pe([&] { return local_.all_reduce_into(source, target, count, combine); }))
      return detail::delivered<Group>(outcome<void>{false});
    group.sync();  // a thread sends elements that other threads may have written
    rounds_.post(group, is_alone_ ? source : target, count * sizeof(T));
    const bool ok = rounds_.meet(signature<T>(call::reduce_into, count));
    for (usize e = group.thread_rank(); ok && e < count; e += group.size()) {
      const detail::storage<T> total = rounds_.template fold<T>(e, combine);
      INTERBLOCK_MEMCPY(static_cast<void*>(target + e), &total, sizeof(T));
    }
    group.sync();
    return detail::delivered<Group>(outcome<void>{ok});
  }

 private:
  friend class pe_barriers;

  INTERBLOCK_DEVICE pe_team(const detail::pe_object& all, const barriers& local, u32 most_bytes, const Group& group,
                            usize i, int member, int size)
      : local_(local.join(group, i, member, size)),
        rounds_(all, group, i, member == 0, most_bytes),
        is_alone_(size == 1) {}

  enum class call : detail::u8 { sync, sum, reduce, reduce_into };

  /// A hash of all that the PEs' calls in a round must have in common. It is not 0.
  template <class T>
  static INTERBLOCK_DEVICE constexpr u32 signature(call kind, usize count) {
    const detail::u64 type = 2 * sizeof(T) + (detail::standard::is_floating_point_v<T> ? 1 : 0);
    return static_cast<u32>(detail::hash_step(type << 8 | static_cast<detail::u8>(kind), count << 32) >> 32) | 1;
  }

  /// Makes a call on the team of the PE's own members, unless that has only one. Returns whether it has succeeded.
  template <class Call>
  INTERBLOCK_DEVICE bool on_own_pe(Call make) {
    if constexpr (detail::is_block<Group>) {
      return is_alone_ || (make(), true);
    } else {
      return is_alone_ || make().ok;
    }
  }

  template <class T, class Combine, class Call>
  INTERBLOCK_DEVICE auto reduce(const T& value, Combine& combine, call kind, Call reduce_locally) {
    detail::storage<T> own;
    own.set(value);
    const auto keep_total = [&] {
      const auto total = reduce_locally();
      if constexpr (detail::is_block<Group>) {
        own.set(total);
      } else {
        own.set(total.value);
      }
      return total;
    };
    bool ok = rounds_.template start<T>(1) && on_own_pe(keep_total);
    if (ok && rounds_.group.thread_rank() == 0)
      rounds_.post(thread_group{detail::access::view(rounds_.group)}, &own, sizeof(T));
    ok = ok && rounds_.meet(signature<T>(kind, 1));
    return detail::delivered<Group>(outcome<T>{ok ? rounds_.template fold<T>(0, combine).value : value, ok});
  }

  team<Group> local_;
  detail::pe_rounds<Group> rounds_;
  bool is_alone_;
};

/// As `barriers`, for teams that have at least one member on every PE.
class pe_barriers : public detail::pe_object {
 public:
  /// What `layout::add` takes: `{teams, pes, most_members}` or `{teams, pes, most_members, most_bytes}`.
  struct shape {
    /// For a launch on up to `pes` PEs. A team has from 1 to `most_members` members on each, and that is at most
    /// 65,535. Each member brings at most `most_bytes` to a round, and that is at most 1 MB.
    template <class Teams, class Pes, class Members, class Bytes = int>
    INTERBLOCK_HOST_DEVICE constexpr shape(Teams teams, Pes pes, Members most_members, Bytes most_bytes = 16)
        : count_(teams), pes_(pes), members_(most_members), bytes_(most_bytes) {}

   private:
    friend class pe_barriers;
    friend class layout;
    usize count_, pes_, members_, bytes_;
  };

  /// Makes `group` member number `member` of the `size` that the team at barrier `i` has on this PE, once in a launch.
  /// Other PEs may have another size. Waits for no other group.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE pe_team<Group> join(const Group& group, usize i, int member, int size) const {
    return {*this, local_, most_bytes_, group, i, member, size};
  }

  /// Joins the team of all blocks of all PEs, at barrier 0.
  [[nodiscard]] INTERBLOCK_DEVICE pe_team<block_group> join(const block_group& block) const {
    return join(block, 0, block.rank(), static_cast<int>(detail::blocks_in_grid()));
  }

  // The result of `enter` must outlive the team.
  void join(pe_block&&, usize, int, int) const = delete;
  void join(pe_block&&) const = delete;

 private:
  friend class layout;

  /// The PE's own barriers lie behind the memory of the rounds.
  INTERBLOCK_HOST_DEVICE constexpr pe_barriers(detail::placement where, const shape& wanted)
      : pe_object(where, wanted.pes_),
        local_(add_local(layout{}, wanted)),
        most_bytes_(static_cast<u32>(wanted.bytes_)) {
    where.persistent += between_pes(wanted).persistent;
    where.zeroed += between_pes(wanted).zeroed;
    detail::access::view(local_) = where;
  }

  template <class Layout>
  static INTERBLOCK_HOST_DEVICE constexpr barriers add_local(Layout&& alone, const shape& wanted) {
    return alone.template add<barriers>({wanted.count_, wanted.members_, wanted.bytes_});
  }

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint between_pes(const shape& wanted) {
    detail::footprint need = detail::pe_rounds<block_group>::footprint(wanted.count_, wanted.pes_, wanted.bytes_);
    need.zeroed = detail::round_up(need.zeroed, detail::cache_line);
    return need;
  }

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    layout alone;
    add_local(alone, wanted);
    const detail::object_list& local = detail::access::view(alone);
    detail::footprint need = between_pes(wanted);
    need.variant = detail::hash_step(need.variant, local.fingerprint);
    need.persistent += local.persistent - sizeof(detail::header);
    need.zeroed += local.zeroed;
    if (!local.broken.holds()) need.broken = local.broken;
    return need;
  }

  barriers local_;
  u32 most_bytes_;
};

}  // namespace interblock
