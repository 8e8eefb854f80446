// Says in words what a fault means.
#pragma once

#include <interblock/report/detail/fault_record.hpp>

namespace interblock::detail {

template <class = on_use>
std::string element_text(const witness& found) {
  if (found.object == host_channel_object) return "the channel";
  const bool on_chip = found.object == block_channel_object || found.object == cluster_channel_object;
  return concat(on_chip                          ? "the member at byte "
                : found.object == cluster_object ? "cluster "
                                                 : "element ",
                found.what.element);
}

/// What a wait was for, in words. Rounds are logged as their tags, which are 1 more.
template <class = on_use>
std::string awaited_text(const witness& found) {
  const fault& f = found.what;
  std::string element = element_text(found);
  switch (found.awaits) {
    case awaiting::epoch:
      return concat(element, " (wanted epoch ", f.wanted, ", saw ", f.seen, ")");
    case awaiting::round:
      return concat(element, " (wanted round ", f.wanted - 1, ", saw ",
                    f.seen == 0 ? "none" : std::to_string(f.seen - 1),
                    f.seen > f.wanted ? ": it was overwritten)" : ")");
    case awaiting::count:
      return concat(element, " to count to ", f.wanted, " (saw ", f.seen, ")");
    case awaiting::turn:
      return concat("turn ", f.wanted, " of ", element,
                    static_cast<u32>(f.wanted - f.seen) >> 31 != 0
                        ? concat(" (it is over: turn ", f.seen, " is up)")
                        : concat(" (turn ", f.seen, " was neither passed on nor skipped)"));
    case awaiting::lock:
      return concat("the lock of ", element, " (number ", static_cast<u32>(f.wanted - f.seen), " in line)");
    case awaiting::tile:
      return concat("tile ", f.element, " (wanted epoch ", f.wanted, ", saw ", f.seen, ")");
    case awaiting::record:
      return concat(element, " to be whole (it mixes versions ", f.wanted, " and ", f.seen,
                    ": two groups may have published at once)");
    case awaiting::member:
      return concat("round ", f.wanted, " of ", element,
                    f.expected_member ? "" : " (no member is missing: they may have made different calls)");
    case awaiting::phase:
      return concat("phase ", f.wanted, " of ", element, " to end (",
                    f.seen == 0 ? "its items are finished, but `next` has not returned)"
                                : concat(f.seen, " of its items are not finished)"));
    case awaiting::permits:
      return concat(f.wanted, " of the permits of ", element, " (", f.seen, " more must be released first)");
    case awaiting::message:
      return concat("message ", f.wanted, " of ", element,
                    f.seen == 0 ? ", which has no sender yet" : ", or for close");
    case awaiting::room:
      return concat("room in ", element, ", which is full at its capacity of ", f.wanted,
                    f.seen == 0 ? " and has no receiver yet" : "");
    case awaiting::item:
      return concat("an item, or for the end (producers not opened: ", f.seen,
                    "; items and open producers not finished: ", f.wanted,
                    "; a block must close its producer before its loop, and all threads must make each push)");
    case awaiting::slot:
      return concat("room: the queue is full at its capacity of ", f.wanted);
    case awaiting::step:
      return concat("step ", f.wanted, " of task ", f.element);
    case awaiting::reader:
      return "a block that takes its outputs to catch up";
    case awaiting::peers:
      return concat("round ", f.wanted, " of ", element);
  }
  return element;
}

template <class = on_use>
std::string misuse_text(const witness& found) {
  const fault& f = found.what;
  const auto wanted = static_cast<int>(f.wanted);
  const auto seen = static_cast<int>(f.seen);
  const std::string joined = concat("joined element ", f.element);
  std::string at = found.object == host_channel_object ? "" : " at " + element_text(found);
  switch (found.reason) {
    case misuse::misplaced:
      return concat(joined, " as member ", seen, " of a team of ", wanted, ", but ",
                    wanted < 1 || f.wanted > found.expected
                        ? concat("a team there has from 1 to ", found.expected, " members")
                        : concat("its members are 0 to ", wanted - 1));
    case misuse::past_the_grid:
      return concat(joined, " with a team of ", wanted, " blocks, but the grid has ", seen);
    case misuse::joined_twice:
      return concat(joined, " as member ", seen, ", which has joined before in this launch");
    case misuse::other_size:
      return concat(joined, " with a team of ", wanted, ", but another member gave the size ", seen);
    case misuse::other_group:
      return concat(joined, " as a group of ", wanted, " threads, but another member has ", seen);
    case misuse::other_call:
      return concat("and another member made different calls in round ", f.wanted, at,
                    ": of another kind, type, count, sender or ordering");
    case misuse::did_not_wait:
      return concat("began a round", at, " before it had waited for the last");
    case misuse::did_not_arrive:
      return concat("waited", at, " without having arrived");
    case misuse::has_left:
      return concat("made a call", at, " after it had left the team");
    case misuse::too_many_bytes:
      return concat("brought ", f.wanted, " bytes to a round", at, ", but the layout's most_bytes is ", f.seen);
    case misuse::roles_in_cluster:
      return "played roles in a kernel that has cluster_shared, a chain or a dataflow, which take the same memory";
    case misuse::outside_role:
      return "opened a channel that is not a member of a struct in roles or cluster_shared";
    case misuse::no_sender:
      return concat("expected a broadcast", at, " from member ", seen, ", which ",
                    f.seen < f.wanted ? "has left" : "is not in", " the team of ", wanted);
    case misuse::too_many_items:
      return concat("pushed ", seen, " items at once, but a thread may push from 0 to ", most_items_at_once);
    case misuse::second_sender:
    case misuse::second_receiver:
      return concat("opened a second ", found.reason == misuse::second_sender ? "sender" : "receiver", at, "; rank ",
                    seen, " opened the first");
    case misuse::sent_after_close:
      return concat("sent a message", at, " after close", at.empty() ? ", which lasts until the channel is reset" : "");
    case misuse::slot_is_held:
      return concat("made another call", at, " between claim and commit, or between peek and pop");
    case misuse::no_slot_is_held:
      return concat("called commit without claim, or pop without peek,", at);
    case misuse::not_the_holder:
      return concat("opened an end", at, " that only the block that holds the channel can open");
    case misuse::sends_to_itself:
      return concat("opened a sender", at, " in its own block; use a block_channel");
    case misuse::needs_cluster:
      return concat("opened an end", at, " outside cluster_shared; use a block_channel, or interblock::channels");
    case misuse::left_queue:
      return "left the queue's loop before its end";
    case misuse::extra_producer:
      return concat("opened producer ", f.seen, ", but the layout gives the queue ", f.wanted);
    case misuse::pushed_after_close:
      return "pushed an item after close";
  }
  return at;
}

template <class = on_use>
std::string sentence(const witness& found) {
  const fault& f = found.what;
  const std::string where = concat("rank ", f.rank, " (block ", f.block, ", thread ", f.thread, ")");
  const std::string job = f.task     ? concat("task ", *f.task, " on ")
                          : f.ticket ? concat("ticket ", *f.ticket, " on ")
                                     : "";
  std::string who = concat("\"", f.object, "\": ", job, where);
  switch (f.kind) {
    case fault_kind::stalled:
      return concat(who, " waits for ", found.awaited, found.source.empty() ? "" : ", expected from ", found.source);
    case fault_kind::unfinished_task:
      return concat(who, " skipped wait or finish, skipped the loop of tasks or left it early, or ran it twice");
    case fault_kind::out_of_range:
      if (found.awaits == awaiting::round) return concat(who, " used round -1 of element ", f.element);
      if (found.awaits == awaiting::tile)
        return concat(who, " posted tile ", f.element, " to a scan that starts at tile ", f.wanted);
      return concat(who, " used element ", static_cast<long long>(f.element), ", but there are only ", f.wanted);
    case fault_kind::written_twice:
      return concat(who, " filled element ", f.element, ", which was filled before in this launch",
                    f.wanted != 0 ? ", for this round or a later one" : "");
    case fault_kind::too_many_arrivals:
      return concat(who, " is arrival ", f.seen, " at element ", f.element, ", where ", f.wanted, " were expected");
    case fault_kind::out_of_turn:
      return concat(who, " passed on or skipped turn ", f.wanted, " of element ", f.element,
                    ", which it did not have; turn ", f.seen, " is up");
    case fault_kind::missing_warps:
      return concat(where, " made groups of warps that need ", f.wanted, " threads, but the block has ", f.seen);
    case fault_kind::bad_shape:
      if (found.reason == misuse::roles_in_cluster) return concat(where, " ", misuse_text(found));
      if (f.wanted == 0) return concat("\"", f.object, "\" has a role for no block, or for too many");
      if (found.object == roles_object)
        return concat("the grid has ", f.seen, " blocks, but its roles are for a multiple of ", f.wanted);
      if (f.seen == 0) return concat("the kernel runs without clusters", without_clusters);
      return concat("the kernel's cluster_shared has ", f.wanted, " blocks, but its clusters have ", f.seen,
                    "; use interblock::launch, or __cluster_dims__");
    case fault_kind::not_resident:
      return concat("\"", f.object,
                    "\" needs its blocks to run at once; start the kernel with interblock::launch, with the "
                    "workspace's ref() as an argument of its own, or pass ref(assume_resident)");
    case fault_kind::bad_team:
    case fault_kind::bad_channel:
    case fault_kind::bad_queue:
      return concat(who, " ", misuse_text(found));
    case fault_kind::overflow:
      return concat(who, " pushed into a queue that is full at its capacity of ", f.wanted,
                    "; give it more, or when_full::wait if other groups only pop");
    case fault_kind::bad_job:
      if (found.awaits == awaiting::phase)
        return concat(who, " left the loop of job ", f.element, " in item ", f.seen, " of phase ", f.wanted);
      return concat(who, " ran job ", f.element, " as ", f.wanted >> 32, " phases of ", static_cast<u32>(f.wanted),
                    ", but it was also run as ", f.seen >> 32, " of ", static_cast<u32>(f.seen));
    case fault_kind::too_little_shared:
      return concat(
          "\"", f.object, "\" needs ", f.wanted, " bytes of dynamic shared memory, but the launch has ", f.seen,
          found.object < layout::max_objects
              ? "; pass shared_bytes() in <<<>>>, or use the dataflow's launch"
              : "; pass its shared_bytes in <<<>>>, or give it to interblock::launch as an argument of its own");
    case fault_kind::overlap:
      return "two launches used the workspace at once, or a block did not call enter exactly once, or ended other than "
             "by returning; order graph replays and <<<>>> launches, or give each stream a workspace of its own";
    case fault_kind::foreign_workspace:
      if (f.rank >= 0)
        return concat(
            where,
            " used a handle from another layout or dataflow, or one that was added after the workspace was made");
      return "the workspace's bytes were overwritten, or used with another layout";
    case fault_kind::too_many_blocks:
      return "the grid has more than 2147483647 blocks; launch fewer, and let each do several items";
    case fault_kind::not_reset:
      return "an earlier launch on these bytes failed";
    case fault_kind::partial_group:
      return concat(where, " made a call with ", f.seen, " of its group's ", f.wanted,
                    " threads; the others have returned. All threads of a group make each call, so let them skip only "
                    "their own work, or pass a smaller group: block.thread(), or in a warp role that role's group");
    case fault_kind::second_loop:
      return concat(who, " ran a second loop over element ", f.element,
                    ", or gave it another total than the other groups; each loop needs an element of its own");
  }
  return who;
}

}  // namespace interblock::detail
