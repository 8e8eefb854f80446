// Helpers for the tests that build for both the GPU and the simulator.
#pragma once

#include <gtest/gtest.h>

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"
#include "device.hpp"
#include "errors.hpp"

namespace test {

using std::chrono::milliseconds;

/// As the library's waits do, it leaves out the time for which another process had the GPU.
inline __device__ void pause_for(unsigned microseconds) {
  constexpr unsigned long long longest_gap = 250'000;
  unsigned long long last = ib::detail::platform::nanoseconds();
  for (unsigned long long paused = 0; paused < 1000ULL * microseconds;) {
    __nanosleep(microseconds < 100 ? 1000 : 100'000);
    const unsigned long long gap = ib::detail::platform::nanoseconds() - last;
    last += gap;
    paused += gap < longest_gap ? gap : longest_gap;
  }
}

/// For a launch that is to fail, in a process that goes on.
template <class Options = ib::workspace_options>
Options with_limit(milliseconds limit) {
  Options options;
  options.action = ib::on_fault::drain;
  options.wait_limit = limit;
  return options;
}

/// The same, where the waits are to give up although the block that they wait for is busy.
template <class Options = ib::workspace_options>
Options with_deadline(milliseconds deadline) {
  auto options = with_limit<Options>(deadline);
  options.deadline = deadline;
  return options;
}

/// The report that `check` throws.
template <class Owner>
ib::report report_of(const Owner& owner) {
  try {
    owner.check(stream());
  } catch (const ib::error& error) {
    if (error.report() == nullptr) throw;
    return *error.report();
  }
  throw std::runtime_error("the launch did not fail");
}

/// Hands `body` a value in device memory, waits for it, and returns the value.
template <class T, class Body>
T computed(Body body) {
  const ib::buffer<T> value(1, stream());
  body(value.data());
  return value.read(stream()).front();
}

}  // namespace test
