// Helpers for the tests that build for both the GPU and the simulator.
#pragma once

#include <gtest/gtest.h>

#include <interblock/interblock.cuh>

#include "common/runtime.hpp"
#include "device.hpp"
#include "errors.hpp"

namespace test {

using std::chrono::milliseconds;

inline __device__ void pause_for(unsigned microseconds) {
  const auto until = ib::detail::platform::nanoseconds() + 1000ULL * microseconds;
  while (ib::detail::platform::nanoseconds() < until) __nanosleep(microseconds < 100 ? 1000 : 100'000);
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
