// The words in which a report describes the faults of hand-offs.
#pragma once

#include <interblock/handoff/cells.cuh>
#include <interblock/handoff/prefix.cuh>
#include <interblock/handoff/snapshots.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

inline void explain_cell(cell_fault code, fault_record& record) {
  const fault& f = record.what;
  switch (code) {
    case cell_fault::empty:
      return record.waits_for_epoch(record.element());
    case cell_fault::before_first_rank:
      return record.say("called receive, but no rank comes before it");
    case cell_fault::empty_round:
      return record.say("waits for ", record.element(), " (wanted round ", f.wanted - 1, ", saw ",
                        f.seen == 0 ? "none" : std::to_string(f.seen - 1),
                        f.seen > f.wanted ? ": it was overwritten)" : ")");
    case cell_fault::negative_round:
      return record.say("used round -1 of ", record.element());
    case cell_fault::round_filled_twice:
      return record.say("filled ", record.element(),
                        ", which was filled before in this launch, for this round or a later one");
  }
}
inline const interpreter cell_interpreter{cell_fault::empty, explain_cell};

inline void explain_prefix(prefix_fault code, fault_record& record) {
  if (code == prefix_fault::missing_tile) return record.waits_for_epoch(concat("tile ", record.what.element));
  record.say("posted tile ", record.what.element, " to a scan that starts at tile ", record.what.wanted);
}
inline const interpreter prefix_interpreter{prefix_fault::missing_tile, explain_prefix};

inline void explain_snapshot(snapshot_fault /*mixed*/, fault_record& record) {
  record.say("waits for ", record.element(), " to be whole (it mixes versions ", record.what.wanted, " and ",
             record.what.seen, ": two groups may have published at once)");
}
inline const interpreter snapshot_interpreter{snapshot_fault::mixed, explain_snapshot};

}  // namespace interblock::detail
