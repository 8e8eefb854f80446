// The protocol between strands: how a block carries out the links of one instruction.
//
// Messages are tagged words in mailboxes, each of which gets a launch's epoch once. Joins are counters that start a
// launch at zero. In an ordered flow the sender's barrier, its release fence, the word or count, the receiver's acquire
// fence and its barrier form one chain, so the receiving block sees all that the sending block wrote or had seen.
#pragma once

#include <interblock/graph/run/remote_sends.cuh>
#include <interblock/graph/run/task_loop.cuh>

namespace interblock::detail {

/// `Bytes` is the size of a message, or 0 where edges only order. The threads of `Group` share the work. A smaller
/// group than the block only ever calls `gather`.
template <usize Bytes, bool Ordered, class Group = block_group>
class exchange {
  using cluster = flow_cluster<Bytes, Ordered>;
  using remote = remote_sends<Bytes, Ordered>;
  using parts = slot_pieces<Bytes>;
  static constexpr u32 words = parts::count;
  // The polls that a thread has in flight. Each takes six registers, so only long messages get many.
  static constexpr u32 batch = words <= 32 ? 1 : words <= 128 ? 2 : 4;
  static constexpr u32 quick_batch = words <= 8 ? 1 : words <= 32 ? 2 : 4;

 public:
  /// `at` is the instruction in shared memory, and `control` a copy of its member.
  INTERBLOCK_DEVICE exchange(const Group& group, const flow_view& flow, control_word control, const instruction* at)
      : group_(group), flow_(flow), control_(control), at_(at) {}

  /// Carries out the instruction's receives and copies, into `slots`, and waits for its joins. Ends with a barrier.
  INTERBLOCK_DEVICE bool gather(u8* slots) const {
    copy(copies(), slots);
    return wait_for_links(slots);
  }

  // The next four are fast paths of `gather`, which graph/run/strand_runner.cuh chooses among. Each ends with a
  // barrier. They poll only briefly, and return false if that was not enough.

  /// For an instruction with only receives, if `has_word_per_thread()`.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_one_word_each(u8* slots) const {
    chaos_delay(epoch(), at_->id);
    return receive_briefly<1>(slots);
  }
  [[nodiscard]] INTERBLOCK_DEVICE bool has_word_per_thread() const { return total() <= stride(); }

  /// For an instruction with only receives, of one batch for each thread.
  [[nodiscard]] INTERBLOCK_DEVICE bool receive_one_batch_each(u8* slots) const {
    chaos_delay(epoch(), at_->id);
    if (quick_batch == 1 || control_.has(control_word::prepares) || total() > quick_batch * stride()) return false;
    return receive_briefly<quick_batch>(slots);
  }

  /// For an instruction with only awaits, in a flow without messages.
  [[nodiscard]] INTERBLOCK_DEVICE bool await_one_join_each() const {
    chaos_delay(epoch(), at_->id);
    bool ok = extra().awaits <= stride();
    if (ok && first() < extra().awaits) {
      const link join = links()[first()];
      ok = poll_briefly([&] { return platform::load_relaxed(counter(join.from)) == join.to; });
      acquire_join();
    }
    return !group_.any(!ok);
  }

  /// For an instruction with only copies.
  INTERBLOCK_DEVICE bool copy_only(u8* slots) const {
    copy(links(), slots);
    return group_.sync(), true;
  }

  /// What `publish` needs first.
  struct targets {
    u32 mailbox;
    route routes[max_routes];
    u32 counter;  // of the first join to signal; only in a flow without messages, since messages need the register
  };

  /// Where an instruction has no operands, the next instruction lies in their place, so the read stays in the page.
  [[nodiscard]] INTERBLOCK_DEVICE targets read_targets() const {
    const operands own = extra();
    return {own.mailbox, {own.routes[0], own.routes[1]}, Bytes == 0 ? first_counter() : 0};
  }

  /// Sends `output` on its routes and to its mailbox, and signals the instruction's joins. The block has passed a
  /// barrier since the task's last write.
  INTERBLOCK_DEVICE void publish(const u8* output, targets to, inbox own) const {
    constexpr u32 rest = control_word::sends | (Ordered ? control_word::signals : 0U);
    if (!control_.has(rest | (cluster::exists ? control_word::remote_sends : 0U))) return;
    chaos_delay(epoch(), ~u64{at_->id});
    // A thread's first piece and first word have no loop round them. Only the threads of a small block have more.
    const u32 pieces = remote::pieces_on(control_.routes());
    if (first() < pieces) remote::send(output, own, to.routes, first());
    const bool sends = control_.has(control_word::sends) && last() < words;
    const bool is_small = stride() < pieces || stride() < words;
    if (sends || is_small) {
      const bool releases = Ordered && sends && control_.has(control_word::releases);
      if (releases) platform::fence_release();  // edge "sent": publishes to acquire()
      if (sends) send(output, to.mailbox, last());
      if (INTERBLOCK_UNLIKELY(is_small)) {
        INTERBLOCK_NO_UNROLL
        for (u32 i = first() + stride(); i < pieces; i += stride()) remote::send(output, own, to.routes, i);
        INTERBLOCK_NO_UNROLL
        for (u32 i = last() + stride(); sends && i < words; i += stride()) send(output, to.mailbox, i);
      }
    }
    if constexpr (Ordered) signal(Bytes == 0 ? to.counter : first_counter());
  }

