// Values that are written once, in a launch or in a round, and read by any block that started later.
//
// A cell is a run of tagged words, whose tag is the launch's epoch. So a cell is empty again in the next launch, with
// no clearing. A tag has no room for both an epoch and a round. Cells for rounds therefore lie in the zeroed bytes, and
// their tag is 1 more than the round.
//
// A second put would silently replace the first. To find that, each cell has a word apart, into which a put swaps its
// tag. An atomic on the cell itself would save that word, but reaches a poller later than a store does.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {
namespace detail {

/// For the faults of rounds, `wanted` and `seen` are tags. A chain uses these codes too.
enum class cell_fault : u32 {
  empty = first_code("cells"),
  before_first_rank,
  empty_round,
  negative_round,
  round_filled_twice
};

}  // namespace detail

/// Says which block is to write a cell. It changes nothing but the report if the value never comes.
struct from_rank {
  int rank;  ///< of the writer's block
};

/// Names a value of `round_cells`. It is written as `{index, round}`.
struct cell_in_round {
  detail::usize index;  ///< of the cell
  detail::u64 round;    ///< from 0 to 2^64 - 2

  /// Takes integers of any type.
  template <class Index, class Round>
  INTERBLOCK_DEVICE cell_in_round(Index i, Round r)
      : index(static_cast<detail::usize>(i)), round(static_cast<detail::u64>(r)) {}
};

/// The calls of `cells` and `round_cells`, which differ in the `Key` that names a value.
template <class T, class Ordering, class Key>
class basic_cells : public detail::object {
  static_assert(detail::standard::is_trivially_copyable_v<T>, "a cell holds a trivially copyable value");
  static_assert(sizeof(T) <= 1 << 20, "a cell holds at most 1 MB");

  using tagged = detail::tagged;
  static constexpr bool in_rounds = detail::standard::is_same_v<Key, cell_in_round>;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr u32 words = detail::words_of<T>;

