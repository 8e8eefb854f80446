// What the ends of all protocols have in common: their state, the credit, and the way in which a call fails.
//
// A sender must not overwrite a message that is still unread. So the receiver writes its position into a word, its
// *count*, whenever it has finished with a message. That count is the sender's *credit*: the sender may run ahead of it
// by the channel's capacity. Reading the count costs a trip, so the sender remembers the value, and reads again only
// once it has used that credit up.
//
// An end reaches memory through its transport, which has these members:
//
//     reach                                the scope that holds both ends
//     open(group, side)                    one thread takes an end, and returns whether it may
//     capacity(), advance(cursor)          the size of the ring, and the step to the next slot
//     read_count(side), write_count(...)   relaxed accesses to the count of either end
//     place(group, slot)                   the memory that `claim` and `peek` return
//     wait_for<Form>(group, side, ...)     one thread's wait for the other end, or its single look
//     refuse(group, reason)                fails the launch, and returns false
#pragma once

#include <interblock/channel/detail/ring.cuh>

namespace interblock::detail {

enum class end_state : u32 {
  ready,
  broken,   // the end could not be opened, was misused, or has given up a wait, so all its calls fail
  holding,  // between `claim` and `commit`, or between `peek` and `pop`
  closed,
};

/// Whether the other end of a transport's channels is the host.
template <class Transport>
inline constexpr bool reaches_host = false;

/// Every thread of the group has its own copy of the end, and all copies have the same cursor and state.
template <class Group, class Transport, side Side>
class channel_end {
 public:
  channel_end(const channel_end&) = delete;
  channel_end& operator=(const channel_end&) = delete;

 protected:
  /// The fast paths save tens of cycles, which is nothing beside a trip to the host.
  static constexpr bool has_fast_paths = fast_paths && !reaches_host<Transport>;

  INTERBLOCK_DEVICE channel_end(const Group& group, const Transport& transport)
      : group_(group), transport_(transport), zero_(this_block().zero), hold_(group) {
    if (is_outside(group)) {
      break_off();
      return;
    }
    note_call(group, "opening a channel");
    group.sync();  // another thread of the group may just have given up the same end of a host channel
    const bool opened = conclude(group, !leads() || transport_.open(group, Side));
    if (!is_block<Group> && !opened) break_off();
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool leads() const { return group_.thread_rank() == 0; }

  /// The capacity, in steps of a position.
  [[nodiscard]] INTERBLOCK_DEVICE u32 window() const { return transport_.capacity() * position::step; }

  /// Makes the channel seem full, so that a sender's next call goes the slow way.
  INTERBLOCK_DEVICE void forget_credit() { theirs_ = at_.position - window(); }

  /// A broken sender has no credit, so a sender that has credit need not ask whether it is broken.
  INTERBLOCK_DEVICE void break_off() {
    state_ = end_state::broken;
    forget_credit();
  }

  /// Reports a call that would have `needed` another state, unless the end is broken and so has been reported before.
  INTERBLOCK_DEVICE call_status refuse_call(end_state needed) const {
    if (leads() && state_ != end_state::broken) {
      transport_.refuse(group_, needed == end_state::holding   ? channel_fault::no_slot_is_held
                                : state_ == end_state::holding ? channel_fault::slot_is_held
                                                               : channel_fault::sent_after_close);
    }
    return call_status::failed;
  }

  /// Puts the end into the `next` state if it is in the state that a call needs. Otherwise the end is broken from then
  /// on, and a whole block ends, after a call of `before_failing`.
  template <class BeforeFailing = nothing_more>
  INTERBLOCK_DEVICE bool change_state(end_state needed, end_state next, BeforeFailing before_failing = {}) {
    if (INTERBLOCK_UNLIKELY(state_ != needed)) {
      const call_status mine = refuse_call(needed);
      before_failing();
      return fail<form::waiting>(mine);
    }
    state_ = next;
    return true;
  }

  /// A barrier of the group, after its threads' waits or looks. Returns whether the status of every thread is `done`.
  template <form Form>
  INTERBLOCK_DEVICE bool all_done(call_status mine) {
    if (INTERBLOCK_UNLIKELY(any_failed(group_, mine != call_status::done))) return fail<Form>(mine);
    if constexpr (Form == form::trying) show_progress(group_);
    return true;
  }

  /// Ends a call in which the status of some thread is not `done`, and returns false. A wait that has given up breaks
  /// the end, but a single look that has found nothing does not.
  template <form Form>
  INTERBLOCK_DEVICE bool fail(call_status mine) {
    const bool over = is_just_over<Form>(group_, mine);
    if (Side == side::receiver && over) state_ = end_state::closed;
    if (Form == form::waiting && !over) break_off();
    return false;
  }

  /// Lets the group hold the place of a `slot`, as `claim` and `peek` do. The group may use bulk copies there. In
  /// shared memory the proxy fence for those is the caller's task.
  INTERBLOCK_DEVICE auto* hold(u32 slot) {
    static_assert(!reaches_host<Transport>, "a host channel has no messages in place");
    state_ = end_state::holding;
    if constexpr (Transport::reach >= scope::device)
      platform::fence_acquire_for_bulk_copies();  // edge "proxy": receives the place's ordinary reads and writes
    return transport_.place(group_, slot);
  }

  Group group_;
  Transport transport_;
  u32 zero_;  // for platform::in_register
  block_hold hold_;
  cursor at_;
  end_state state_ = end_state::ready;
  u32 theirs_ = 0;  // the other end's count, as the group's first thread last saw it
};

/// The base of each protocol's sender. Only the group's first thread keeps track of the credit.
template <class Group, class Transport>
struct sending_end : channel_end<Group, Transport, side::sender> {
  using end = channel_end<Group, Transport, side::sender>;
  using end::at_, end::group_, end::leads, end::state_, end::theirs_, end::transport_, end::window;
  using end::end;

