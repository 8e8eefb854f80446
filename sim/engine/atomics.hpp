// An atomic load and store in parts, for callers that access memory themselves. The hook for a volatile access is an
// example: the compiled code makes the access after the hook has returned.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Returns the value that the load sees. A caller that then reads memory itself must not allow a stale value.
bits load_for(thread& self, const atomic_access& access, bool may_be_stale);
/// Does everything for a store except the write to memory, which the caller must make before any other thread runs.
void prepare_store(thread& self, const atomic_access& access);
/// A read-modify-write, which returns the old value. `apply` gives the new one, or nothing for a comparison that fails.
bits modify_for(thread& self, atomic_access access, const std::function<std::optional<bits>(bits)>& apply, bool reduces,
                order on_failure);

}  // namespace interblock::sim::detail
