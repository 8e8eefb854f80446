// The one exception that the library throws.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include <interblock/report/detail/bound.cuh>
#include <interblock/report/report.hpp>

namespace interblock {

/// What an `error` is about.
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

/// Every failure that the library throws. `what()` names the cause, and what to do about it.
class error : public std::runtime_error {
 public:
  /// An error without a report.
  error(errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  /// The error for a failed launch.
  template <class = detail::on_use>
  explicit error(interblock::report found)
      : std::runtime_error(found.text()),
        code_(errc::fault),
        report_(std::make_shared<const interblock::report>(std::move(found))) {}

  /// What the error is about.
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

}  // namespace detail
}  // namespace interblock
