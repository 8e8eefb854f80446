// The functions that a module declares and the driver supplies: those behind printf, assert, malloc and free.
#pragma once

#include "../machine.hpp"

namespace interblock::sim::ptx {

/// Ends the launch for any other function.
u64 system_call(const frame& f, std::string_view name, const std::array<u64, 5>& arguments);

}  // namespace interblock::sim::ptx
