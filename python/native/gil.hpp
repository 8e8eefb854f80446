// Lets other Python threads run during a call of CUDA.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

namespace interblock::detail::python {

/// Set where the checker stands in for CUDA. It takes one call at a time, and never waits for Python.
inline bool keeps_gil = false;

class released_gil {
 public:
  released_gil() {
    if (!keeps_gil) released_.emplace();
  }

 private:
  std::optional<nanobind::gil_scoped_release> released_;
};

struct gil_until_destroyed {
  std::optional<released_gil> released;
};

/// For a class whose destructor may wait for the device, which may itself wait for a callback in Python.
template <class Base>
class destroyed_without_gil : gil_until_destroyed, public Base {
 public:
  using Base::Base;
  ~destroyed_without_gil() { released.emplace(); }
};

}  // namespace interblock::detail::python
