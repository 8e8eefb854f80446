// The combination of all earlier tiles, inside the user's own kernel: the heart of a scan in one pass.
//
// The look-back is decoupled: a tile posts its aggregate, as tagged words, before it waits for anything. The usual
// look-back then goes back only as far as some tile that happens to be finished. That makes the order of operations
// depend on timing, so floating-point results would differ from launch to launch.
//
// Here the tiles are the lowest level of a tree of radix 32. The last tile of every *run* of 32 also posts the sum of
// that run, as a node of the next level. The last tile of every 32 such runs posts their sum too, and so on. A tile
// combines the nearest tiles, and then at most 31 nodes from each upper level. Those are always the same nodes, in the
// same order. The group's first warp does this work, with a lane for each node, or its first thread if the group has
// fewer than 32 threads.
//
// A tag is the launch's epoch, so the nodes are empty again in the next launch, with no zeroing.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {
namespace detail {

/// For `missing_tile`, `wanted` and `seen` are tags. For `before_first_tile`, `wanted` is the scan's first tile.
enum class prefix_fault : u32 { missing_tile = first_code("prefix"), before_first_tile };

}  // namespace detail

/// An element for each tile of a scan over a trivially copyable `T`. Each launch finds the elements empty. For each
/// tile it takes 16 bytes of workspace for every 8 of `T`, and 16 more, rounded up to 128; then a 31st more, and 8.
///
/// The order of operations does not depend on timing, so floating-point results repeat bit for bit. Only the size of
/// the group matters: there is one order for 32 threads or more, and another for fewer.
template <class T, class Ordering = ordered>
class prefix : public detail::object {
  using storage = detail::storage<T>;
  using tagged = detail::tagged;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr u32 words = detail::words_of<T>;
  static constexpr u32 radix = detail::warp_threads;

  /// Each node has cache lines of its own, since writes to a line that is being polled take turns. Behind the words of
  /// its value a tile has one more word, for `is_only_scan`.
  static constexpr usize node_bytes = detail::round_up<usize>((words + 1) * sizeof(detail::u128), detail::cache_line);

  /// The sum of a run comes one hand-off later than the run's last tile, and only the more distant runs have time for
  /// that. So a tile reads this many runs tile by tile, its own included. The number decides the order of operations,
  /// so it is no fast path.
  static constexpr u32 near_runs = words == 1 ? 4 : 1;

 public:
  /// Posts `aggregate` for `tile`, and returns `init` combined with the aggregates of the tiles `first` to `tile - 1`,
  /// in that order: as a `T` to a whole block, which ends if the wait gives up, and as an `outcome<T>` to a smaller
  /// group. `aggregate` and `init` are those of the group's first thread. A tile is posted once in a launch, so a
  /// further scan takes further tiles, from a `first` of its own.
  ///
  /// `combine(earlier, later)` is associative and need not commute. Its arguments always stand for neighbouring ranges
  /// of tiles, and only some threads call it.
  ///
  /// Progress: the earlier tiles belong to lower ranks or tickets, or to other running threads of this block.
  /// Sees, unless `message_only`: what the groups of those tiles read and wrote before they called this.
  template <class Group, class Combine>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto exclusive(const Group& group, usize tile, const T& aggregate,
                                                        const T& init, Combine combine, usize first = 0) const {
    return detail::delivered<Group>(look_back<form::waiting>(group, first, tile, aggregate, init, combine));
  }

  /// As `exclusive`, but it does not wait, and is false if an earlier tile is missing. Later tiles may depend on the
  /// success of this call. So call either form again, with the same arguments, until it succeeds.
  template <class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> try_exclusive(const Group& group, usize tile, const T& aggregate, const T& init,
                                             Combine combine, usize first = 0) const {
    return look_back<form::trying>(group, first, tile, aggregate, init, combine);
  }

 private:
  friend class layout;
  using object::object;

