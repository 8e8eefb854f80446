// Holds a user's value in registers, and moves it between the threads of a group.
#pragma once

#include <interblock/core/detail/pieces.cuh>
#include <interblock/core/detail/wait.cuh>

namespace interblock::detail {

/// The most bytes of a value that is passed or returned as such, and so lies in every thread's registers.
inline constexpr usize most_bytes_by_value = 1024;

/// Holds a `T`, which need have no default constructor and no assignment. It starts as zero bytes.
template <class T>
union storage {
  static_assert(standard::is_trivially_copyable_v<T>, "a payload must be trivially copyable");
  static_assert(sizeof(T) <= most_bytes_by_value,
                "a value of more than 1,024 bytes does not fit into registers; "
                "use a _from or _into form, or pass the value through memory");

  T value;

  INTERBLOCK_DEVICE storage() { INTERBLOCK_MEMSET(static_cast<void*>(&value), 0, sizeof(T)); }
  storage(const storage&) = default;
  INTERBLOCK_DEVICE storage& operator=(const storage& other) { return set(other.value), *this; }
  INTERBLOCK_DEVICE void set(const T& other) { INTERBLOCK_MEMCPY(static_cast<void*>(&value), &other, sizeof(T)); }
};

/// Applies a warp's shuffle, given as a function of 32 bits, to all of `value`.
template <class T, class Shuffle>
INTERBLOCK_DEVICE storage<T> shuffled(const storage<T>& value, Shuffle shuffle) {
  storage<T> result;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) {
    const u64 piece = pieces_of<T>::read(&value, w);
    const u32 low = shuffle(static_cast<u32>(piece));
    const u32 high = 8 * w + 4 < sizeof(T) ? shuffle(static_cast<u32>(piece >> 32)) : 0;
    pieces_of<T>::write(&result, w, u64{high} << 32 | low);
  }
  return result;
}

/// Gives all lanes of a warp the `value` of the first.
template <class T>
INTERBLOCK_DEVICE storage<T> from_first_lane(const T& value) {
  storage<T> mine;
  mine.set(value);
  return shuffled(mine, [](u32 bits) { return __shfl_sync(all_lanes, bits, 0); });
}

/// A whole warp combines the values of its first `count` lanes, in pairs of neighbours, into the value of lane 0.
template <class T, class Combine>
INTERBLOCK_DEVICE void fold_lanes(storage<T>& mine, u32 lane, u32 count, Combine& combine) {
  INTERBLOCK_UNROLL
  for (u32 step = 1; step < warp_threads; step *= 2) {
    const storage<T> later = shuffled(mine, [&](u32 bits) { return __shfl_down_sync(all_lanes, bits, step); });
    if (lane % (2 * step) == 0 && lane + step < count) mine.set(combine(mine.value, later.value));
  }
}

/// Such a group passes values by shuffles. It can have no shared memory of its own, since many groups of its type run
/// in one block.
template <class Group>
inline constexpr bool within_warp = standard::is_same_v<Group, warp_group> || standard::is_same_v<Group, thread_group>;

/// The *shared buffer* through which a larger group passes a value to all its threads. All calls for one type of group
/// share it, unless they name an `Owner`. Each starts with a barrier, which the readers of the value before have then
/// passed.
template <class Group, u32 Words, class Owner = void>
INTERBLOCK_DEVICE u64* shared_buffer() {
  if constexpr (within_warp<Group>) {
    return nullptr;
  } else {
    __shared__ u64 words[Words];
    return words;
  }
}

/// Reads a value from a shared buffer. An `Early` read follows a vote, and fetches a small value while the votes are
/// being counted.
template <class T, bool Early = false>
INTERBLOCK_DEVICE storage<T> read_buffer(const u64* words) {
  storage<T> result;
  INTERBLOCK_UNROLL
  for (u32 w = 0; w < words_of<T>; ++w) {
    pieces_of<T>::write(&result, w, Early && words_of<T> <= 4 ? platform::load_here(words + w) : words[w]);
  }
  return result;
}

/// As `conclude`, and gives every thread the value in the shared buffer.
template <class T, form Form, class Group>
INTERBLOCK_DEVICE outcome<T> conclude_with(const Group& group, bool ok, const u64* words) {
  const bool failed = any_failed(group, !ok);
  const storage<T> result = read_buffer<T, /*Early=*/true>(words);
  if (Form == form::waiting) end_block_if(group, failed);
  return {result.value, !failed};
}

/// Every thread calls `work(storage<T>&)`, between two barriers of the group, and says whether it succeeded. All
/// threads get the value that the first thread left. A larger group may bring its own pointer to the shared buffer.
template <class T, form Form, class Group, class Work>
INTERBLOCK_DEVICE outcome<T> agree(const Group& group, Work work,
                                   [[maybe_unused]] u64* words = shared_buffer<Group, words_of<T>>()) {
  storage<T> mine;
  group.sync();
  const bool ok = work(mine);
  if constexpr (standard::is_same_v<Group, thread_group>) {
    return {mine.value, ok};
  } else if constexpr (within_warp<Group>) {
    const bool all = conclude<Form>(group, ok);
    return {from_first_lane(mine.value).value, all};
  } else {
    if (group.thread_rank() == 0) {
      INTERBLOCK_UNROLL
      for (u32 w = 0; w < words_of<T>; ++w) words[w] = pieces_of<T>::read(&mine, w);
    }
    return conclude_with<T, Form>(group, ok, words);
  }
}

/// Gives every thread of the group the first thread's `value`. It is a barrier of the group.
template <class T, class Group>
INTERBLOCK_DEVICE T from_first(const Group& group, const T& value) {
  return agree<T, form::trying>(group, [&](storage<T>& mine) { return mine.set(value), true; }).value;
}

/// The shared buffer of one word, for a loop that passes a value in every round. The address stays in a register:
/// deriving it anew would follow each round's last poll, and so lengthen the round.
template <class Group, class Owner = void>
INTERBLOCK_DEVICE u64* word_buffer() {
  return within_warp<Group> ? nullptr
                            : platform::shared_in_register(shared_buffer<Group, 1, Owner>(), this_block().zero);
}

/// As `from_first`, for a value of one word and with no vote. The group has passed a barrier since its last use of
/// `buffer`, which is its `word_buffer()`.
template <class T, class Group>
INTERBLOCK_DEVICE T tell(const Group& group, const T& value, [[maybe_unused]] u64* buffer) {
  static_assert(words_of<T> == 1);
  if constexpr (within_warp<Group>) {
    return from_first(group, value);
  } else {
    if (group.thread_rank() == 0) *buffer = pieces_of<T>::read(&value, 0);
    group.sync();
    return read_buffer<T>(buffer).value;
  }
}

/// How one thread's part of a call on a stream of values went. `over` means that the other side has ended the stream.
/// Any number but these three is a failure too.
enum class call_status : u32 { done, failed, over };

/// For a group in which some thread's status is not `done`: returns whether none has failed. Otherwise as `conclude`.
template <form Form, class Group>
INTERBLOCK_DEVICE bool is_just_over(const Group& group, call_status mine) {
  return conclude<Form>(group, mine == call_status::done || mine == call_status::over);
}

}  // namespace interblock::detail
