// What the host knows of one fault while it puts a report together.
#pragma once

#include <interblock/report/detail/fault_log.cuh>
#include <interblock/report/report.hpp>

namespace interblock::detail {

/// A fault, the words for it, and its place in the graph of who waits for whom.
struct fault_record {
  fault what;    // its `text` stays empty until the end, unless an interpreter writes the whole sentence
  u32 code = 0;  // as the device logged it, as are the next three
  u32 object = 0;
  u32 expected = nobody;
  u64 flags = 0;
  u32 actor = nobody;         // what cannot go on while this wait lasts: a rank, unless the object's owner knows better
  u32 blocker = nobody;       // the actor that it waits for
  bool names_a_slip = false;  // if so, it is a cause beside any other wait that expects nobody
  std::string predicate;      // what the thread did, such as "waits for element 5"
  std::string source;         // who should have ended the wait, such as "rank 5"

  [[nodiscard]] bool has(u64 flag) const { return (flags & flag) != 0; }
  [[nodiscard]] std::string element() const { return concat("element ", what.element); }
  [[nodiscard]] std::string thread() const {
    return concat("rank ", what.rank, " (block ", what.block, ", thread ", what.thread, ")");
  }

  template <class... Parts>
  void say(const Parts&... parts) {
    predicate = concat(parts...);
  }

  /// For a wait for a tagged word of this launch. Only a later launch can have written a later epoch, so that is no
  /// stall but an overlap. The difference may have wrapped.
  void waits_for_epoch(const std::string& subject) {
    if (what.seen != 0 && what.seen - what.wanted - 1 < (u64{1} << 32)) what.kind = fault_kind::overlap;
    say("waits for ", subject, " (wanted epoch ", what.wanted, ", saw ", what.seen, ")");
  }
};

}  // namespace interblock::detail
