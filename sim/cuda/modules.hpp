// A host compiler puts a kernel's `__shared__` and `__device__` variables among the program's other variables. The
// engine must know where they are, so this file finds those segments of the executable or shared library.
#pragma once

#include <string>

#include "../engine/state.hpp"

namespace interblock::sim::detail {

struct module {
  std::string path;
  std::uintptr_t base = 0;
  span thread_storage;  // the calling thread's thread-local storage, which holds the `__shared__` variables
  span variables;       // the writable data, which holds the `__device__` variables
};

/// The executable or shared library that holds `code`.
module module_of(const void* code);

}  // namespace interblock::sim::detail
