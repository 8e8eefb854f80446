// The combination of all earlier tiles, inside the user's own kernel: the heart of a scan in one pass.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {
namespace detail {

enum class prefix_fault : u32 { missing_tile = first_code("prefix"), before_first_tile };

}  // namespace detail

/// An element for each tile of a scan over a trivially copyable `T`. Each launch finds them empty. For each tile it
/// takes 16 bytes of workspace for every 8 of `T`, and 16 more, rounded up to 128; then a 31st more, and 8.
///
/// The look-back is decoupled: a tile posts its aggregate before it waits for anything. But it does not end at
/// whichever tile happens to be finished, which would make the order of operations depend on timing. The last of every
/// 32 tiles also posts their sum, the last of every 32 such runs their sum, and so on. A tile combines the nearest
/// tiles and at most 31 nodes from each upper level of that tree, always the same ones, so floating-point results
/// repeat bit for bit. Only the group's size matters: there is one order for 32 threads or more, and one for fewer.
template <class T, class Ordering = ordered>
class prefix : public detail::object {
  using form = detail::form;
  using tagged = detail::tagged;
  using storage = detail::storage<T>;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr detail::u32 words = detail::words_of<T>;
  static constexpr detail::u32 radix = detail::warp_threads;
  /// Each node has lines of its own, since writes to a line that is being polled take turns. Behind its words
  /// a tile has one more, for `is_only_scan`.
  static constexpr detail::usize node_bytes =
      detail::round_up<detail::usize>((words + 1) * sizeof(detail::u128), detail::cache_line);
  /// A tile reads this many runs tile by tile, its own included. The sum of a run comes a hand-off later than its last
  /// tile, which only the more distant runs have time for.
  static constexpr detail::u32 near_runs = words == 1 ? 4 : 1;

 public:
  /// Posts `aggregate` for `tile`, and returns `init` combined with the aggregates of the tiles `first` to `tile - 1`,
  /// in that order: as a `T` to a whole block, which ends if the wait gives up, and as an `outcome<T>` to a smaller
  /// group. `aggregate` and `init` are those of the group's first thread. A tile is posted once in a launch, so further
  /// scans take further tiles, from a `first` of their own.
  ///
  /// `combine(earlier, later)` is associative and need not commute. It sees only neighbouring runs of tiles, and is
  /// called by some threads only.
  /// Progress: the earlier tiles belong to lower ranks or tickets, or to other running threads of this block.
  /// Sees, unless `message_only`: what the groups of those tiles read and wrote before they called this.
  template <class Group, class Combine>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto exclusive(const Group& group, detail::usize tile, const T& aggregate,
                                                        const T& init, Combine combine, detail::usize first = 0) const {
    return detail::delivered<Group>(look_back<form::waiting>(group, first, tile, aggregate, init, combine));
  }

  /// False if an earlier tile is missing. Later tiles may depend on this one's success, so call either form again, with
  /// the same arguments, until it succeeds.
  template <class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> try_exclusive(const Group& group, detail::usize tile, const T& aggregate, const T& init,
                                             Combine combine, detail::usize first = 0) const {
    return look_back<form::trying>(group, first, tile, aggregate, init, combine);
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return {"prefix", sizeof(T), nodes_bytes(count) + count * sizeof(detail::u64), 0};
  }

  /// Behind the nodes each tile has a word with the epoch of its latest post, which finds a second one.
  static INTERBLOCK_HOST_DEVICE constexpr detail::usize nodes_bytes(detail::usize count) {
    return (count + count / (radix - 1)) * node_bytes;
  }

  /// The nodes of one level of the tree, from `begin` to before `end`, counted from the scan's first. Only whole nodes
  /// are stored, so those of different scans do not meet.
  struct level {
    detail::u8* nodes;
    detail::usize size;
    detail::usize first;  // the scan's first node
    detail::usize begin;
    detail::usize end;
    int height;

    [[nodiscard]] INTERBLOCK_DEVICE detail::u32 count() const { return static_cast<detail::u32>(end - begin); }
    [[nodiscard]] INTERBLOCK_DEVICE detail::u128* node(detail::u32 i) const {
      return reinterpret_cast<detail::u128*>(nodes + (first + begin + i) * node_bytes);
    }
    /// The nodes one level up that lead up to `begin`, from the start of their run.
    [[nodiscard]] INTERBLOCK_DEVICE level above() const {
      const detail::usize parent = begin / radix;
      return {nodes + size * node_bytes, size / radix, first / radix, parent - parent % radix, parent, height + 1};
    }
  };

  /// Neighbouring nodes as a thread last read them.
  template <detail::u32 Span>
  struct reading {
    storage nodes[Span];
    bool whole = false;
  };

  /// The `Team`, a whole warp or one thread of the group, goes up the levels.
  template <form Form, class Group, class Team, class Combine>
  class climber {
    static constexpr bool is_warp = detail::standard::is_same_v<Team, warp_group>;

