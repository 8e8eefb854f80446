#include "machine.hpp"

#include <alloca.h>

#include <cstring>

#include "../engine/race_checker.hpp"
#include "../engine/scheduler.hpp"
#include "instructions/accesses.hpp"

namespace interblock::sim::ptx {

using detail::engine_call;
using detail::scheduler;

void run(const routine& code, frame* caller, thread_state& thread, const std::function<void(frame&)>& enter,
         const std::function<void(frame&)>& leave) {
  constexpr u64 most_stack_bytes = detail::fiber::stack_bytes - 48 * 1024;
  constexpr u64 frame_alignment = 128;
  constexpr u64 own_bytes = 1024;  // for the interpreter's calls
  const function_body& body = code.source->body();
  const u64 slot_bytes = body.slots * sizeof(u64);
  const u64 bytes = slot_bytes + (body.frame_bytes != 0 ? frame_alignment + body.frame_bytes : 0);
  thread.stack_bytes += bytes + own_bytes;
  if (thread.stack_bytes > most_stack_bytes) {
    stop("needs more than " + std::to_string(most_stack_bytes / 1024) + " KB for its registers, local memory and calls",
         finding::type::unsupported);
  }
  char* const room = static_cast<char*>(std::memset(alloca(bytes), 0, bytes));
  const auto start = reinterpret_cast<u64>(room);
  const span memory{room + (round_up(start + slot_bytes, frame_alignment) - start), body.frame_bytes};
  frame own{reinterpret_cast<u64*>(room), code.code.data(), code, memory, caller, thread};
  own.set(fixed_slot::frame, reinterpret_cast<u64>(memory.start));
  own.set(fixed_slot::parameters, reinterpret_cast<u64>(thread.launch.parameters.start));
  own.set(fixed_slot::shared, thread.self.owner.cluster_rank * shared_window);
  if (enter) enter(own);
  while (own.next != nullptr) {
    const instruction& now = *own.next++;
    const bool runs = own.holds(now.guard);
    if (!thread.loads.empty() && (runs ? now.source->has_effect : now.source->has_effect_if_skipped))
      note_deferred_loads(own, now.source);
    if (!runs) continue;
    thread.self.instruction = now.source;
    now.run(own);
  }
  if (caller != nullptr) note_deferred_loads(own, nullptr);
  if (leave) leave(own);
  thread.stack_bytes -= bytes + own_bytes;
}

void stop(const std::string& reason, finding::type kind) {
  scheduler::instance().trap(engine_call{}.caller, reason, kind);
}

void trigger_next_launch(thread_state& thread) {
  if (std::exchange(thread.has_triggered, true)) return;
  scheduler::instance().checker->model.trigger_next_launch(id_of(thread.self), thread.has_waited);
}

}  // namespace interblock::sim::ptx
