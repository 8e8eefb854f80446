// Puts a fault into a sentence. The kinds of fault that any object can have get their words here.
#pragma once

#include <interblock/report/detail/fault_record.hpp>

namespace interblock::detail {

/// What the thread did, for a fault that no interpreter has explained.
template <class = on_use>
std::string predicate_of_kind(const fault_record& record) {
  const fault& f = record.what;
  switch (f.kind) {
    case fault_kind::stalled:
      return concat("waits for ", record.element());
    case fault_kind::out_of_range:
      return concat("used element ", static_cast<long long>(f.element), ", but there are only ", f.wanted);
    case fault_kind::written_twice:
      return concat("filled ", record.element(), ", which was filled before in this launch");
    case fault_kind::second_loop:
      return concat("ran a second loop over ", record.element(),
                    ", or gave it another total than the other groups; each loop needs an element of its own");
    default:
      return concat("made a wrong call on ", record.element());
  }
}

template <class = on_use>
std::string sentence(const fault_record& record) {
  const fault& f = record.what;
  switch (f.kind) {
    case fault_kind::missing_warps:
      return concat(record.thread(), " made groups of warps that need ", f.wanted, " threads, but the block has ",
                    f.seen);
    case fault_kind::not_resident:
      return concat("\"", f.object,
                    "\" needs its blocks to run at once; start the kernel with interblock::launch, with the "
                    "ref of the workspace or dataflow as an argument of its own, or pass ref(assume_resident), "
                    "which for a streaming dataflow is ref(steps, ..., assume_resident)");
    case fault_kind::too_little_shared:
      return concat("\"", f.object, "\" needs ", f.wanted, " bytes of dynamic shared memory, but the launch has ",
                    f.seen,
                    "; pass its shared_bytes in <<<>>>, or use the library's launch with it as an argument of its own");
    case fault_kind::overlap:
      return "two launches used the workspace at once (order graph replays and <<<>>>, or give each stream its own), "
             "or a block did not call enter once before it returned, or ended other than by returning";
    case fault_kind::foreign_workspace:
      if (f.rank < 0) return "the workspace's bytes were overwritten, or used with another layout";
      return record.thread() +
             " used a handle from another layout or dataflow, or one that was added after the workspace was made";
    case fault_kind::too_many_blocks:
      return "the grid has more than 2147483647 blocks; launch fewer, and let each do several items";
    case fault_kind::not_reset:
      return "an earlier launch on these bytes failed";
    case fault_kind::partial_group:
      if (f.seen == 0) {
        return concat(record.thread(), " gave a variable of its own to a call in which the ", f.wanted,
                      " threads of its group copy together. Give memory that is shared or global");
      }
      return concat(record.thread(), " made a call with ", f.seen, " of its group's ", f.wanted,
                    " threads; the others have returned. All threads of a group make each call, so let them skip only "
                    "their own work, or pass a smaller group: block.thread(), or in a warp role that role's group");
    default:
      if (!f.text.empty()) return f.text;
      const std::string job = f.task     ? concat("task ", *f.task, " on ")
                              : f.ticket ? concat("ticket ", *f.ticket, " on ")
                                         : "";
      return concat("\"", f.object, "\": ", job, record.thread(), " ",
                    record.predicate.empty() ? predicate_of_kind(record) : record.predicate,
                    record.source.empty() ? "" : ", expected from ", record.source);
  }
}

}  // namespace interblock::detail
