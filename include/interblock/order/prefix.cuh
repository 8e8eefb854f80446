// The combination of all earlier tiles, inside the user's own kernel: the heart of a scan in one pass.
#pragma once

#include <interblock/core/object.cuh>

namespace interblock {

/// An element for each tile of a scan over a trivially copyable `T`. Each launch finds them empty. Takes 16 bytes of
/// workspace for every 8 of `T` in each tile, and a 31st more.
///
/// The look-back is decoupled: a tile posts its aggregate before it waits for anything. But it does not end at
/// whichever tile happens to be finished, which would make the order of operations depend on timing. The last of every
/// 32 tiles also posts their sum, the last of every 32 such runs their sum, and so on. A tile combines at most 31 nodes
/// from each level of that tree, always the same ones, so floating-point results repeat bit for bit. Only the group's
/// size matters: with 32 threads or more it adds a level's nodes in pairs, and with fewer from left to right.
template <class T, class Ordering = ordered>
class prefix : public detail::object {
  using form = detail::form;
  using room = detail::room<T>;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr detail::u32 words = detail::words_of<T>;
  static constexpr detail::u32 radix = detail::warp_threads;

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
  [[nodiscard]] INTERBLOCK_DEVICE auto exclusive(const Group& group, detail::usize tile, const T& aggregate,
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
    return needs("prefix", sizeof(T), (count + count / (radix - 1)) * words * sizeof(detail::u128), 0);
  }

  /// A tile's view of one level of the tree. Only whole nodes are stored, so those of different scans do not meet.
  struct level {
    detail::u128* nodes;
    detail::usize size;
    detail::usize first;  // the scan's first node
    detail::usize mine;   // the node that the tile belongs to, counted from there

    /// How many nodes before the tile's own belong to the same run of 32.
    [[nodiscard]] INTERBLOCK_DEVICE detail::u32 elders() const { return mine % radix; }
    [[nodiscard]] INTERBLOCK_DEVICE detail::u128* node(detail::u32 in_run) const {
      return nodes + (first + mine - elders() + in_run) * words;
    }
    [[nodiscard]] INTERBLOCK_DEVICE level above() const {
      return {nodes + size * words, size / radix, first / radix, mine / radix};
    }
  };

  /// A node as a thread last read it.
  struct reading {
    room node;
    bool whole = false;
  };

  /// The `Team`, a whole warp or one thread of the group, goes up the levels.
  template <form Form, class Group, class Team, class Combine>
  class climber {
    static constexpr bool is_warp = ::cuda::std::is_same_v<Team, warp_group>;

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
    INTERBLOCK_DEVICE bool climb(const T& aggregate, room& result) const {
      level here{tree_.template kept<detail::u128>(group_), tree_.size(), first_, tile_ - first_};
      if (detail::platform::checks_use && !agreed(lane_ != 0 || is_new(here, aggregate))) return false;
      if (lane_ == 0) post(here, aggregate);

      // Upper nodes are mostly there already, so small ones are read in the same trip as the lowest.
      constexpr int depth = is_warp && words <= 2 ? 3 : 1;
      reading ahead[depth];
      level next = here;
      INTERBLOCK_UNROLL
      for (int i = 0; is_warp && i < depth; ++i, next = next.above()) {
        if (lane_ < next.elders()) look(next.node(lane_), ahead[i]);
      }

      room before;  // the tiles of the levels so far
      bool any = false;
      bool closes = true;
      INTERBLOCK_NO_UNROLL
      for (int height = 0; here.mine != 0; here = here.above(), ++height) {
        if (here.elders() != 0) {
          if (!sum_elders(here, height, ahead[0])) return false;
          if (lane_ == 0 && any) ahead[0].node.set(combine_(ahead[0].node.value, before.value));
          before = ahead[0].node;
          any = true;
        }
        closes = closes && here.elders() == radix - 1;
        if (closes && lane_ == 0) post(here.above(), combine_(before.value, aggregate));
        INTERBLOCK_UNROLL
        for (int i = 1; i < depth; ++i) ahead[i - 1] = ahead[i];
        ahead[depth - 1].whole = false;
      }
      if (lane_ != 0) return true;
      if (any) result.set(combine_(result.value, before.value));
      tree_.show_progress(group_);  // not at `post`: a tile that only tries again and again must not keep the alarm off
      return true;
    }

