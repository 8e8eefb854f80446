// The protocol between the tasks of a graph with arrays: how a block carries out the links of one instruction.
//
// A version of a staged piece travels in tagged words, each of which gets its tag once in a step, or by remote stores.
// Neither needs a fence. An ordering edge is a counter: the sender's barrier, its release fence, the addition, the
// receiver's acquire fence and its barrier form one chain, so the receiver sees all that the sender wrote or had seen.
#pragma once

#include <interblock/graph/run/single_walk.cuh>

namespace interblock::detail {

/// The moves of a thread's first receive and first send, which it reads before the task's wait. Either may be empty.
struct first_moves {
  move receive, send;
};

/// The threads of `Group` share the work. A smaller group than the block only ever calls `gather`.
template <class Clock, class Group>
class data_exchange {
 public:
  static constexpr u32 lanes = move::most_words;

  /// `at` is the instruction in shared memory, `end` where the next one starts, and `head` a copy of its first word.
  INTERBLOCK_DEVICE data_exchange(const Group& group, const Clock& clock, const flow_view& flow, const arrays_view& arrays,
                                  const instruction& head, const instruction* at, const instruction* end, u8* slots)
      : group_(group),
        clock_(clock),
        flow_(flow),
        arrays_(arrays),
        control_(head.control),
        places_(head.places),
        at_(at),
        end_(end),
        slots_(slots) {}

  [[nodiscard]] INTERBLOCK_DEVICE const data_counts& counts() const {
    return *reinterpret_cast<const data_counts*>(at_ + 1);
  }

  /// Fills the slots from homes and mailboxes, and waits for the counters. Ends with a barrier.
  INTERBLOCK_DEVICE bool gather() const {
    load();
    const bool ok = await_counters() && receive();
    return is_block<Group> ? (require_whole(group_), true) : conclude(group_, ok);
  }

  [[nodiscard]] INTERBLOCK_DEVICE first_moves read_first_moves() const {
    return {first() / lanes < (places_ >> 27) ? receive_at(first()) : move{},
            first() / lanes < sends() ? send_at(first()) : move{}};
  }

  // The next three are fast paths of `gather`. They poll only briefly, and return false if that was not enough.

  /// For an instruction with only receives, if `has_word_per_thread()`.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_one_word_each(move mine) const {
    chaos_delay(epoch(), at_->id);
    bool ok = true;
    if (first() % lanes < mine.words()) {
      const u128* from = flow_.mailboxes + (clock_.source(mine.far) + first() % lanes);
      const u64 tag = clock_.source_tag(mine.far, epoch());
      u8* to = in_slot(mine, first() % lanes);
      u128 word{};
      ok = poll_briefly([&] { return tagged::tag(word = tagged::load(from)) == tag; });
      write_word(to, tagged::piece(word), mine.is_wide());
    }
    return !group_.any(!ok);
  }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_word_per_thread() const {
    return (places_ >> 27) * lanes <=
           (stride() < most_counted_receives * lanes ? stride() : (most_counted_receives - 1) * lanes);
  }

