// mbarriers, and the asynchronous stores that complete on them.
#pragma once

#include "state.hpp"

namespace interblock::sim::detail {

/// Lets an asynchronous store arrive: writes the value, and counts its bytes at the store's mbarrier.
void deliver(const async_store& arrived);

}  // namespace interblock::sim::detail
