// The words in which a report describes the faults of counters, turns, mutexes, semaphores, phases and teams.
//
// Each primitive has a function that turns its fault codes into sentences, and an `interpreter` that registers it.
#pragma once

#include <interblock/report/detail/interpreter.hpp>
#include <interblock/sync/barrier/membership.cuh>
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

inline void explain_missing_member(fault_record& record) {
  fault& f = record.what;
  record.say("waits for round ", f.wanted, " of ", record.element(),
             f.seen != nobody ? "" : " (no member is missing: they may have made different calls)");
  if (f.seen == nobody) return;
  f.expected_member = static_cast<int>(f.seen);
  record.source = concat(
      "member ", f.seen, ", ",
      f.expected_rank ? record.source : "which has not joined: it has returned, or does not fit beside the others");
}

inline void explain_team(team_fault code, fault_record& record) {
  const fault& f = record.what;
  const auto wanted = static_cast<int>(f.wanted);
  const auto seen = static_cast<int>(f.seen);
  const std::string joined = "joined " + record.element();
  const std::string at = " at " + record.element();
  switch (code) {
    case team_fault::missing_member:
      return explain_missing_member(record);
    case team_fault::misplaced:
      return record.say(joined, " as member ", seen, " of a team of ", wanted, ", but ",
                        wanted < 1 || f.wanted > record.expected
                            ? concat("a team there has from 1 to ", record.expected, " members")
                            : concat("its members are 0 to ", wanted - 1));
    case team_fault::past_the_grid:
      return record.say(joined, " with a team of ", wanted, " blocks, but the grid has ", seen);
    case team_fault::joined_twice:
      return record.say(joined, " as member ", seen, ", which has joined before in this launch");
    case team_fault::other_size:
      return record.say(joined, " with a team of ", wanted, ", but another member gave the size ", seen);
    case team_fault::other_group:
      return record.say(joined, " as a group of ", wanted, " threads, but another member has ", seen);
    case team_fault::other_call:
      return record.say("and another member made different calls in round ", f.wanted, at,
                        ": of another kind, type, count, sender or ordering");
    case team_fault::did_not_wait:
      return record.say("began a round", at, " before it had waited for the last");
    case team_fault::did_not_arrive:
      return record.say("waited", at, " without having arrived");
    case team_fault::has_left:
      return record.say("made a call", at, " after it had left the team");
    case team_fault::too_many_bytes:
      return record.say("brought ", f.wanted, " bytes to a round", at, ", but the layout's most_bytes is ", f.seen);
    case team_fault::no_sender:
      return record.say("expected a broadcast", at, " from member ", seen, ", which ",
                        f.seen < f.wanted ? "has left" : "is not in", " the team of ", wanted);
  }
}
inline const interpreter team_interpreter{team_fault::missing_member, explain_team};

}  // namespace interblock::detail
