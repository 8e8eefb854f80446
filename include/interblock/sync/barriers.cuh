// Barriers for any team of groups, with all-reduce and broadcast.
#pragma once

#include <interblock/sync/barrier/posted_rounds.cuh>

namespace interblock {

/// A group's handle on its team, from `barriers::join`. Pass it on by reference.
///
/// The team goes through rounds. In each, all members make the same call, but for those that leave; `arrive` and `wait`
/// together are one `sync`. Values are those of a group's first thread, and results go to all threads. A whole block
/// ends if a call fails, and gets the plain result. A smaller group gets an `outcome`, and all its later calls fail
/// too.
///
/// Progress: all members run at once. Publishes: all that the group wrote before. Sees: what every member did.
template <class Group>
class team : detail::posted_rounds<Group> {
  using base = detail::posted_rounds<Group>;
  using form = detail::form;
  using typename base::status;

 public:
  /// Waits until all members have arrived.
  INTERBLOCK_DEVICE auto sync() {
    return detail::delivered<Group>(outcome<void>{start_round() && this->meet(sync_signature())});
  }

  /// The first half of `sync`. Waits for no other group.
  INTERBLOCK_DEVICE void arrive() {
    if (!start_round(status::arrived)) return;
    this->group_.sync();
    this->signal(sync_signature());
  }

  /// The second half.
  INTERBLOCK_DEVICE auto wait() {
    const bool ok = this->may_go(status::arrived, status::between_rounds) &&
                    this->template complete<form::waiting>(sync_signature());
    return detail::delivered<Group>(outcome<void>{ok});
  }

  /// If it returns true, it has taken the place of `wait`.
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait() {
    return this->may_go(status::arrived, status::arrived) && this->template complete<form::trying>(sync_signature()) &&
           this->may_go(status::arrived, status::between_rounds);
  }

  /// Arrives, whatever call the others make in this round, and takes no further part. Brings no value, and does not
  /// wait.
  INTERBLOCK_DEVICE void leave() {
    if (!start_round(status::gone)) return;
    if (this->thread() == 0) this->mark(true);
    this->group_.sync();
    this->void_next_sum();
    this->say_farewell();
    this->signal(0, /*leaves=*/true);
  }

  /// How many members stayed after the last round that the group waited for.
  [[nodiscard]] INTERBLOCK_DEVICE int members() const {
    return this->has_failed() ? 0 : static_cast<int>(this->count_members());
  }

  /// A `sync` that combines the members' values in the order of their numbers. `combine(earlier, later)` is
  /// associative, need not commute, and may be called by any thread. Timing has no say in the order of operations, and
  /// all members get the same bits.
  ///
  /// With `message_only{}` it carries the values alone: it need publish nothing, and so is no barrier for other data.
  template <class T, class Combine, class Ordering = ordered>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto all_reduce(const T& value, Combine combine, Ordering /*ordering*/ = {}) {
    return detail::delivered<Group>(reduce<detail::is_ordered<Ordering>::value>(value, combine));
  }

  /// `all_reduce` with `+`. A 32-bit integer wraps, and rides in the word that counts the arrivals. So, as a rule, does
  /// a `float` or `double`, in fixed point: the sum has the error bound of one in pairs, but may have other bits.
  template <class T, class Ordering = ordered>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto sum(const T& value, Ordering ordering = {}) {
    if constexpr (detail::standard::is_integral_v<T> && sizeof(T) == sizeof(detail::u32)) {
      const auto round = start_round() ? this->template gather</*Summed=*/true>(value) : outcome<detail::tally>{};
      return detail::delivered<Group>(outcome<T>{static_cast<T>(round.value.sum), round.ok});
    } else {
      return all_reduce(value, plus{}, ordering);
    }
  }

  /// `all_reduce` of each of `count` elements in shared or global memory, by all threads of the group together.
  /// `target` is the group's own, and may be `source`.
  template <class T, class Combine>
  INTERBLOCK_DEVICE auto all_reduce_into(const T* source, T* target, detail::usize count, Combine combine) {
    bool ok = start_round() && this->template has_room_for<T>(count);
    if (ok) {
      this->group_.sync();
      const auto top = this->template climb<T>(
          count, [&](detail::usize e) { return source[e]; }, combine, signature<T>(call::reduce_span, count));
      ok = top.ok;
      for (detail::usize e = this->thread(); ok && e < count; e += this->group_.size()) {
        const detail::storage<T> total = top.value.template fold<T>(e, combine);
        INTERBLOCK_MEMCPY(static_cast<void*>(target + e), &total, sizeof(T));
      }
      this->group_.sync();
    }
    return detail::delivered<Group>(outcome<void>{ok});
  }

