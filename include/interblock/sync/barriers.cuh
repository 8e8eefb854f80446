// Barriers for any team of groups, with all-reduce and broadcast.
//
// A team goes through *rounds*, in each of which every member arrives and then waits for the others. No one algorithm
// is the quickest for every call, so a team holds four. Each has a file in sync/barrier/ that explains its protocol.
//
//     counted rounds   `sync`, and the sum of a 32-bit integer: the members add to a counter, and poll it
//     added rounds     the sum of a float or double: the members add its fixed-point digits to counters
//     tagged rounds    `all_reduce` of up to 16 bytes: the values travel in tagged words
//     posted rounds    all other values: they go through ordinary memory, ordered by counted rounds
//
// The added and tagged rounds work only for some teams and values. All members learn in the same round that such a
// round has not worked, and then repeat it as a posted round. This file chooses the algorithm for each call.
#pragma once

#include <interblock/sync/barrier/added_rounds.cuh>
#include <interblock/sync/barrier/counted_rounds.cuh>
#include <interblock/sync/barrier/posted_rounds.cuh>
#include <interblock/sync/barrier/tagged_rounds.cuh>

namespace interblock {

/// A group's handle on its team, from `barriers::join`. It cannot be copied, so pass it on by reference.
///
/// The team goes through rounds. In each round all members make the same call, but for those that leave; `arrive` and
/// `wait` together count as one `sync`. A member's value is that of its group's first thread, and a result goes to all
/// threads. A whole block ends if a call fails, and so gets the plain result. A smaller group gets an `outcome`, and
/// after one failure all its later calls fail too.
///
/// Progress: all members run at once.
/// Publishes: all that the group wrote before the call.
/// Sees: what every member wrote before its call.
template <class Group>
class team {
  using form = detail::form;
  using status = detail::member_status;
  using u32 = detail::u32;
  using usize = detail::usize;

 public:
  /// Waits until all members have arrived.
  INTERBLOCK_DEVICE auto sync() {
    return detail::delivered<Group>(outcome<void>{me_.start_round() && counted_.sync(me_, sync_signature())});
  }

  /// The first half of `sync`: tells the other members that this one has arrived. Waits for no other group.
  INTERBLOCK_DEVICE void arrive() {
    if (!me_.start_round(status::arrived)) return;
    me_.group.sync();
    counted_.arrive(me_, sync_signature());
  }

  /// The second half of `sync`: waits until all members have arrived.
  INTERBLOCK_DEVICE auto wait() {
    return detail::delivered<Group>(outcome<void>{me_.start_call(status::arrived, status::between_rounds) &&
                                                  counted_.template wait<form::waiting>(me_, sync_signature())});
  }

  /// Looks once whether all members have arrived. A call that returns true has taken the place of `wait`.
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait() {
    return me_.start_call(status::arrived, status::arrived) &&
           counted_.template wait<form::trying>(me_, sync_signature()) &&
           me_.start_call(status::arrived, status::between_rounds);
  }

  /// Arrives, whatever call the others make in this round, and takes no part in later rounds. Brings no value, and does
  /// not wait.
  INTERBLOCK_DEVICE void leave() {
    if (!me_.start_round(status::gone)) return;
    if (me_.thread() == 0) me_.mark(/*leaves=*/true);
    me_.group.sync();
    // The leaver does not know which algorithm the others use in this round, so it tells each that could wait for it.
    added_.leave(me_);
    tagged_.leave(me_);
    counted_.arrive(me_, 0, /*leaves=*/true);
  }

  /// How many members stayed after the last round that the group waited for. All threads of the group call it.
  [[nodiscard]] INTERBLOCK_DEVICE int members() const {
    return me_.has_failed() ? 0 : static_cast<int>(detail::from_first(me_.group, counted_.over_shards(me_).members));
  }

  /// A `sync` that combines the members' values in the order of their numbers. `combine(earlier, later)` is
  /// associative, need not commute, and may be called by any thread. The order of operations does not depend on timing,
  /// and all members get the same bits.
  ///
  /// With `message_only{}` the round carries the values alone. It need publish nothing else, and so is no barrier for
  /// other data.
  template <class T, class Combine, class Ordering = ordered>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto all_reduce(const T& value, Combine combine, Ordering /*ordering*/ = {}) {
    return detail::delivered<Group>(reduce<detail::is_ordered<Ordering>::value>(value, combine));
  }

