// `launch` and `dataflow`, with arguments that are bytes.
#pragma once

#include "objects.hpp"

namespace interblock::detail::python {

/// A kernel's arguments, and what their types ask of its launch.
struct arguments {
  std::vector<std::string> plain;
  std::vector<std::string> banded;  // for a launch in bands
  demands asked{packing::dense};
  launch_workspaces workspaces;
  bool cooperative = false;

  void add(const std::string& bytes, const std::string& banded_bytes) {
    plain.push_back(bytes);
    banded.push_back(banded_bytes);
  }

  void add_workspace(const workspace& owner, bool is_resident) {
    workspace_ref handle = is_resident ? owner.ref(assume_resident) : owner.ref();
    asked.any_grid = !access::view(handle).needs_residency;
    workspaces.add(handle);
    cooperative = vouch_for(handle) || cooperative;
    add(bytes_of(handle), bytes_of(handle));
  }

  void add_casting(const std::vector<long long>& counts, usize shared_bytes, bool clustered) {
    asked.cast(counts, shared_bytes, clustered);
    const std::string bytes{reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof counts[0]};
    add(bytes, bytes);
  }
};

inline void start(const void* kernel, const checked_kernel& checked, extent grid, overlap overlaps, arguments& given) {
  std::vector<void*> addresses;
  for (std::string& bytes : checked.is_banded() ? given.banded : given.plain) addresses.push_back(bytes.data());
  cudaLaunchAttribute attributes[3] = {};
  const cudaLaunchConfig_t config = config_for(checked, grid, overlaps, given.cooperative, attributes);
  given.workspaces.launch_in_order(checked, grid, given.cooperative, [&] {
    check_cuda(cudaLaunchKernelExC(&config, kernel, addresses.data()), "launching a kernel");
  });
}

inline void launch(cubin& code, const launch_config& config, cudaStream_t stream, arguments& given) {
  given.asked.sms = config.sms;
  const void* kernel = code.kernel();
  start(kernel, checked_for(kernel, config, given.asked, stream), config.grid, config.overlaps, given);
}

class untyped_flow : public planned_flow<> {
 public:
  template <class GraphOrPlan>
  untyped_flow(const GraphOrPlan& tasks, const message_shape& message, cudaStream_t stream,
               const dataflow_options& options)
      : planned_flow(tasks, message, stream, options) {}

  using planned_flow::output_of;
  using planned_flow::outputs;

  /// `given` lacks the first argument.
  void launch(cubin& code, const block_config& block, cudaStream_t stream, arguments& given) const {
    const void* kernel = code.kernel();
    const flow_launch how =
        launch_of({kernel, block.threads, shared_bytes(block.shared_bytes), given.asked, stream}, block.shared_bytes);
    static_assert(sizeof how.entrance == sizeof(dataflow_ref<int>));
    for (auto* list : {&given.plain, &given.banded}) list->insert(list->begin(), bytes_of(how.entrance));
    workspace_ref own = workspace().ref();
    given.workspaces.add(own);
    start(kernel, how.kernel, how.blocks, overlaps(), given);
  }
};

}  // namespace interblock::detail::python