  /// A `sync` that gives all members the value of member `from`.
  template <class T>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto broadcast(const T& value, int from) {
    const bool ok = start_round() && this->template has_room_for<T>(1) &&
                    (static_cast<detail::u32>(from) < this->size_ ||
                     this->refuse(detail::team_fault::no_sender, this->size_, static_cast<detail::u32>(from)));
    return detail::delivered<Group>(ok ? this->spread(value, from, signature<T>(call::broadcast, from))
                                       : outcome<T>{value, false});
  }

 private:
  friend class barriers;
  using base::base;

  struct plus {
    template <class T>
    INTERBLOCK_DEVICE T operator()(const T& earlier, const T& later) const {
      return static_cast<T>(earlier + later);
    }
  };

  enum class call : detail::u8 { sync, sum, reduce, reduce_span, broadcast };

  /// It is odd, so that no number of members adds up to 0.
  template <class T>
  static INTERBLOCK_DEVICE constexpr detail::u32 signature(call kind, detail::u64 argument = 0) {
    const detail::u64 type = 2 * sizeof(T) + (detail::standard::is_floating_point_v<T> ? 1 : 0);
    const detail::u64 hash = detail::hash_step(detail::hash_step(type << 8, static_cast<detail::u64>(kind)), argument);
    return static_cast<detail::u32>(hash >> 32) | 1;
  }

  static INTERBLOCK_DEVICE constexpr detail::u32 sync_signature() { return signature<char>(call::sync); }

  INTERBLOCK_DEVICE bool start_round(status then = status::between_rounds) {
    this->arrivals_ = (this->arrivals_ | (base::most_levels - 1)) + 1;
    return this->may_go(status::between_rounds, then);
  }

  template <bool Publishes, class T, class Combine>
  INTERBLOCK_DEVICE outcome<T> reduce(const T& value, Combine& combine) {
    constexpr bool adds = detail::standard::is_same_v<Combine, plus> &&
                          !detail::standard::is_same_v<Group, thread_group> &&
                          (detail::standard::is_same_v<T, float> || detail::standard::is_same_v<T, double>);
    constexpr detail::u32 made = signature<T>(adds ? call::sum : call::reduce, Publishes);
    if (!start_round() || !this->template has_room_for<T>(1)) return {value, false};
    if constexpr (adds) {
      if (INTERBLOCK_LIKELY(this->can_add())) {
        const outcome<double> total = this->template add_up<Publishes, T>(value);
        if (INTERBLOCK_LIKELY(total.ok) || this->has_failed()) return {static_cast<T>(total.value), total.ok};
      }
    } else if constexpr (detail::words_of<T> <= detail::most_tagged_words && !detail::within_warp<Group>) {
      if (INTERBLOCK_LIKELY(this->can_tag())) {
        const outcome<T> total = this->template exchange<Publishes>(value, combine, made);
        if (INTERBLOCK_LIKELY(total.ok) || this->has_failed()) return total;
      }
    }
    const auto top = this->template climb<T>(1, [&](detail::usize /*element*/) { return value; }, combine, made);
    if (!top) return {value, false};
    return {top.value.template fold<T>(0, combine).value, true};
  }
};

/// An array of barriers, each for one team in a launch. It needs residency, so `launch` starts kernels on its workspace
/// cooperatively.
class barriers : public detail::object {
 public:
  /// What `layout::add` takes: `{teams, most_members}` or `{teams, most_members, most_bytes}`.
  struct shape {
    /// A team has from 1 to `most_members` members, at most 65,535. Each brings at most `most_bytes` to a round, at
    /// most 1 MB.
    template <class Teams, class Members, class Bytes = int>
    INTERBLOCK_HOST_DEVICE constexpr shape(Teams teams, Members most_members, Bytes most_bytes = 16)
        : count_(teams), members_(most_members), bytes_(most_bytes) {}

   private:
    friend class barriers;
    friend class layout;
    detail::usize count_, members_, bytes_;
  };

  /// Makes `group` member number `member` of the team of `size` at barrier `i`, once in a launch. All members give the
  /// same size, and are groups of one kind and size. Waits for no other group. Threads outside a group of
  /// warps may call it too, and get a team whose calls all fail at once.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE team<Group> join(const Group& group, detail::usize i, int member, int size) const {
    return {*this, space_, group, i, static_cast<detail::u32>(member), static_cast<detail::u32>(size)};
  }

  /// The team of all blocks, numbered by rank, at barrier 0.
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
        .within({"teams", wanted.count_, 0, layout::max_elements})
        .within({"members of a team", wanted.members_, 1, 0xFFFF})
        .within({"bytes of a member's value", wanted.bytes_, 0, 1 << 20})
        .within({"members of all teams", wanted.count_ * wanted.members_, 0, detail::u64{1} << 32});
  }

  detail::team_space space_;
};

}  // namespace interblock
