// The checks that the simulator makes only for the library. Not public: platform.hpp is built on them.
#pragma once

#include <cstdint>

namespace interblock::sim::detail {

/// The calling thread starts the library's call `name` on element `index`, for the group of `threads` threads from
/// `first` on. Unless all threads of the group make the same calls, the simulator reports a finding.
void note_group_call(unsigned first, unsigned threads, const char* name, std::uint64_t index);
/// Ends that check for the caller's block. Once the library has ended a thread, that thread is bound to miss calls.
void stop_checking_group_calls();

/// Whether the mutation run has removed the fence at this line of the library.
bool is_fence_removed(const char* file, int line);

}  // namespace interblock::sim::detail
