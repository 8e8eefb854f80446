// Grid-wide steps that need no residency: phases of logical blocks, on however many real ones are running.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/sync/detail/loop_end.cuh>

namespace interblock {
namespace detail {

enum class phase_fault : u32 { unfinished = first_code("phases"), left_loop, other_terms };

}  // namespace detail

/// One logical block of one phase.
struct phase_item {
  int phase;
  int index;
};

/// An array of jobs, each of which runs once in a launch: a second loop is reported. Takes 1,536 bytes of workspace for
/// each.
///
/// Groups draw a job's items by ticket, phase after phase, in a range-based loop. An item starts when all of the phases
/// before it are finished, and sees what they wrote. It is finished when the loop moves on, so the loop must run to its
/// end. That end means only that no item is left to draw, or, for a group smaller than the block, that a wait gave up.
///
/// Progress: an item waits only for lower tickets. Items of one phase must not wait for later ones.
class phases : public detail::object {
  template <class Group, class Schedule>
  class range;
  template <class Group>
  class cursor;
  template <class Group>
  class fixed;
  template <class Group, class Next>
  class adaptive;

 public:
  /// `count` phases of `size` items each, as job `i`. All groups give the same numbers.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group, fixed<Group>> run(const Group& group, detail::usize i, int count,
                                                                 int size) const {
    return {group, {{*this, group, i}, count, size}};
  }

  /// A first phase of `size` items, as job `i`. When a phase is finished, all threads of one group call `next(phase)`,
  /// and see what its items wrote. The first thread returns the size of the next phase, or 0 to stop, and what the
  /// group wrote is published to that phase. A job has at most 2^31 - 1 phases.
  template <class Group, class Next>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group, adaptive<Group, Next>> run_while(const Group& group, detail::usize i,
                                                                                int size, Next next) const {
    return {group, {{*this, group, i}, size, next}};
  }

  /// The same two as job 0.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group, fixed<Group>> run(const Group& group, int count, int size) const {
    return run(group, 0, count, size);
  }

  template <class Group, class Next>
  [[nodiscard]] INTERBLOCK_DEVICE range<Group, adaptive<Group, Next>> run_while(const Group& group, int size,
                                                                                Next next) const {
    return run_while(group, 0, size, next);
  }

 private:
  friend class layout;
  using object::object;

  /// Neighbouring lines of L2 slow each other down.
  struct job {
    alignas(detail::cache_line) detail::u64 tickets;
    detail::u64 terms;  // count << 32 | size, as the first group gave them; `run_while` has no count
    detail::u64 end;    // a `loop_end`
    detail::u8 gap[detail::cache_line];
    alignas(detail::cache_line) detail::u64 finished;
    detail::u8 second_gap[detail::cache_line];
    alignas(detail::cache_line) detail::u128 latest;  // of `run_while`: {the tickets up to its end, phase << 32 | size}
    detail::u8 third_gap[detail::cache_line];
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"phases", 0, 0, count * sizeof(job)};
  }
};

/// A `Schedule` has `first()` and `next()`, which return an item whose index is -1 at the end.
template <class Group, class Schedule>
class phases::range {
  struct sentinel {};

  struct iterator {
    range& owner;

    INTERBLOCK_DEVICE phase_item operator*() const { return owner.item_; }
    INTERBLOCK_DEVICE bool operator!=(sentinel /*end*/) const { return owner.item_.index >= 0; }
    INTERBLOCK_DEVICE void operator++() { owner.item_ = owner.schedule_.next(); }
  };

 public:
  INTERBLOCK_DEVICE range(const Group& group, const Schedule& schedule) : scope_(group), schedule_(schedule) {}
  range(const range&) = delete;
  range& operator=(const range&) = delete;

  INTERBLOCK_DEVICE ~range() {
    if (item_.index >= 0) schedule_.abandon(item_);
  }

  [[nodiscard]] INTERBLOCK_DEVICE iterator begin() {
    item_ = schedule_.first();
    return {*this};
  }
  [[nodiscard]] INTERBLOCK_DEVICE sentinel end() const { return {}; }

 private:
  detail::loop_scope<Group> scope_;
  Schedule schedule_;
  phase_item item_{0, -1};
};

/// What both schedules do. Only the group's first thread touches the job.
template <class Group>
class phases::cursor : public phases {
 public:
  INTERBLOCK_DEVICE cursor(const phases& jobs, const Group& group, detail::usize i)
      : phases(jobs), group_(group), i_(i) {}

  /// Leaving the loop early is no mistake once the launch has failed.
  INTERBLOCK_DEVICE void abandon(phase_item item) const {
    if (detail::is_aborted(detail::access::view(group_).workspace)) return;
    detail::raise(group_, fault(fault_kind::bad_job, detail::phase_fault::left_loop, i_, item.phase, item.index));
  }

