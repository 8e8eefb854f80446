// Turns the status of a CUDA call into an `error`.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>

#include <interblock/report/error.hpp>

namespace interblock::detail {

/// A trap shows as the failure of some later CUDA call, whose error should then say why the kernel trapped. This
/// function returns the reports that nobody has been given, each after a line break. The first workspace sets it.
inline std::atomic<std::string (*)()> untold_failures{nullptr};

/// Throws unless `status` is success. `doing` names the attempt, such as "copying a result".
template <class = on_use>
void check_cuda(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // reported here, so the caller's next check should not find it again
  if (status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    fail(errc::no_device, "no usable GPU (", cudaGetErrorString(status),
         "); a C++ program can run on the CPU with interblock::sim");
  }
  const auto reports = status == cudaErrorAssert || status == cudaErrorLaunchFailure ? untold_failures.load() : nullptr;
  fail(status == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::cuda, std::string{doing}, ": ",
       cudaGetErrorString(status), reports != nullptr ? reports() : "");
}

inline int current_device() {
  int device = 0;
  check_cuda(cudaGetDevice(&device), "finding the GPU");
  return device;
}

}  // namespace interblock::detail