  // Few protocols have these. channel/channel_ends.cuh says what each brings.
  static constexpr bool holds_back = false;
  static constexpr bool has_bulk_loads = false;
  static INTERBLOCK_DEVICE void finish_copies() {}

  /// Whether the thread may go on with a send, without a look at the receiver's count. The state is tested by a single
  /// comparison, which the compiler drops from a loop that neither claims nor closes.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_credit() const {
    return state_ <= end_state::broken && (!leads() || at_.position - theirs_ < window());
  }

  /// For a thread that has no credit. A receiver on the host may close the channel. The sender then keeps none of that
  /// count as credit, so that each later send comes here and fails too.
  template <form Form>
  INTERBLOCK_DEVICE call_status wait_for_credit() {
    if (state_ != end_state::ready) return end::refuse_call(end_state::ready);
    u32 count = 0;
    const auto is_closed = [&] { return reaches_host<Transport> && (count & position::closed) != 0; };
    const auto ready = [&] {
      count = transport_.read_count(side::receiver);
      return at_.position - count < window() || is_closed();
    };
    if (!transport_.template wait_for<Form>(group_, side::receiver, transport_.capacity(), ready))
      return call_status::failed;
    if (is_closed()) return call_status::over;
    theirs_ = count;
    return call_status::done;
  }

  /// Fast path: a sender that has just used up its credit asks for more at once. Its next call is often a wait for a
  /// reply, which hides that trip. Returns whether the thread has read the count.
  INTERBLOCK_DEVICE bool read_credit_early() {
    if (!end::has_fast_paths || has_credit()) return false;
    theirs_ = transport_.read_count(side::receiver);
    return true;
  }

  /// Every thread calls this after each message.
  INTERBLOCK_DEVICE void advance() {
    transport_.advance(at_);
    show_progress(group_);
  }
};

/// The base of each protocol's receiver.
template <class Group, class Transport>
struct receiving_end : channel_end<Group, Transport, side::receiver> {
  using end = channel_end<Group, Transport, side::receiver>;
  using end::at_, end::group_, end::leads, end::state_, end::transport_;
  using end::end;

  /// Whether the end may look for a message. A call that waits reports its progress here and not afterwards, since
  /// nothing should stand between a message and the reply to that message.
  template <form Form>
  [[nodiscard]] INTERBLOCK_DEVICE bool may_start() {
    if constexpr (Form == form::waiting) show_progress(group_);
    if (INTERBLOCK_LIKELY(state_ == end_state::ready)) return true;
    if (state_ == end_state::closed) return group_.sync(), false;
    return end::template fail<form::waiting>(end::refuse_call(end_state::ready));
  }

  /// One thread waits until `ready` finds the next message or the end of the stream, or it looks once.
  template <form Form, class Ready>
  INTERBLOCK_DEVICE bool wait_for_sender(Ready ready) const {
    chaos_delay(at_.position, group_.thread_rank());
    return (Form == form::waiting && poll_before_waiting(ready)) ||
           transport_.template wait_for<Form>(group_, side::sender, at_.position / position::step, ready);
  }

  /// Fast path: the first polls stand outside the loop of the wait, since entering that loop takes 50 cycles.
  template <class Ready>
  static INTERBLOCK_DEVICE bool poll_before_waiting(Ready ready) {
    return end::has_fast_paths && INTERBLOCK_LIKELY(poll_briefly(ready));
  }

  /// Moves on to the next message, and lets the sender fill one more slot.
  INTERBLOCK_DEVICE void give_credit() {
    transport_.advance(at_);
    chaos_delay(at_.position, ~u64{0});
    if (leads()) transport_.write_count(side::receiver, at_.position);
  }
};

}  // namespace interblock::detail
