// Takes the PTX from a fat binary, which nvcc puts into a program for each of its source files.
#pragma once

#include <string>

namespace interblock::check {

/// The PTX for the newest architecture up to sm_90. `wrapper` is what the program registers. Throws if there is none.
std::string ptx_of(const void* wrapper);

}  // namespace interblock::check