 protected:
  static constexpr int none = -1;

  [[nodiscard]] INTERBLOCK_DEVICE job& state() const { return zeroed<job>(group_)[i_]; }

  /// Relaxed: tickets need only be distinct.
  [[nodiscard]] INTERBLOCK_DEVICE detail::u64 draw() const {
    detail::chaos_delay(epoch(group_), i_);
    return detail::platform::fetch_add_relaxed(&state().tickets, 1);
  }

  /// Draws the loop's first ticket, and in the same trip checks that this is the group's only loop on the job, and that
  /// all groups give the same `terms`. Relaxed: that word stands for itself.
  [[nodiscard]] INTERBLOCK_DEVICE bool draw_first(detail::u64 terms, detail::u64& ticket) const {
    const detail::loop_end earlier{&state().end};
    const detail::u64 theirs = detail::platform::compare_exchange_relaxed(&state().terms, 0, terms);
    ticket = draw();
    const bool is_second = earlier.was_written_by(group_);
    return detail::require(group_, !is_second && (theirs == 0 || theirs == terms),
                           is_second ? fault(fault_kind::second_loop, {}, i_, terms, theirs)
                                     : fault(fault_kind::bad_job, detail::phase_fault::other_terms, i_, terms, theirs));
  }

  /// For a ticket that is none of the job's `total`.
  INTERBLOCK_DEVICE void pass_end(detail::u64 ticket, detail::u64 total) const {
    if (ticket == total) detail::loop_end::write(&state().end, group_);
  }

  /// Later rounds have no vote that would count the group's threads. One that leaves the loop reports that itself.
  INTERBLOCK_DEVICE void start() const {
    detail::note_call(group_, "a loop over phases", i_);
    detail::require_whole(group_);
  }

  INTERBLOCK_DEVICE void note(detail::u64 ticket) const {
    if constexpr (detail::is_block<Group>) detail::this_block().ticket = ticket + 1;
  }

  /// Gives all threads the item that `find(phase_item&)` leaves, after a barrier of the group.
  template <class Find>
  INTERBLOCK_DEVICE phase_item share(Find find) const {
    constexpr int failed = none - 1;  // travels with the item, which is quicker than a vote
    detail::storage<phase_item> mine;
    group_.sync();
    mine.value.index = none;
    if (group_.thread_rank() == 0 && !find(mine.value)) mine.value.index = failed;
    const phase_item found = detail::tell(group_, mine.value, buffer_);
    if (INTERBLOCK_UNLIKELY(found.index < 0)) detail::end_block_if(group_, found.index == failed);
    return found;
  }

  Group group_;
  detail::usize i_;
  detail::u64* buffer_ = detail::word_buffer<Group>();
};

template <class Group>
class phases::fixed : public cursor<Group> {
 public:
  INTERBLOCK_DEVICE fixed(const cursor<Group>& at, int count, int size)
      : cursor<Group>(at), size_(size), total_(count > 0 && size > 0 ? detail::u64{size_} * count : 0) {}

  INTERBLOCK_DEVICE phase_item first() {
    this->start();
    return this->share([&](phase_item& item) {
      detail::u64 ticket = 0;
      return this->has(this->group_, this->i_) &&
             (total_ == 0 || (this->draw_first(total_ / size_ << 32 | size_, ticket) && reach(ticket, item)));
    });
  }

  INTERBLOCK_DEVICE phase_item next() {
    return this->share([&](phase_item& item) {
      const detail::u64 ticket = this->draw();  // in flight during the fence
      detail::platform::fence_release();        // edge "finished": publishes to reach(), through later additions
      detail::platform::add_relaxed(&this->state().finished, 1);
      detail::show_progress(this->group_);
      return reach(ticket, item);
    });
  }

 private:
  /// No item finishes before the phases before its own have, so the count tells when those are over.
  INTERBLOCK_DEVICE bool reach(detail::u64 ticket, phase_item& item) {
    if (ticket >= total_) return this->pass_end(ticket, total_), true;
    this->note(ticket);
    if (ticket - start_ >= size_) {
      phase_ = ticket - start_ < detail::u64{2} * size_ ? phase_ + 1 : static_cast<int>(ticket / size_);
      start_ = detail::u64{size_} * phase_;
      detail::u64 seen = 0;
      const auto ready = [&] { return (seen = detail::platform::load_relaxed(&this->state().finished)) >= start_; };
      const auto describe = [&] {
        return this->stall(detail::phase_fault::unfinished, this->i_, seen / size_, size_ - seen % size_);
      };
      detail::platform::idle_for(hold_back);
      if (!detail::wait_in_thread(this->group_, ready, describe)) return false;
      detail::platform::fence_acquire();  // edge "finished": receives from next()
    }
    item = {phase_, static_cast<int>(ticket - start_)};
    return true;
  }

