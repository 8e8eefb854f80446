// The library's platform functions for asynchronous copies, on the simulator. platform/ptx_copies.cuh has the same
// functions for a GPU, with their contracts.
#pragma once

#include <interblock/sim/platform_cluster.hpp>

namespace interblock::detail::platform {

inline constexpr bool has_async_copies = true;
inline constexpr bool has_bulk_copies = true;

using simulator::is_local;
using simulator::is_own_shared;
inline bool is_global(const void* address) { return simulator::is_on_a_device(address); }

inline void start_copy_to_shared(void* own, const void* global) {
  simulator::start_copy_group(own, global, sizeof(u128), /*is_bulk=*/false);
}
inline void complete_copies_to_shared() { simulator::complete_copy_groups(/*are_bulk=*/false, 0); }

inline void fence_acquire_for_bulk_copies(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!simulator::is_fence_removed(file, line)) simulator::proxy_fence();
}

inline void fence_release_shared_for_bulk_copies(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (!simulator::is_fence_removed(file, line)) simulator::proxy_fence(/*for_shared=*/true);
}

inline void start_bulk_store(void* global, const void* own, u32 bytes) {
  simulator::start_copy_group(global, own, bytes, /*is_bulk=*/true);
}

template <int Pending>
void complete_bulk_stores() {
  simulator::complete_copy_groups(/*are_bulk=*/true, Pending);
}

inline bool is_elected() { return simulator::lane() == 0; }
using simulator::start_bulk_load;

inline void release_at(shared_address own, u32 bytes, const char* file = __builtin_FILE(),
                       int line = __builtin_LINE()) {
  fence_release<scope::block>(file, line);
  arrive_at(own, bytes);
}

inline bool acquire_phase(shared_address own, u32 parity, bool /*suspends*/, const char* file = __builtin_FILE(),
                          int line = __builtin_LINE()) {
  if (!test_phase(own, parity, order::acquire)) return false;
  fence_acquire<scope::block>(file, line);
  return true;
}

inline bool have_copies_landed(shared_address own, u32 parity) { return test_phase(own, parity, order::acquire); }

}  // namespace interblock::detail::platform
