// The end of a short wait, where every instruction delays the next round.
#pragma once

#include <interblock/core/values.cuh>

namespace interblock::detail {

/// A bounded number of polls by all lanes of the group's first warp, until one succeeds in all. They leave together,
/// which is quicker than it is for some lanes to rejoin the others.
template <class Group, class Ready>
INTERBLOCK_DEVICE bool poll_in_step(Ready ready) {
  if constexpr (::cuda::std::is_same_v<Group, thread_group>) {
    return poll_eagerly(ready);
  } else {
    return poll_eagerly([&] { return __all_sync(all_lanes, static_cast<int>(ready())) != 0; });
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
    if constexpr (within_warp<Group>) {
      return detail::agree<T, Form>(group, work);
    } else {
      room<T> mine;
      group.sync();
      const bool ok = work(mine);
      if (group.thread_rank() == 0) *word_ = pieces_of<T>::read(&mine, 0);
      return conclude_with<T, Form>(group, ok, word_);
    }
  }

 private:
  u64* word_ = within_warp<Group> ? nullptr : platform::pinned_shared(stage<Group, 1>(), this_block().zero);
};

}  // namespace interblock::detail
