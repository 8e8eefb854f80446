// The combination of all earlier tiles, inside the user's own kernel: the heart of a scan in one pass.
#pragma once

#include <interblock/core/object.cuh>

namespace interblock {

/// An element for each tile of a scan over a trivially copyable `T`. Each launch finds them empty. Takes 16 bytes of
/// workspace for every 8 of `T` in each tile, and a 31st more.
///
/// The look-back is decoupled: a tile posts its aggregate before it waits for anything. But it does not end at whichever
/// tile happens to be finished, which would make the order of operations depend on timing. The last of every 32 tiles
/// also posts their sum, the last of every 32 such runs their sum, and so on. A tile combines at most 31 nodes from each
/// level of that tree, always the same ones, so floating-point results repeat bit for bit.
template <class T, class Ordering = ordered>
class prefix : public detail::object {
  using form = detail::form;
  using room = detail::room<T>;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr detail::u32 words = detail::words_of<T>;
  static constexpr detail::u32 radix = detail::warp_threads;

 public:
  /// Posts `aggregate` for `tile`, and returns `init` combined with the aggregates of the tiles `first` to `tile - 1`, in
  /// that order: as a `T` to a whole block, which ends if the wait gives up, and as an `outcome<T>` to a smaller group.
  /// `aggregate` and `init` are those of the group's first thread. Scans with different `first` must not share a tile.
  ///
  /// `combine(earlier, later)` is associative and need not commute. It sees only neighbouring runs of tiles, and is
  /// called by some threads only.
  /// Progress: the earlier tiles belong to lower ranks or tickets, or to other running threads of this block.
  /// Sees, unless `message_only`: what the groups of those tiles read and wrote before they called this.
  template <class Group, class Combine>
  [[nodiscard]] INTERBLOCK_DEVICE auto exclusive(const Group& group, detail::usize tile, const T& aggregate, const T& init,
                                                 Combine combine, detail::usize first = 0) const {
    return detail::delivered<Group>(look_back<form::waiting>(group, {first, tile - first}, aggregate, init, combine));
  }

  /// False if an earlier tile is missing. Later tiles may depend on this one's success, so call either form again, with
  /// the same arguments, until it succeeds.
  template <class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> try_exclusive(const Group& group, detail::usize tile, const T& aggregate, const T& init,
                                             Combine combine, detail::usize first = 0) const {
    return look_back<form::trying>(group, {first, tile - first}, aggregate, init, combine);
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return needs("prefix", sizeof(T), (count + count / (radix - 1)) * words * sizeof(detail::u128), 0);
  }

  struct position {
    detail::usize first;
    detail::usize offset;
  };

  /// A tile's view of one level, whose nodes each stand for 2^shift tiles. Only whole nodes are stored, so those of
  /// different scans do not meet.
  struct level {
    detail::u128* nodes;
    detail::usize size;
    position tile;
    detail::u32 shift;

    [[nodiscard]] INTERBLOCK_DEVICE detail::usize mine() const { return tile.offset >> shift; }
    /// How many nodes before the tile's own belong to the same run of 32.
    [[nodiscard]] INTERBLOCK_DEVICE detail::u32 elders() const { return mine() % radix; }
    [[nodiscard]] INTERBLOCK_DEVICE detail::u128* node(detail::u32 in_run) const {
      return nodes + ((tile.first >> shift) + mine() - elders() + in_run) * words;
    }
    [[nodiscard]] INTERBLOCK_DEVICE detail::usize last_tile_of(detail::u32 in_run) const {
      return tile.first + ((mine() - elders() + in_run + 1) << shift) - 1;
    }
    [[nodiscard]] INTERBLOCK_DEVICE level above() const { return {nodes + size * words, size / radix, tile, shift + 5}; }
  };

  /// A node as a thread last read it.
  struct reading {
    room node;
    detail::u64 tag = 0;
  };

  template <form Form, class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> look_back(const Group& group, position tile, const T& aggregate, const T& init,
                                         Combine& combine) const {
    return detail::agree<T, Form>(group, [&](room& result) {
      if (!has(group, tile.first + tile.offset) || !has(group, tile.offset)) return false;
      const level tiles{kept<detail::u128>(group), size(), tile, 0};
      const detail::launch_view& launch = detail::access::view(group);
      result.set(init);
      if (group.size() >= static_cast<int>(radix)) {
        if (group.thread_rank() >= static_cast<int>(radix)) return true;
        return climb<Form>(group, warp_group{launch}, tiles, aggregate, combine, result);
      }
      return group.thread_rank() != 0 || climb<Form>(group, thread_group{launch}, tiles, aggregate, combine, result);
    });
  }