  /// The nodes come first, level after level. Behind them each tile has a word with the epoch in which it was last
  /// posted, which exposes a second post.
  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"prefix", sizeof(T), nodes_bytes(count) + count * sizeof(u64), 0};
  }

  static INTERBLOCK_HOST_DEVICE constexpr usize nodes_bytes(usize count) {
    return (count + count / (radix - 1)) * node_bytes;
  }

  /// The nodes that a tile reads on one level of the tree: from `begin` to before `end`, counted from the scan's first
  /// node on that level. Only nodes of whole runs are stored, so the nodes of different scans do not meet.
  struct level {
    detail::u8* nodes;  // of the whole level
    usize size;         // how many of those there are
    usize first;        // the scan's first node
    usize begin;
    usize end;
    int height;  // 0 for the tiles

    [[nodiscard]] INTERBLOCK_DEVICE u32 count() const { return static_cast<u32>(end - begin); }

    [[nodiscard]] INTERBLOCK_DEVICE detail::u128* node(u32 i) const {
      return reinterpret_cast<detail::u128*>(nodes + (first + begin + i) * node_bytes);
    }

    /// The nodes one level up that stand for what lies before `begin`, back to the start of their own run.
    [[nodiscard]] INTERBLOCK_DEVICE level above() const {
      const usize parent = begin / radix;
      return {nodes + size * node_bytes, size / radix, first / radix, parent - parent % radix, parent, height + 1};
    }
  };

  /// `Span` neighbouring nodes, as a thread last polled them.
  template <u32 Span>
  struct reading {
    storage nodes[Span];
    bool whole = false;  // whether all were there
  };

  /// The look-back of one tile. It is made by the first warp of the group if `ByWarp`, and otherwise by the first
  /// thread.
  template <form Form, bool ByWarp, class Group, class Combine>
  struct tree_walk {
    const prefix& tree;
    const Group& group;
    usize first;
    usize tile;
    Combine& combine;
    u32 lane = ByWarp ? detail::access::view(group).thread % radix : 0;

    /// The whole protocol. `result` comes in as the initial value, and only lane 0 has the result afterwards.
    INTERBLOCK_DEVICE bool run(const T& aggregate, storage& result) const {
      const level own_run = tiles_of_runs(1);
      u64 posted_in = 0;  // the epoch in which the tile was posted before
      if (lane == 0) {
        post(own_run, aggregate);
        auto* latest = reinterpret_cast<u64*>(tree.template persistent<detail::u8>(group) + nodes_bytes(tree.size()));
        posted_in = detail::platform::exchange_relaxed(latest + tile, epoch(group));  // relaxed: it carries no data
      }
      const bool has_far_readers = tile + 1 + (near_runs - 1) * radix < tree.size();
      const bool ends_run = INTERBLOCK_UNLIKELY(own_run.count() == radix - 1 && has_far_readers);
      const bool ok = (!ends_run || post_sums(own_run, aggregate)) && (tile == first || add_earlier_tiles(result));
      return lane != 0 ? ok : is_only_scan(posted_in == epoch(group), aggregate, ok) && ok;
    }

    /// The tiles before this one in the last `runs` runs.
    [[nodiscard]] INTERBLOCK_DEVICE level tiles_of_runs(u32 runs) const {
      const usize mine = tile - first;
      const usize begin = mine < runs * radix ? 0 : (mine / radix + 1 - runs) * radix;
      return {tree.template persistent<detail::u8>(group), tree.size(), first, begin, mine, 0};
    }

    /// Writes the node that follows those of `at`. The fence publishes the accesses of the group, and those of all
    /// tiles that the node stands for.
    INTERBLOCK_DEVICE void post(const level& at, const T& value) const {
      detail::chaos_delay(epoch(group), at.end);
      if constexpr (publishes) detail::platform::fence_release();  // edge "posted": publishes to take()
      tagged::write(at.node(at.count()), value, epoch(group));
    }

    /// Posts the sum of each run that ends with this tile, level after level.
    INTERBLOCK_DEVICE bool post_sums(level at, const T& aggregate) const {
      storage sum;
      sum.set(aggregate);
      INTERBLOCK_NO_UNROLL
      for (; at.count() == radix - 1; at = at.above()) {
        reading<1> earlier;
        if (!add_up(at, earlier)) return false;
        if (lane != 0) continue;
        sum.set(combine(earlier.nodes[0].value, sum.value));
        post(at.above(), sum.value);
      }
      return true;
    }

    /// Goes up from the nearest tiles, and puts the sum of each level's nodes in front of what it has so far.
    INTERBLOCK_DEVICE bool add_earlier_tiles(storage& result) const {
      level here = tiles_of_runs(near_runs);
      reading<1> upper[2];  // this lane's nodes on the next two levels
      if (detail::fast_paths && ByWarp && words <= 2 && here.begin != 0) read_ahead(here.above(), upper);

      storage before;  // the sum of the levels so far
      bool any = here.count() != 0;
      if (any) {
        reading<near_runs> nearest;
        if (!add_up(here, nearest)) return false;
        before = nearest.nodes[0];
      }
      INTERBLOCK_NO_UNROLL
      while (here.begin != 0) {
        here = here.above();
        if (here.count() != 0) {
          if (!add_up(here, upper[0])) return false;
          if (lane == 0 && any) upper[0].nodes[0].set(combine(upper[0].nodes[0].value, before.value));
          before = upper[0].nodes[0];
          any = true;
        }
        upper[0] = upper[1];
        upper[1].whole = false;
      }
      if (lane == 0) result.set(combine(result.value, before.value));
      return true;
    }

    /// Fast path: each level would take a trip of its own, but upper nodes are mostly there already. So a warp polls
    /// the small nodes of two upper levels once, in the same trip as the nearest tiles.
    INTERBLOCK_DEVICE void read_ahead(level at, reading<1> (&upper)[2]) const {
      INTERBLOCK_UNROLL
      for (int i = 0; i < 2; ++i, at = at.above()) {
        if (lane < at.count()) poll(at, lane, upper[i]);
      }
    }

    /// Waits for all nodes of `at`, and leaves their sum in the first node of lane 0's `mine`.
    template <u32 Span>
    INTERBLOCK_DEVICE bool add_up(const level& at, reading<Span>& mine) const {
      if constexpr (ByWarp) {
        if (!take(at, lane * Span, mine, mine.whole || lane * Span >= at.count())) return false;
        detail::fold_lanes(mine.nodes[0], lane, detail::divide_up(at.count(), Span), combine);
      } else {
        INTERBLOCK_NO_UNROLL
        for (u32 start = 0; start < at.count(); start += Span) {
          reading<Span> later;
          if (!take(at, start, later, false)) return false;
          if (start != 0) later.nodes[0].set(combine(mine.nodes[0].value, later.nodes[0].value));
          mine.nodes[0] = later.nodes[0];
        }
      }
      return true;
    }

    /// Each lane waits for `Span` nodes from its `start` on, and leaves their sum in the first node of `into`. A lane
    /// that is `done` has nothing to wait for.
    template <u32 Span>
    INTERBLOCK_DEVICE bool take(const level& at, u32 start, reading<Span>& into, bool done) const {
      const auto ready = [&] { return poll(at, start, into); };
      const auto describe = [&] { return describe_missing(at, start, start + Span); };
      const auto wait_alone = [&] { return done || detail::wait_in_thread<Form>(group, ready, describe); };
      const auto is_done = [&] { return done = done || ready(); };
      bool ok = ByWarp ? detail::wait_in_warp<Form>(group, is_done, wait_alone) : wait_alone();
      if constexpr (publishes) detail::platform::fence_acquire();  // edge "posted": receives from post()
      if constexpr (ByWarp) {
        __syncwarp();  // through this barrier, a later release of lane 0 passes on what the other lanes have acquired
        ok = __all_sync(detail::all_lanes, static_cast<int>(ok)) != 0;
      }
      if (!ok) return false;
      INTERBLOCK_UNROLL
      for (u32 i = 1; i < Span; ++i) {
        if (start + i < at.count()) into.nodes[0].set(combine(into.nodes[0].value, into.nodes[i].value));
      }
      return true;
    }

    /// Polls `Span` nodes from `start` on, in one trip. A branch would wait for the loads before it, so in place of a
    /// node past the end, the thread reads the last node again.
    template <u32 Span>
    INTERBLOCK_DEVICE bool poll(const level& at, u32 start, reading<Span>& into) const {
      u32 missing = 0;
      INTERBLOCK_UNROLL
      for (u32 i = 0; i < Span; ++i) {
        const detail::u128* node = at.node(i == 0 || start + i < at.count() ? start + i : at.count() - 1);
        storage found;  // if the poll wrote into the array, nvcc would keep a needless copy of that in local memory
        missing |= u32{tagged::poll(node, epoch(group), found) != 0};
        into.nodes[i] = found;
      }
      return into.whole = missing == 0;
    }

    /// Finds the first missing node from `i` to before `end`, and names the tile that is to post it.
    [[nodiscard]] INTERBLOCK_DEVICE detail::fault_site describe_missing(const level& at, u32 i, u32 end) const {
      u64 seen = tagged::tag(tagged::load(at.node(i)));
      INTERBLOCK_NO_UNROLL
      while (seen == epoch(group) && i + 1 < end && i + 1 < at.count()) seen = tagged::tag(tagged::load(at.node(++i)));
      const usize last_tile = first + ((at.begin + i + 1) << (5 * at.height)) - 1;
      return tree.stall(detail::prefix_fault::missing_tile, last_tile, epoch(group), seen);
    }

    /// A tile may be posted again only after a try that failed, and with the same aggregate. Any other post that
    /// `is_again` belongs to a second scan, whose readers could take the values of the first scan, and is reported. To
    /// tell the two apart, a failed try leaves the first bytes of its aggregate in the word behind the tile's value.
    /// Relaxed: only the tile's own group uses that word.
    INTERBLOCK_DEVICE bool is_only_scan(bool is_again, const T& aggregate, bool succeeded) const {
      constexpr bool comparable =  // padding bytes may differ between equal values
          detail::standard::has_unique_object_representations_v<T> || detail::standard::is_floating_point_v<T>;
      if (succeeded) detail::show_progress(group);
      if (INTERBLOCK_LIKELY(!is_again && succeeded)) return true;
      auto* tried = tree.template persistent<detail::u128>(group) + tile * (node_bytes / sizeof(detail::u128)) + words;
      const u64 start = comparable ? detail::pieces_of<T>::read(&aggregate, 0) : 0;
      const detail::u128 before = tagged::load(tried);
      if (is_again && (tagged::tag(before) != epoch(group) || tagged::piece(before) != start))
        return detail::raise(group, tree.fault(fault_kind::written_twice, {}, tile)), false;
      tagged::store(tried, start, succeeded ? 0 : epoch(group));
      return true;
    }
  };

  /// Checks the arguments, lets the first warp or thread walk the tree, and gives all threads the result.
  template <form Form, class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> look_back(const Group& group, usize first, usize tile, const T& aggregate, const T& init,
                                         Combine& combine) const {
    detail::note_call(group, "prefix::exclusive", tile);
    return detail::agree<T, Form>(group, [&](storage& result) {
      const auto early = fault(fault_kind::out_of_range, detail::prefix_fault::before_first_tile, tile, first);
      if (!has(group, tile) || !detail::require(group, first <= tile, early)) return false;
      result.set(init);
      if (group.size() >= static_cast<int>(radix)) {
        return group.thread_rank() >= static_cast<int>(radix) ||
               tree_walk<Form, true, Group, Combine>{*this, group, first, tile, combine}.run(aggregate, result);
      }
      return group.thread_rank() != 0 ||
             tree_walk<Form, false, Group, Combine>{*this, group, first, tile, combine}.run(aggregate, result);
    });
  }
};

}  // namespace interblock
