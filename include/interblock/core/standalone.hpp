// The host's owner of a single object and its workspace.
#pragma once

#include <interblock/core/launch.hpp>
#include <interblock/core/standalone_ref.cuh>
#include <interblock/core/workspace.hpp>

namespace interblock {

/// One object, such as `cells<int>`, with a workspace of its own. A kernel that needs only that object thus needs no
/// layout. For several objects in one kernel, add them to a `layout` and make a `workspace`.
template <class Object>
class standalone {
 public:
  /// What the kernel takes as its first parameter.
  using ref_type = standalone_ref<Object>;

  /// An object of `count` elements. Allocates its workspace, and zeroes it in `stream`.
  template <class Count, std::enable_if_t<std::is_integral_v<Count>, int> = 0>
  standalone(Count count, cudaStream_t stream, const workspace_options& options = {})
      : standalone(unique_layout(), static_cast<std::size_t>(count), stream, options) {}

  /// The same for an object that takes more than a count.
  template <class Same = Object>
  standalone(const typename Same::shape& shape, cudaStream_t stream, const workspace_options& options = {})
      : standalone(unique_layout(), shape, stream, options) {}

  /// Starts `kernel(ref(), args...)` by `interblock::launch`. Does not wait, and can be captured.
  template <class... Params, class... Args>
  void launch(void (*kernel)(ref_type, Params...), const launch_config& config, cudaStream_t stream,
              Args&&... args) const {
    interblock::launch(kernel, config, stream, ref(), std::forward<Args>(args)...);
  }

  /// The handle, for a launch of the caller's own.
  [[nodiscard]] ref_type ref() const& { return {handle_, workspace_.ref()}; }
  /// The same, with the promise that `workspace::ref` takes.
  [[nodiscard]] ref_type ref(assume_resident_t promise) const& { return {handle_, workspace_.ref(promise)}; }
  /// The handle of a temporary would outlive its memory.
  void ref(...) const&& = delete;

  /// The object's workspace, as a host channel needs it.
  [[nodiscard]] const interblock::workspace& workspace() const noexcept { return workspace_; }

  /// As `workspace::check`: waits, and throws the report if a launch has failed.
  void check(cudaStream_t stream) const { workspace_.check(stream); }
  /// As `workspace::poll`.
  [[nodiscard]] std::optional<report> poll() const { return workspace_.poll(); }
  /// As `workspace::reset`.
  void reset(cudaStream_t stream) { workspace_.reset(stream); }

 private:
  /// An empty layout whose handles serve no other. Otherwise a kernel could take two objects of one size for one.
  static layout unique_layout() {
    static std::atomic<detail::u64> made{0};
    layout empty;
    detail::access::view(empty).fingerprint += ++made;
    return empty;
  }

  template <class Size>
  standalone(layout objects, const Size& size, cudaStream_t stream, const workspace_options& options)
      : handle_(objects.add<Object>(size)), workspace_(objects, stream, options) {}

  Object handle_;
  interblock::workspace workspace_;
};

}  // namespace interblock
