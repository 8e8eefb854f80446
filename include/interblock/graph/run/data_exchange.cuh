// The protocol between the tasks of a graph with arrays: how a block carries out the links of one instruction.
//
// A version of a staged piece travels in tagged words, each of which gets its tag once in a step, or by remote stores.
// Neither needs a fence. An ordering edge is a counter: the sender's barrier, its release fence, the addition, the
// receiver's acquire fence and its barrier form one chain, so the receiver sees all that the sender wrote or had seen.
#pragma once

#include <interblock/graph/run/single_walk.cuh>
#include <interblock/graph/run/word_poll.cuh>

namespace interblock::detail {

/// A thread's place in its block, for the fast paths. In those, thread t takes word t % 32 of move t / 32.
struct quick_share {
  u32 word;
  u32 first_move;
  u32 whole_moves;  // that the block's threads cover

  INTERBLOCK_DEVICE explicit quick_share(const block_group& block, u32 zero)
      : word(platform::in_register(access::view(block).thread % move::most_words, zero)),
        first_move(platform::in_register(access::view(block).thread / move::most_words, zero)),
        whole_moves(platform::in_register(block.size() / move::most_words, zero)) {}
};

/// The move of the first word that a thread receives on the fast path, which may be empty, and that word if the thread
/// has looked at it.
struct first_receive {
  move one;
  u128 seen;
};

/// The threads of `Group` share the work. A smaller group than the block only ever calls `gather`.
template <class Clock, class Group>
class data_exchange {
 public:
  static constexpr u32 lanes = move::most_words;

  /// `at` is the instruction in shared memory, `end` where the next one starts, and `head` a copy of its first word.
  INTERBLOCK_DEVICE data_exchange(const Group& group, const Clock& clock, const flow_view& flow,
                                  const arrays_view& arrays, const instruction& head, const instruction* at,
                                  const instruction* end, u8* slots)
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

  // The next members are fast paths of `gather`. They poll only briefly, and return false if that was not enough.

  /// Whether the instruction has only receives, and so few that a thread has at most two of their words.
  [[nodiscard]] INTERBLOCK_DEVICE bool has_quick_receives(const quick_share& mine) const {
    return quick_receives() - 1 < 2 * mine.whole_moves;
  }

  /// A thread that `may_look` starts its load at once, if the task has few inputs. Many come from a whole stage, whose
  /// last task is seldom done so soon.
  [[nodiscard]] INTERBLOCK_DEVICE first_receive start_receives(const quick_share& mine, bool may_look) const {
    constexpr u32 few = 2;
    first_receive made{};
    if (!receives_quickly(mine)) return made;
    made.one = last_move(sends() + mine.first_move);
    if (may_look && quick_receives() <= few)
      made.seen =
          tagged::load(flow_.mailboxes + clock_.source(made.one.far) + (mine.word < made.one.words() ? mine.word : 0));
    return made;
  }

  /// Ends what `start_receives` has begun. This alone has no barrier.
  [[nodiscard]] INTERBLOCK_DEVICE bool finish_receives(const quick_share& mine, const first_receive& begun,
                                                       bool may_have_looked) const {
    if (!receives_quickly(mine)) return true;
    chaos_delay(epoch(), at_->id);
    word_poll one{begun.one, mine.word, clock_, epoch()};
    const u32 second_move = mine.first_move + mine.whole_moves;
    if (second_move >= quick_receives()) {
      if (!one.exists()) return true;
      one.seen = begun.seen;
      const bool ok = (may_have_looked && one.is_ready()) ||
                      poll_briefly([&] { return one.look(flow_.mailboxes), one.is_ready(); });
      return one.deliver(slots_), ok;
    }
    word_poll other{last_move(sends() + second_move), mine.word, clock_, epoch()};
    const bool ok = poll_briefly([&] {
      one.look(flow_.mailboxes), other.look(flow_.mailboxes);
      return one.is_ready() & other.is_ready();
    });
    return one.deliver(slots_), other.deliver(slots_), ok;
  }

