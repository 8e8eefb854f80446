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

template <class T, class Group, class Wire>
struct end_mover : ib::detail::channel_end<T, Group, Wire> {
  static __device__ void move(ib::detail::channel_end<T, Group, Wire>& end, ib::detail::side which, unsigned position) {
    (end.*&end_mover::at_).position = end.*& end_mover::theirs_ = position;
    (end.*&end_mover::wire_).write_count(which, position);
  }
};

template <class T, class Group, class Wire>
__device__ void move_end(ib::detail::channel_end<T, Group, Wire>& end, ib::detail::side which, unsigned position) {
  end_mover<T, Group, Wire>::move(end, which, position);
}

}  // namespace test
