// Moves trivially copyable values: between the threads of a group, and in and out of tagged words.
#pragma once

#include <interblock/core/detail/wait.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// Room for a `T`, which need have no default constructor and no assignment.
template <class T>
union room {
  static_assert(standard::is_trivially_copyable_v<T>, "a payload must be trivially copyable");
  static_assert(sizeof(T) <= most_bytes_by_value,
                "a value of more than 1,024 bytes does not fit into registers; "
                "use a _from or _into form, or pass the value through memory");

  T value;

  INTERBLOCK_DEVICE room() { INTERBLOCK_MEMSET(static_cast<void*>(&value), 0, sizeof(T)); }
  room(const room&) = default;
  INTERBLOCK_DEVICE room& operator=(const room& other) { return set(other.value), *this; }
  INTERBLOCK_DEVICE void set(const T& other) { INTERBLOCK_MEMCPY(static_cast<void*>(&value), &other, sizeof(T)); }
};

template <class T>
using pieces_of = pieces<sizeof(T), alignof(T)>;

template <class T>
inline constexpr u32 words_of = words_for(sizeof(T));

/// One thread writes all words of `value`.
template <class T>
INTERBLOCK_DEVICE void send(u128* words, const T& value, u64 tag) {
  static_assert(sizeof(room<T>) == sizeof(T));  // brings its checks
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) platform::store_relaxed(words + w, tagged(pieces_of<T>::read(&value, w), tag));
}

/// As `send`, and returns what the first word held. The caller should not look at that before it has to: the words
/// leave at once, and only the answer takes a trip.
template <class T>
INTERBLOCK_DEVICE u128 send_over(u128* words, const T& value, u64 tag) {
  static_assert(sizeof(room<T>) == sizeof(T));  // brings its checks
  const u128 before = platform::exchange_relaxed(words, tagged(pieces_of<T>::read(&value, 0), tag));
  INTERBLOCK_UNROLL
  for (u32 w = 1; w < words_of<T>; ++w) platform::store_relaxed(words + w, tagged(pieces_of<T>::read(&value, w), tag));
  return before;
}

/// One thread reads all words, in one trip. Returns `tag` if `into` is now whole, and otherwise a tag that differs.
template <class T>
INTERBLOCK_DEVICE u64 receive(const u128* words, u64 tag, room<T>& into) {
  u64 seen = tag;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) {
    const u128 word = platform::load_relaxed(words + w);
    pieces_of<T>::write(&into, w, piece_of(word));
    if (tag_of(word) != tag) seen = tag_of(word);
  }
  return seen;
}

/// Applies a warp's shuffle, given as a function of 32 bits, to all of `value`.
template <class T, class Shuffle>
INTERBLOCK_DEVICE room<T> shuffled(const room<T>& value, Shuffle shuffle) {
  room<T> result;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) {
    const u64 piece = pieces_of<T>::read(&value, w);
    const u32 low = shuffle(static_cast<u32>(piece));
    const u32 high = 8 * w + 4 < sizeof(T) ? shuffle(static_cast<u32>(piece >> 32)) : 0;
    pieces_of<T>::write(&result, w, u64{high} << 32 | low);
  }
  return result;
}

/// A whole warp combines the values of its first `count` lanes, in pairs of neighbours, into that of lane 0.
template <class T, class Combine>
INTERBLOCK_DEVICE void fold_lanes(room<T>& mine, u32 lane, u32 count, Combine& combine) {
  INTERBLOCK_UNROLL
  for (u32 step = 1; step < warp_threads; step *= 2) {
    const room<T> later = shuffled(mine, [&](u32 bits) { return __shfl_down_sync(~0U, bits, step); });
    if (lane % (2 * step) == 0 && lane + step < count) mine.set(combine(mine.value, later.value));
  }
}

/// Such a group has no shared memory of its own: many of one type run in a block.
template <class Group>
inline constexpr bool within_warp = standard::is_same_v<Group, warp_group> || standard::is_same_v<Group, thread_group>;

/// Shared memory that takes a value to all threads of a larger group. Every user starts with a barrier, which the
/// readers of the value before have then passed.
template <class Group, u32 Words>
INTERBLOCK_DEVICE u64* stage() {
  if constexpr (within_warp<Group>) {
    return nullptr;
  } else {
    __shared__ u64 words[Words];
    return words;
  }
}

