// What a test needs to know of the device that it runs on. gpu.cpp and sim.cpp implement it.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace test {

/// With INTERBLOCK_TEST_SMS in the environment, a GPU's stream lies in a green context of that many SMs.
cudaStream_t stream();

/// What becomes of the simulator's findings about a call that only a part of a group makes.
enum class partial_groups : bool { fail, expected };

/// On the simulator, runs `body` under `seeds` seeds with 1, 2, 3 and 8 resident blocks, of which at least `least`, and
/// fails the test on any finding. On a GPU, runs it once.
void on_each_schedule(const std::function<void()>& body, int seeds = 3, int least = 1,
                      partial_groups partial = partial_groups::fail);

/// The size of a case: full on a GPU, scaled down on the simulator and under compute-sanitizer.
constexpr int scaled([[maybe_unused]] int on_gpu, [[maybe_unused]] int on_simulator) {
#if defined(INTERBLOCK_SIMULATOR) || defined(INTERBLOCK_SMALL_TESTS)
  return on_simulator;
#else
  return on_gpu;
#endif
}

}  // namespace test