   private:
    /// Also a barrier, through which lane 0's release passes on what the other lanes acquired.
    INTERBLOCK_DEVICE bool agreed(bool ok) const {
      if constexpr (is_warp) {
        __syncwarp();
        return __all_sync(~0U, static_cast<int>(ok)) != 0;
      } else {
        return ok;
      }
    }

    INTERBLOCK_DEVICE bool look(const detail::u128* node, reading& into) const {
      return into.whole = detail::receive(node, epoch(group_), into.node) == epoch(group_);
    }

    /// Catches a second scan on the same tiles, where bytes can tell: the same aggregate may be posted again.
    INTERBLOCK_DEVICE bool is_new(const level& at, const T& aggregate) const {
      constexpr bool comparable =
          ::cuda::std::has_unique_object_representations_v<T> || ::cuda::std::is_floating_point_v<T>;
      if constexpr (detail::platform::checks_use && comparable) {
        reading there;
        bool same = true;
        for (detail::u32 w = look(at.node(at.elders()), there) ? 0 : words; w < words; ++w) {
          same = same && detail::pieces_of<T>::read(&there.node, w) == detail::pieces_of<T>::read(&aggregate, w);
        }
        if (!same) detail::raise(group_, tree_.fault(fault_kind::written_twice, tile_, 0, 0));
        return same;
      } else {
        return true;
      }
    }

    INTERBLOCK_DEVICE void post(const level& at, const T& node) const {
      detail::chaos_delay(epoch(group_), at.mine);
      // Edge "posted": publishes to take() the group's accesses, and those of the tiles that the node stands for.
      if constexpr (publishes) detail::platform::fence_release();
      detail::send(at.node(at.elders()), node, epoch(group_));
    }

    template <class Company>
    INTERBLOCK_DEVICE bool take(const level& at, int height, detail::u32 in_run, reading& into, Company company) const {
      const detail::u128* node = at.node(in_run);
      const auto describe = [&] {
        const detail::usize last_tile = first_ + ((at.mine - at.elders() + in_run + 1) << (5 * height)) - 1;
        return tree_.stall(detail::awaiting::tile, last_tile, epoch(group_),
                           tag_of(detail::platform::load_relaxed(node)));
      };
      const bool ok = tree_.template await<Form>(group_, [&] { return look(node, into); }, describe, company);
      if constexpr (publishes) detail::platform::fence_acquire();  // edge "posted": receives from post()
      return agreed(ok);
    }

    /// Leaves the sum in `mine` of lane 0.
    INTERBLOCK_DEVICE bool sum_elders(const level& at, int height, reading& mine) const {
      if constexpr (is_warp) {
        if (!take(at, height, lane_, mine, together{mine.whole || lane_ >= at.elders()})) return false;
        detail::fold_lanes(mine.node, lane_, at.elders(), combine_);
      } else {
        INTERBLOCK_NO_UNROLL
        for (detail::u32 in_run = 0; in_run < at.elders(); ++in_run) {
          reading later;
          if (!take(at, height, in_run, later, alone{})) return false;
          if (in_run != 0) later.node.set(combine_(mine.node.value, later.node.value));
          mine.node = later.node;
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
    return detail::agree<T, Form>(group, [&](room& result) {
      const detail::fault_site early = fault(fault_kind::out_of_range, tile, first, 0);
      if (!has(group, tile) || !require(group, first <= tile, early, detail::awaiting::tile)) return false;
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
