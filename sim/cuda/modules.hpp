// The parts of the program's image that stand for device memory.
#pragma once

#include <string>

#include "../engine/state.hpp"

namespace interblock::sim::detail {

struct module {
  std::string path;
  std::uintptr_t base = 0;
  span thread_storage;  // of the calling thread: `__shared__` variables
  span variables;       // writable: `__device__` variables
};

/// The executable or shared library that holds `code`.
module module_of(const void* code);

}  // namespace interblock::sim::detail
