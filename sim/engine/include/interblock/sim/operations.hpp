// The operations that a simulated thread asks of the engine. Most stand for one PTX instruction, and may let other
// threads run before they return. Not public: CUDA's built-in functions are written in terms of these.
#pragma once

#include <cstddef>
#include <cstdint>

#include <interblock/sim/memory_order.hpp>

namespace interblock::sim::detail {

struct atomic_access {
  const void* address;
  std::size_t bytes;
  order ordering = order::relaxed;
  scope thread_scope = scope::device;
  const void* code = nullptr;  // the instruction to name in a finding; by default the caller of the operation
  /// The engine takes a thread that keeps reading the same value for a spin loop, and suspends the thread. A loop that
  /// calls `timed_wait` between its reads suspends itself, and sets this flag on the reads.
  bool in_timed_loop = false;
  /// The elements of a vector access are whole if none is stale, and no other thread runs before any but the first.
  enum class part : std::uint8_t { alone, first, further };
  part of_vector = part::alone;
};

/// A read-modify-write.
struct modification {
  enum class form : std::uint8_t {
    fetch,    // PTX's atom: returns the old value
    reduce,   // PTX's red: returns nothing, and so cannot acquire
    compare,  // writes only if the old value equals `expected`
  };
  std::uint64_t (*apply)(std::uint64_t old, std::uint64_t operand);
  std::uint64_t operand;
  form kind = form::fetch;
  std::uint64_t expected = 0;
  order on_failure = order::relaxed;  // the memory order of a comparison that fails
};

bits load(atomic_access access);
void store(atomic_access access, bits value);
/// Returns the old value.
std::uint64_t modify(atomic_access access, const modification& change);
void fence(order ordering, scope thread_scope);

/// The checker does not see the host's accesses, and assumes that the host passes on everything that any thread has
/// released to the host. Call the first before a store that the host reads, and the second after a load of a word that
/// the host writes.
void release_to_host();
void acquire_from_host();
/// Whether an address lies in the memory of a device, where only kernels and streams access it.
bool is_on_a_device(const void* address);

/// A put to the memory of another device, and then, unless `signal` is null, a change of that word there. The source is
/// read before the call returns. checker/puts.hpp says when the data may be read.
void put(void* to, const void* from, std::size_t bytes, std::uint64_t* signal, const modification& change);
/// Orders the earlier puts of the caller's device before its later signals to the same devices.
void order_puts();
/// Lets the caller's next acquire fence at system scope receive the puts that the word has signalled.
void test_signal(const std::uint64_t* signal);

/// Whether an address lies in the shared memory of the caller's block, and on the caller's own stack.
bool is_own_shared(const void* address);
bool is_local(const void* address);
/// Starts a `cp.async` or a bulk copy, as a group of its own, and waits for all such groups but the `pending` latest.
void start_copy_group(void* to, const void* from, std::size_t bytes, bool is_bulk);
void complete_copy_groups(bool are_bulk, std::size_t pending);
/// Starts a bulk copy that counts its bytes at an mbarrier of the caller's block.
void start_bulk_load(void* to, const void* from, std::size_t bytes, void* mbarrier);
/// A copy between global and shared memory through the async proxy. The copy is complete when the call returns.
void bulk_copy(void* to, const void* from, std::size_t bytes);
/// For global memory, or else for shared memory.
void proxy_fence(bool for_shared = false);

/// How many threads voted true at a barrier, and how many took part.
struct votes {
  int yes;
  int all;
};
/// Waits at the block's barrier `id` for `threads` threads, or if that is 0 for all threads that have not exited.
votes barrier(int id, int threads, bool vote);
/// Counts as one of those `threads`, and goes on.
void pass_barrier(int id, int threads);

struct warp_values {
  std::uint64_t of_lane[32];
  std::uint32_t lanes;  // a mask of the lanes that took part
};
/// Waits for the lanes of `mask` in the caller's warp, and returns the value that each lane passed. Shuffles, votes and
/// `__syncwarp` are all built on this function. The result is valid until the thread's next call.
const warp_values& exchange_in_warp(std::uint32_t mask, std::uint64_t value, bool orders_memory);

/// Returns 0 if the options have switched clusters off.
unsigned blocks_in_cluster();
unsigned block_in_cluster();
/// The rank of the block whose shared memory holds an address. Only dynamic shared memory can be accessed from another
/// block.
unsigned block_holding(const void* shared);
/// The address of the same offset in the shared memory of another block of the cluster.
void* map_to_block(const void* shared, unsigned cluster_rank);
/// The halves of a barrier for all threads of the cluster that have not exited.
void arrive_in_cluster(order ordering);
void wait_in_cluster(order ordering);
inline void cluster_barrier(bool orders_memory) {
  arrive_in_cluster(orders_memory ? order::release : order::relaxed);
  wait_in_cluster(orders_memory ? order::acquire : order::relaxed);
}

/// In these functions `own` is an mbarrier of the caller's block, and `word` an mbarrier of any block of the cluster.
void init_mbarrier(void* own, unsigned arrivals);
/// A relaxed arrival. The phase then also waits for `bytes` of asynchronous stores.
void arrive_at(void* word, unsigned bytes);
/// Changes the number of bytes that the phase waits for, without an arrival.
void expect_bytes(void* own, int bytes);
/// Whether the phase of this parity is complete. An `ordering` that acquires receives its copies.
bool test_phase(void* own, unsigned parity, order ordering = order::relaxed);
/// `st.async`: the value arrives at some later time, and its bytes are then counted at the mbarrier.
void store_async(void* to, bits value, std::size_t bytes, void* word);

/// Fences that order only accesses to the block's own shared memory, and to the cluster's shared memory.
void release_own_shared();
void acquire_shared();

/// Sleeps until a word changes that the thread has read atomically since its last timed wait or atomic write, or for
/// `at_most` nanoseconds. Returns the time that passed. The report of a deadlock describes the thread by `activity`.
///
/// A timeout normally ends a wait, so the engine does not count a timed wait as stuck. `renews` says that the caller
/// will only wait again when the time is up, unless another thread acts.
std::uint32_t timed_wait(std::uint32_t at_most, const char* activity, bool renews = false);
/// A timed wait for a loop that has no timeout of its own. Returns how many of the thread's calls in a row have now run
/// to the end of their time, which happens only when nothing else can run.
std::uint32_t back_off(const char* activity);
void sleep(std::uint64_t nanoseconds);
/// The virtual time in nanoseconds. Host code may call this function too.
std::uint64_t now();

[[noreturn]] void exit_thread();
/// Adds a finding that names the thread and `reason`, and stops all running launches.
[[noreturn]] void trap(const char* reason = "trapped");

unsigned lane();
unsigned grid_id();
unsigned sm_id();
unsigned char* dynamic_shared();
unsigned dynamic_shared_bytes();

}  // namespace interblock::sim::detail