  /// For any instruction with only receives. A load under a condition would wait for the loads before it. So in place
  /// of a word that is not there, the thread polls the first word of a move.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_in_batches() const {
    constexpr u32 batch = 4;
    chaos_delay(epoch(), at_->id);
    const u32 total = counts().receives * lanes;
    bool ok = true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); ok && start < total; start += batch * stride()) {
      u32 from[batch];
      u32 to[batch];  // in bytes of the slots, plus 1 for a word of 4 bytes, 2 for one of 8, and 0 for none
      u128 seen[batch];
      INTERBLOCK_UNROLL
      for (u32 b = 0, word = start; b < batch; ++b, word += stride()) {
        const move one = last_move(sends() + (word < total ? word : start) / lanes);
        const bool exists = (word < total) & (word % lanes < one.words());
        from[b] = one.far + (exists ? word % lanes : 0);
        to[b] = one.slot() + one.bytes_before(word % lanes) + (exists ? one.bytes_before(1) / 4 : 0);
      }
      ok = poll_briefly([&] {
        u64 differences = 0;
        INTERBLOCK_UNROLL
        for (u32 b = 0; b < batch; ++b) seen[b] = tagged::load(flow_.mailboxes + clock_.source(from[b]));
        INTERBLOCK_UNROLL
        for (u32 b = 0; b < batch; ++b) differences |= tagged::tag(seen[b]) ^ clock_.source_tag(from[b], epoch());
        return differences == 0;
      });
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < batch; ++b) {
        if ((to[b] & 1) != 0) write_payload(slots_ + (to[b] - 1), tagged::piece(seen[b]), false);
        if ((to[b] & 2) != 0) write_payload(slots_ + (to[b] - 2), tagged::piece(seen[b]), true);
      }
    }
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

  /// The move of the thread's first word to send, which it reads before the task's wait. It is empty unless that word
  /// is to take the fast path of `publish`.
  [[nodiscard]] INTERBLOCK_DEVICE move quick_send(const quick_share& mine) const {
    return has_quick_sends() & (mine.first_move < sends()) ? last_move(mine.first_move) : move{};
  }

  /// Carries out the sends, and signals the counters. The block has passed a barrier since the task's last access.
  /// `save()` comes before the signals, if the task has operands to save.
  template <class Save>
  INTERBLOCK_DEVICE void publish(const quick_share& mine, move quick, inbox own, Save save) const {
    chaos_delay(epoch(), ~u64{at_->id});
    if (mine.word < quick.words()) send</*Quick=*/true>(quick, mine.word, own);
    if (!has_quick_sends() | control_.has(data_flag::signals | data_flag::saves) | (sends() > mine.whole_moves))
      publish_from(first() + (has_quick_sends() ? stride() : 0), /*has_results=*/true, own, save);
    hand_on();
  }

  /// The same with no fast path, for an instruction that the kernel has not seen. A task that is skipped has no
  /// results, so it leaves the homes and the histories as they are.
  INTERBLOCK_DEVICE void publish_unseen(inbox own) const {
    publish_from(first(), /*has_results=*/false, own, [] {});
    hand_on();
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

  [[nodiscard]] INTERBLOCK_DEVICE u32 quick_receives() const { return places_ >> 27; }
  /// Whether the thread has a word to receive on the fast path.
  [[nodiscard]] INTERBLOCK_DEVICE bool receives_quickly(const quick_share& mine) const {
    return has_quick_receives(mine) & (mine.first_move < quick_receives()) & (mine.first_move < mine.whole_moves);
  }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_quick_sends() const {
    return fast_paths & (arrays_.are_aligned != 0) & !control_.has(data_flag::may_cancel | data_flag::narrow_sends);
  }

  /// The sends and then the receives, counted from the instruction's end.
  [[nodiscard]] INTERBLOCK_DEVICE move last_move(u32 index) const {
    return *(reinterpret_cast<const move*>(end_) - 1 - index);
  }

  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(group_).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(group_.thread_rank()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(group_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const {
    return access::view(group_).template zeroed<u32>(flow_.zeroed_at) + index;
  }
  [[nodiscard]] INTERBLOCK_DEVICE u8* in_slot(move one, u32 word) const {
    return slots_ + (one.slot() + one.bytes_before(word));
  }

  /// A home need only be aligned for its elements, which may be smaller than a word.
  static INTERBLOCK_DEVICE void copy_word(u8* to, const u8* from, const u8* home, move one) {
    const u32 bytes = one.bytes_before(1);
    if (INTERBLOCK_LIKELY((reinterpret_cast<u64>(home) & (bytes - 1)) == 0))
      return write_payload(to, read_payload(from, one.is_wide()), one.is_wide());
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < bytes; ++i) to[i] = from[i];
  }

  /// Initial values wait for nothing: no task writes their home before their readers have finished.
  INTERBLOCK_DEVICE void load() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < counts().loads * lanes; i += stride()) {
      const move one = loads()[i / lanes];
      const u8* home = at_home(one, one.bytes_before(i % lanes));
      if (i % lanes < one.words()) copy_word(in_slot(one, i % lanes), home, home, one);
    }
  }

  [[nodiscard]] INTERBLOCK_DEVICE u8* at_home(move one, u32 offset) const {
    return arrays_.homes[one.array()].start + (u64{one.far} * 4 + offset);
  }

  INTERBLOCK_DEVICE void store_remotely(move one, u32 word, u64 bits, bool is_wide, inbox own) const {
    const u32 bytes = is_wide ? 8 : 4;
    const route way = route::to(one.far >> 20 & 15, 0, one.far >> 24);
    const platform::shared_address to = data_cluster::slot_at(own, way) + (one.far & 0xFFFFF) + word * bytes;
    const platform::shared_address mbarrier = data_cluster::mbarrier_at(own, way);
    is_wide ? platform::store_async(to, bits, mbarrier) : platform::store_async(to, static_cast<u32>(bits), mbarrier);
    // For the exit hook, which has a fence. After an atomic addition here, ptxas would not rejoin the warp.
    platform::store_shared(reinterpret_cast<u32*>(own.latest_sent()), counts().remote_sends);
    if (word == 0) platform::arrive_at(mbarrier, one.words() * bytes);
  }

  /// A `Quick` move is wide, and has a home that is aligned for its words.
  template <bool Quick>
  INTERBLOCK_DEVICE void send(move one, u32 word, inbox own) const {
    const bool is_wide = Quick || one.is_wide();
    const u32 offset = word * (is_wide ? 8 : 4);
    const u64 bits = read_payload(slots_ + (one.slot() + offset), is_wide);
    if (one.to() == move::mailbox) {
      tagged::store(flow_.mailboxes + (clock_.target(one.far) + word), bits, clock_.target_tag(epoch()));
    } else if (Clock::sends_directly && one.to() == move::remote_slot) {
      store_remotely(one, word, bits, is_wide, own);
    } else if (Clock::sends_directly && one.to() == move::own_slot) {
      write_payload(slots_ + (one.far + offset), bits, is_wide);
    } else if (clock_.stores_homes()) {
      u8* to = at_home(one, offset);
      Quick ? write_payload(to, bits, true) : copy_word(to, in_slot(one, word), to, one);
    }
  }

  /// The next wait may be that of a smaller group, or may fill the slots that are being sent.
  INTERBLOCK_DEVICE void hand_on() const {
    if (control_.has(data_flag::hands_on)) group_.sync();
  }

  template <class Save>
  INTERBLOCK_DEVICE void publish_from(u32 word, bool has_results, inbox own, Save save) const {
    if (control_.has(data_flag::may_cancel))
      platform::fence_release();  // edge "cancelled": publishes the cancel word to the runner of a guarded task
    INTERBLOCK_NO_UNROLL
    for (; word < sends() * lanes; word += stride()) {
      const move one = last_move(word / lanes);
      if (word % lanes < one.words() && (has_results || one.to() != move::home))
        send</*Quick=*/false>(one, word % lanes, own);
    }
    if (control_.has(data_flag::saves)) save();
    if (!control_.has(data_flag::signals) || first() + 1 != stride()) return;
    const link* targets = signals();
    const u32 count = counts().signals;
    u32* foremost = counter(clock_.signalled(targets->from));
    platform::fence_release();  // edge "counted": publishes to acquire_counter()
    platform::add_relaxed(foremost, 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 1; i < count; ++i) platform::add_relaxed(counter(clock_.signalled(targets[i].from)), 1);
  }

  INTERBLOCK_DEVICE bool receive() const {
    INTERBLOCK_NO_UNROLL
    for (u32 word = first(); word < counts().receives * lanes; word += stride()) {
      word_poll mine{last_move(sends() + word / lanes), word % lanes, clock_, epoch()};
      const auto missing = [&] {
        return stall(flow_fault::empty_mailbox, mine.from, mine.tag, tagged::tag(mine.seen));
      };
      if (!wait_in_group(group_, [&] { return mine.look(flow_.mailboxes), mine.is_ready(); }, missing)) return false;
      mine.deliver(slots_);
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
    return {fault_kind::stalled, code,   flow_.object, u64{clock_.step()} << 32 | word, wanted, seen,
            clock_.placement(),  at_->id};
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
