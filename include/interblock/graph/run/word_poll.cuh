// One thread's wait for one tagged word of a move, and its copy into a slot.
#pragma once

#include <interblock/graph/format/data_instructions.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock::detail {

/// A word of a move has 8 bytes of payload if it is *wide*, and otherwise 4.
INTERBLOCK_DEVICE u64 read_payload(const u8* from, bool is_wide) {
  return is_wide ? pieces_of<u64>::read(from, 0) : pieces_of<u32>::read(from, 0);
}
INTERBLOCK_DEVICE void write_payload(u8* to, u64 bits, bool is_wide) {
  is_wide ? pieces_of<u64>::write(to, 0, bits) : pieces_of<u32>::write(to, 0, bits);
}

/// A thread whose word the move does not have polls the move's first word, and delivers nothing. So no member has a
/// branch, and a thread can have several polls in flight. A `Quick` move is known to be wide.
template <bool Quick>
class word_poll {
 public:
  word_poll() = default;

  /// The `clock` is as in graph/run/single_walk.cuh.
  template <class Clock>
  INTERBLOCK_DEVICE word_poll(const u128* mailboxes, move one, u32 word, const Clock& clock, u64 epoch)
      : from(clock.source(one.far) + (word < one.words() ? word : 0)),
        tag(clock.source_tag(one.far, epoch)),
        address_(mailboxes + from),
        is_wide_(Quick || one.is_wide()),
        to_(word < one.words() ? one.slot() + word * (is_wide_ ? 8 : 4) : 0) {}

  /// Starts a load, whose result `is_ready` waits for.
  INTERBLOCK_DEVICE void look() { seen = tagged::load(address_); }
  [[nodiscard]] INTERBLOCK_DEVICE bool is_ready() const { return tagged::tag(seen) == tag; }

  /// It is harmless if the word was not ready, since nobody reads the slots then.
  INTERBLOCK_DEVICE void deliver(u8* slots) const {
    if (to_ != 0) write_payload(slots + to_, tagged::piece(seen), Quick || is_wide_);
  }

  u32 from;  // in words of the mailboxes
  u64 tag;
  u128 seen{};  // is not ready, since no launch has the tag 0

 private:
  const u128* address_;
  bool is_wide_;
  u32 to_;  // in bytes of the slots, or 0 for nowhere
};

}  // namespace interblock::detail