  /// Carries out a hidden instruction. Its receives go to the `overflow` area.
  INTERBLOCK_DEVICE void run_hidden(u8* overflow, inbox own) const {
    if (control_.has(control_word::sends)) return warm_mailboxes();
    if (cluster::exists && !Ordered && control_.has(control_word::remote_sends))
      return remote::relay(group_, flow_, own, links(), total());
    chaos_delay(epoch(), at_->id);
    wait_for_links(overflow);
    if constexpr (Ordered) signal(first_counter());
  }

  [[nodiscard]] INTERBLOCK_DEVICE const operands& extra() const { return *reinterpret_cast<const operands*>(at_ + 1); }

 private:
  [[nodiscard]] INTERBLOCK_DEVICE const link* links() const { return reinterpret_cast<const link*>(at_ + 2); }
  [[nodiscard]] INTERBLOCK_DEVICE const link* copies() const { return links() + control_.receives(); }
  [[nodiscard]] INTERBLOCK_DEVICE const link* awaits() const { return copies() + extra().copies; }
  [[nodiscard]] INTERBLOCK_DEVICE const link* signals() const { return awaits() + extra().awaits; }

  [[nodiscard]] INTERBLOCK_DEVICE u64 epoch() const { return access::view(group_).epoch; }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first() const { return static_cast<u32>(group_.thread_rank()); }
  /// The block's last threads send, so that its first warp can go on to the next task's polls meanwhile.
  [[nodiscard]] INTERBLOCK_DEVICE u32 last() const { return stride() - 1 - first(); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 stride() const { return static_cast<u32>(group_.size()); }
  [[nodiscard]] INTERBLOCK_DEVICE u32* counter(u32 index) const {
    return access::view(group_).template zeroed<u32>(flow_.zeroed_at) + index;
  }
  [[nodiscard]] INTERBLOCK_DEVICE u128* mailbox(u32 box, u32 word) const { return flow_.mailboxes + (box + word); }
  [[nodiscard]] INTERBLOCK_DEVICE u32 first_counter() const {
    return control_.has(control_word::signals) ? signals()->from : 0;
  }
  /// The words of all the instruction's messages, which the threads share among them.
  [[nodiscard]] INTERBLOCK_DEVICE u32 total() const { return control_.receives() * words; }

  /// In a large flow the mailboxes do not stay in L2 from launch to launch, and a poll that comes before its message
  /// would go to DRAM. A store brings them into L2 without a read. Relaxed: no launch has the epoch 0, and the barrier
  /// before `publish` puts this store before the message.
  INTERBLOCK_DEVICE void warm_mailboxes() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(), box = extra().mailbox, end = at_->word; i < end; i += stride())
      tagged::store(mailbox(box, i), u64{0}, 0);
  }

  INTERBLOCK_DEVICE void copy(const link* moves, u8* slots) const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(), end = extra().copies * words; i < end; i += stride()) {
      const link move = moves[i / words];
      parts::write(slots + move.to * u32{Bytes}, i % words, parts::read(slots + move.from * u32{Bytes}, i % words));
    }
  }

  /// One thread's words `start`, `start + stride()`, ..., which it polls together.
  template <u32 Batch, class Offset>
  class polls {
   public:
    INTERBLOCK_DEVICE polls(const exchange& owner, u32 start, u8* slots) : epoch_(owner.epoch()) {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        const u32 index = start + b * owner.stride();
        wanted_[b] = b == 0 || index < owner.total();
        const link move = owner.links()[(wanted_[b] ? index : start) / words];
        piece_[b] = index % words;
        from_[b] = owner.mailbox(move.from, piece_[b]);
        to_[b] = slots + (move.to * Offset{Bytes} + piece_[b] * 8);
        word_[b] = tagged::pack(0, epoch_);
      }
    }

    INTERBLOCK_DEVICE bool ready() {
      word_[0] = tagged::load(from_[0]);
      INTERBLOCK_UNROLL
      for (u32 b = 1; b < Batch; ++b) tagged::load_if(wanted_[b], from_[b], word_[b]);
      u64 differences = 0;
      INTERBLOCK_UNROLL
      for (const u128& word : word_) differences |= tagged::tag(word) ^ epoch_;
      return differences == 0;
    }

    /// Writes the pieces to their slots. That is harmless if they were not ready, since nobody reads the slots then.
    INTERBLOCK_DEVICE void deliver() const {
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        if (wanted_[b]) parts::write(to_[b] - piece_[b] * 8, piece_[b], tagged::piece(word_[b]));
      }
    }

    [[nodiscard]] INTERBLOCK_DEVICE fault_site missing(const exchange& owner) const {
      fault_site site{fault_kind::stalled, flow_fault::empty_mailbox, owner.flow_.object, 0, epoch_, 0, nobody,
                      owner.at_->id};
      INTERBLOCK_UNROLL
      for (u32 b = 0; b < Batch; ++b) {
        if (tagged::tag(word_[b]) == epoch_) continue;
        site.element = static_cast<u32>(from_[b] - owner.flow_.mailboxes) / words;
        site.seen = tagged::tag(word_[b]);
      }
      return site;
    }

   private:
    u64 epoch_;
    bool wanted_[Batch];
    u32 piece_[Batch];
    u8* to_[Batch];
    const u128* from_[Batch];
    u128 word_[Batch];
  };

  INTERBLOCK_DEVICE void acquire() const {
    if constexpr (Ordered) platform::fence_acquire();  // edge "sent": receives what the sender wrote before publish()
  }

  INTERBLOCK_DEVICE void acquire_join() const {
    platform::fence_acquire();  // edge "joined": the additions form one chain, so this receives from every signal()
  }

  template <u32 Batch>
  INTERBLOCK_DEVICE bool receive_briefly(u8* slots) const {
    bool ok = true;
    if (first() < total()) {
      polls<Batch, u32> mine{*this, first(), slots};
      ok = poll_briefly([&] { return mine.ready(); });
      mine.deliver();
      acquire();
    }
    return !group_.any(!ok);
  }

  INTERBLOCK_DEVICE bool wait_for_links(u8* slots) const {
    const bool ok = (!Ordered || await_joins()) && receive(slots);
    return is_block<Group> ? (require_whole(group_), true) : conclude(group_, ok);
  }

  INTERBLOCK_DEVICE bool receive(u8* slots) const {
    if (first() >= total()) return true;
    INTERBLOCK_NO_UNROLL
    for (u32 start = first(); start < total(); start += batch * stride()) {
      polls<batch, usize> mine{*this, start, slots};
      if (!wait_in_group(group_, [&] { return mine.ready(); }, [&] { return mine.missing(*this); })) return false;
      mine.deliver();
    }
    return acquire(), true;
  }

  INTERBLOCK_DEVICE void send(const u8* output, u32 box, u32 word) const {
    tagged::store(mailbox(box, word), parts::read(output, word), epoch());
  }

  [[nodiscard]] INTERBLOCK_DEVICE bool await_joins() const {
    INTERBLOCK_NO_UNROLL
    for (u32 i = first(); i < extra().awaits; i += stride()) {
      const link join = awaits()[i];
      u32 count = 0;
      const auto ready = [&] { return (count = platform::load_relaxed(counter(join.from))) == join.to; };
      const auto describe = [&] {
        return fault_site{fault_kind::stalled,
                          flow_fault::open_join,
                          flow_.object,
                          join.from,
                          join.to,
                          count,
                          first_missing(join),
                          at_->id};
      };
      if (!wait_in_group(group_, ready, describe)) return false;
      acquire_join();
    }
    return true;
  }

  /// The first member of the join that has not set its mark.
  [[nodiscard]] INTERBLOCK_DEVICE u32 first_missing(link join) const {
    INTERBLOCK_NO_UNROLL
    for (u32 mark = 0; mark < join.to; ++mark) {
      if (platform::load_relaxed(counter(join.from + flow_.counter_to_marks + mark)) == 0) return mark;
    }
    return nobody;
  }

  /// `foremost` is the counter of the first join, which the caller may have read ahead.
  INTERBLOCK_DEVICE void signal(u32 foremost) const {
    if (!control_.has(control_word::signals) || last() != 0) return;
    platform::fence_release();  // edge "joined": publishes to acquire_join()
    platform::add_relaxed(counter(foremost), 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 0; i < extra().signals; ++i) {
      const link join = signals()[i];
      if (i != 0) platform::add_relaxed(counter(join.from), 1);
      platform::store_relaxed(counter(join.to), 1);  // relaxed: only reports read a mark
    }
  }

  const Group& group_;
  const flow_view& flow_;
  control_word control_;
  const instruction* at_;
};

}  // namespace interblock::detail
