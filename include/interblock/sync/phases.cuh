// Grid-wide steps that need no residency: phases of logical blocks, on however many real blocks are running.
//
// A barrier waits for blocks that may not have started, so all of them must fit on the GPU at once. Here the logical
// blocks of all phases are *items*, which the running groups draw by ticket, phase after phase. An item waits only for
// lower tickets, and a group that has drawn one of those is running. So a job finishes on any number of blocks.
//
// A group that finishes an item makes a release fence, and adds 1 to the job's count of finished items. No item can
// finish before all earlier phases have, so this one count tells when a phase is over.
//
// With `run`, all phases have the same size. The holder of a ticket works out where its phase starts, and polls the
// count until it gets there.
//
// With `run_while`, the size of a phase is known only when the phase before is over. The group whose addition completes
// a phase asks the user's function for the next size, and *announces* the next phase in one 16-byte word, which the
// other groups poll. An announcement stands until its phase is finished. So the holder of a ticket in that phase cannot
// miss it, and a block that starts late needs none of the earlier announcements.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/detail/dispenser.cuh>

namespace interblock {
namespace detail {

/// sync/detail/messages.hpp says what `wanted` and `seen` mean for each.
enum class phase_fault : u32 { unfinished = first_code("phases"), left_loop, other_terms };

}  // namespace detail

/// One logical block of one phase.
struct phase_item {
  int phase;  ///< counted from 0
  int index;  ///< within the phase, counted from 0
};

/// An array of jobs, each of which runs once in a launch: a second loop is reported. Takes 1,536 bytes of workspace for
/// each job.
///
/// Groups draw a job's items by ticket, phase after phase, in a range-based loop. An item starts when all earlier
/// phases are finished, and sees what they wrote. An item is finished when the loop moves on, so the loop must run to
/// its end. That end means only that no item is left to draw, or, for a group smaller than the block, that a wait gave
/// up.
///
/// Progress: an item waits only for lower tickets. An item must not wait for a later item of its own phase.
class phases : public detail::object {
  template <class Group>
  class loop;
  template <class Group>
  class fixed_loop;
  template <class Group, class Next>
  class while_loop;

 public:
  /// For a range-based loop: runs `count` phases of `size` items each, as job `i`. All groups give the same numbers.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE fixed_loop<Group> run(const Group& group, usize i, int count, int size) const {
    return {*this, group, i, count, size};
  }

  /// The same as job 0.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE fixed_loop<Group> run(const Group& group, int count, int size) const {
    return run(group, 0, count, size);
  }

  /// For a range-based loop: starts job `i` with a phase of `size` items. When a phase is finished, all threads of one
  /// group call `next(phase)`, and see what the phase's items wrote. The first thread returns the size of the next
  /// phase, or 0 to stop. What that group wrote is published to the next phase. A job has at most 2^31 - 1 phases.
  template <class Group, class Next>
  [[nodiscard]] INTERBLOCK_DEVICE while_loop<Group, Next> run_while(const Group& group, usize i, int size,
                                                                    Next next) const {
    return {*this, group, i, size, next};
  }

  /// The same as job 0.
  template <class Group, class Next>
  [[nodiscard]] INTERBLOCK_DEVICE while_loop<Group, Next> run_while(const Group& group, int size, Next next) const {
    return run_while(group, 0, size, next);
  }

 private:
  friend class layout;
  using object::object;

  /// A phase of `run_while`: {the ticket at which the phase ends, [its number 32 | its size 32]}. Size 0 ends the job.
  using announcement = detail::u128;

  /// The gaps are there because neighbouring lines of L2 slow each other down.
  struct job {
    detail::dispenser tickets;  // its terms are [count 32 | size 32], and `run_while` has no count
    detail::u8 gap[detail::cache_line];
    alignas(detail::cache_line) u64 finished;
    detail::u8 second_gap[detail::cache_line];
    alignas(detail::cache_line) announcement latest;
    detail::u8 third_gap[detail::cache_line];
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"phases", 0, 0, count * sizeof(job)};
  }
};

/// What the loops of `run` and `run_while` have in common. Only the group's first thread touches the job.
template <class Group>
class phases::loop : protected phases {
 public:
  /// Draws nothing yet.
  INTERBLOCK_DEVICE loop(const phases& jobs, const Group& group, usize i)
      : phases(jobs), group_(group), i_(i), scope_(group) {}

  loop(const loop&) = delete;             ///< A copy would report its item as abandoned.
  loop& operator=(const loop&) = delete;  ///< Likewise.

  /// A group that leaves the loop in the middle of an item never finishes that item, and the later phases would wait in
  /// vain. That is reported, unless the launch has already failed.
  INTERBLOCK_DEVICE ~loop() {
    if (!is_item(item_) || detail::is_aborted(detail::access::view(group_).workspace)) return;
    detail::raise(group_, fault(fault_kind::bad_job, detail::phase_fault::left_loop, i_, item_.phase, item_.index));
  }

