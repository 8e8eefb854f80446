// How a Python object holds a workspace or a dataflow.
#pragma once

#include <interblock/interblock.cuh>

#include "gil.hpp"

namespace interblock::detail::python {

template <class Held>
class owner {
 public:
  template <class... Arguments>
  explicit owner(const Arguments&... arguments) : held_(std::in_place, arguments...) {}

  /// Freeing waits for the device, which may itself wait for a callback in Python.
  ~owner() {
    const released_gil released;
    held_.reset();
  }

  /// For CUDA calls. The default stream has the same handle on every GPU, so a stream cannot tell which is meant.
  Held& on_its_gpu() {
    if (const int now = current_device(); now != device_) {
      fail(errc::invalid_argument, "a workspace or dataflow of GPU ", device_, " is used while GPU ", now,
           " is the current one");
    }
    return *held_;
  }

  [[nodiscard]] const Held& on_any_gpu() const { return *held_; }

 private:
  std::optional<Held> held_;
  int device_ = current_device();
};

}  // namespace interblock::detail::python
