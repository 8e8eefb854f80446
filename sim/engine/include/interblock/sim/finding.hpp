// What the simulator reports about a kernel. Programs get these types from <interblock/sim.hpp>.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <interblock/sim/options.hpp>

namespace interblock::sim {

/// One of the two accesses of a race.
struct access {
  std::string what;  ///< such as "write" or "block-scope atomic read"
  int block = 0;     ///< `blockIdx`, counted through all dimensions
  int thread = 0;    ///< `threadIdx`, counted through all dimensions
  std::string file;  ///< of the source, if the program has line information
  int line = 0;      ///< in that file
};

/// A mistake that the simulator has found. A finding also makes the next wait for the device fail, with `text` as the
/// error.
struct finding {
  /// What a finding is about.
  enum class type : std::uint8_t {
    race,          ///< found by the checker: two accesses conflict, and neither happens before the other
    deadlock,      ///< no thread can go on
    trap,          ///< a thread trapped, or used a barrier or a warp's collective wrongly
    absent_block,  ///< a thread accessed the shared memory of a block of its cluster that may not be there
    failure,       ///< in `explore`: the test threw
    undeclared,    ///< found by the checker: a task used a graph's array otherwise than it has declared
    stale_read,    ///< found by the checker: `ld.global.nc` read what the same launch had written
    bad_address,   ///< in compiled PTX: an access is out of bounds or misaligned
    unsupported,   ///< in compiled PTX: a thread came to something that the simulator does not implement
  };
  type kind = type::race;        ///< what this finding is about
  std::vector<access> accesses;  ///< a race has two, the earlier first; other kinds have those that are known
  options replay;                ///< give these to `configure` to repeat the run
  std::string text;              ///< all of this in words
};

}  // namespace interblock::sim