template <class T>
INTERBLOCK_DEVICE room<T> staged(const u64* words) {
  room<T> result;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) pieces_of<T>::write(&result, w, words[w]);
  return result;
}

/// An operation is written once for both its forms.
enum class form : bool { trying, waiting };

template <form Form, class Group>
INTERBLOCK_DEVICE bool conclude(const Group& group, bool ok) {
  return Form == form::waiting ? settle(group, ok) : !any_failed(group, !ok);
}

/// How one thread's part of a call on a stream of values went. `over`: the other side has ended the stream. Any other
/// number is a failure too.
enum class verdict : u32 { done, failed, over };

/// For a group in which some thread's verdict is not `done`: whether none has failed. Otherwise as `conclude`.
template <form Form, class Group>
INTERBLOCK_DEVICE bool is_just_over(const Group& group, verdict mine) {
  return conclude<Form>(group, mine == verdict::done || mine == verdict::over);
}

/// As `staged`, right after a vote. A small value is fetched while the votes are counted.
template <class T>
INTERBLOCK_DEVICE room<T> staged_early(const u64* words) {
  room<T> result;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) {
    pieces_of<T>::write(&result, w, words_of<T> <= 4 ? platform::load_here(words + w) : words[w]);
  }
  return result;
}

/// As `conclude`, and gives every thread the value on the stage.
template <class T, form Form, class Group>
INTERBLOCK_DEVICE outcome<T> conclude_with(const Group& group, bool ok, const u64* words) {
  const bool failed = any_failed(group, !ok);
  const room<T> result = staged_early<T>(words);
  if (Form == form::waiting) end_block_if(group, failed);
  return {result.value, !failed};
}

/// Every thread calls `work(room<T>&)`, between two barriers of the group, and says whether it succeeded. All get the
/// value that the first thread left. A larger group may bring its own pointer to the stage.
template <class T, form Form, class Group, class Work>
INTERBLOCK_DEVICE outcome<T> agree(const Group& group, Work work,
                                   [[maybe_unused]] u64* words = stage<Group, words_of<T>>()) {
  room<T> mine;
  group.sync();
  const bool ok = work(mine);
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return {mine.value, ok};
  } else if constexpr (within_warp<Group>) {
    const bool all = conclude<Form>(group, ok);
    return {shuffled(mine, [&](u32 bits) { return __shfl_sync(all_lanes, bits, 0); }).value, all};
  } else {
    if (group.thread_rank() == 0) {
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) words[w] = pieces_of<T>::read(&mine, w);
    }
    return conclude_with<T, Form>(group, ok, words);
  }
}

/// Takes a value of one word from a group's first thread to all. It keeps the stage's address in a register, since
/// deriving it would follow each round's last poll.
template <class Group>
class word_stage {
 public:
  template <class T, form Form, class Work>
  INTERBLOCK_DEVICE outcome<T> agree(const Group& group, Work work) const {
    static_assert(words_of<T> == 1);
    return detail::agree<T, Form>(group, work, word_);
  }

  /// The same for work that cannot fail.
  template <class T, class Work>
  INTERBLOCK_DEVICE T tell(const Group& group, Work work) const {
    static_assert(words_of<T> == 1);
    if constexpr (within_warp<Group>) {
      return detail::agree<T, form::trying>(group, [&](room<T>& mine) { return work(mine), true; }).value;
    } else {
      room<T> mine;
      group.sync();
      work(mine);
      if (group.thread_rank() == 0) *word_ = pieces_of<T>::read(&mine, 0);
      group.sync();
      return staged<T>(word_).value;
    }
  }

 private:
  u64* word_ = within_warp<Group> ? nullptr : platform::shared_in_register(stage<Group, 1>(), this_block().zero);
};

/// What a wait returns: a whole block does not come back from a failure, so it gets the plain value.
template <class Group, class T>
INTERBLOCK_DEVICE auto delivered(const outcome<T>& result) {
  if constexpr (!is_block<Group>) {
    return result;
  } else if constexpr (!standard::is_void_v<T>) {
    return result.value;
  }
}

}  // namespace interblock::detail
