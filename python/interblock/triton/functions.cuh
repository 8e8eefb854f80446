// The library's calls as plain functions, which _library.py compiles to PTX and links into Triton's kernels.
//
// Triton holds a scalar in every thread, so all threads of the block make each call. What a C++ kernel has in its
// parameters lies in shared memory, and what it keeps in its variables in each thread's `state`, in local memory.
#pragma once

#include <interblock/platform/device.cuh>

// If these functions made calls in divergent code, ptxas would use no uniform registers in the whole kernel.
#undef INTERBLOCK_COLD
#define INTERBLOCK_COLD INTERBLOCK_DEVICE

#include <interblock/interblock.cuh>

namespace interblock::detail::triton {

using flow_ref = dataflow_ref<void>;
using flow_block = decltype(enter(*static_cast<const flow_ref*>(nullptr)));
using flow_tasks = decltype(static_cast<const flow_ref*>(nullptr)->tasks(*static_cast<const flow_block*>(nullptr)));

/// Room for an object that is made and destroyed in different calls.
template <class T>
class room_for {
 public:
  template <class Make>
  INTERBLOCK_DEVICE void fill(Make make) {
    new (bytes_) T(make());
  }
  INTERBLOCK_DEVICE T& operator*() { return *reinterpret_cast<T*>(bytes_); }

 private:
  alignas(T) u8 bytes_[sizeof(T)];
};

// As in _objects.py. In device memory the room for so many handles comes before that of the workspace or dataflow.
inline constexpr u32 most_handles = 16;
inline constexpr u32 handle_bytes = 128;

/// Each acquire fence empties L1, so from device or local memory each call would need two more trips to L2.
struct block_copy {
  placement objects[most_handles];  // with which each handle starts
  workspace_view workspace;
  const u8* source;
  usize start_of_tritons_memory;
};

INTERBLOCK_DEVICE block_copy& own_copy() {
  __shared__ block_copy copy;
  return copy;
}

/// Comes before the barrier of `enter`.
INTERBLOCK_DEVICE void copy_handles(const workspace_ref& owner) {
  const u8* source = reinterpret_cast<const u8*>(&owner) - most_handles * handle_bytes;
  if (threadIdx.x < most_handles)
    own_copy().objects[threadIdx.x] = *reinterpret_cast<const placement*>(source + threadIdx.x * handle_bytes);
  if (threadIdx.x != 0) return;
  own_copy().workspace = access::view(owner);
  own_copy().source = source;
  // Triton counts on an alignment of 1,024 for its shared memory, which comes after the library's own.
  extern __shared__ __align__(1024) u8 interblock_aligns_triton[];
  own_copy().start_of_tritons_memory = reinterpret_cast<usize>(interblock_aligns_triton);
}

template <class Handle>
INTERBLOCK_DEVICE Handle copy_of(const Handle& in_device_memory) {
  static_assert(sizeof(Handle) == sizeof(placement));
  const usize number =
      (reinterpret_cast<usize>(&in_device_memory) - reinterpret_cast<usize>(own_copy().source)) / handle_bytes;
  // A tensor in a handle's place is reported as an object of another workspace.
  const placement found = number < most_handles ? own_copy().objects[number] : placement{0, 0, 0, no_object, 0};
  return reinterpret_cast<const Handle&>(found);
}

INTERBLOCK_DEVICE block_group block() {
  const block_state& entered = this_block();
  return block_group{
      launch_view{{}, own_copy().workspace, entered.epoch, entered.rank, entered.scratch_copy, threadIdx.x}};
}

struct state {
  bool has_team, has_task, has_ended_tasks;
  int kind;
  u32 word;
  room_for<team<block_group>> all_blocks;
  room_for<flow_ref> flow;
  room_for<flow_block> in_flow;
  room_for<flow_tasks> tasks;

  INTERBLOCK_DEVICE u64 start() { return has_team = has_task = has_ended_tasks = false, reinterpret_cast<u64>(this); }