   public:
    INTERBLOCK_DEVICE climber(const prefix& tree, const Group& group, detail::usize first, detail::usize tile,
                              Combine& combine)
        : tree_(tree),
          group_(group),
          first_(first),
          tile_(tile),
          combine_(combine),
          lane_(Team{detail::access::view(group)}.thread_rank()) {}

    /// `result` comes in as the initial value. Only lane 0 has the result.
    INTERBLOCK_DEVICE bool climb(const T& aggregate, storage& result) const {
      const level own_run = tiles_of_runs(1);
      detail::u64 posted_in = 0;  // the launch that posted the tile before
      if (lane_ == 0) {
        start_posting(own_run);
        tagged::write(own_run.node(own_run.count()), aggregate, epoch(group_));
        auto* latest = tree_.template persistent<detail::u64>(group_) + nodes_bytes(tree_.size()) / sizeof(detail::u64);
        posted_in = detail::platform::exchange_relaxed(latest + tile_, epoch(group_));  // relaxed: it carries no data
      }
      const bool has_far_readers = tile_ + 1 + (near_runs - 1) * radix < tree_.size();
      const bool closes = INTERBLOCK_UNLIKELY(own_run.count() == radix - 1 && has_far_readers);
      const bool ok = (!closes || close(own_run, aggregate)) && (tile_ == first_ || add_earlier_tiles(result));
      return lane_ != 0 ? ok : is_only_scan(posted_in == epoch(group_), aggregate, ok) && ok;
    }

   private:
    /// The tiles before this one in the last `runs` runs.
    [[nodiscard]] INTERBLOCK_DEVICE level tiles_of_runs(detail::u32 runs) const {
      const detail::usize mine = tile_ - first_;
      const detail::usize begin = mine < runs * radix ? 0 : (mine / radix + 1 - runs) * radix;
      return {tree_.template persistent<detail::u8>(group_), tree_.size(), first_, begin, mine, 0};
    }

    /// Posts the sum of each run that ends with this tile.
    INTERBLOCK_DEVICE bool close(level run, const T& aggregate) const {
      storage sum;
      sum.set(aggregate);
      INTERBLOCK_NO_UNROLL
      for (; run.count() == radix - 1; run = run.above()) {
        reading<1> elders;
        if (!add_up(run, elders)) return false;
        if (lane_ != 0) continue;
        sum.set(combine_(elders.nodes[0].value, sum.value));
        start_posting(run.above());
        tagged::write(run.above().node(run.above().count()), sum.value, epoch(group_));
      }
      return true;
    }

