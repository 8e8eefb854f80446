// Finds the source line of an instruction of the host, by running addr2line on the program's debug information.
#pragma once

#include "../engine/call_stacks.hpp"

namespace interblock::sim::detail {

/// The innermost line, through all inlined calls, that lies neither in a header of the system, the toolkit or the
/// simulator, nor in a path given to `hide_source_path`. This is a `line_lookup`.
std::optional<source_line> find_source_line(const void* return_address);

}  // namespace interblock::sim::detail