 public:
  /// Fills the cell with the `value` of the group's first thread. Waits for no other group.
  /// Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void put(const Group& group, Key key, const T& value) const {
    const cell at = find(group, key, "cells::put");
    if constexpr (publishes) group.sync();
    if (group.thread_rank() == 0) fill(group, at, [&] { tagged::write(at.words, value, at.tag); });
  }

  /// As `put`, for a value in shared or global memory, which all threads of the group copy together.
  template <class Group>
  INTERBLOCK_DEVICE void put_from(const Group& group, Key key, const T* source) const {
    const cell at = find(group, key, "cells::put_from");
    detail::require_common(group, source);
    detail::require_whole(group);
    if (static_cast<u32>(group.thread_rank()) < words)
      fill(group, at, [&] { tagged::write_together(group, at.words, source, at.tag); });
    group.sync();  // the source may now change
  }

  /// Waits for the cell and returns its value to every thread of `group`: as a `T` to a whole block, which ends if the
  /// wait gives up, and as an `outcome<T>` to a smaller group.
  /// Progress: the writer has a lower rank or ticket, or is another running thread of this block.
  /// Sees, unless `message_only`: what the writer's group wrote before `put`.
  template <class Group>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto get(const Group& group, Key key, from_rank writer = {-1}) const {
    return detail::delivered<Group>(fetch<form::waiting>(group, find(group, key, "cells::get"), writer));
  }

  /// As `get`, but it looks once, and is false if the cell is empty.
  template <class Group>
  INTERBLOCK_DEVICE outcome<T> try_get(const Group& group, Key key) const {
    return fetch<form::trying>(group, find(group, key, "cells::try_get"), {-1});
  }

  /// As `get`, into shared or global memory, where all threads of the group can then read the value.
  template <class Group>
  INTERBLOCK_DEVICE auto get_into(const Group& group, Key key, T* target, from_rank writer = {-1}) const {
    return detail::delivered<Group>(
        outcome<void>{collect<form::waiting>(group, find(group, key, "cells::get_into"), target, writer)});
  }

  /// As `get_into`, but it looks once. If it returns false, parts of `*target` may have been overwritten.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_get_into(const Group& group, Key key, T* target) const {
    return collect<form::trying>(group, find(group, key, "cells::try_get_into"), target, {-1});
  }

  /// Each lane of a `warp` waits for cells of its own, and gets their `values`, which have at most 8 bytes. Where bit k
  /// of `wanted` is 0, the lane ignores `keys[k]`, and the value is zero bytes. All these cells take one trip together,
  /// where a `get` for each would take a trip each. Returns false to all lanes if a wait gave up.
  /// Progress: as for `get`, but no writer is a lane of this warp that puts only after the call. Sees as `get` does.
  template <class Index, detail::usize Count>
  [[nodiscard]] INTERBLOCK_DEVICE bool get_each(const warp_group& warp, const Index (&keys)[Count], T (&values)[Count],
                                                u32 wanted = ~0U) const {
    static_assert(words == 1 && Count <= 32, "get_each takes up to 32 values of up to 8 bytes");
    detail::note_call(warp, "cells::get_each");
    detail::show_progress(warp);
    cell at[Count];
    detail::u128 found[Count];
    bool ok = true;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Count; ++k) {
      at[k] = find(thread_group{detail::access::view(warp)}, keys[k], "");
      const bool waits = (wanted >> k & 1) != 0 && (ok = ok && exists(warp, at[k]));
      found[k] = {0, waits ? ~at[k].tag : at[k].tag};
    }
    ok = take_each(warp, at, found) && ok;
    INTERBLOCK_UNROLL
    for (u32 k = 0; k < Count; ++k) detail::pieces_of<T>::write(values + k, 0, tagged::piece(found[k]));
    return detail::conclude(warp, ok);
  }

 protected:
  friend class layout;
  using object::object;

  /// The words of all cells come first, and then the words that find a second put.
  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    const detail::usize bytes = latest_at(count) + count * sizeof(u64);
    return {in_rounds ? "round_cells" : "cells", sizeof(T), in_rounds ? 0 : bytes, in_rounds ? bytes : 0};
  }

 private:
  struct cell {
    detail::usize index;
    detail::u128* words;
    u64 tag;
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::usize latest_at(detail::usize count) {
    return detail::round_up(count * words * sizeof(detail::u128), detail::cache_line);
  }

  template <class Word, class Group>
  [[nodiscard]] INTERBLOCK_DEVICE Word* memory(const Group& group) const {
    return in_rounds ? zeroed<Word>(group) : persistent<Word>(group);
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE cell find(const Group& group, Key key, const char* call) const {
    if constexpr (in_rounds) {
      detail::note_call(group, call, key.index);
      return {key.index, memory<detail::u128>(group) + key.index * words, key.round + 1};
    } else {
      detail::note_call(group, call, key);
      return {key, memory<detail::u128>(group) + key * words, epoch(group)};
    }
  }

  /// Round -1 would have the tag of an empty cell.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool exists(const Group& group, const cell& at) const {
    return has(group, at.index) &&
           detail::require(group, !in_rounds || at.tag != 0,
                           fault(fault_kind::out_of_range, detail::cell_fault::negative_round, at.index));
  }

  /// A thread calls `write()` for its words of a cell, and the group's first thread also looks for a second put.
  ///
  /// That swap is relaxed, since its word carries no data. It comes last, so that it does not delay the value. But an
  /// ordered put of a round may itself hand the cell to the next writer, and must then publish the swap too.
  template <class Group, class Write>
  INTERBLOCK_DEVICE void fill(const Group& group, const cell& at, Write write) const {
    if (!exists(group, at)) return;
    detail::chaos_delay(at.tag, at.index);
    u64* latest = reinterpret_cast<u64*>(memory<detail::u8>(group) + latest_at(size())) + at.index;
    constexpr bool swaps_first = in_rounds && publishes;
    u64 before = swaps_first && group.thread_rank() == 0 ? detail::platform::exchange_relaxed(latest, at.tag) : 0;
    if constexpr (publishes) detail::platform::fence_release();  // edge "put": publishes to take()
    write();
    if (group.thread_rank() != 0) return;
    if constexpr (!swaps_first) before = detail::platform::exchange_relaxed(latest, at.tag);
    detail::show_progress(group);
    if (INTERBLOCK_LIKELY(in_rounds ? before < at.tag : before != at.tag)) return;
    detail::raise(group, in_rounds ? fault(fault_kind::written_twice, detail::cell_fault::round_filled_twice, at.index,
                                           at.tag, before)
                                   : fault(fault_kind::written_twice, {}, at.index));
  }

  /// A thread waits for the words of a `Part` of the cell, from word `first` on. `keep` gets what each poll read.
  template <form Form, class Part, class Group, class Keep>
  INTERBLOCK_DEVICE bool take(const Group& group, const cell& at, u32 first, from_rank writer, Keep keep) const {
    detail::chaos_delay(at.tag, ~at.index);
    const auto ready = [&] {
      detail::storage<Part> part;
      const u64 difference = tagged::poll(at.words + first, at.tag, part);
      keep(part);
      return difference == 0;
    };
    if (!detail::wait_in_thread<Form>(group, ready, [&] { return stall_at(at, first, writer); })) return false;
    if constexpr (publishes) detail::platform::fence_acquire();  // edge "put": receives from fill()
    return true;
  }

  /// A lane polls those of its cells whose words in `found` do not have the tag yet.
  template <detail::usize Count>
  INTERBLOCK_DEVICE bool take_each(const warp_group& warp, const cell (&at)[Count],
                                   detail::u128 (&found)[Count]) const {
    detail::chaos_delay(at[0].tag, ~at[0].index);
    const auto is_late = [&](u32 k) { return tagged::tag(found[k]) != at[k].tag; };
    const auto ready = [&] {
      bool any_late = false;
      INTERBLOCK_UNROLL
      for (u32 k = 0; k < Count; ++k) tagged::load_if(is_late(k), at[k].words, found[k]);
      INTERBLOCK_UNROLL
      for (u32 k = 0; k < Count; ++k) any_late |= is_late(k);
      return !any_late;
    };
    const auto describe = [&] {
      cell late = at[0];
      INTERBLOCK_UNROLL
      for (u32 k = 1; k < Count; ++k) late = is_late(k) ? at[k] : late;
      return stall_at(late, 0, {-1});
    };
    if (!detail::wait_in_warp<form::waiting>(warp, ready,
                                             [&] { return detail::wait_in_thread(warp, ready, describe); }))
      return false;
    if constexpr (publishes) detail::platform::fence_acquire();  // edge "put": receives from fill()
    return true;
  }

  /// Describes a wait for word `first` of a cell.
  [[nodiscard]] INTERBLOCK_DEVICE detail::fault_site stall_at(const cell& at, u32 first, from_rank writer) const {
    const u64 seen = tagged::tag(tagged::load(at.words + first));
    return stall(in_rounds ? detail::cell_fault::empty_round : detail::cell_fault::empty, at.index, at.tag, seen,
                 writer.rank);
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE bool collect(const Group& group, const cell& at, T* target, from_rank writer) const {
    detail::require_common(group, target);
    const auto take_word = [&](u32 w) {
      u64 piece = 0;
      const bool ok = take<Form, u64>(group, at, w, writer, [&](detail::storage<u64> read) { piece = read.value; });
      detail::pieces_of<T>::write(target, w, piece);
      return ok;
    };
    return detail::conclude<Form>(group, gather(group, at, take_word));
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE outcome<T> fetch(const Group& group, const cell& at, from_rank writer) const {
    if constexpr (detail::within_warp<Group>) {
      // Each lane polls all words, since the lanes' loads of one address travel as one.
      detail::storage<T> mine;
      const bool ok = exists(group, at) && take<Form, T>(group, at, 0, writer, [&](const auto& read) { mine = read; });
      return {mine.value, detail::conclude<Form>(group, ok)};
    } else {
      u64* pieces = detail::shared_buffer<Group, words>();
      const auto take_word = [&](u32 w) {
        return take<Form, u64>(group, at, w, writer, [&](detail::storage<u64> read) {
          detail::platform::store_here(pieces + w, read.value);
        });
      };
      return detail::conclude_with<T, Form>(group, gather(group, at, take_word), pieces);
    }
  }

  template <class Group, class TakeWord>
  INTERBLOCK_DEVICE bool gather(const Group& group, const cell& at, TakeWord take_word) const {
    group.sync();  // the earlier readers of the words' destination are finished
    return exists(group, at) && detail::gather_words<words>(group, true, take_word);
  }
};

/// An array of cells of a trivially copyable `T` of up to 1 MB, each filled at most once in a launch. Each launch finds
/// them empty. A cell takes 16 bytes of workspace for every 8 of `T`, and 8 more.
template <class T, class Ordering = ordered>
using cells = basic_cells<T, Ordering, detail::usize>;

/// Cells that are filled again in each round, and named as `{index, round}`. Rounds rise, from 0 to at most 2^64 - 2. A
/// value is gone once the next is put, so its writer must know by other means that the readers have it. A new writer
/// takes a cell over through an ordered hand-off. Takes twice the workspace of `cells`.
template <class T, class Ordering = ordered>
using round_cells = basic_cells<T, Ordering, cell_in_round>;

}  // namespace interblock
