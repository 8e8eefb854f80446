// `launch`, with arguments that are bytes.
#pragma once

#include "objects.hpp"

namespace interblock::detail::python {

/// A kernel's arguments, and what each needs of the launch. One kernel's launches on one GPU may reuse it.
class arguments {
 public:
  void clear() {
    needs_.clear();
    addresses_.clear();
    bindings_.clear();
  }

  /// For a handle that `place` has made, `cluster_flag_at` and `cluster_bytes` are as in `placing`.
  void add(std::string_view bytes, usize cluster_flag_at = 0, usize cluster_bytes = 0) {
    if (bytes_.size() == needs_.size()) bytes_.emplace_back();
    char* stored = bytes_[needs_.size()].assign(bytes).data();
    addresses_.push_back(stored);
    launch_needs& asked = needs_.emplace_back();
    asked.implicit_cluster_bytes = cluster_bytes;
    if (cluster_bytes != 0) asked.has_implicit_clusters = reinterpret_cast<bool*>(stored + cluster_flag_at);
  }

  void add_workspace(const workspace& owner, bool is_resident) {
    add(view_of(is_resident ? owner.ref(assume_resident) : owner.ref()));
    needs_.back() = needs_of(*static_cast<workspace_ref*>(addresses_.back()));
  }

  void add_roles(const std::vector<long long>& counts, usize shared_bytes, bool in_clusters) {
    add({reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof counts[0]});
    needs_.back() = needs_of_roles(counts.data(), counts.size(), shared_bytes, in_clusters);
  }

  void add_array(array_id id, const bound_memory& memory) {
    add(view_of(id));
    bindings_.emplace_back(array<u8>{id}, memory);
  }

  [[nodiscard]] const std::vector<binding<array<u8>>>& bindings() const { return bindings_; }

  /// A dataflow's own argument comes before the others, and must outlive this object's use.
  void prepend(flow_arguments& flow) {
    needs_.insert(needs_.begin(), needs_of<workspace_ref>(flow));
    addresses_.insert(addresses_.begin(), &flow);
  }

  [[nodiscard]] launch_arguments needs() { return launch_arguments{needs_, &traits_}; }

  /// The `enqueue` that `launch_arguments` takes.
  auto enqueuer(const void* kernel) {
    return [this, kernel](const cudaLaunchConfig_t& config) {
      return cudaLaunchKernelExC(&config, kernel, addresses_.data());
    };
  }

 private:
  std::deque<std::string> bytes_;  // which keep their addresses, since `needs_` points into them
  std::vector<void*> addresses_;
  std::vector<launch_needs> needs_;
  std::vector<binding<array<u8>>> bindings_;  // the type plays no part
  known_traits traits_;
};

inline void launch(cubin& code, const launch_config& config, cudaStream_t stream, arguments& given) {
  const void* kernel = code.kernel();
  given.needs().launch(kernel, config, stream, given.enqueuer(kernel));
}

}  // namespace interblock::detail::python
