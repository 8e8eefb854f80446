// An atomic load and store in parts, for callers that access memory themselves. The hook for a volatile access is an
// example: the compiled code makes the access after the hook has returned.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Returns the value that the load sees. A caller that then reads memory itself must not allow a stale value.
bits load_for(thread& self, const atomic_access& access, bool may_be_stale);
/// Does everything for a store except the write to memory, which the caller must make before any other thread runs.
void prepare_store(thread& self, const atomic_access& access);

}  // namespace interblock::sim::detail
