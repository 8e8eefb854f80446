// Groups that act one after another in a fixed order, of which any may skip its turn.
//
// The owner of a turn polls a word until its turn is up, and makes an acquire fence. To pass the turn on, it makes a
// release fence and adds to the word. A plain count of finished turns would not do, because a group that skips its turn
// does not wait: its early addition would let some turn start too soon.
//
// So the word is [base 32 | marks 32]. All turns before `base` are over. Bit `t % 32` of the marks says that turn `t`,
// one of the 32 from `base` on, was skipped. The first turn without a mark is up. Only the owner of that turn moves
// `base` and clears marks, and only the owner of a turn sets its mark. So no change needs a compare-and-swap: each is a
// plain addition, and so carries an earlier release onward.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the caller's turn, and `seen` the turn that is up.
enum class turn_fault : u32 { not_up = first_code("turns"), not_held };

/// A value of the word of a line of turns.
struct turn_word {
  static constexpr u32 window = 32;

  u64 bits;

  [[nodiscard]] INTERBLOCK_DEVICE u32 base() const { return static_cast<u32>(bits >> 32); }

  /// The turn that is up.
  [[nodiscard]] INTERBLOCK_DEVICE u32 up() const {
    const u32 unmarked = ~rotated(static_cast<u32>(bits), 0 - base());
    return base() + (unmarked == 0 ? window : __ffs(static_cast<int>(unmarked)) - 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool can_mark(u32 turn) const { return turn - base() < window; }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_marked(u32 turn) const { return can_mark(turn) && (bits & mark(turn)) != 0; }

  /// What the owner of `turn` adds to mark it as skipped.
  static INTERBLOCK_DEVICE u64 mark(u32 turn) { return rotated(1, turn); }

  /// What the owner of `turn`, which is up, adds to end it. That moves `base` past the turn, and clears the marks of
  /// the skipped turns before it.
  [[nodiscard]] INTERBLOCK_DEVICE u64 end(u32 turn) const {
    const u64 skipped = (turn - base()) % (window + 1);
    return ((skipped + 1) << 32) - rotated(static_cast<u32>((u64{1} << skipped) - 1), base());
  }

  static INTERBLOCK_DEVICE u32 rotated(u32 marks, u32 left) { return __funnelshift_l(marks, marks, left); }
};

}  // namespace detail

/// An array of lines, in each of which the turns 0, 1, 2, ... come up in order. Each launch starts at turn 0. Every
/// turn up to the last that is waited for must be passed on or skipped, exactly once. Turns wrap at 2^32. Takes 16
/// bytes of workspace for each line.
///
/// Progress: the earlier turns belong to lower ranks or tickets, or to other running threads of this block.
class turns : public detail::object {
 public:
  /// Waits until all turns before `turn` in line `i` are over. A whole block ends if the wait gives up, and a smaller
  /// group gets an `outcome<void>`.
  /// Sees: what the owners of those turns wrote before `pass`.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group, usize i, u32 turn) const {
    return detail::delivered<Group>(outcome<void>{take<form::waiting, /*Skips=*/false>(group, i, turn)});
  }

  /// As `wait`, but it looks once, and returns whether `turn` is up.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait(const Group& group, usize i, u32 turn) const {
    return take<form::trying, /*Skips=*/false>(group, i, turn);
  }

  /// Ends `turn`, which the group has waited for.
  /// Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void pass(const Group& group, usize i, u32 turn) const {
    detail::note_call(group, "turns::pass", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(turn, i);
    // Relaxed: the base and the marks before this turn have not changed since `wait` saw them. The load is in flight
    // during the fence.
    const detail::turn_word line{detail::platform::load_relaxed(word(group, i))};
    detail::platform::fence_release();  // edge "passed": publishes to take(), through the additions of any skips
    if (!require_turn(group, i, turn, line.up(), line.up() == turn)) return;
    detail::platform::add_relaxed(word(group, i), line.end(turn));
    detail::show_progress(group);
  }

  /// Gives up `turn`, in place of `wait` and `pass`, and publishes nothing. It waits, as `wait` does, only while more
  /// than 31 turns lie between `turn` and the last turn that was passed on.
  template <class Group>
  INTERBLOCK_DEVICE auto skip(const Group& group, usize i, u32 turn) const {
    return detail::delivered<Group>(outcome<void>{take<form::waiting, /*Skips=*/true>(group, i, turn)});
  }

  /// As `skip`, but it returns false where `skip` would wait. The turn is then not skipped.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_skip(const Group& group, usize i, u32 turn) const {
    return take<form::trying, /*Skips=*/true>(group, i, turn);
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"turns", 0, 0, count * sizeof(u64)};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE u64* word(const Group& group, usize i) const {
    return zeroed<u64>(group) + i;
  }

  /// The first thread waits until `turn` is up. A group that `Skips` waits only until it can mark the turn, and then
  /// does so.
  template <form Form, bool Skips, class Group>
  INTERBLOCK_DEVICE bool take(const Group& group, usize i, u32 turn) const {
    detail::note_call(group, Skips ? "turns::skip" : "turns::wait", i);
    bool ok = true;
    if (group.thread_rank() == 0) {
      detail::turn_word line{};
      const auto ready = [&] {
        line = {detail::platform::load_relaxed(word(group, i))};
        return line.up() == turn || (Skips && line.can_mark(turn));
      };
      const auto describe = [&] { return stall(detail::turn_fault::not_up, i, turn, line.up()); };
      // Some of the turns ahead may be skipped, which takes less time. So the nap is that of a shorter line.
      const auto nap = [&] { return detail::nap_in_line((turn - line.up()) / 4); };
      detail::chaos_delay(turn, ~i);
      ok = has(group, i) && detail::wait_in_thread<Form>(group, ready, describe, nap);
      ok = ok && (!Skips || require_turn(group, i, turn, line.up(), !line.is_marked(turn)));
      if (ok && Skips) {
        // No fence: a skip has nothing to publish. A turn that is up but cannot be marked has a full window of marks
        // before it, and is ended instead, which moves the window.
        detail::platform::add_relaxed(word(group, i), line.can_mark(turn) ? line.mark(turn) : line.end(turn));
        detail::show_progress(group);
      } else if (ok) {
        detail::platform::fence_acquire();  // edge "passed": receives from pass()
      }
    }
    return detail::conclude<Form>(group, ok);
  }

  /// Returns `holds`, and otherwise reports that the group tried to end a turn that it did not have.
  template <class Group>
  INTERBLOCK_DEVICE bool require_turn(const Group& group, usize i, u32 turn, u32 up, bool holds) const {
    return detail::require(group, holds, fault(fault_kind::out_of_turn, detail::turn_fault::not_held, i, turn, up));
  }
};

}  // namespace interblock
