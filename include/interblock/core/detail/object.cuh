// What the handles of all objects in a workspace have in common.
#pragma once

#include <interblock/core/detail/chaos.cuh>
#include <interblock/core/detail/group_scope.cuh>
#include <interblock/core/detail/values.cuh>

namespace interblock::detail {

class object {
 public:
  /// The number of elements.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE constexpr usize size() const { return where_.count; }

 protected:
  friend struct access;

  INTERBLOCK_HOST_DEVICE constexpr explicit object(placement where) : where_(where) {}

  static INTERBLOCK_HOST_DEVICE constexpr footprint needs(const char* kind, u64 variant, usize kept, usize cleared) {
    return {kind, variant, kept, cleared};
  }

  template <class Word, class Group>
  [[nodiscard]] INTERBLOCK_DEVICE Word* kept(const Group& group) const {
    return access::view(group).template kept<Word>(where_.kept);
  }

  template <class Word, class Group>
  [[nodiscard]] INTERBLOCK_DEVICE Word* cleared(const Group& group) const {
    return access::view(group).template cleared<Word>(where_.cleared);
  }

  template <class Group>
  [[nodiscard]] static INTERBLOCK_DEVICE u64 epoch(const Group& group) {
    return access::view(group).epoch;
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool has(const Group& group, usize i) const {
    return in_range(group, where_, i);
  }

  /// A check on the caller's use. Logs `site` if it fails.
  template <class Group>
  [[nodiscard]] static INTERBLOCK_DEVICE bool require(const Group& group, bool holds, fault_site site,
                                                      awaiting subject) {
    site.awaits = subject;
    if (INTERBLOCK_UNLIKELY(!holds)) raise(group, site);
    return holds;
  }

  /// Logs a fault if not.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool is_resident(const Group& group) const {
    if (INTERBLOCK_LIKELY(!access::view(group).workspace.lacks_residency)) return true;
    raise(group, fault(fault_kind::not_resident, 0, 0, 0));
    return false;
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site fault(fault_kind kind, usize i, u64 wanted, u64 seen) const {
    return {kind, where_.object, i, wanted, seen};
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site stall(awaiting awaits, usize i, u64 wanted, u64 seen,
                                                   u32 expected_rank = nobody) const {
    return {fault_kind::stalled, where_.object, i, wanted, seen, nobody, expected_rank, awaits};
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site misused(fault_kind kind, misuse reason, usize i, u64 wanted = 0,
                                                     u64 seen = 0) const {
    return {kind, where_.object, i, wanted, seen, nobody, nobody, {}, reason};
  }

  using alone = no_nap;

  /// All lanes of a whole warp wait, each for words of its own, unless it is `done` from the start.
  struct together {
    bool done;
  };

  /// One thread's wait, or its single look.
  template <form Form, class Group, class Ready, class Describe, class Nap = alone>
  INTERBLOCK_DEVICE bool await(const Group& group, Ready ready, Describe describe, Nap nap = {}) const {
    if constexpr (Form == form::waiting) {
      return wait_until(group, ready, describe, nap);
    } else {
      return tried(ready());
    }
  }

  /// Lanes that leave a polling loop one by one run on apart, and take turns at every instruction. So they start in
  /// step.
  template <form Form, class Group, class Ready, class Describe>
  INTERBLOCK_DEVICE bool await(const Group& group, Ready ready, Describe describe, together warp) const {
    bool done = warp.done;
    const auto all_ready = [&] {
      if (!done) done = ready();
      return __all_sync(~0U, static_cast<int>(done)) != 0;
    };
    if (Form == form::waiting && INTERBLOCK_LIKELY(poll_briefly(all_ready))) return true;
    return done || await<Form>(group, ready, describe);
  }

 private:
  placement where_;
};

}  // namespace interblock::detail