  /// `all_reduce` with `+`. A 32-bit integer wraps, and is added up in the word that counts the arrivals. As a rule so
  /// is a `float` or `double`, in fixed point. Such a sum has the error bound of a sum in pairs, but may have other
  /// bits.
  template <class T, class Ordering = ordered>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto sum(const T& value, Ordering ordering = {}) {
    if constexpr (detail::standard::is_integral_v<T> && sizeof(T) == sizeof(u32)) {
      outcome<detail::tally> round{};
      if (me_.start_round()) round = counted_.template gather</*Summed=*/true>(me_, value);
      return detail::delivered<Group>(outcome<T>{static_cast<T>(round.value.sum), round.ok});
    } else {
      return all_reduce(value, plus{}, ordering);
    }
  }

  /// `all_reduce` of each of `count` elements in shared or global memory, by all threads of the group together.
  /// `target` belongs to this group alone, and may be `source`.
  template <class T, class Combine>
  INTERBLOCK_DEVICE auto all_reduce_into(const T* source, T* target, usize count, Combine combine) {
    if (!start_round_with<T>(count)) return detail::delivered<Group>(outcome<void>{false});
    detail::require_common(me_.group, source), detail::require_common(me_.group, target);
    me_.group.sync();  // a thread reads elements that other threads may have written
    const auto element = [&](usize e) { return source[e]; };
    const u32 made = signature<T>(call::reduce_into, count);
    const auto top = posted_.template reduce<T>(me_, counted_, count, element, combine, made);
    for (usize e = me_.thread(); top.ok && e < count; e += me_.group.size()) {
      const detail::storage<T> total = top.value.template fold<T>(e, combine);
      INTERBLOCK_MEMCPY(static_cast<void*>(target + e), &total, sizeof(T));
    }
    me_.group.sync();
    return detail::delivered<Group>(outcome<void>{top.ok});
  }

  /// A `sync` that gives all members the value of member `from`, which must not have left.
  template <class T>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto broadcast(const T& value, int from) {
    const auto sender = static_cast<u32>(from);
    const bool ok = start_round_with<T>(1) &&
                    (sender < me_.team_size || me_.refuse(detail::team_fault::no_sender, me_.team_size, sender));
    const u32 made = signature<T>(call::broadcast, from);
    return detail::delivered<Group>(ok ? posted_.broadcast(me_, counted_, value, sender, made)
                                       : outcome<T>{value, false});
  }

 private:
  friend class barriers;

  INTERBLOCK_DEVICE team(const detail::object& all, const detail::team_space& space, const Group& group, usize i,
                         u32 member, u32 size)
      : me_(all, space, group, i, member, size) {}

  struct plus {
    template <class T>
    INTERBLOCK_DEVICE T operator()(const T& earlier, const T& later) const {
      return static_cast<T>(earlier + later);
    }
  };

  enum class call : detail::u8 { sync, sum, reduce, reduce_into, broadcast };

  /// A hash of all that the members' calls in a round must have in common. A signature is odd, so that the signatures
  /// of no number of members add up to 0.
  template <class T>
  static INTERBLOCK_DEVICE constexpr u32 signature(call kind, detail::u64 argument = 0) {
    const detail::u64 type = 2 * sizeof(T) + (detail::standard::is_floating_point_v<T> ? 1 : 0);
    const detail::u64 hash = detail::hash_step(detail::hash_step(type << 8, static_cast<detail::u64>(kind)), argument);
    return static_cast<u32>(hash >> 32) | 1;
  }

  static INTERBLOCK_DEVICE constexpr u32 sync_signature() { return signature<char>(call::sync); }

  /// Starts a round to which each member brings `count` elements, which must fit into its slot.
  template <class T>
  INTERBLOCK_DEVICE bool start_round_with(usize count) {
    const u32 most = me_.space.most_bytes;
    return me_.start_round() &&
           (count <= most / sizeof(T) || me_.refuse(detail::team_fault::too_many_bytes, count * sizeof(T), most));
  }

  /// Fast path: a tagged round saves a small value the trips to its slots. But a tagged round combines in pairs, and a
  /// posted round from left to right. Only for integers is the result certain to have the same bits, so for any other
  /// type the tagged rounds stay on without the fast paths.
  template <class T>
  static INTERBLOCK_DEVICE constexpr bool travels_in_tagged_words() {
    return detail::words_of<T> <= detail::most_tagged_words && !detail::within_warp<Group> &&
           (detail::fast_paths || !detail::standard::is_integral_v<T>);
  }

