// The handle of an object that has a workspace to itself.
#pragma once

#include <interblock/core/enter.cuh>

namespace interblock {

/// The handle of a `standalone` that a kernel takes by value. It has all the calls of the `Object`, and the kernel
/// passes it to `enter` in place of a workspace.
template <class Object>
class standalone_ref : public Object {
 public:
  /// For a kernel that also takes `cluster_shared`, which has a form of `enter` of its own.
  [[nodiscard]] INTERBLOCK_HOST_DEVICE const workspace_ref& workspace() const { return workspace_; }

 private:
  friend struct detail::access;
  template <class>
  friend class standalone;

  INTERBLOCK_HOST_DEVICE standalone_ref(const Object& handle, const workspace_ref& own)
      : Object(handle), workspace_(own) {}

  INTERBLOCK_HOST_DEVICE constexpr detail::launch_needs needs() {
    detail::launch_needs both = detail::needs_of<Object>(*this);
    both.workspace = &detail::access::view(workspace_);
    return both;
  }

  workspace_ref workspace_;
};

}  // namespace interblock
