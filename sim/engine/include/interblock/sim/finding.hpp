// What the simulator reports about a kernel. Programs get these types from <interblock/sim.hpp>.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <interblock/sim/options.hpp>

namespace interblock::sim {

/// One side of a race.
struct access {
  std::string what;  ///< such as "write" or "block-scope atomic read"
  int block = 0;     ///< `blockIdx`, counted through all dimensions
  int thread = 0;    ///< likewise `threadIdx`
  std::string file;
  int line = 0;
};

/// Something that the simulator holds against a kernel. It also makes the next wait for the device fail, with `text`.
struct finding {
  enum class type : std::uint8_t {
    race,          ///< found by the checker: two accesses conflict, and neither happens before the other
    deadlock,      ///< no thread can go on
    trap,          ///< a thread trapped, or used a barrier or a warp's collective wrongly
    absent_block,  ///< a thread reached the shared memory of a block of its cluster that may not be there
    failure,       ///< in `explore`: the test threw
  };
  type kind = type::race;
  std::vector<access> accesses;  ///< of a race: the earlier, then the later; of an absent block, the late one or none
  options replay;                ///< give these to `configure` to see it again
  std::string text;
};

}  // namespace interblock::sim
