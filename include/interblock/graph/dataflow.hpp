// The host's owner of a graph that is ready to run.
//
// Almost all of its work does not depend on the type of a message, and is done by graph/detail/planned_flow.hpp. This
// class only gives the launch arguments their type, so that a kernel for other messages does not compile.
#pragma once

#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/detail/planned_flow.hpp>

namespace interblock {

/// A graph whose tasks hand on messages of type `T`, planned and copied to the current device. With `T = void`, edges
/// only order. A dataflow owns a workspace, so it serves one launch at a time. Making one allocates, and waits for
/// `stream`.
template <class T, class Ordering = ordered>
class dataflow : public detail::typed_flow<T, Ordering, detail::planned_flow<>> {
  using owner = detail::typed_flow<T, Ordering, detail::planned_flow<>>;

 public:
  /// What the kernel takes as its first parameter.
  using ref_type = dataflow_ref<T, Ordering>;

  /// Plans the graph for the current device. Throws `errc::cycle` if the graph has a cycle.
  dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : owner(tasks, owner::message, stream, options) {}

  /// Takes a plan that the caller has made.
  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : owner(chosen, owner::message, stream, options) {}

  /// Starts `kernel(ref(), args...)` on a grid of the plan's choosing. Does not wait, and can be captured. Only this
  /// launch forms the plan's clusters, and only if seven eighths of them fit at once.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, cudaStream_t stream,
              Args&&... args) const {
    const auto begin = [&](const detail::launch_arguments& given, const auto& enqueue, ref_type& own,
                           const auto&... /*rest*/) {
      this->start(detail::platform::kernel_address(kernel), block, stream, given, detail::access::view(own), enqueue);
    };
    detail::with_arguments(kernel, begin, ref(), std::forward<Args>(args)...);
  }

  /// The handle for a launch of the caller's own, on any grid:
  ///
  ///     kernel<<<grid, threads, flow.shared_bytes(), stream>>>(flow.ref());
  [[nodiscard]] ref_type ref() const noexcept {
    ref_type made{};
    static_cast<detail::flow_arguments&>(detail::access::view(made)) = owner::portable_arguments();
    return made;
  }
};

}  // namespace interblock
