// One group's place in a team: joining it, the checks on its calls, and who is missing when a round does not end.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/barrier/team_space.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// sync/barrier/messages.hpp says what `wanted` and `seen` mean for each.
enum class team_fault : u32 {
  missing_member = first_code("barriers"),
  misplaced,
  past_the_grid,
  joined_twice,
  other_size,
  other_group,
  other_call,
  did_not_wait,
  did_not_arrive,
  has_left,
  too_many_bytes,
  no_sender,
};

/// A report names at most this many of the members that a barrier waits for.
inline constexpr u32 most_named_absent = 64;

template <class Group>
class membership : protected object {
 public:
  INTERBLOCK_DEVICE membership(const object& barriers, const team_space& space, const Group& group, usize i, u32 member,
                               u32 size)
      : object(barriers), space_(space), group_(group), i_(i), member_(member), size_(size), hold_(group) {
    const bool outsider = is_outside(group);
    if (!outsider) note_call(group, "barriers::join", i);
    if (outsider || !is_resident(group) || !has(group, i)) {
      give_up();
    } else if (member >= size || size > space.most_members) {
      refuse(team_fault::misplaced, size, member, space.most_members);
    } else if (is_block<Group> && size > blocks_in_grid()) {
      refuse(team_fault::past_the_grid, size, blocks_in_grid());
    } else {
      sign_in();
    }
  }

  membership(const membership&) = delete;
  membership& operator=(const membership&) = delete;
  ~membership() = default;

 protected:
  enum class status : u8 { between_rounds, arrived, gone };

