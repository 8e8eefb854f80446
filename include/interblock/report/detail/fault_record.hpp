// What the host knows of one fault.
#pragma once

#include <interblock/report/report.hpp>

namespace interblock::detail {

/// A fault, and its place in the graph of who waits for whom.
struct witness {
  fault what;
  u32 expected = nobody;  // as the device logged it
  u32 actor = nobody;     // what cannot go on while this wait lasts: a rank, or a dataflow's strand
  u32 blocker = nobody;   // the actor that it waits for
  bool timed_out = false;
  bool past_deadline = false;
  bool part_of_block = false;
  bool further = false;
  bool late = false;
  u32 object = 0;  // its number
  awaiting awaits = {};
  misuse reason = {};
  std::string awaited;  // in words, such as "element 5"
  std::string source;   // in words, such as "rank 5"
};

/// Restates a witness in the terms of the object's owner, who knows more than the log.
struct interpreter {
  virtual ~interpreter() = default;
  virtual void restate(witness& found) const = 0;
};

}  // namespace interblock::detail