  /// The `team`, a whole warp or one thread of the group, goes up the levels. `result` comes in as the initial value.
  template <form Form, class Group, class Team, class Combine>
  INTERBLOCK_DEVICE bool climb(const Group& group, const Team& team, level here, const T& aggregate, Combine& combine,
                               room& result) const {
    const detail::u32 lane = team.thread_rank();
    if (lane == 0) post(group, here, aggregate);

    // Upper nodes are mostly there already, so small ones are read in the same trip as the lowest.
    constexpr int depth = words <= 2 ? 3 : 1;
    reading ahead[depth];
    level next = here;
    INTERBLOCK_UNROLL
    for (reading& early : ahead) {
      if (lane < next.elders()) early.tag = detail::receive(next.node(lane), epoch(group), early.node);
      next = next.above();
    }

    room before;  // in lane 0: the tiles of the levels so far
    bool any = false;
    INTERBLOCK_NO_UNROLL
    for (bool closes = true; here.mine() != 0; here = here.above()) {
      if (here.elders() != 0) {
        if (!sum_elders<Form>(group, team, here, combine, ahead[0])) return false;
        if (lane == 0) before.set(any ? combine(ahead[0].node.value, before.value) : ahead[0].node.value);
        any = true;
      }
      closes = closes && here.elders() == radix - 1;
      if (closes && lane == 0) post(group, here.above(), combine(before.value, aggregate));
      INTERBLOCK_UNROLL
      for (int i = 1; i < depth; ++i) ahead[i - 1] = ahead[i];
      ahead[depth - 1].tag = 0;
    }
    if (any && lane == 0) result.set(combine(result.value, before.value));
    return true;
  }

  template <class Group>
  INTERBLOCK_DEVICE void post(const Group& group, const level& at, const T& node) const {
    detail::chaos_delay(epoch(group), at.mine());
    // Edge "posted": publishes to take() the group's accesses, and those of the tiles that the node stands for.
    if constexpr (publishes) detail::platform::fence_release();
    detail::send(at.node(at.elders()), node, epoch(group));
    show_progress(group);
  }

  /// Waits for a node, unless `into` has it already.
  template <form Form, class Group>
  INTERBLOCK_DEVICE bool take(const Group& group, const level& at, detail::u32 in_run, reading& into) const {
    const detail::u64 tag = epoch(group);
    const auto ready = [&] { return (into.tag = detail::receive(at.node(in_run), tag, into.node)) == tag; };
    const auto describe = [&] { return stall(detail::awaiting::tile, at.last_tile_of(in_run), tag, into.tag); };
    if (into.tag != tag && !await<Form>(group, ready, describe)) return false;
    if constexpr (publishes) detail::platform::fence_acquire();  // edge "posted": receives from post()
    return true;
  }

  /// Leaves the sum in `mine` of lane 0.
  template <form Form, class Group, class Combine>
  INTERBLOCK_DEVICE bool sum_elders(const Group& group, const warp_group& team, const level& at, Combine& combine,
                                    reading& mine) const {
    const detail::u32 lane = team.thread_rank();
    if (team.any(lane < at.elders() && !take<Form>(group, at, lane, mine))) return false;
    INTERBLOCK_UNROLL
    for (detail::u32 step = 1; step < radix; step *= 2) {
      const room later = detail::shuffled(mine.node, [&](detail::u32 bits) { return __shfl_down_sync(~0U, bits, step); });
      if (lane % (2 * step) == 0 && lane + step < at.elders()) mine.node.set(combine(mine.node.value, later.value));
    }
    return true;
  }

  template <form Form, class Group, class Combine>
  INTERBLOCK_DEVICE bool sum_elders(const Group& group, const thread_group& /*team*/, const level& at, Combine& combine,
                                    reading& mine) const {
    INTERBLOCK_NO_UNROLL
    for (detail::u32 in_run = 0; in_run < at.elders(); ++in_run) {
      reading later = in_run == 0 ? mine : reading{};
      if (!take<Form>(group, at, in_run, later)) return false;
      mine.node.set(in_run == 0 ? later.node.value : combine(mine.node.value, later.node.value));
    }
    return true;
  }
};

}  // namespace interblock
