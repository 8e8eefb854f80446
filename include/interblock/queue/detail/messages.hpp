// The words in which a report describes the faults of a work queue.
#pragma once

#include <interblock/queue/detail/queue_ring.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

inline void explain_queue(queue_fault code, fault_record& record) {
  const fault& f = record.what;
  switch (code) {
    case queue_fault::no_item:
      return record.say("waits for an item, or for the end (producers not opened: ", f.seen,
                        "; items and open producers not finished: ", f.wanted,
                        "; a block must close its producer before its loop, and all threads must make each push)");
    case queue_fault::no_slot:
      return record.say("waits for room: the queue is full at its capacity of ", f.wanted);
    case queue_fault::full:
      return record.say("pushed into a queue that is full at its capacity of ", f.wanted,
                        "; give it more, or when_full::wait if other groups only pop");
    case queue_fault::left_queue:
      return record.say("left the queue's loop before its end");
    case queue_fault::extra_producer:
      return record.say("opened producer ", f.seen, ", but the layout gives the queue ", f.wanted);
    case queue_fault::pushed_after_close:
      return record.say("pushed an item after close");
    case queue_fault::too_many_items:
      return record.say("pushed ", static_cast<int>(f.seen), " items at once, but a thread may push from 0 to ",
                        most_items_at_once);
  }
}
inline const interpreter queue_interpreter{queue_fault::no_item, explain_queue};

}  // namespace interblock::detail
