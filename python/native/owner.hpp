// How a Python object holds a workspace or a dataflow.
#pragma once

#include <interblock/interblock.cuh>

#include "gil.hpp"
#include "streams.hpp"

namespace interblock::detail::python {

/// What does not depend on the kind of its owner.
class reporter {
 public:
  reporter() = default;
  reporter(const reporter&) = delete;
  reporter& operator=(const reporter&) = delete;
  virtual ~reporter() = default;

  [[nodiscard]] virtual const workspace& own_workspace() const = 0;
  virtual void reset(cudaStream_t stream) = 0;

  /// For CUDA calls. The default stream has the same handle on every GPU, so a stream cannot tell which is meant.
  [[nodiscard]] const workspace& workspace_on_its_gpu() const { return require_own_gpu(), own_workspace(); }

 protected:
  void require_own_gpu() const {
    if (const int now = current_device(); now != device_) {
      fail(errc::invalid_argument, "a workspace or dataflow of GPU ", device_, " is used while GPU ", now,
           " is the current one");
    }
  }

 private:
  int device_ = current_gpu();
};

template <class Held>
class owner final : public reporter {
 public:
  template <class... Arguments>
  explicit owner(const Arguments&... arguments) : held_(arguments...) {}

  Held& on_its_gpu() { return require_own_gpu(), held_; }
  [[nodiscard]] const Held& on_any_gpu() const { return held_; }

  [[nodiscard]] const workspace& own_workspace() const override {
    if constexpr (std::is_same_v<Held, workspace>) {
      return held_;
    } else {
      return held_.workspace();
    }
  }
  void reset(cudaStream_t stream) override { on_its_gpu().reset(stream); }

 private:
  destroyed_without_gil<Held> held_;
};

}  // namespace interblock::detail::python