  /// Tries an added or a tagged round if one suits the call, and otherwise makes a posted round.
  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE outcome<T> reduce(const T& value, Combine& combine) {
    using detail::standard::is_same_v;
    constexpr bool adds =
        is_same_v<Combine, plus> && !is_same_v<Group, thread_group> && (is_same_v<T, float> || is_same_v<T, double>);
    constexpr u32 made = signature<T>(adds ? call::sum : call::reduce, Publishes);
    if (!start_round_with<T>(1)) return {value, false};
    if constexpr (adds) {
      if (INTERBLOCK_LIKELY(added_.is_usable())) {
        const outcome<double> total = added_.template sum<Publishes, T>(me_, value);
        if (INTERBLOCK_LIKELY(total.ok) || me_.has_failed()) return {static_cast<T>(total.value), total.ok};
      }
    } else if constexpr (travels_in_tagged_words<T>()) {
      if (INTERBLOCK_LIKELY(tagged_.is_usable())) {
        const outcome<T> total = tagged_.template all_reduce<Publishes>(me_, value, combine, made);
        if (INTERBLOCK_LIKELY(total.ok) || me_.has_failed()) return total;
      }
    }
    const auto top = posted_.template reduce<T>(me_, counted_, 1, [&](usize /*e*/) { return value; }, combine, made);
    if (!top) return {value, false};
    return {top.value.template fold<T>(0, combine).value, true};
  }

  detail::membership<Group> me_;
  detail::counted_rounds<Group> counted_{me_};
  detail::added_rounds<Group> added_{me_};
  detail::tagged_rounds<Group> tagged_{me_};
  detail::posted_rounds<Group> posted_{me_};
};

/// An array of barriers, each of which serves one team in a launch. A barrier needs residency, so `launch` starts
/// kernels on its workspace cooperatively.
class barriers : public detail::object {
 public:
  /// What `layout::add` takes: `{teams, most_members}` or `{teams, most_members, most_bytes}`.
  struct shape {
    /// A team has from 1 to `most_members` members, and that is at most 65,535. Each member brings at most `most_bytes`
    /// to a round, and that is at most 1 MB.
    template <class Teams, class Members, class Bytes = int>
    INTERBLOCK_HOST_DEVICE constexpr shape(Teams teams, Members most_members, Bytes most_bytes = 16)
        : count_(teams), members_(most_members), bytes_(most_bytes) {}

   private:
    friend class barriers;
    friend class layout;
    detail::usize count_, members_, bytes_;
  };

  /// Makes `group` member number `member` of the team of `size` at barrier `i`, once in a launch. All members give the
  /// same size, and are groups of one kind and size. Waits for no other group. Threads outside a group of warps may
  /// call it too, and get a team whose calls all fail at once.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE team<Group> join(const Group& group, detail::usize i, int member, int size) const {
    return {*this, space_, group, i, static_cast<detail::u32>(member), static_cast<detail::u32>(size)};
  }

  /// Joins the team of all blocks, numbered by rank, at barrier 0.
  [[nodiscard]] INTERBLOCK_DEVICE team<block_group> join(const block_group& block) const {
    return join(block, 0, block.rank(), static_cast<int>(detail::blocks_in_grid()));
  }

 private:
  friend class layout;

  static INTERBLOCK_HOST_DEVICE constexpr detail::team_space space_of(const shape& wanted) {
    return {static_cast<detail::u32>(wanted.members_), static_cast<detail::u32>(wanted.bytes_)};
  }

  INTERBLOCK_HOST_DEVICE constexpr barriers(detail::placement where, const shape& wanted)
      : object(where), space_(space_of(wanted)) {}

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(const shape& wanted) {
    const detail::team_space space = space_of(wanted);
    return detail::footprint{"barriers", wanted.members_ << 32 | wanted.bytes_, wanted.count_ * space.persistent_bytes,
                             wanted.count_ * space.zeroed_bytes}
        .resident()
        .within("teams", wanted.count_, 0, layout::max_elements)
        .within("members of a team", wanted.members_, 1, 0xFFFF)
        .within("bytes of a member's value", wanted.bytes_, 0, 1 << 20)
        .within("members of all teams", wanted.count_ * wanted.members_, 0, detail::u64{1} << 32);
  }

  detail::team_space space_;
};

}  // namespace interblock