  /// The loop ends at the first ticket that is past the job's last item.
  [[nodiscard]] INTERBLOCK_DEVICE detail::end_of_loop end() const { return {}; }

  /// False for the item that ends the loop.
  static INTERBLOCK_DEVICE bool is_item(phase_item item) { return item.index >= 0; }

 protected:
  [[nodiscard]] INTERBLOCK_DEVICE job& state() const { return zeroed<job>(group_)[i_]; }

  /// Returns the group's first item. Checks that this is the group's only loop on the job, and that all groups give the
  /// same `terms`, which are 0 for an empty job. `reach(ticket, item)` waits for the ticket's item.
  template <class Reach>
  INTERBLOCK_DEVICE phase_item start(u64 terms, Reach reach) {
    detail::note_call(group_, "a loop over phases", i_);
    // Later items have no vote that would count the group's threads. A thread that leaves the loop reports that itself.
    detail::require_whole(group_);
    return share([&](phase_item& item) {
      if (!has(group_, i_)) return false;
      if (terms == 0) return true;
      const detail::dispenser::first_draw first = state().tickets.draw_first(group_, terms);
      const detail::fault_site misuse =
          first.is_second ? fault(fault_kind::second_loop, {}, i_, terms, first.terms)
                          : fault(fault_kind::bad_job, detail::phase_fault::other_terms, i_, terms, first.terms);
      return detail::require(group_, !first.is_second && first.terms == terms, misuse) && reach(first.ticket, item);
    });
  }

  /// After a barrier of the group, its first thread calls `find(phase_item&)`, which returns false if a wait gave up
  /// and leaves the item alone at the end of the job. All threads get that item.
  template <class Find>
  INTERBLOCK_DEVICE phase_item share(Find find) {
    constexpr int failed = none - 1;  // travels as the item's index, which is quicker than a vote
    phase_item mine{0, none};
    group_.sync();
    if (group_.thread_rank() == 0 && !find(mine)) mine.index = failed;
    const phase_item before = item_;
    item_ = detail::tell(group_, mine, buffer_);
    // If the first thread has left the loop, the buffer still has the last item.
    if ((item_.index == before.index) & (item_.phase == before.phase) & is_item(before)) item_.index = failed;
    if (INTERBLOCK_UNLIKELY(!is_item(item_))) detail::end_block_if(group_, item_.index == failed);
    return item_;
  }

  Group group_;
  usize i_;
  phase_item item_{0, none};  // that the group works on

 private:
  static constexpr int none = -1;

  detail::loop_scope<Group> scope_;
  u64* buffer_ = detail::word_buffer<Group, phases>();  // which no other call writes
};

/// What `phases::run` returns.
template <class Group>
class phases::fixed_loop : public loop<Group> {
 public:
  /// A negative count or size counts as 0.
  INTERBLOCK_DEVICE fixed_loop(const phases& jobs, const Group& group, usize i, int count, int size)
      : loop<Group>(jobs, group, i), size_(size), count_(count > 0 && size > 0 ? count : 0) {}

  /// Draws the group's first item, and waits for the phases before it.
  [[nodiscard]] INTERBLOCK_DEVICE detail::loop_iterator<fixed_loop, phase_item> begin() {
    const u64 terms = count_ == 0 ? 0 : u64{count_} << 32 | size_;
    return {*this, this->start(terms, [&](u64 ticket, phase_item& item) { return reach(ticket, item); })};
  }

  /// Finishes the group's item, and does the same for its next item.
  INTERBLOCK_DEVICE phase_item next() {
    return this->share([&](phase_item& item) {
      const u64 ticket = this->state().tickets.draw(this->group_);  // is in flight during the fence
      detail::platform::fence_release();  // edge "finished": publishes to reach(), through later additions
      detail::platform::add_relaxed(&this->state().finished, 1);
      detail::show_progress(this->group_);
      return reach(ticket, item);
    });
  }

 private:
  /// The first thread works out the item of `ticket`. If that is in a later phase than the group's last item, the
  /// thread waits until all items before that phase are finished.
  INTERBLOCK_DEVICE bool reach(u64 ticket, phase_item& item) {
    const u64 total = u64{count_} * size_;
    if (ticket >= total) return this->state().tickets.end_loop(this->group_, ticket, total), true;
    detail::note_ticket(this->group_, ticket);
    if (ticket - start_ >= size_) {
      phase_ = is_in_next_phase(ticket) ? phase_ + 1 : static_cast<int>(ticket / size_);
      start_ = u64{size_} * phase_;
      u64 seen = 0;
      const auto ready = [&] { return (seen = detail::platform::load_relaxed(&this->state().finished)) >= start_; };
      const auto describe = [&] {
        return this->stall(detail::phase_fault::unfinished, this->i_, seen / size_, size_ - seen % size_);
      };
      // A poll that overtakes the other groups' additions delays them, and costs a further trip. So the thread idles
      // for a few cycles first.
      detail::platform::idle_for(30);
      if (!detail::wait_in_thread(this->group_, ready, describe)) return false;
      detail::platform::fence_acquire();  // edge "finished": receives from next()
    }
    item = {phase_, static_cast<int>(ticket - start_)};
    return true;
  }

