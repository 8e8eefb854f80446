// The words in which a report describes the faults of counters, turns, mutexes, semaphores and phases.
#pragma once

#include <interblock/report/detail/interpreter.hpp>
#include <interblock/sync/counters.cuh>
#include <interblock/sync/mutexes.cuh>
#include <interblock/sync/phases.cuh>
#include <interblock/sync/semaphores.cuh>
#include <interblock/sync/turns.cuh>

namespace interblock::detail {

inline void explain_counter(counter_fault code, fault_record& record) {
  const fault& f = record.what;
  if (code == counter_fault::below_count)
    return record.say("waits for ", record.element(), " to count to ", f.wanted, " (saw ", f.seen, ")");
  record.say("is arrival ", f.seen, " at ", record.element(), ", where ", f.wanted, " were expected");
}
inline const interpreter counter_interpreter{counter_fault::below_count, explain_counter};

inline void explain_turn(turn_fault code, fault_record& record) {
  const fault& f = record.what;
  const std::string turn = concat("turn ", f.wanted, " of ", record.element());
  if (code == turn_fault::not_held)
    return record.say("passed on or skipped ", turn, ", which it did not have; turn ", f.seen, " is up");
  if (static_cast<u32>(f.wanted - f.seen) >> 31 != 0)
    return record.say("waits for ", turn, " (it is over: turn ", f.seen, " is up)");
  record.say("waits for ", turn, " (turn ", f.seen, " was neither passed on nor skipped)");
}
inline const interpreter turn_interpreter{turn_fault::not_up, explain_turn};

inline void explain_mutex(mutex_fault /*locked*/, fault_record& record) {
  record.say("waits for the lock of ", record.element(), " (number ",
             static_cast<u32>(record.what.wanted - record.what.seen), " in line)");
  if (!record.source.empty()) record.source = "its holder, " + record.source;
}
inline const interpreter mutex_interpreter{mutex_fault::locked, explain_mutex};

inline void explain_semaphore(semaphore_fault /*too_few_permits*/, fault_record& record) {
  record.say("waits for ", record.what.wanted, " of the permits of ", record.element(), " (", record.what.seen,
             " more must be released first)");
}
inline const interpreter semaphore_interpreter{semaphore_fault::too_few_permits, explain_semaphore};

inline void explain_phase(phase_fault code, fault_record& record) {
  const fault& f = record.what;
  switch (code) {
    case phase_fault::unfinished:
      return record.say("waits for phase ", f.wanted, " of ", record.element(), " to end (",
                        f.seen == 0 ? "its items are finished, but `next` has not returned)"
                                    : concat(f.seen, " of its items are not finished)"));
    case phase_fault::left_loop:
      return record.say("left the loop of job ", f.element, " in item ", f.seen, " of phase ", f.wanted);
    case phase_fault::other_terms:
      return record.say("ran job ", f.element, " as ", f.wanted >> 32, " phases of ", static_cast<u32>(f.wanted),
                        ", but it was also run as ", f.seen >> 32, " of ", static_cast<u32>(f.seen));
  }
}
inline const interpreter phase_interpreter{phase_fault::unfinished, explain_phase};

}  // namespace interblock::detail
