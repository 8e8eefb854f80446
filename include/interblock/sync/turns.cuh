// Groups that act one after another in a fixed order, of which any may skip its turn.
#pragma once

#include <interblock/core/detail/object.cuh>

namespace interblock {
namespace detail {

/// `wanted` is the caller's turn, and `seen` the turn that is up.
enum class turn_fault : u32 { not_up = first_code("turns"), not_held };

/// The word of a line of turns: [base 32 | marks 32].
///
/// A count alone would not do: a skip that came early would let a turn start too soon. So all turns before `base` are
/// over, and bit `t % 32` marks that turn `t`, one of the next 32, was skipped. The first turn without a mark is up.
/// Only its owner moves `base` and clears marks, and only a turn's owner sets its mark, so plain additions suffice.
struct turn_word {
  static constexpr u32 window = 32;

  u64 bits;

  [[nodiscard]] INTERBLOCK_DEVICE u32 base() const { return static_cast<u32>(bits >> 32); }

  [[nodiscard]] INTERBLOCK_DEVICE u32 up() const {
    const u32 unmarked = ~rotated(static_cast<u32>(bits), 0 - base());
    return base() + (unmarked == 0 ? window : __ffs(static_cast<int>(unmarked)) - 1);
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool can_mark(u32 turn) const { return turn - base() < window; }

  [[nodiscard]] INTERBLOCK_DEVICE bool is_marked(u32 turn) const { return can_mark(turn) && (bits & mark(turn)) != 0; }

  static INTERBLOCK_DEVICE u64 mark(u32 turn) { return rotated(1, turn); }

  /// What the owner of `turn`, which is up, adds to end it.
  [[nodiscard]] INTERBLOCK_DEVICE u64 end(u32 turn) const {
    const u64 skipped = (turn - base()) % (window + 1);
    return ((skipped + 1) << 32) - rotated(static_cast<u32>((u64{1} << skipped) - 1), base());
  }

  static INTERBLOCK_DEVICE u32 rotated(u32 marks, u32 left) { return __funnelshift_l(marks, marks, left); }
};

}  // namespace detail

/// An array of lines, in each of which the turns 0, 1, 2, ... come up in order. Each launch starts at turn 0, and each
/// turn up to the last that is waited for must be passed on or skipped, once. Turns wrap at 2^32. Takes 16 bytes of
/// workspace for each line.
///
/// Progress: the earlier turns belong to lower ranks or tickets, or to other running threads of this block.
class turns : public detail::object {
 public:
  /// Waits until all turns before `turn` in line `i` are over. A whole block ends if the wait gives up, and a smaller
  /// group gets an `outcome<void>`. Sees: what their owners wrote before `pass`.
  template <class Group>
  INTERBLOCK_DEVICE auto wait(const Group& group, detail::usize i, detail::u32 turn) const {
    return detail::delivered<Group>(outcome<void>{take<detail::form::waiting>(group, i, turn)});
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_wait(const Group& group, detail::usize i, detail::u32 turn) const {
    return take<detail::form::trying>(group, i, turn);
  }

  /// Ends `turn`, which the group has waited for. Publishes: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void pass(const Group& group, detail::usize i, detail::u32 turn) const {
    detail::note_call(group, "turns::pass", i);
    group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    detail::chaos_delay(turn, i);
    // Relaxed: the part that matters has stood still since `wait` saw it. It is in flight during the fence.
    const detail::turn_word line{detail::platform::load_relaxed(word(group, i))};
    detail::platform::fence_release();  // edge "passed": publishes to take(), through the additions of any skips
    if (INTERBLOCK_UNLIKELY(line.up() != turn)) {
      return detail::raise(group, fault(fault_kind::out_of_turn, detail::turn_fault::not_held, i, turn, line.up()));
    }
    detail::platform::add_relaxed(word(group, i), line.end(turn));
    detail::show_progress(group);
  }

  /// Gives up `turn` in place of `wait` and `pass`, and publishes nothing. It waits, as `wait` does, only while more
  /// than 31 turns lie between this one and the last that was passed on.
  template <class Group>
  INTERBLOCK_DEVICE auto skip(const Group& group, detail::usize i, detail::u32 turn) const {
    return detail::delivered<Group>(outcome<void>{forgo<detail::form::waiting>(group, i, turn)});
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_skip(const Group& group, detail::usize i, detail::u32 turn) const {
    return forgo<detail::form::trying>(group, i, turn);
  }

 private:
  friend class layout;
  using object::object;

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"turns", 0, 0, count * sizeof(detail::u64)};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE detail::u64* word(const Group& group, detail::usize i) const {
    return zeroed<detail::u64>(group) + i;
  }

  /// One thread waits until `turn` is up, or else, if `to_mark`, until it can be marked.
  template <detail::form Form, class Group>
  INTERBLOCK_DEVICE bool approach(const Group& group, detail::usize i, detail::u32 turn, bool to_mark,
                                  detail::turn_word& line) const {
    detail::chaos_delay(turn, ~i);
    const auto ready = [&] {
      line = {detail::platform::load_relaxed(word(group, i))};
      return line.up() == turn || (to_mark && line.can_mark(turn));
    };
    const auto describe = [&] { return stall(detail::turn_fault::not_up, i, turn, line.up()); };
    // Skipped turns take less time than others.
    const auto nap = [&] { return detail::nap_in_line((turn - line.up()) / 4); };
    return has(group, i) && detail::wait_in_thread<Form>(group, ready, describe, nap);
  }

  template <detail::form Form, class Group>
  INTERBLOCK_DEVICE bool take(const Group& group, detail::usize i, detail::u32 turn) const {
    detail::note_call(group, "turns::wait", i);
    bool ok = true;
    if (detail::turn_word line{}; group.thread_rank() == 0) {
      ok = approach<Form>(group, i, turn, false, line);
      if (ok) detail::platform::fence_acquire();  // edge "passed": receives from pass()
    }
    return detail::conclude<Form>(group, ok);
  }

  template <detail::form Form, class Group>
  INTERBLOCK_DEVICE bool forgo(const Group& group, detail::usize i, detail::u32 turn) const {
    detail::note_call(group, "turns::skip", i);
    bool ok = true;
    if (detail::turn_word line{}; group.thread_rank() == 0) {
      ok = approach<Form>(group, i, turn, true, line);
      if (ok && line.is_marked(turn)) {
        detail::raise(group, fault(fault_kind::out_of_turn, detail::turn_fault::not_held, i, turn, line.up()));
        ok = false;
      }
      if (ok) {
        // Relaxed: a skip has nothing to publish. With a full window of marks before it, it moves the window.
        detail::platform::add_relaxed(word(group, i), line.can_mark(turn) ? line.mark(turn) : line.end(turn));
        detail::show_progress(group);
      }
    }
    return detail::conclude<Form>(group, ok);
  }
};

}  // namespace interblock