  /// Whether the group may make a call that takes it `from` one status `to` another.
  INTERBLOCK_DEVICE bool may_go(status from, status to) {
    if (has_failed()) return false;
    note_call(group_, "a call on a team", i_);
    if (INTERBLOCK_UNLIKELY(status_ != from)) {
      return refuse(status_ == status::gone      ? team_fault::has_left
                    : status_ == status::arrived ? team_fault::did_not_wait
                                                 : team_fault::did_not_arrive);
    }
    status_ = to;
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool has_failed() const { return !is_block<Group> && failed_; }

  /// Takes the place of `settle`, once the whole group knows how its waits went. A round that has failed with no
  /// fault logged is one in which the members' calls differed. A block that is about to end needs
  /// none of its registers, so the roll call does not raise their number.
  INTERBLOCK_DEVICE bool keep_on(bool ok) {
    if (INTERBLOCK_LIKELY(ok)) return true;
    if (!is_aborted(access::view(group_).workspace)) {
      complain(team_fault::other_call, arrivals_ / most_levels - 1, 0);
    } else if (thread() == 0) {
      roll_call();
    }
    return give_up();
  }

  /// All threads of the group call it. Returns false.
  INTERBLOCK_DEVICE bool refuse(team_fault reason, u64 wanted = 0, u64 seen = 0, u32 most = nobody) {
    complain(reason, wanted, seen, most);
    return give_up();
  }

  /// The least size of any member's group, which all therefore agree on. Only a block's last warp can be short.
  [[nodiscard]] INTERBLOCK_DEVICE u32 width() const {
    if constexpr (standard::is_same_v<Group, warp_group>) {
      return (threads_in_block() - 1) % warp_threads + 1;
    } else {
      return group_.size();
    }
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 thread() const { return group_.thread_rank(); }

  template <class T>
  [[nodiscard]] INTERBLOCK_DEVICE T* zeroed_at(u32 offset) const {
    return reinterpret_cast<T*>(zeroed<u8>(group_) + i_ * space_.zeroed_bytes + offset);
  }

  /// Relaxed: what matters of a mark, that its member has left, is written before the release of its last arrival.
  /// Other marks come after the arrival, since a store before the fence would prolong it.
  INTERBLOCK_DEVICE void mark(bool leaves) const {
    platform::store_relaxed(&marks()[member_].arrivals, 2 * arrivals_ + (leaves ? 1 : 0));
    show_progress(group_);
  }

  /// After a round: whether `member` left in it, or before. It may have left since.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_left(u32 member) const {
    const u64 seen = platform::load_relaxed(&marks()[member].arrivals);
    return seen % 2 != 0 && seen / 2 <= arrivals_;
  }

  /// One thread's wait within a round.
  template <form Form, class Ready>
  INTERBLOCK_DEVICE bool await_members(Ready ready) const {
    chaos_delay(arrivals_, ~member_);
    if constexpr (Form == form::waiting) {
      const auto describe = [&] { return absence(next_missing(0)); };
      return wait_loop(group_, ready, describe,
                       [&](u64 flags) { return raise(group_, describe(), flags, [&] { roll_call(); }), false; });
    } else {
      return tried(ready());
    }
  }

  /// The same for all of the group's first warp. Its lanes leave together, or they would take turns at every later
  /// instruction. If the round does not end soon, it returns `go_on()`, which calls `await_members`.
  template <form Form, class Ready, class GoOn>
  INTERBLOCK_DEVICE bool await_in_step(Ready ready, GoOn go_on) const {
    chaos_delay(arrivals_, ~member_);
    return wait_in_warp<Form>(group_, ready, go_on);
  }

  team_space space_;
  Group group_;
  usize i_;
  u32 member_;
  u32 size_;
  // A reduction may take several arrivals. Each call starts at the next multiple of this, so reports can count calls.
  static constexpr u64 most_levels = 4;
  u64 arrivals_ = 0;
  u64* buffer_ = word_buffer<Group>();

  template <class T, form Form, class Work>
  INTERBLOCK_DEVICE outcome<T> agree_in_buffer(Work work) const {
    return agree<T, Form>(group_, work, buffer_);
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE team_head& head() const { return *zeroed_at<team_head>(cache_line); }
  [[nodiscard]] INTERBLOCK_DEVICE member_mark* marks() const { return zeroed_at<member_mark>(space_.marks_at); }

  /// Pinned where it is used, or the address would hold two registers through all rounds.
  [[nodiscard]] INTERBLOCK_DEVICE member_mark* marks_for_report() const {
    return platform::pointer_in_register(marks(), this_block().zero);
  }

  INTERBLOCK_DEVICE bool give_up() {
    end_block_if(group_, true);
    failed_ = true;
    return false;
  }

  INTERBLOCK_DEVICE bool complain(team_fault reason, u64 wanted, u64 seen, u32 most = nobody) const {
    fault_site site = fault(fault_kind::bad_team, reason, i_, wanted, seen);
    site.expected = most;

    raise(group_, site);
    return false;
  }

  /// Refuses a member that is not new, or does not agree with those before it. Relaxed: both words stand for
  /// themselves. All threads learn the answer and then judge it, which keeps the kernel's values in uniform registers.
  INTERBLOCK_DEVICE void sign_in() {
    constexpr u64 joined_before = 1;
    const u64 mine = u64{width()} << 32 | size_;
    const u64 theirs =
        this->template agree_in_buffer<u64, form::trying>([&](storage<u64>& found) {
              if (thread() != 0) return true;
              const u64 earlier = platform::fetch_add_relaxed(&marks()[member_].rank, u64{1} + group_.rank());
              const u64 terms = platform::compare_exchange_relaxed(&head().terms, 0, mine);  // in the same trip
              found.value = earlier != 0 ? joined_before : terms;
              return true;
            })
            .value;
    if (INTERBLOCK_LIKELY(theirs == 0 || theirs == mine)) return;
    const bool same_size = static_cast<u32>(theirs) == size_;
    theirs == joined_before ? refuse(team_fault::joined_twice, size_, member_)
    : same_size             ? refuse(team_fault::other_group, width(), theirs >> 32)
                            : refuse(team_fault::other_size, size_, static_cast<u32>(theirs));
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 next_missing(u32 member) const {
    INTERBLOCK_NO_UNROLL
    for (; member < size_; ++member) {
      const u64 seen = platform::load_relaxed(&marks_for_report()[member].arrivals);
      if (seen % 2 == 0 && seen / 2 < arrivals_) break;
    }
    return member;
  }

  [[nodiscard]] INTERBLOCK_DEVICE fault_site absence(u32 member) const {
    const u64 rank = member < size_ ? platform::load_relaxed(&marks_for_report()[member].rank) : 0;
    return stall(team_fault::missing_member, i_, arrivals_ / most_levels - 1, member < size_ ? member : nobody,
                 static_cast<u32>(rank) - 1);
  }

  /// Every waiter has named the first member that is missing. One also logs the others, unless that would crowd out the
  /// waiters' own records.
  INTERBLOCK_DEVICE void roll_call() const {
    const workspace_view& workspace = access::view(group_).workspace;
    if (platform::fetch_add_relaxed(&head().roll_calls, 1) != 0) return;
    if (platform::load_relaxed(&workspace.head().faults) > fault_log::capacity / 2) return;
    u32 member = next_missing(0);
    INTERBLOCK_NO_UNROLL
    for (u32 named = 1; named < most_named_absent && (member = next_missing(member + 1)) < size_; ++named) {
      log_fault(access::view(group_), absence(member), log_entry::further);
    }
  }

  block_hold hold_;
  status status_ = status::between_rounds;
  bool failed_ = false;
};

}  // namespace interblock::detail
