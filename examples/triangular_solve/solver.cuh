// A sparse triangular solve that chooses its analysis by the number of solves that are to come.
//
// The quick analysis runs on the GPU, and takes as long as a few solves. The thorough one runs on the CPU and takes a
// hundred times as long, but each solve is then two to five times as fast.
#pragma once

#include <optional>

#include "by_levels.cuh"
#include "by_parts.cuh"

namespace example {

class triangular_solver {
 public:
  /// Any number of solves may follow, whatever was expected. Waits for `stream`.
  triangular_solver(const device_triangle& triangle, double expected_solves, cudaStream_t stream)
      : by_levels_(std::in_place, triangle, stream) {
    constexpr double microseconds_for_entry = 0.1;  // of the thorough analysis
    constexpr double saved = 2.0 / 3;               // of each solve
    const double thorough = microseconds_for_entry * static_cast<double>(triangle.entries());
    if (expected_solves * saved * by_levels_->microseconds() <= thorough) return;
    by_levels_.reset();
    by_parts_.emplace(triangle.on_host(stream), stream);
  }

  void operator()(const double* b, double* x, cudaStream_t stream) const {
    by_parts_ ? (*by_parts_)(b, x, stream) : (*by_levels_)(b, x, stream);
  }

  void check(cudaStream_t stream) const { by_parts_ ? by_parts_->check(stream) : by_levels_->check(stream); }

  /// What the analysis has made of the rows.
  [[nodiscard]] std::string summary() const {
    using std::to_string;
    return by_parts_ ? to_string(by_parts_->parts()) + " parts and " + to_string(by_parts_->stages()) + " stages"
                     : to_string(by_levels_->levels()) + " levels";
  }

 private:
  std::optional<solver_by_levels> by_levels_;
  std::optional<solver_by_parts<>> by_parts_;
};

}  // namespace example