  /// Fast path: a group seldom passes over a whole phase, and the number of the very next phase takes no division.
  [[nodiscard]] INTERBLOCK_DEVICE bool is_in_next_phase(u64 ticket) const {
    return detail::fast_paths && ticket - start_ < u64{2} * size_;
  }

  u32 size_;
  u32 count_;
  int phase_ = 0;  // the latest phase that the first thread knows to have begun
  u64 start_ = 0;  // the first ticket of that phase
};

/// What `phases::run_while` returns.
template <class Group, class Next>
class phases::while_loop : public loop<Group> {
 public:
  /// Every group knows the size of the first phase, so that phase needs no announcement.
  INTERBLOCK_DEVICE while_loop(const phases& jobs, const Group& group, usize i, int size, const Next& decide)
      : loop<Group>(jobs, group, i), decide_(decide), known_(phase_from(0, 0, size)) {}

  /// Draws the group's first item, and waits for the announcement of its phase.
  [[nodiscard]] INTERBLOCK_DEVICE detail::loop_iterator<while_loop, phase_item> begin() {
    return {*this, this->start(known_size(), [&](u64 ticket, phase_item& item) { return reach(ticket, item); })};
  }

  /// Finishes the group's item, and does the same for its next item.
  INTERBLOCK_DEVICE phase_item next() {
    const Group& group = this->group_;
    u64 ticket = 0;
    bool last = false;
    group.sync();
    if (group.thread_rank() == 0) {
      ticket = this->state().tickets.draw(group);  // is in flight during the fence
      detail::platform::fence_release();           // edge "ended": publishes to the phase's last finisher
      last = detail::platform::fetch_add_relaxed(&this->state().finished, 1) + 1 == known_.low;
      if (last) detail::platform::fence_acquire();  // edge "ended": receives from the phase's other items
      detail::show_progress(group);
    }
    if (const int phase = this->item_.phase; group.any(last)) announce(phase + 1, decide_(phase));
    return this->share([&](phase_item& item) { return reach(ticket, item); });
  }

 private:
  static INTERBLOCK_DEVICE announcement phase_from(u64 start, int number, int wanted_size) {
    const u32 size = wanted_size > 0 ? wanted_size : 0;
    return {start + size, static_cast<u64>(number) << 32 | size};
  }

  [[nodiscard]] INTERBLOCK_DEVICE u32 known_size() const { return static_cast<u32>(known_.high); }
  [[nodiscard]] INTERBLOCK_DEVICE int known_number() const { return static_cast<int>(known_.high >> 32); }

  /// All threads of the group that has finished a phase call this, with the `size` that the user's function returned.
  INTERBLOCK_DEVICE void announce(int number, int size) {
    constexpr int most_phases = 0x7FFF'FFFF;
    this->group_.sync();
    if (this->group_.thread_rank() != 0) return;
    if (size > 0 && number == most_phases) {
      detail::raise(this->group_, this->fault(fault_kind::out_of_range, {}, most_phases, most_phases));
      size = 0;
    }
    known_ = phase_from(known_.low, number, size);
    detail::chaos_delay(known_.low, ~this->i_);
    detail::platform::fence_release();  // edge "announced": publishes to reach() the whole phase, and the decision
    detail::platform::store_relaxed(&this->state().latest, known_);
  }

  /// The first thread waits until the phase of `ticket` is announced, or the end of the job.
  INTERBLOCK_DEVICE bool reach(u64 ticket, phase_item& item) {
    const auto is_known = [&] { return ticket < known_.low || known_size() == 0; };
    detail::note_ticket(this->group_, ticket);
    if (!is_known()) {
      const auto ready = [&] {
        const announcement latest = detail::platform::load_relaxed(&this->state().latest);
        if (latest.high > known_.high) known_ = latest;
        return is_known();
      };
      const auto describe = [&] {
        const u64 finished = detail::platform::load_relaxed(&this->state().finished);
        const u64 unfinished = finished < known_.low ? known_.low - finished : 0;
        return this->stall(detail::phase_fault::unfinished, this->i_, known_number(), unfinished);
      };
      if (!detail::wait_in_thread(this->group_, ready, describe)) return false;
      detail::platform::fence_acquire();  // edge "announced": receives from announce()
    }
    if (known_size() == 0) return this->state().tickets.end_loop(this->group_, ticket, known_.low), true;
    item = {known_number(), static_cast<int>(ticket - (known_.low - known_size()))};
    return true;
  }

  Next decide_;
  announcement known_;  // the latest that the first thread has seen
};

}  // namespace interblock