  // In cycles. Polls that overtake the others' additions delay them, and cost a further trip.
  static constexpr detail::u32 hold_back = 30;

  detail::u32 size_;
  detail::u64 total_;
  int phase_ = 0;          // the latest that is known to have begun
  detail::u64 start_ = 0;  // its first ticket
};

/// The group that finishes a phase announces the next. An announcement stands until that phase is finished, so the
/// holder of a ticket in it cannot miss it, and a block that starts late needs none of the earlier ones.
template <class Group, class Next>
class phases::adaptive : public cursor<Group> {
 public:
  INTERBLOCK_DEVICE adaptive(const cursor<Group>& at, int size, const Next& decide)
      : cursor<Group>(at), decide_(decide), known_(announcement(0, 0, size)) {}

  INTERBLOCK_DEVICE phase_item first() {
    this->start();
    return hand_out([&](phase_item& item) {
      detail::u64 ticket = 0;
      return this->has(this->group_, this->i_) &&
             (size_of(known_) == 0 || (this->draw_first(size_of(known_), ticket) && reach(ticket, item)));
    });
  }

  INTERBLOCK_DEVICE phase_item next() {
    const Group& group = this->group_;
    detail::u64 ticket = 0;
    bool last = false;
    group.sync();
    if (group.thread_rank() == 0) {
      ticket = this->draw();              // in flight during the fence
      detail::platform::fence_release();  // edge "ended": publishes to the phase's last finisher
      last = detail::platform::fetch_add_relaxed(&this->state().finished, 1) + 1 == known_.low;
      if (last) detail::platform::fence_acquire();  // edge "ended": receives from the phase's other items
      detail::show_progress(group);
    }
    if (group.any(last)) announce(decide_(phase_));
    return hand_out([&](phase_item& item) { return reach(ticket, item); });
  }

 private:
  static constexpr int most_phases = 0x7FFF'FFFF;

  static INTERBLOCK_DEVICE detail::u128 announcement(detail::u64 start, int phase, int wanted) {
    const detail::u32 size = wanted > 0 ? wanted : 0;
    return {start + size, static_cast<detail::u64>(phase) << 32 | size};
  }
  static INTERBLOCK_DEVICE detail::u32 size_of(detail::u128 phase) { return static_cast<detail::u32>(phase.high); }
  static INTERBLOCK_DEVICE int number_of(detail::u128 phase) { return static_cast<int>(phase.high >> 32); }

  INTERBLOCK_DEVICE void announce(int size) {
    this->group_.sync();
    if (this->group_.thread_rank() != 0) return;
    if (size > 0 && phase_ + 1 == most_phases) {
      detail::raise(this->group_, this->fault(fault_kind::out_of_range, {}, most_phases, most_phases));
      size = 0;
    }
    known_ = announcement(known_.low, phase_ + 1, size);
    detail::chaos_delay(known_.low, ~this->i_);
    detail::platform::fence_release();  // edge "announced": publishes to reach() the whole phase, and the decision
    detail::platform::store_relaxed(&this->state().latest, known_);
  }

  template <class Find>
  INTERBLOCK_DEVICE phase_item hand_out(Find find) {
    const phase_item item = this->share(find);
    phase_ = item.phase;
    return item;
  }

  INTERBLOCK_DEVICE bool reach(detail::u64 ticket, phase_item& item) {
    const auto settles = [&] { return ticket < known_.low || size_of(known_) == 0; };
    this->note(ticket);
    if (!settles()) {
      const auto ready = [&] {
        const detail::u128 latest = detail::platform::load_relaxed(&this->state().latest);
        if (latest.high > known_.high) known_ = latest;
        return settles();
      };
      const auto describe = [&] {
        const detail::u64 finished = detail::platform::load_relaxed(&this->state().finished);
        const detail::u64 unfinished = finished < known_.low ? known_.low - finished : 0;
        return this->stall(detail::phase_fault::unfinished, this->i_, number_of(known_), unfinished);
      };
      if (!detail::wait_in_thread(this->group_, ready, describe)) return false;
      detail::platform::fence_acquire();  // edge "announced": receives from announce()
    }
    if (size_of(known_) == 0) return this->pass_end(ticket, known_.low), true;
    item = {number_of(known_), static_cast<int>(ticket - (known_.low - size_of(known_)))};
    return true;
  }

  Next decide_;
  detail::u128 known_;  // the latest announcement that the first thread has seen
  int phase_ = 0;       // of the item in hand
};

}  // namespace interblock
