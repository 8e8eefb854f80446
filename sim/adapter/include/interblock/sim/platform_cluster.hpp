// The library's platform functions for clusters, on the simulator. platform/ptx_cluster.cuh has the same functions for
// a GPU, with their contracts.
#pragma once

#include <interblock/sim/platform.hpp>

namespace interblock::detail::platform {

using shared_address = u8*;

inline shared_address cluster_address_of(const void* shared) { return static_cast<u8*>(const_cast<void*>(shared)); }
inline shared_address block_address_of(const void* own) { return cluster_address_of(own); }
inline shared_address in_register(shared_address address, u32 /*zero*/) { return address; }

template <class T>
T* pointer_to(shared_address own) {
  return reinterpret_cast<T*>(own);
}

template <class T>
T* untraced_pointer_to(shared_address own) {
  return pointer_to<T>(own);
}

inline void load_own_if(bool wanted, shared_address own, u32 (&words)[4]) {
  if (wanted) std::memcpy(words, own, sizeof words);
}

template <class T>
T* map_to_block(T* shared, u32 block) {
  return static_cast<T*>(simulator::map_to_block(shared, block));
}

using simulator::arrive_at;
using simulator::block_holding;
using simulator::block_in_cluster;
using simulator::blocks_in_cluster;
using simulator::init_mbarrier;
using simulator::test_phase;

inline void sync_cluster() { simulator::cluster_barrier(true); }
inline void sync_cluster_relaxed() { simulator::cluster_barrier(false); }

struct shared_word {
  u32* at;
};

inline u32 load_relaxed(shared_word word) { return load_relaxed(word.at); }
inline void store_relaxed(shared_word word, u32 value) { store_relaxed(word.at, value); }
inline u32 fetch_add_relaxed(shared_word word, u32 value) { return atomicAdd(word.at, value); }
inline u32 compare_exchange_relaxed(shared_word word, u32 expected, u32 desired) {
  return atomicCAS(word.at, expected, desired);
}

inline void count_round(shared_word word, u32 last) { atomicInc(word.at, last); }
inline void add_in_block(shared_address word, u32 value) { add_relaxed(pointer_to<u32>(word), value); }
inline void store_to_block(shared_address word, u32 value) { *pointer_to<u32>(word) = value; }

inline void invalidate_mbarrier(shared_address own) { *pointer_to<u64>(own) = 0; }
inline void hold_phase(shared_address own) { simulator::expect_bytes(own, 1); }
inline void let_phase_go(shared_address own) { simulator::expect_bytes(own, -1); }

inline bool try_wait_phase(shared_address own, u32 parity, bool wanted = true) {
  return wanted && test_phase(own, parity);
}

template <class T>
void store_async(shared_address to, T value, shared_address mbarrier) {
  simulator::store_async(to, simulator::copy_bits<simulator::bits>(value), sizeof value, mbarrier);
}

inline void fence_release_own_shared(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!simulator::is_fence_removed(file, line)) simulator::release_own_shared();
}

inline void fence_acquire_shared(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!simulator::is_fence_removed(file, line)) simulator::acquire_shared();
}

}  // namespace interblock::detail::platform
