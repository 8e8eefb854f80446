// `launch`, with arguments that are bytes.
#pragma once

#include "objects.hpp"

namespace interblock::detail::python {

/// A kernel's arguments, and what each needs of the launch.
class arguments {
 public:
  arguments() { needs_.reserve(8); }

  /// For a handle that `place` has made, `cluster_flag_at` and `cluster_bytes` are as in `placing`.
  void add(std::string bytes, usize cluster_flag_at = 0, usize cluster_bytes = 0) {
    char* stored = bytes_.emplace_back(std::move(bytes)).data();
    launch_needs& asked = needs_.emplace_back();
    asked.implicit_cluster_bytes = cluster_bytes;
    if (cluster_bytes != 0) asked.has_implicit_clusters = reinterpret_cast<bool*>(stored + cluster_flag_at);
  }

  void add_workspace(const workspace& owner, bool is_resident) {
    add(bytes_of(is_resident ? owner.ref(assume_resident) : owner.ref()));
    needs_.back() = needs_of(*reinterpret_cast<workspace_ref*>(bytes_.back().data()));
  }

  void add_roles(const std::vector<long long>& counts, usize shared_bytes, bool in_clusters) {
    add({reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof counts[0]});
    needs_.back() = needs_of_roles(counts.data(), counts.size(), shared_bytes, in_clusters);
  }

  void add_array(array_id id, const bound_memory& memory) {
    add(bytes_of(id));
    bindings_.emplace_back(array<u8>{id}, memory);
  }

  [[nodiscard]] const std::vector<binding<array<u8>>>& bindings() const { return bindings_; }

  /// A dataflow's own argument comes before the others, and must outlive this object's use.
  void prepend(flow_arguments& flow) {
    needs_.insert(needs_.begin(), needs_of<workspace_ref>(flow));
    first_ = &flow;
  }

  [[nodiscard]] launch_arguments needs() const { return launch_arguments{needs_}; }

  /// The `enqueue` that `launch_arguments` takes.
  auto enqueuer(const void* kernel) {
    return [this, kernel](const cudaLaunchConfig_t& config) {
      std::vector<void*> addresses;
      addresses.reserve(needs_.size());
      if (first_ != nullptr) addresses.push_back(first_);
      for (std::string& bytes : bytes_) addresses.push_back(bytes.data());
      return cudaLaunchKernelExC(&config, kernel, addresses.data());
    };
  }

 private:
  std::deque<std::string> bytes_;  // which keep their addresses, since `needs_` points into them
  std::vector<launch_needs> needs_;
  std::vector<binding<array<u8>>> bindings_;  // the type plays no part
  void* first_ = nullptr;
};

inline void launch(cubin& code, const launch_config& config, cudaStream_t stream, arguments& given) {
  const void* kernel = code.kernel();
  given.needs().launch(kernel, config, stream, given.enqueuer(kernel));
}

}  // namespace interblock::detail::python