  /// For any other instruction with only receives.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batches() const {
    chaos_delay(epoch(), at_->id);
    const u32 total = counts().receives * lanes;
    if (total <= 2 * stride()) return !group_.any(first() < total && !receive_briefly<2>(first(), total));
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); ok && start < total; start += 4 * stride()) ok = receive_briefly<4>(start, total);
    return !group_.any(!ok);
  }

  /// For an instruction with only awaits.
  [[nodiscard]] INTERBLOCK_DEVICE bool only_await() const {
    chaos_delay(epoch(), at_->id);
    bool ok = counts().awaits <= stride();
    if (first() < counts().awaits) {
      const link wanted = clock_.awaited(awaits()[first()]);
      ok &= poll_briefly([&] { return platform::load_relaxed(counter(wanted.from)) == wanted.to; });
      acquire_counter();
    }
    return !group_.any(!ok);
  }

  /// Carries out the sends, and signals the counters. The block has passed a barrier since the task's last access.
  INTERBLOCK_DEVICE void publish(move mine, inbox own) const {
    chaos_delay(epoch(), ~u64{at_->id});
    // Fast path: a thread's first word has no loop round it, and no test of its size or its alignment.
    const bool is_plain =
        fast_paths && arrays_.are_aligned != 0 && !control_.has(data_flag::may_cancel | data_flag::narrow_sends);
    if (is_plain & (first() % lanes < mine.words())) send</*Plain=*/true>(mine, first() % lanes, own);
    const bool has_more = control_.has(data_flag::signals | data_flag::hands_on);
    const bool has_more_words = sends() * lanes > stride();
    if (!is_plain || has_more || has_more_words) publish_the_rest(is_plain ? first() + stride() : first(), own);
  }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE const move* loads() const {
    return reinterpret_cast<const move*>(at_) + counts().links_at;
  }
  [[nodiscard]] INTERBLOCK_DEVICE const link* awaits() const {
    return reinterpret_cast<const link*>(loads() + counts().loads);
  }
  [[nodiscard]] INTERBLOCK_DEVICE const link* signals() const { return awaits() + counts().awaits; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 sends() const { return control_.bits >> 16; }

  /// The move that has the instruction's `word`, counted through all its sends, or all its receives.
  [[nodiscard]] INTERBLOCK_DEVICE move send_at(u32 word) const {
    return *(reinterpret_cast<const move*>(end_) - 1 - word / lanes);
  }
  [[nodiscard]] INTERBLOCK_DEVICE move receive_at(u32 word) const { return send_at(sends() * lanes + word); }

  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(group_).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(group_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(group_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const {
    return access::view(group_).template zeroed<u32>(flow_.zeroed_at) + index;
  }
  [[nodiscard]] INTERBLOCK_DEVICE u8* in_slot(move one, u32 word) const {
    return slots_ + (one.slot() + one.bytes_before(word));
  }

  static INTERBLOCK_DEVICE u64 read_word(const u8* from, bool is_wide) {
    return is_wide ? pieces_of<u64>::read(from, 0) : pieces_of<u32>::read(from, 0);
  }
  static INTERBLOCK_DEVICE void write_word(u8* to, u64 bits, bool is_wide) {
    is_wide ? pieces_of<u64>::write(to, 0, bits) : pieces_of<u32>::write(to, 0, bits);
  }

  /// A home need only be aligned for its elements, which may be smaller than a word.
  static INTERBLOCK_DEVICE void copy_word(u8* to, const u8* from, const u8* home, move one) {
    const u32 bytes = one.bytes_before(1);
    if (INTERBLOCK_LIKELY((reinterpret_cast<u64>(home) & (bytes - 1)) == 0))
      return write_word(to, read_word(from, one.is_wide()), one.is_wide());
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < bytes; ++i) to[i] = from[i];
  }

  /// Initial values wait for nothing: no task writes their home before their readers have finished.
  INTERBLOCK_DEVICE void load() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < counts().loads * lanes; i += stride()) {
      const move one = loads()[i / lanes];
      const u8* home = arrays_.homes[one.array()].start + (u64{one.far} * 4 + one.bytes_before(i % lanes));
      if (i % lanes < one.words()) copy_word(in_slot(one, i % lanes), home, home, one);
    }
  }

  /// A `Plain` move has words of 8 bytes, and a home that is aligned for them.
  template <bool Plain>
  INTERBLOCK_DEVICE void send(move one, u32 word, inbox own) const {
    const bool is_wide = Plain || one.is_wide();
    const u32 offset = word * (is_wide ? 8 : 4);
    const u64 bits = read_word(slots_ + (one.slot() + offset), is_wide);
    if (Clock::sends_directly && one.to() == move::remote_slot) {
      const route way = route::to(one.far >> 20 & 15, 0, one.far >> 24);
      const platform::shared_address to = data_cluster::slot_at(own, way) + (one.far & 0xFFFFF) + offset;
      const platform::shared_address mbarrier = data_cluster::mbarrier_at(own, way);
      is_wide ? platform::store_async(to, bits, mbarrier) : platform::store_async(to, static_cast<u32>(bits), mbarrier);
      if (word != 0) return;
      platform::arrive_at(mbarrier, one.words() * (is_wide ? 8 : 4));
      platform::fetch_add_shared(reinterpret_cast<u32*>(own.latest_sent()), 1);  // relaxed: the exit hook has a fence
    } else if (one.to() == move::mailbox) {
      tagged::store(flow_.mailboxes + (clock_.target(one.far) + word), bits, clock_.target_tag(epoch()));
    } else if (Clock::sends_directly && one.to() == move::own_slot) {
      write_word(slots_ + (one.far + offset), bits, is_wide);
    } else if (!clock_.stores_homes()) {
      return;
    } else if (u8* to = arrays_.homes[one.array()].start + (u64{one.far} * 4 + offset); Plain) {
      write_word(to, bits, true);
    } else {
      copy_word(to, in_slot(one, word), to, one);
    }
  }

  INTERBLOCK_DEVICE void publish_the_rest(u32 word, inbox own) const {
    if (control_.has(data_flag::may_cancel))
      platform::fence_release();  // edge "cancelled": publishes the cancel word to the runner of a guarded task
    INTERBLOCK_NO_UNROLL
    for (; word < sends() * lanes; word += stride()) {
      if (const move one = send_at(word); word % lanes < one.words()) send</*Plain=*/false>(one, word % lanes, own);
    }
    if (control_.has(data_flag::hands_on)) group_.sync();  // the next wait may be that of a smaller group
    if (!control_.has(data_flag::signals) || first() + 1 != stride()) return;
    const link* targets = signals();
    const u32 count = counts().signals;
    u32* foremost = counter(clock_.signalled(targets->from));
    platform::fence_release();  // edge "counted": publishes to acquire_counter()
    platform::add_relaxed(foremost, 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 1; i < count; ++i) platform::add_relaxed(counter(clock_.signalled(targets[i].from)), 1);
  }

  /// One thread's words `start`, `start + stride()`, ..., which it polls together. A load under a condition would wait
  /// for the loads before it. So in place of a word that is not there, the thread polls the first word of a move.
  template <u32 Batch>
  class polls {
   public:
    INTERBLOCK_DEVICE polls(const data_exchange& owner, u32 start, u32 total) : owner_(owner) {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        const u32 index = start + b * owner.stride();
        const move one = owner.receive_at(b == 0 || index < total ? index : start);
        const bool wanted = (index < total) & (index % lanes < one.words());
        tag_[b] = owner.clock_.source_tag(one.far, owner.epoch());
        from_[b] = owner.clock_.source(one.far) + (wanted ? index % lanes : 0);
        to_[b] = one.slot() + one.bytes_before(index % lanes) + (wanted ? one.bytes_before(1) / 4 : 0);
      }
    }

    INTERBLOCK_DEVICE bool ready() {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) word_[b] = tagged::load(owner_.flow_.mailboxes + from_[b]);
      u64 differences = 0;
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) differences |= tagged::tag(word_[b]) ^ tag_[b];
      return differences == 0;
    }

    /// Writes the words to their slots. That is harmless if they were not ready, since nobody reads the slots then.
    INTERBLOCK_DEVICE void deliver() const {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        if ((to_[b] & 1) != 0) write_word(owner_.slots_ + (to_[b] - 1), tagged::piece(word_[b]), false);
        if ((to_[b] & 2) != 0) write_word(owner_.slots_ + (to_[b] - 2), tagged::piece(word_[b]), true);
      }
    }

    [[nodiscard]] INTERBLOCK_DEVICE fault_site missing() const {
      return owner_.stall(flow_fault::empty_mailbox, from_[0], tag_[0], tagged::tag(word_[0]));
    }

   private:
    const data_exchange& owner_;
    u32 from_[Batch];  // in words of the mailboxes
    u32 to_[Batch];    // in bytes of the slots, plus 1 for a word of 4 bytes, 2 for one of 8, and 0 for none
    u64 tag_[Batch];
    u128 word_[Batch];
  };

  template <u32 Batch>
  INTERBLOCK_DEVICE bool receive_briefly(u32 start, u32 total) const {
    polls<Batch> mine{*this, start, total};
    const bool ok = poll_briefly([&] { return mine.ready(); });
    mine.deliver();
    return ok;
  }

  INTERBLOCK_DEVICE bool receive() const {
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); start < counts().receives * lanes; start += stride()) {
      polls<1> mine{*this, start, start + 1};
      if (!wait_in_group(group_, [&] { return mine.ready(); }, [&] { return mine.missing(); })) return false;
      mine.deliver();
    }
    return true;
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await_counters() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < counts().awaits; i += stride()) {
      const link wanted = clock_.awaited(awaits()[i]);
      u32 count = 0;
      const auto ready = [&] { return (count = platform::load_relaxed(counter(wanted.from))) == wanted.to; };
      if (!wait_in_group(group_, ready, [&] { return stall(flow_fault::open_join, wanted.from, wanted.to, count); }))
        return false;
      acquire_counter();
    }
    return true;
  }

  INTERBLOCK_DEVICE void acquire_counter() const {
    platform::fence_acquire();  // edge "counted": the additions form one chain, so this receives from every publish()
  }

  /// The fault's element is [the step 32 | `word` 32].
  [[nodiscard]] INTERBLOCK_DEVICE fault_site stall(flow_fault code, u32 word, u64 wanted, u64 seen) const {
    return {fault_kind::stalled, code, flow_.object, u64{clock_.step()} << 32 | word, wanted, seen, clock_.placement(), at_->id};
  }

  const Group& group_;
  Clock clock_;
  const flow_view& flow_;
  const arrays_view& arrays_;
  control_word control_;
  u32 places_;
  const instruction* at_;
  const instruction* end_;
  u8* slots_;
};

}  // namespace interblock::detail