  INTERBLOCK_DEVICE void leave_team() {
    if (has_team) (*all_blocks).~team();
  }
};

static_assert(sizeof(state) <= 1536 && alignof(state) <= 16, "see STATE_BYTES in _library.py");

/// A tensor descriptor's loads and stores are bulk copies. Triton neither fences them nor waits for a store to land.
/// So a call that publishes or sees data has one of these at its start, and the other at its end.
INTERBLOCK_DEVICE void finish_bulk_stores() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
#endif
  platform::fence_acquire_for_bulk_copies();
}
INTERBLOCK_DEVICE u64 before_bulk_loads(u64 result = 0) { return platform::fence_acquire_for_bulk_copies(), result; }

// All have the same signature: the state, a handle and two numbers.
#define INTERBLOCK_FOR_TRITON(name, Handle)                                                                           \
  extern "C" __device__ u64 interblock_ptx_##name([[maybe_unused]] state& own, [[maybe_unused]] const Handle& handle, \
                                                  [[maybe_unused]] u64 i, [[maybe_unused]] u64 n)

INTERBLOCK_FOR_TRITON(enter, workspace_ref) {
  const workspace_ref workspace = handle;
  copy_handles(handle);
  room_for<block_group> entered;  // whose hold on the block lasts until `leave`
  entered.fill([&] { return enter(workspace); });
  return own.start();
}
INTERBLOCK_FOR_TRITON(leave, int) { return own.leave_team(), let_block_go(own_copy().workspace), 0; }
INTERBLOCK_FOR_TRITON(rank, int) { return this_block().rank; }

INTERBLOCK_FOR_TRITON(draw, tickets) { return copy_of(handle).draw(block(), i, n); }
INTERBLOCK_FOR_TRITON(add, counters) { return finish_bulk_stores(), copy_of(handle).add(block(), i, n), 0; }
INTERBLOCK_FOR_TRITON(wait, counters) { return copy_of(handle).wait(block(), i, n), before_bulk_loads(); }
INTERBLOCK_FOR_TRITON(arrive, counters) {
  finish_bulk_stores();
  return before_bulk_loads(copy_of(handle).arrive(block(), i, n) ? 1 : 0);
}
INTERBLOCK_FOR_TRITON(wait_for_turn, turns) { return copy_of(handle).wait(block(), i, n), before_bulk_loads(); }
INTERBLOCK_FOR_TRITON(pass_turn, turns) { return finish_bulk_stores(), copy_of(handle).pass(block(), i, n), 0; }
INTERBLOCK_FOR_TRITON(skip_turn, turns) { return copy_of(handle).skip(block(), i, n), 0; }

INTERBLOCK_FOR_TRITON(sync, barriers) {
  if (!own.has_team) own.all_blocks.fill([&] { return handle.join(block()); });
  own.has_team = true;
  finish_bulk_stores();
  return (*own.all_blocks).sync(), before_bulk_loads();
}

INTERBLOCK_FOR_TRITON(enter_flow, flow_ref) {
  own.flow.fill([&] { return handle; });
  copy_handles(handle.workspace());
  own.in_flow.fill([&] { return enter(*own.flow); });
  own.tasks.fill([&] { return (*own.flow).tasks(*own.in_flow); });
  return own.start();
}

/// One round of the loop of tasks, from the middle of one task to the middle of the next.
INTERBLOCK_FOR_TRITON(next_task, int) {
  constexpr u64 none = ~u64{0};
  if (own.has_ended_tasks) return none;
  auto at = (*own.tasks).begin();
  if (own.has_task) finish_bulk_stores(), at.loop.finish(), ++at;
  own.has_task = at != (*own.tasks).end();
  own.has_ended_tasks = !own.has_task;
  if (!own.has_task) return none;
  auto task = *at;
  task.wait(*own.in_flow);
  own.kind = task.kind();
  own.word = task.word();
  return before_bulk_loads(task.id());
}
INTERBLOCK_FOR_TRITON(task_kind, int) { return own.kind; }
INTERBLOCK_FOR_TRITON(task_word, int) { return own.word; }

INTERBLOCK_FOR_TRITON(leave_flow, int) {
  own.leave_team();
  (*own.tasks).~flow_tasks();
  return (*own.in_flow).~flow_block(), 0;
}

}  // namespace interblock::detail::triton
