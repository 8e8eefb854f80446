// Writes, polls and gathers tagged words. transport/word_formats.cuh says what they are for.
#pragma once

#include <interblock/core/detail/values.cuh>
#include <interblock/transport/word_formats.cuh>

namespace interblock::detail {

/// All accesses are relaxed, at the given `Scope`. A hand-off that publishes more than its message adds its own fences.
template <class Format, scope Scope = scope::device>
struct tagged_words : Format {
  using tag_type = typename Format::tag_type;
  template <class T>
  using pieces = pieces_of<T, Format::piece_bytes>;

  /// How many words a `T` takes.
  template <class T>
  static constexpr u32 count = pieces<T>::count;

  /// Polls one word.
  static INTERBLOCK_DEVICE u128 load(const u128* word) {
    if constexpr (standard::is_same_v<Format, split_tag>) {
      return platform::load_halves_from_host(word);
    } else {
      return platform::load_relaxed<Scope>(word);
    }
  }

  /// As `load`, but it leaves `found` alone unless the word is `wanted`, and has no branch.
  static INTERBLOCK_DEVICE void load_if(bool wanted, const u128* word, u128& found) {
    platform::load_relaxed_if<Scope>(wanted, word, found);
  }

  /// Writes one word.
  template <class Piece>
  static INTERBLOCK_DEVICE void store(u128* word, Piece piece, tag_type tag) {
    if constexpr (standard::is_same_v<Format, split_tag>) {
      platform::store_halves_for_host(word, Format::pack(piece, tag));
    } else {
      platform::store_relaxed<Scope>(word, Format::pack(piece, tag));
    }
  }

  /// One thread writes all words of `value`, which lie `spacing` words apart.
  template <class T>
  static INTERBLOCK_DEVICE void write(u128* words, const T& value, tag_type tag, u32 spacing = 1) {
    static_assert(sizeof(storage<T>) == sizeof(T));  // brings its checks
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < count<T>; ++w) store(words + w * spacing, pieces<T>::read(&value, w), tag);
  }

  /// As `write`, but only if that is `wanted`, and with no branch.
  template <class T>
  static INTERBLOCK_DEVICE void write_if(bool wanted, u128* words, const T& value, tag_type tag) {
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < count<T>; ++w)
      platform::store_relaxed_if<Scope>(wanted, words + w, Format::pack(pieces<T>::read(&value, w), tag));
  }

  /// The calling thread's share of writing a value in shared or global memory, which all threads of the group can read.
  template <class T, class Group>
  static INTERBLOCK_DEVICE void write_together(const Group& group, u128* words, const T* source, tag_type tag) {
    INTERBLOCK_NO_UNROLL
    for (u32 w = group.thread_rank(); w < count<T>; w += group.size())
      store(words + w, pieces<T>::read(source, w), tag);
  }

  /// One thread polls all words of a value, in one trip. Returns the bits in which any word's tag differs from `tag`,
  /// and so 0 if `into` is now whole.
  template <class T>
  static INTERBLOCK_DEVICE tag_type poll(const u128* words, tag_type tag, storage<T>& into) {
    tag_type difference = 0;
    INTERBLOCK_UNROLL
    for (u32 w = 0; w < count<T>; ++w) {
      const u128 word = load(words + w);
      pieces<T>::write(&into, w, Format::piece(word));
      difference |= Format::tag(word) ^ tag;
    }
    return difference;
  }
};

/// The usual format, between the blocks of one GPU.
using tagged = tagged_words<long_tag>;

/// Shares the `Words` of a message among the threads of a group, so that each word has one poller. A thread calls
/// `take(w)` for each of its words for as long as that returns `done`, and returns the last result.
template <u32 Words, class Group, class Result, class Take>
INTERBLOCK_DEVICE Result gather_words(const Group& group, Result done, Take take) {
  const u32 first = group.thread_rank();
  // Fast path: where each thread has one word at most, a loop would add 20 ns to the hand-off.
  if (fast_paths && (Words == 1 || INTERBLOCK_LIKELY(group.size() >= static_cast<int>(Words))))
    return first < Words ? take(first) : done;
  Result mine = done;
  INTERBLOCK_NO_UNROLL
  for (u32 w = first; w < Words && mine == done; w += group.size()) mine = take(w);
  return mine;
}

}  // namespace interblock::detail
