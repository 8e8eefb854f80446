// What simulated device code can ask of the simulator. Not public: sim/cuda.hpp and sim/platform.hpp are built on it.
#pragma once

#include <cstddef>
#include <cstdint>

#include <interblock/sim/memory_order.hpp>

namespace interblock::sim::detail {

struct atomic_access {
  const void* address;
  std::size_t bytes;
  order ordering = order::relaxed;
  scope reach = scope::device;
  const void* code = nullptr;  // the instruction to name in a finding; by default the caller of the operation
  bool from_library = false;   // its waits go through `rest`, so its reads are never taken for a hand-written loop
};

/// A read-modify-write.
struct modification {
  enum class form : std::uint8_t {
    fetch,    // returns the old value
    reduce,   // returns nothing, so it cannot acquire
    compare,  // writes only if the old value equals `expected`
  };
  std::uint64_t (*apply)(std::uint64_t old, std::uint64_t operand);
  std::uint64_t operand;
  form kind = form::fetch;
  std::uint64_t expected = 0;
  order on_failure = order::relaxed;  // of a comparison
};

bits load(atomic_access access);
void store(atomic_access access, bits value);
std::uint64_t modify(atomic_access access, const modification& change);
bits exchange(atomic_access access, bits value);
void fence(order ordering, scope reach);

/// The checker does not follow the host. It takes it that the host passes on all that any thread has released to it.
void tell_host();
void hear_from_host();

/// A copy between global and shared memory through the async proxy, which is complete when the call returns.
void bulk_copy(void* to, const void* from, std::size_t bytes);
void proxy_fence();

/// `threads` is 0 for the whole block. Returns how many threads voted true, and how many took part.
struct votes {
  int yes;
  int all;
};
votes barrier(int id, int threads, bool vote);

/// Meets the lanes of `mask` in the caller's warp, each bringing a value. The result is valid until the next call.
struct warp_values {
  std::uint64_t of_lane[32];
  std::uint32_t lanes;  // those that came
};
const warp_values& meet_warp(std::uint32_t mask, std::uint64_t value, bool orders_memory);

/// As in platform/ptx_cluster.cuh. Only dynamic shared memory can be reached from another block.
unsigned blocks_in_cluster();
unsigned block_in_cluster();
unsigned block_holding(const void* shared);
void* map_to_block(const void* shared, unsigned place);
void cluster_barrier(bool orders_memory);
void init_mbarrier(void* own, unsigned arrivals);
void arrive_at(void* word, unsigned bytes);
void expect_bytes(void* own, int bytes);
bool test_phase(void* own, unsigned parity);
void store_async(void* to, bits value, std::size_t bytes, void* word);
void release_own_shared();
void acquire_shared();

/// Sleeps until something that the thread has lately read changes, or for `at_most` ns. Returns the time that passed.
/// `for_busy_block` is as in platform/ptx_control.cuh.
std::uint32_t rest(std::uint32_t at_most, const char* activity, bool for_busy_block = false);
std::uint32_t back_off(const char* activity);
void sleep(std::uint64_t nanoseconds);
std::uint64_t now();  // the host may ask too

[[noreturn]] void exit_thread();
[[noreturn]] void trap(const char* reason = "trapped");

unsigned lane();
unsigned grid_id();
unsigned sm_id();
unsigned char* dynamic_shared();
unsigned dynamic_shared_bytes();

}  // namespace interblock::sim::detail
