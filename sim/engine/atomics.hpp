// The parts of an atomic access, for the checker's hooks: a volatile access touches memory itself, after its hook.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

bits serve_load(thread& self, const atomic_access& access, bool may_be_stale);
/// All but the write itself, which must follow before any other thread runs.
void announce_store(thread& self, const atomic_access& access);

}  // namespace interblock::sim::detail