    INTERBLOCK_DEVICE bool add_earlier_tiles(storage& result) const {
      level here = tiles_of_runs(near_runs);

      // Upper nodes are mostly there already, so small ones are read in the same trip as the tiles.
      reading<1> ahead[2];
      if (is_warp && words <= 2 && here.begin != 0) {
        level next = here.above();
        INTERBLOCK_UNROLL
        for (int i = 0; i < 2; ++i, next = next.above()) {
          if (lane_ < next.count()) look(next, lane_, ahead[i]);
        }
      }

      storage before;  // the tiles of the levels so far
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
          if (!add_up(here, ahead[0])) return false;
          if (lane_ == 0 && any) ahead[0].nodes[0].set(combine_(ahead[0].nodes[0].value, before.value));
          before = ahead[0].nodes[0];
          any = true;
        }
        ahead[0] = ahead[1];
        ahead[1].whole = false;
      }
      if (lane_ == 0) result.set(combine_(result.value, before.value));
      return true;
    }

    /// Also a barrier, through which lane 0's release passes on what the other lanes acquired.
    INTERBLOCK_DEVICE bool agreed(bool ok) const {
      if constexpr (is_warp) {
        __syncwarp();
        return __all_sync(~0U, static_cast<int>(ok)) != 0;
      } else {
        return ok;
      }
    }

    /// One trip for the nodes from `start` on. Past the end it reads the last again: a branch would wait for the loads.
    template <detail::u32 Span>
    INTERBLOCK_DEVICE bool look(const level& at, detail::u32 start, reading<Span>& into) const {
      detail::u32 missing = 0;
      INTERBLOCK_UNROLL
      for (detail::u32 i = 0; i < Span; ++i) {
        const detail::u128* node = at.node(i == 0 || start + i < at.count() ? start + i : at.count() - 1);
        missing |= detail::u32{tagged::poll(node, epoch(group_), into.nodes[i]) != epoch(group_)};
      }
      return into.whole = missing == 0;
    }

    /// A tile may be posted again only after a try that failed, and with the same aggregate. Anything else is a second
    /// scan, whose readers could take the first one's values. So a failed try leaves the start of its aggregate in the
    /// word behind the tile's own. Relaxed: only the tile's own group uses that word.
    INTERBLOCK_DEVICE bool is_only_scan(bool is_again, const T& aggregate, bool succeeded) const {
      constexpr bool comparable =
          detail::standard::has_unique_object_representations_v<T> || detail::standard::is_floating_point_v<T>;
      if (succeeded) detail::show_progress(group_);
      if (INTERBLOCK_LIKELY(!is_again && succeeded)) return true;
      auto* tried =
          reinterpret_cast<detail::u128*>(tree_.template persistent<detail::u8>(group_) + tile_ * node_bytes) + words;
      const detail::u64 start = comparable ? detail::pieces_of<T>::read(&aggregate, 0) : 0;
      if (const detail::u128 before = tagged::load(tried);
          is_again && (tagged::tag(before) != epoch(group_) || tagged::piece(before) != start)) {
        return detail::raise(group_, tree_.fault(fault_kind::written_twice, {}, tile_)), false;
      }
      tagged::store(tried, start, succeeded ? 0 : epoch(group_));
      return true;
    }

    /// Comes before the words of the node at the end of `at`.
    INTERBLOCK_DEVICE void start_posting(const level& at) const {
      detail::chaos_delay(epoch(group_), at.end);
      // Edge "posted": publishes to take() the group's accesses, and those of the tiles that the node stands for.
      if constexpr (publishes) detail::platform::fence_release();
    }

    /// Waits for the nodes from `start` on, and leaves their sum in the first of `into`.
    /// A lane that is `done` has nothing to wait for.
    template <detail::u32 Span>
    INTERBLOCK_DEVICE bool take(const level& at, detail::u32 start, reading<Span>& into, bool done) const {
      const auto describe = [&] {
        detail::u32 i = start;
        detail::u64 seen = tagged::tag(tagged::load(at.node(i)));
        INTERBLOCK_NO_UNROLL
        while (seen == epoch(group_) && i + 1 < start + Span && i + 1 < at.count()) {
          seen = tagged::tag(tagged::load(at.node(++i)));
        }
        const detail::usize last_tile = first_ + ((at.begin + i + 1) << (5 * at.height)) - 1;
        return tree_.stall(detail::prefix_fault::missing_tile, last_tile, epoch(group_), seen);
      };
      const auto ready = [&] { return look(at, start, into); };
      const auto wait_alone = [&] { return done || detail::wait_in_thread<Form>(group_, ready, describe); };
      const bool ok = is_warp ? detail::wait_in_warp<Form>(
                                    group_, [&] { return done = done || ready(); }, wait_alone)
                              : wait_alone();
      if constexpr (publishes) detail::platform::fence_acquire();  // edge "posted": receives from start_posting()
      if (!agreed(ok)) return false;
      INTERBLOCK_UNROLL
      for (detail::u32 i = 1; i < Span; ++i) {
        if (start + i < at.count()) into.nodes[0].set(combine_(into.nodes[0].value, into.nodes[i].value));
      }
      return true;
    }

    /// Leaves the sum of all nodes in the first of `mine` of lane 0.
    template <detail::u32 Span>
    INTERBLOCK_DEVICE bool add_up(const level& at, reading<Span>& mine) const {
      if constexpr (is_warp) {
        if (!take(at, lane_ * Span, mine, mine.whole || lane_ * Span >= at.count())) return false;
        detail::fold_lanes(mine.nodes[0], lane_, detail::divide_up(at.count(), Span), combine_);
      } else {
        INTERBLOCK_NO_UNROLL
        for (detail::u32 start = 0; start < at.count(); start += Span) {
          reading<Span> later;
          if (!take(at, start, later, false)) return false;
          if (start != 0) later.nodes[0].set(combine_(mine.nodes[0].value, later.nodes[0].value));
          mine.nodes[0] = later.nodes[0];
        }
      }
      return true;
    }

    const prefix& tree_;
    const Group& group_;
    detail::usize first_;
    detail::usize tile_;
    Combine& combine_;
    detail::u32 lane_;
  };

  template <form Form, class Group, class Combine>
  INTERBLOCK_DEVICE outcome<T> look_back(const Group& group, detail::usize first, detail::usize tile,
                                         const T& aggregate, const T& init, Combine& combine) const {
    detail::note_call(group, "prefix::exclusive", tile);
    return detail::agree<T, Form>(group, [&](storage& result) {
      const detail::fault_site early =
          fault(fault_kind::out_of_range, detail::prefix_fault::before_first_tile, tile, first);
      if (!has(group, tile) || !detail::require(group, first <= tile, early)) return false;
      result.set(init);
      if (group.size() >= static_cast<int>(radix)) {
        return group.thread_rank() >= static_cast<int>(radix) ||
               climber<Form, Group, warp_group, Combine>{*this, group, first, tile, combine}.climb(aggregate, result);
      }
      return group.thread_rank() != 0 ||
             climber<Form, Group, thread_group, Combine>{*this, group, first, tile, combine}.climb(aggregate, result);
    });
  }
};

}  // namespace interblock
