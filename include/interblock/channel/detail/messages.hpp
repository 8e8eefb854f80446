// The words in which a report describes the faults of channels.
#pragma once

#include <interblock/channel/detail/ring.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

inline void explain_channel(channel_fault code, fault_record& record) {
  fault& f = record.what;
  const u32 place = static_cast<u32>(code) &
                    (static_cast<u32>(channel_fault::in_block) | static_cast<u32>(channel_fault::in_cluster));
  const bool on_host = record.object == host_object;
  if (on_host) f.object = "host channel";
  if (place != 0) f.object = channel_fault{place} == channel_fault::in_block ? "block channel" : "cluster channel";
  const std::string channel = on_host      ? "the channel"
                              : place != 0 ? concat("the member at byte ", f.element)
                                           : record.element();
  const std::string at = on_host ? "" : " at " + channel;
  switch (code = channel_fault{static_cast<u32>(code) - place}) {
    case channel_fault::no_message:
      return record.say("waits for message ", f.wanted, " of ", channel,
                        f.seen == 0 ? ", which has no sender yet" : ", or for close");
    case channel_fault::held_back:
      record.names_a_slip = true;
      return record.say("waits for message ", f.wanted, " of ", channel, ", which its sender at rank ", f.seen - 1,
                        " has held back since send_async, and must flush");
    case channel_fault::no_room:
      return record.say("waits for room in ", channel, ", which is full at its capacity of ", f.wanted,
                        f.seen == 0 ? " and has no receiver yet" : "");
    case channel_fault::absent_receiver:
      return record.say("waits for room in ", channel, ", whose receiver ", f.seen, " has not been opened");
    case channel_fault::receiver_taken:
      return record.say("opened receiver ", f.seen, at, " a second time; give each receiver its own number");
    case channel_fault::second_sender:
    case channel_fault::second_receiver:
      return record.say("opened a second ", code == channel_fault::second_sender ? "sender" : "receiver", at, "; rank ",
                        static_cast<int>(f.seen), " opened the first");
    case channel_fault::sent_after_close:
      return record.say("sent a message", at, " after close",
                        on_host ? ", which lasts until the channel is reset" : "");
    case channel_fault::slot_is_held:
      return record.say("made another call", at, " between claim and commit, or between peek and pop");
    case channel_fault::no_slot_is_held:
      return record.say("called commit or fill_async without claim, or pop without peek,", at);
    case channel_fault::not_the_holder:
      return record.say("opened an end", at, " that only the block that holds the channel can open");
    case channel_fault::sends_to_itself:
      return record.say("opened a sender", at, " in its own block; use a block_channel");
    case channel_fault::needs_cluster:
      return record.say("opened an end", at, " outside cluster_shared; use a block_channel, or interblock::channels");
    case channel_fault::no_such_receiver:
      return record.say("opened receiver ", static_cast<int>(f.seen), at, ", which has ", f.wanted);
    case channel_fault::outside_place:
      return record.say("called fill_async", at,
                        " for rows that overlap, or that lie outside the claimed message; its pitches are in bytes");
    case channel_fault::never_committed:
      return record.say("called fill_async", at, ", and did not commit that message");
    case channel_fault::missing_rows:
      return record.say("waits for the rows of fill_async", at, ", which all threads of the group must call alike");
    default:
      return record.say("opened a channel that is not a member of a struct in roles or cluster_shared");
  }
}
inline const interpreter channel_interpreter{channel_fault::no_message, explain_channel};

}  // namespace interblock::detail
