// The host's owner of a graph that is ready to run.
//
// Almost all of its work does not depend on the type of a message, and is done by graph/detail/planned_flow.hpp. This
// class only gives the launch arguments their type, so that a kernel for other messages does not compile.
#pragma once

#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/detail/data_flow.hpp>
#include <interblock/graph/detail/planned_flow.hpp>

namespace interblock {

/// A graph whose tasks hand on messages of type `T`, planned and copied to the current device. With `T = void`, edges
/// only order. A dataflow owns a workspace, so it serves one launch at a time. Making one allocates, and waits for
/// `stream`.
template <class T = declared, class Ordering = ordered>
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

/// A graph whose tasks declare their data, planned and copied to the current device. Its arrays get their memory with
/// each launch, so one dataflow serves any number of them. It owns a workspace, and serves one launch at a time. Making
/// one allocates, and waits for `stream`.
template <class Ordering>
class dataflow<declared, Ordering> : public detail::data_flow<Ordering> {
  using owner = detail::data_flow<Ordering>;

 public:
  /// What the kernel takes as its first parameter.
  using ref_type = dataflow_ref<declared, Ordering>;

  /// Plans the graph for the current device. Throws `errc::cycle` if an edge leads back to an earlier task.
  dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : owner(tasks, stream, options) {}

  /// Takes a plan that the caller has made.
  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : owner(chosen, stream, options) {}

  /// Starts `kernel(ref(...), args...)` on a grid of the plan's choosing. Among the `args` is a `bind(...)` for each
  /// array, which the kernel takes as the plain `array` or `matrix`. Does not wait, and can be captured.
  template <class First, class... Params, class... Args>
  void launch(void (*kernel)(First, Params...), const block_config& block, cudaStream_t stream, Args&&... args) const {
    static_assert(std::is_same_v<First, ref_type>, "the first parameter of this kernel must be a dataflow_ref<>");
    const auto begin = [&](const detail::launch_arguments& given, const auto& enqueue, ref_type& own,
                           const auto&... /*rest*/) {
      this->start(detail::platform::kernel_address(kernel), block, stream, given, detail::access::view(own), enqueue);
    };
    detail::with_arguments(kernel, begin, ref(args...), std::forward<Args>(args)...);
  }

  /// The handle for a launch of the caller's own, on any grid. It takes a binding for each array:
  ///
  ///     kernel<<<grid, threads, flow.shared_bytes(), stream>>>(flow.ref(a.bind(pointer)), a);
  template <class... Bindings>
  [[nodiscard]] ref_type ref(const Bindings&... bindings) const {
    ref_type made{};
    detail::access::view(made) = owner::bound_arguments(bindings...);
    return made;
  }
};

/// Lets `dataflow flow{graph, stream}` stand for a `dataflow<>`.
template <class Source>
dataflow(const Source&, cudaStream_t, const dataflow_options& = {}) -> dataflow<>;

}  // namespace interblock
