// What a thread works with while it runs PTX.
//
// A thread's registers and local memory lie on the stack of its fiber. The engine hashes that stack to tell whether a
// loop repeats, so whatever the interpreter counts for itself lies elsewhere, in the `thread_state`.
#pragma once

#include <functional>

#include <interblock/sim/finding.hpp>

#include "../engine/state.hpp"
#include "parser/syntax.hpp"

namespace interblock::sim::ptx {

using detail::span;

class kernel;
struct frame;

/// A source: a slot's value plus a number. Constants use the slot that is always zero.
struct operand {
  u32 slot = fixed_slot::zero;
  u64 offset = 0;
};

using action = std::function<void(frame&)>;

struct instruction {
  action run;
  operand guard;
  const statement* source;
};

/// A function, ready to run. Its last instruction returns.
struct routine {
  const function* source;
  std::vector<instruction> code;
};

/// A block's shared memory has the addresses from its rank in the cluster times this on.
inline constexpr u64 shared_window = 1 << 24;
/// So many of them, at the start, are CUDA's own.
inline constexpr u64 reserved_shared_bytes = 1024;
/// The engine's shared memory is aligned to only 16 bytes, and is 1,024 after these.
inline constexpr u64 skipped_shared_bytes = 1008;

struct launch_options {
  bool is_checked = true;         // or its ordinary accesses are not looked at
  bool has_whole_vectors = true;  // whether an atomic access to a vector is atomic as a whole
  /// Several of Triton's threads may hold an element, each with its own rounding, and store it to one place in shared
  /// memory.
  bool is_from_triton = false;
};

struct launch_state {
  kernel& code;
  launch_options options;
  std::vector<u64> parameter_storage;
  span parameters;
  u64 dynamic_shared_bytes = 0;
  bool has_clusters = false;
  void* grid_workspace = nullptr;  // of a cooperative launch, for its barrier
};

struct deferred_load {
  const void* memory;
  const statement* source;
  u32 bytes;
  bool is_read_only;
};

struct thread_state {
  detail::thread& self;
  const launch_state& launch;
  u64 stack_bytes = 0;
  bool carry = false;
  bool has_waited = false;  // for the previous launch
  bool has_triggered = false;

  u64 path = 0;  // a hash of the branches that it has taken since its warp last met
  bool asks_for_mask = false;
  u32 active_mask = 0;

  u32 loops = 0;            // branches backwards
  u64 last_state = 0;       // a hash of its registers, some loops ago
  bool has_stored = false;  // since then

  frame* in_warp_operation = nullptr;  // until some lane has carried out an operation of the whole warp for it

  std::vector<deferred_load> loads = {};  // since its last effect
};

struct frame {
  u64* slots;
  const instruction* next;  // null to return
  const routine& code;
  span memory;  // its parameters and local variables
  frame* caller;
  thread_state& thread;

  u64 operator[](operand source) const { return slots[source.slot] + source.offset; }
  [[nodiscard]] bool holds(operand predicate) const { return ((*this)[predicate] & 1) != 0; }
  void set(u32 slot, u64 value) const { slots[slot] = value; }
};

/// Runs a function in a new frame. `enter` and `leave` see that frame before and after.
void run(const routine& code, frame* caller, thread_state& thread, const std::function<void(frame&)>& enter,
         const std::function<void(frame&)>& leave);

/// Ends the launch with a finding.
[[noreturn]] void stop(const std::string& reason, finding::type kind);

/// `griddepcontrol.launch_dependents`. A thread's exit implies it.
void trigger_next_launch(thread_state& thread);

/// If it is set, threads call it now and then.
inline void (*show_progress)(const detail::launch& grid, const kernel& code) = nullptr;

}  // namespace interblock::sim::ptx
