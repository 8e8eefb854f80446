// The words in which a report describes the faults of a team.
#pragma once

#include <interblock/report/detail/interpreter.hpp>
#include <interblock/sync/barrier/membership.cuh>

namespace interblock::detail {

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
