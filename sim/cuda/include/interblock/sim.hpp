// Controls the simulator. Programs that also build for the GPU include it under `#if defined(INTERBLOCK_SIMULATOR)`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace interblock::sim {

/// The simulated device. The same options replay the same run.
struct options {
  int resident_blocks = 8;  ///< how many blocks run at once, from 1 to 4,096
  std::uint64_t seed = 1;   ///< decides the order in which blocks start and threads run, and which loads are stale
  int blocks_per_sm = 1;    ///< from 1 to 32. A block with over half of an SM's shared memory takes all its places.
  bool clusters = true;     ///< false stands for a GPU before sm_90
};

/// Finishes all work, forgets earlier findings, and applies `chosen` to the launches that follow. Before the first call
/// the options are the defaults, or INTERBLOCK_SIM_BLOCKS and INTERBLOCK_SIM_SEED from the environment.
/// Throws `std::invalid_argument` for options out of range.
void configure(const options& chosen);
[[nodiscard]] options current_options();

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

/// All findings since the last `configure`.
[[nodiscard]] std::vector<finding> findings();

struct exploration {
  int seeds = 20;  ///< 1, 2, ..., each with every number of resident blocks
  std::vector<int> resident_blocks = {1, 2, 3, 8};
};

/// Runs `test` with one seed and number of resident blocks after another, up to the first run that has findings or
/// throws, and returns that run's findings: none means that all runs passed. With INTERBLOCK_SIM_SEED or
/// INTERBLOCK_SIM_BLOCKS in the environment it tries only that value.
[[nodiscard]] std::vector<finding> explore(const std::function<void()>& test, const exploration& range = {});

}  // namespace interblock::sim
