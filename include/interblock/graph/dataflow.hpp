// The host's owner of a graph that is ready to run.
#pragma once

#include <interblock/graph/dataflow_ref.cuh>
#include <interblock/graph/detail/planned_flow.hpp>

namespace interblock {

/// A graph whose tasks hand on messages of type `T`, planned and copied to the current device. With `T = void`, edges
/// only order. It owns a workspace, so it serves one launch at a time. Making one allocates and waits for `stream`.
template <class T, class Ordering = ordered>
class dataflow : public detail::with_results<T, detail::planned_flow<>> {
  using owner = detail::with_results<T, detail::planned_flow<>>;

 public:
  using ref_type = dataflow_ref<T, Ordering>;

  dataflow(const graph& tasks, cudaStream_t stream, const dataflow_options& options = {})
      : owner(tasks, message, stream, options) {}

  dataflow(const interblock::plan& chosen, cudaStream_t stream, const dataflow_options& options = {})
      : owner(chosen, message, stream, options) {}

  /// Starts `kernel(ref(), args...)` on a grid of the plan's choosing. Does not wait, and can be captured. Only this
  /// launch forms the plan's clusters, and only if seven eighths of them fit at once.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const block_config& block, cudaStream_t stream,
              Args&&... args) const {
    const auto start = [&](const detail::launch_arguments& given, const auto& enqueue, ref_type& own,
                           const auto&... /*rest*/) {
      const detail::flow_launch how = owner::launch_of(detail::platform::kernel_address(kernel), block, stream, given);
      own = ref_to(how.entrance);
      given.start(how.kernel, how.blocks, owner::overlaps(), enqueue);
    };
    detail::with_arguments(kernel, start, ref(), std::forward<Args>(args)...);
  }

  /// For a launch of the caller's own, on any grid: `kernel<<<grid, threads, flow.shared_bytes(),
  /// stream>>>(flow.ref())`.
  [[nodiscard]] ref_type ref() const noexcept { return ref_to(owner::entrance()); }

 private:
  static constexpr detail::message_shape message{detail::message_traits<T>::bytes, detail::message_traits<T>::alignment,
                                                 detail::is_ordered<Ordering>::value};

  static ref_type ref_to(const detail::flow_arguments& entrance) {
    ref_type made{};
    static_cast<detail::flow_arguments&>(detail::access::view(made)) = entrance;
    return made;
  }
};

}  // namespace interblock
