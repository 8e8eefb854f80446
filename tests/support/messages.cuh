// Numbered messages, and a way to move the ends of a channel close to a wrap.
#pragma once

#include "objects.cuh"

namespace test {

template <class Word, int Count>
struct numbered {
  template <class Group>
  __device__ void fill(const Group& group, int number) {
    for (int i = group.thread_rank(); i < Count; i += group.size()) words[i] = static_cast<Word>(number + i);
  }

  /// Reads the words that other threads filled.
  template <class Group>
  [[nodiscard]] __device__ bool is(const Group& group, int number) const {
    bool same = true;
    for (int i = group.size() - 1 - group.thread_rank(); i < Count; i += group.size()) {
      same = same && words[i] == static_cast<Word>(number + i);
    }
    return same;
  }

  Word words[Count];
};

using small_message = numbered<unsigned char, 51>;
using large_message = numbered<unsigned, 259>;

constexpr unsigned short_of_edges[] = {(1U << 31) - 3 * ib::detail::position::step, 0 - 3 * ib::detail::position::step};

/// Derives from a channel's end only to reach its protected members.
template <class End>
struct end_mover : End {
  static __device__ void move(End& end, ib::detail::side which, unsigned position) {
    (end.*&end_mover::at_).position = end.*& end_mover::theirs_ = position;
    (end.*&end_mover::transport_).write_count(which, position);
  }
};

/// Sets an end that has just been opened as if so many messages had passed that it is at `position`.
template <class End>
__device__ void move_end(End& end, ib::detail::side which, unsigned position) {
  end_mover<End>::move(end, which, position);
}

}  // namespace test
