// What loads and stores share with the other instructions that access memory.
#pragma once

#include <interblock/sim/operations.hpp>

#include "../../checker/shadow.hpp"
#include "../decoder.hpp"

namespace interblock::sim::ptx {

/// Tells the checker of an ordinary access, which the caller then makes.
void note_access(const frame& f, const void* memory, u64 bytes, bool writes,
                 detail::access_path path = detail::access_path::ordinary);

/// Tells it of the thread's loads since its last effect, but for those that this `effect` is too far away to
/// show. It is null for the end of a function.
void note_deferred_loads(const frame& f, const statement* effect);

/// The checker does not see the host's accesses. So an atomic access of the system's scope to the host's memory passes
/// on to the host, and receives from it. Call the first before a write, and the second after a read.
void release_if_for_host(const detail::atomic_access& access);
void acquire_if_from_host(const detail::atomic_access& access);

action store_async(decoder& d);

}  // namespace interblock::sim::ptx
