// Values that are written once, in a launch or in a round, and read by any block that started later.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {

/// Says which block is to write a cell. It changes nothing but the report if the value never comes.
struct from_rank {
  int rank;
};

namespace detail {

/// Names a value of `round_cells`: written as `{index, round}`.
struct cell_in_round {
  usize index;
  u64 round;

  template <class Index, class Round>
  INTERBLOCK_DEVICE cell_in_round(Index i, Round r) : index(static_cast<usize>(i)), round(static_cast<u64>(r)) {}
};

/// A cell is a run of tagged words. The tag is the launch's epoch. For rounds there is no room for both, so those cells
/// lie in the bank that is cleared for each launch, and the tag is 1 more than the round.
template <class T, class Ordering, class Key>
class cell_array : public object {
  static_assert(standard::is_trivially_copyable_v<T>, "a cell holds a trivially copyable value");
  static_assert(sizeof(T) <= usize{1} << 20, "a cell holds at most 1 MB");

  static constexpr bool in_rounds = standard::is_same_v<Key, cell_in_round>;
  static constexpr bool publishes = is_ordered<Ordering>::value;
  static constexpr u32 words = words_of<T>;

 public:
  /// Fills the cell with the `value` of the group's first thread. Waits for no other group.
  /// Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void put(const Group& group, Key key, const T& value) const {
    const cell at = find(group, key, "cells::put");
    if constexpr (publishes) group.sync();
    if (group.thread_rank() != 0 || !start_put(group, at)) return;
    finish_put(group, at, send_over(at.words, value, at.tag));
  }

  /// As `put`, for a value in shared or global memory, which all threads of the group copy together.
  template <class Group>
  INTERBLOCK_DEVICE void put_from(const Group& group, Key key, const T* source) const {
    const cell at = find(group, key, "cells::put_from");
    require_whole(group);
    if (const u32 first = group.thread_rank(); first < words && start_put(group, at)) {
      const u128 before = first == 0 ? send_over(at.words, pieces_of<T>::read(source, 0), at.tag) : u128{};
      for (u32 w = first == 0 ? group.size() : first; w < words; w += group.size()) {
        platform::store_relaxed(at.words + w, tagged(pieces_of<T>::read(source, w), at.tag));
      }
      if (first == 0) finish_put(group, at, before);
    }
    group.sync();  // the source may now change
  }

  /// Waits for the cell and returns its value to every thread of `group`: as a `T` to a whole block, which ends if the
  /// wait gives up, and as an `outcome<T>` to a smaller group.
  /// Progress: the writer has a lower rank or ticket, or is another running thread of this block.
  /// Sees, unless `message_only`: what the writer's group wrote before `put`.
  template <class Group>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto get(const Group& group, Key key, from_rank writer = {-1}) const {
    return delivered<Group>(fetch<form::waiting>(group, find(group, key, "cells::get"), writer));
  }

  template <class Group>
  INTERBLOCK_DEVICE outcome<T> try_get(const Group& group, Key key) const {
    return fetch<form::trying>(group, find(group, key, "cells::try_get"), {-1});
  }

  /// As `get`, into shared or global memory, where all threads of the group can then read the value.
  template <class Group>
  INTERBLOCK_DEVICE auto get_into(const Group& group, Key key, T* target, from_rank writer = {-1}) const {
    return delivered<Group>(
        outcome<void>{collect<form::waiting>(group, find(group, key, "cells::get_into"), target, writer)});
  }

