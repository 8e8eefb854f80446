// What both solves share: the cells through which values travel, and the division by the diagonal.
#pragma once

#include <cfloat>

#include <interblock/interblock.cuh>

namespace example {

namespace ib = interblock;

/// A cell can hold any double, so NaN and infinity need no special case.
using unknowns = ib::cells<double, ib::message_only>;

/// Made before a wait, so that no division is left between one level and the next.
class divisor {
 public:
  /// The scale keeps the reciprocal a normal number.
  __device__ explicit divisor(double diagonal)
      : scale_(fabs(diagonal) < DBL_MIN       ? 0x1p64
               : fabs(diagonal) > 1 / DBL_MIN ? 0x1p-64
                                              : 1),
        inverse_(1 / (diagonal * scale_)) {}

  friend __device__ double operator/(double value, const divisor& by) { return value * by.inverse_ * by.scale_; }

 private:
  double scale_;
  double inverse_;
};

}  // namespace example
