// The library's calls as plain functions, which _library.py compiles to PTX and links into Triton's kernels.
//
// Triton holds a scalar in every thread, so all threads of the block make each call. What a C++ kernel keeps in its
// variables lies in each thread's `state`, in local memory. Handles lie in device memory.
#pragma once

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

struct state {
  launch_view launch;
  usize start_of_tritons_memory;
  bool has_team, has_task, has_ended_tasks;
  int kind;
  u32 word;
  room_for<team<block_group>> all_blocks;
  room_for<flow_ref> flow;
  room_for<flow_block> in_flow;
  room_for<flow_tasks> tasks;

  [[nodiscard]] INTERBLOCK_DEVICE block_group block() const { return block_group{launch}; }

  /// Triton counts on an alignment of 1,024 for its shared memory, which comes after the library's own.
  INTERBLOCK_DEVICE void start(const block_group& entered) {
    extern __shared__ __align__(1024) u8 interblock_aligns_triton[];
    start_of_tritons_memory = reinterpret_cast<usize>(interblock_aligns_triton);
    launch = access::view(entered);
    has_team = has_task = has_ended_tasks = false;
  }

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
  room_for<block_group> entered;  // whose hold on the block lasts until `leave`
  entered.fill([copy = handle] { return enter(copy); });
  return own.start(*entered), reinterpret_cast<u64>(&own);
}
INTERBLOCK_FOR_TRITON(leave, int) { return own.leave_team(), let_block_go(own.launch.workspace), 0; }
INTERBLOCK_FOR_TRITON(rank, int) { return own.launch.rank; }

INTERBLOCK_FOR_TRITON(draw, tickets) { return handle.draw(own.block(), i, n); }
INTERBLOCK_FOR_TRITON(add, counters) { return finish_bulk_stores(), handle.add(own.block(), i, n), 0; }
INTERBLOCK_FOR_TRITON(wait, counters) { return handle.wait(own.block(), i, n), before_bulk_loads(); }
INTERBLOCK_FOR_TRITON(arrive, counters) {
  finish_bulk_stores();
  return before_bulk_loads(handle.arrive(own.block(), i, n) ? 1 : 0);
}
INTERBLOCK_FOR_TRITON(wait_for_turn, turns) { return handle.wait(own.block(), i, n), before_bulk_loads(); }
INTERBLOCK_FOR_TRITON(pass_turn, turns) { return finish_bulk_stores(), handle.pass(own.block(), i, n), 0; }
INTERBLOCK_FOR_TRITON(skip_turn, turns) { return handle.skip(own.block(), i, n), 0; }

INTERBLOCK_FOR_TRITON(sync, barriers) {
  if (!own.has_team) own.all_blocks.fill([&] { return handle.join(own.block()); });
  own.has_team = true;
  finish_bulk_stores();
  return (*own.all_blocks).sync(), before_bulk_loads();
}

INTERBLOCK_FOR_TRITON(enter_flow, flow_ref) {
  own.flow.fill([&] { return handle; });
  own.in_flow.fill([&] { return enter(*own.flow); });
  own.start(*own.in_flow);
  own.tasks.fill([&] { return (*own.flow).tasks(*own.in_flow); });
  return reinterpret_cast<u64>(&own);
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