  /// If it returns false, parts of `*target` may have been overwritten.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_get_into(const Group& group, Key key, T* target) const {
    return collect<form::trying>(group, find(group, key, "cells::try_get_into"), target, {-1});
  }

 protected:
  friend class interblock::layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    const usize bytes = count * words * sizeof(u128);
    return in_rounds ? needs("round_cells", sizeof(T), 0, bytes) : needs("cells", sizeof(T), bytes, 0);
  }

 private:
  struct cell {
    usize index;
    u128* words;
    u64 tag;
  };

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE cell find(const Group& group, Key key, const char* call) const {
    if constexpr (in_rounds) {
      note_call(group, call, key.index);
      return {key.index, cleared<u128>(group) + key.index * words, key.round + 1};
    } else {
      note_call(group, call, key);
      return {key, kept<u128>(group) + key * words, epoch(group)};
    }
  }

  /// Round -1 would have the tag of an empty cell.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool exists(const Group& group, const cell& at) const {
    return has(group, at.index) &&
           (!in_rounds ||
            require(group, at.tag != 0, fault(fault_kind::out_of_range, at.index, 0, 0), awaiting::round));
  }

  /// What a thread does before it writes words of a cell.
  template <class Group>
  INTERBLOCK_DEVICE bool start_put(const Group& group, const cell& at) const {
    if (!exists(group, at)) return false;
    chaos_delay(at.tag, at.index);
    if constexpr (publishes) platform::fence_release();  // edge "put": publishes to take()
    return true;
  }

  /// What the first thread does afterwards, with what the cell's first word held `before`.
  template <class Group>
  INTERBLOCK_DEVICE void finish_put(const Group& group, const cell& at, u128 before) const {
    show_progress(group);
    if (const u64 there = tag_of(before); INTERBLOCK_UNLIKELY(in_rounds ? there >= at.tag : there == at.tag)) {
      raise(group, fault(fault_kind::written_twice, at.index, in_rounds ? at.tag : 0, in_rounds ? there : 0));
    }
  }

  /// A thread waits for the words of a `Part` of the cell, from word `first` on. `keep` gets what each poll read.
  template <form Form, class Part, class Group, class Keep>
  INTERBLOCK_DEVICE bool take(const Group& group, const cell& at, u32 first, from_rank writer, Keep keep) const {
    chaos_delay(at.tag, ~at.index);
    u64 seen = 0;
    const auto ready = [&] {
      room<Part> part;
      seen = receive(at.words + first, at.tag, part);
      keep(part);
      return seen == at.tag;
    };
    const auto describe = [&] {
      return stall(in_rounds ? awaiting::round : awaiting::epoch, at.index, at.tag, seen, writer.rank);
    };
    if (!await<Form>(group, ready, describe)) return false;
    if constexpr (publishes) platform::fence_acquire();  // edge "put": receives from start_put()
    return true;
  }

  /// Each word has one poller, which calls `take_word` with its number.
  template <class Group, class TakeWord>
  INTERBLOCK_DEVICE bool share_out(const Group& group, const cell& at, TakeWord take_word) const {
    group.sync();  // the readers of the words' destination are done
    bool ok = exists(group, at);
    const u32 first = group.thread_rank();
    // Where each thread has one word at most, a loop would add 20 ns to the hand-off.
    if constexpr (words > 1) {
      if (INTERBLOCK_UNLIKELY(group.size() < static_cast<int>(words))) {
        INTERBLOCK_NO_UNROLL
        for (u32 w = first; ok && w < words; w += group.size()) ok = take_word(w);
        return ok;
      }
    }
    return ok && (first >= words || take_word(first));
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE bool collect(const Group& group, const cell& at, T* target, from_rank writer) const {
    const auto take_word = [&](u32 w) {
      u64 piece = 0;
      const bool ok = take<Form, u64>(group, at, w, writer, [&](room<u64> read) { piece = read.value; });
      pieces_of<T>::write(target, w, piece);
      return ok;
    };
    return conclude<Form>(group, share_out(group, at, take_word));
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE outcome<T> fetch(const Group& group, const cell& at, from_rank writer) const {
    if constexpr (within_warp<Group>) {
      // The lanes' loads of one address travel as one.
      room<T> mine;
      const bool ok =
          exists(group, at) && take<Form, T>(group, at, 0, writer, [&](const room<T>& read) { mine = read; });
      return {mine.value, conclude<Form>(group, ok)};
    } else {
      u64* pieces = stage<Group, words>();
      const auto take_word = [&](u32 w) {
        return take<Form, u64>(group, at, w, writer,
                               [&](room<u64> read) { platform::store_here(pieces + w, read.value); });
      };
      return conclude_with<T, Form>(group, share_out(group, at, take_word), pieces);
    }
  }
};

}  // namespace detail

/// An array of cells of a trivially copyable `T`, each filled at most once in a launch. Each launch finds them empty.
/// Takes 16 bytes of workspace for every 8 of `T` in each cell.
template <class T, class Ordering = ordered>
using cells = detail::cell_array<T, Ordering, detail::usize>;

/// Cells that are filled again in each round, and named as `{index, round}`. Rounds rise, from 0 to at most 2^64 - 2. A
/// value is gone once the next is put, so its writer must know by other means that the readers have it. A new writer
/// takes a cell over through an ordered hand-off. Takes twice the workspace of `cells`.
template <class T, class Ordering = ordered>
using round_cells = detail::cell_array<T, Ordering, detail::cell_in_round>;

}  // namespace interblock
