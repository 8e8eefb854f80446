// The one exception that the library throws.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include <interblock/report/detail/text.hpp>
#include <interblock/report/report.hpp>

namespace interblock {

enum class errc : detail::u8 {
  invalid_argument,  ///< the call cannot be carried out as asked
  cycle,             ///< tasks depend on themselves
  too_large,         ///< past a limit of the library or of the device
  out_of_memory,     ///< of the device
  no_device,         ///< no GPU, or no driver for it
  unsupported,       ///< the GPU, or the code that was compiled for it, has no clusters
  cuda,              ///< any other failure of a CUDA call
  fault,             ///< a launch failed; `error::report()` says how
  stalled,           ///< the host gave up waiting for a kernel, which waits for the host, cannot start or is not there
};

class error : public std::runtime_error {
 public:
  error(errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  template <class = detail::on_use>
  explicit error(interblock::report found)
      : std::runtime_error(found.text()),
        code_(errc::fault),
        report_(std::make_shared<const interblock::report>(std::move(found))) {}

  [[nodiscard]] errc code() const noexcept { return code_; }

  /// The report as data if the code is `errc::fault`, and otherwise null.
  [[nodiscard]] const interblock::report* report() const noexcept { return report_.get(); }

 private:
  errc code_;
  std::shared_ptr<const interblock::report> report_;  // shared, since copying an exception must not throw
};

namespace detail {

template <class... Parts>
[[noreturn]] void fail(errc code, const Parts&... parts) {
  throw error(code, joined({parts...}));
}

/// Throws unless the number holds. `subject` leads up to it, such as "a launch of".
template <class = on_use>
void require_within(const char* subject, const bound& limit) {
  if (limit.holds()) return;
  const auto given = static_cast<long long>(limit.value);  // a negative number has wrapped
  fail(given < static_cast<long long>(limit.least) ? errc::invalid_argument : errc::too_large, subject, " ", given, " ",
       limit.what, ", but there must be from ", limit.least, " to ", limit.most);
}

/// Returns the reports that nobody has been given, each after a line break. The first workspace sets it.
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

}  // namespace detail
}  // namespace interblock
