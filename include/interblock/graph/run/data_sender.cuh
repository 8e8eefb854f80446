// Sends a task's results on, and signals the tasks that come after it. graph/run/data_links.cuh has the protocol.
#pragma once

#include <interblock/graph/run/data_links.cuh>

namespace interblock::detail {

template <class Clock>
class data_sender {
 public:
  INTERBLOCK_DEVICE explicit data_sender(const data_links<Clock, block_group>& links) : links_(links) {}

  /// The move of the thread's first word to send, which it reads before the task's wait. It is empty unless that word
  /// is to take the fast path of `publish`.
  [[nodiscard]] INTERBLOCK_DEVICE move quick_send(const quick_share& mine) const {
    const bool exists = mine.warp < links_.sends();
    const bool has_one = !links_.control.has(data_flag::slow_sends) & exists;
    return has_one ? links_.last_move(mine.warp) : move{};
  }

  /// Carries out the sends, and signals the counters. The block has passed a barrier since the task's last access.
  /// The `walk` saves any of the task's `operands` before the signals. An instruction with the flag `signals` first
  /// calls `start_draw()`.
  template <class Walk, class Draw>
  INTERBLOCK_DEVICE void publish(const quick_share& mine, move quick, inbox own, const Walk& walk,
                                 const operand_table& operands, Draw start_draw) const {
    const unchecked_scope unchecked;
    chaos_delay(links_.epoch(), ~u64{links_.at->id});
    if (mine.lane < quick.words()) send</*Quick=*/true>(quick, mine.lane, own);
    // The flags lie above the count, so one comparison tests both.
    const auto has_more_than_quick_sends = [&](u32 flags) {
      return (links_.control.bits & (data_flag::sends | flags)) / data_flag::one_send > mine.warps;
    };
    if (has_more_than_quick_sends(data_flag::slow_sends | data_flag::signals)) {
      start_draw();
      const bool has_more = has_more_than_quick_sends(data_flag::slow_sends);
      if (!has_more) signal();  // apart from the call below, since a jump over that code would delay the signal
      if (has_more) {
        const bool is_slow = links_.control.has(data_flag::slow_sends);
        send_from(links_.first() + (is_slow ? 0 : mine.warps * lanes), /*has_results=*/true, own);
        if (is_slow) walk.save(links_.group, operands);
        signal();
      }
    }
    hand_on();
  }

  /// The same with no fast path, for an instruction that the kernel has not seen. A task that is skipped has no
  /// results, so it leaves the homes and the histories as they are.
  INTERBLOCK_DEVICE void publish_unseen(inbox own) const {
    const unchecked_scope unchecked;
    send_from(links_.first(), /*has_results=*/false, own);
    signal();
    hand_on();
  }

 private:
  static constexpr u32 lanes = move::most_words;

  INTERBLOCK_DEVICE void store_remotely(move one, u32 word, u64 bits, bool is_wide, inbox own) const {
    const u32 bytes = is_wide ? 8 : 4;
    const route way = route::to(one.far >> 20 & 15, 0, one.far >> 24);
    const platform::shared_address to = data_cluster::slot_at(own, way) + (one.far & 0xFFFFF) + word * bytes;
    const platform::shared_address mbarrier = data_cluster::mbarrier_at(own, way);
    is_wide ? platform::store_async(to, bits, mbarrier) : platform::store_async(to, static_cast<u32>(bits), mbarrier);
    if (word == 0) platform::arrive_at(mbarrier, one.words() * bytes);
    // For the exit hook, which has a fence. After an atomic addition here, ptxas would not rejoin the warp.
    platform::store_shared(reinterpret_cast<u32*>(own.latest_sent()), links_.counts().remote_sends);
  }

  /// A `Quick` move is wide, and has a home that is aligned for its words.
  template <bool Quick>
  INTERBLOCK_DEVICE void send(move one, u32 word, inbox own) const {
    const bool is_wide = Quick || one.is_wide();
    const u32 offset = word * (is_wide ? 8 : 4);
    const u64 bits = read_payload(links_.slots + (one.slot() + offset), is_wide);
    if (Clock::sends_directly && one.to() == move::remote_slot) {
      store_remotely(one, word, bits, is_wide, own);
    } else if (one.to() == move::mailbox) {
      tagged::store(links_.flow.mailboxes + (links_.clock.target(one.far) + word), bits,
                    links_.clock.target_tag(links_.epoch()));
    } else if (Clock::sends_directly && one.to() == move::own_slot) {
      write_payload(links_.slots + (one.far + offset), bits, is_wide);
    } else if (links_.clock.stores_homes()) {
      u8* to = links_.at_home(one, offset);
      Quick ? write_payload(to, bits, true) : copy_word(to, links_.in_slot(one, word), to, one);
    }
  }

  /// The next wait may be that of a smaller group, or may fill the slots that are being sent.
  INTERBLOCK_DEVICE void hand_on() const {
    if (links_.control.has(data_flag::hands_on)) links_.group.sync();
  }

  INTERBLOCK_DEVICE void send_from(u32 word, bool has_results, inbox own) const {
    if (links_.control.has(data_flag::may_cancel))
      platform::fence_release();  // edge "cancelled": publishes the cancel word to the runner of a guarded task
    INTERBLOCK_NO_UNROLL
    for (; word < links_.sends() * lanes; word += links_.stride()) {
      const move one = links_.last_move(word / lanes);
      if (word % lanes < one.words() && (has_results || one.to() != move::home))
        send</*Quick=*/false>(one, word % lanes, own);
    }
  }

  INTERBLOCK_DEVICE void signal() const {
    if (!links_.control.has(data_flag::signals) || links_.first() + 1 != links_.stride()) return;
    const link* targets = links_.signals();
    const u32 count = links_.counts().signals;
    if (count == 0) return;
    u32* foremost = links_.counter(links_.clock.signalled(targets->from));
    platform::fence_release();  // edge "counted": publishes to data_receiver::acquire_counter()
    platform::add_relaxed(foremost, 1);
    INTERBLOCK_NO_UNROLL
    for (u32 i = 1; i < count; ++i) platform::add_relaxed(links_.counter(links_.clock.signalled(targets[i].from)), 1);
  }

  data_links<Clock, block_group> links_;
};

}  // namespace interblock::detail
