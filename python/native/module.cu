// interblock._native. The package's Python files check the arguments, and _native.pyi has the signatures.
#include "channels.hpp"
#include "flows.hpp"
#include "quick_launch.hpp"

namespace interblock::detail::python {
namespace {

packing packing_if(bool one_per_sm) { return one_per_sm ? packing::one_block_per_sm : packing::dense; }
overlap overlap_if(bool wanted) { return wanted ? overlap::previous_kernel : overlap::none; }
clustering clustering_if(bool wanted) { return wanted ? clustering::automatic : clustering::none; }

/// A workspace takes the members that it has.
void make_options(dataflow_options* self, long long wait_limit, bool trap, std::optional<long long> deadline,
                  const std::string& name, bool overlaps, bool clusters, bool has_trace) {
  new (self) dataflow_options{{std::chrono::nanoseconds{wait_limit}, trap ? on_fault::trap : on_fault::drain},
                              name,
                              overlap_if(overlaps),
                              clustering_if(clusters)};
  self->has_trace = has_trace;
  if (deadline) self->deadline = std::chrono::nanoseconds{*deadline};
}

/// Another library's launch, which `start` makes, as one of the workspace's.
void launch_foreign(const reporter& self, long long cooperative_blocks, std::uintptr_t stream,
                    const nb::callable& start) {
  const released_gil released;
  const start_needs needs{std::max(cooperative_blocks, 1LL), cooperative_blocks != 0};
  access::view(self.workspace_on_its_gpu())->launch_in_order(stream_place{stream_at(stream)}, needs, [&] {
    const nb::gil_scoped_acquire held;
    start();
  });
}

void bind_reports(nb::module_& module) {
  using handle = std::uintptr_t;
  nb::class_<reporter>(module, "Reporter")
      .def(
          "check", [](const reporter& self, handle stream) { self.workspace_on_its_gpu().check(stream_at(stream)); },
          without_gil{})
      .def("poll", [](const reporter& self) { return to_python(self.own_workspace().poll()); })
      .def(
          "reset", [](reporter& self, handle stream) { self.reset(stream_at(stream)); }, without_gil{})
      .def("needs_residency",
           [](const reporter& self) { return access::view(self.own_workspace())->view().needs_residency; })
      .def("resident_ref",
           [](const reporter& self) { return bytes_from(view_of(self.own_workspace().ref(assume_resident))); })
      .def("launch_foreign", launch_foreign);
}

/// What a DLPack capsule holds, for as long as this lives. cuda.core's views do not know the floats of 8 bits.
struct exported_array {
  nb::ndarray<nb::ro> array;
  bool is_read_only;

  [[nodiscard]] auto describe() const {
    const nb::dlpack::dtype type = array.dtype();
    return std::tuple{reinterpret_cast<std::uintptr_t>(array.data()),
                      std::vector<std::int64_t>(array.shape_ptr(), array.shape_ptr() + array.ndim()),
                      std::vector<std::int64_t>(array.stride_ptr(), array.stride_ptr() + array.ndim()),
                      type.code,
                      type.bits * type.lanes,
                      is_read_only};
  }
};

void bind_memory(nb::module_& module) {
  using bytes_on_device = destroyed_without_gil<buffer<u8>>;
  nb::class_<exported_array>(module, "ExportedArray")
      .def("__init__", [](exported_array* self,
                          const nb::ndarray<>& given) { new (self) exported_array{nb::ndarray<nb::ro>{given}, false}; })
      .def("__init__",
           [](exported_array* self, const nb::ndarray<nb::ro>& given) { new (self) exported_array{given, true}; })
      .def("describe", &exported_array::describe);
  nb::class_<bytes_on_device>(module, "Buffer")
      .def(
          "__init__",
          [](bytes_on_device* self, const std::vector<u8>& bytes) {
            const beside_captures guard;
            new (self) bytes_on_device{bytes, cudaStreamPerThread};
            check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "copying to the device");
          },
          without_gil{})
      .def("address", [](const bytes_on_device& self) { return reinterpret_cast<std::uintptr_t>(self.data()); });
}

bool launch_quickly(cubin& self, quick_launcher& launcher, nb::handle grid, nb::handle block, nb::handle stream,
                    const nb::tuple& given, nb::handle shared, bool one_per_sm, bool overlaps, bool is_resident,
                    bool clusters) {
  const std::optional<extent> blocks = plain_extent(grid), threads = plain_extent(block);
  usize shared_bytes = 0;
  if (!blocks || !threads || !nb::try_cast(shared, shared_bytes, /*convert=*/false)) return false;
  const launch_config config{
      *blocks, *threads, shared_bytes, packing_if(one_per_sm), overlap_if(overlaps), clustering_if(clusters)};
  return launcher.launch({}, stream, given, is_resident,
                         [&](cudaStream_t in, arguments& packed) { python::launch(self, config, in, packed); });
}

void bind_kernels(nb::module_& module) {
  module.def("compute_capability", [] {
    return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
           device_attribute(cudaDevAttrComputeCapabilityMinor);
  });

  nb::class_<arguments>(module, "Arguments")
      .def(nb::init<>())
      .def("add", [](arguments& self, const nb::bytes& bytes, usize cluster_flag_at,
                     usize cluster_bytes) { self.add(text_of(bytes), cluster_flag_at, cluster_bytes); })
      .def("add_workspace", [](arguments& self, owner<workspace>& given,
                               bool is_resident) { self.add_workspace(given.on_its_gpu(), is_resident); })
      .def("add_roles", &arguments::add_roles)
      .def("add_array", [](arguments& self, u32 index, u32 hash, bool is_row_major, long long leading_dimension,
                           std::uintptr_t address, bool is_const) {
        const void* start = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): from Python
        self.add_array({index, hash}, {start, is_const, is_row_major, leading_dimension, -1});
      });

  nb::class_<quick_launcher>(module, "QuickLauncher").def(nb::init<nb::object, const quick_launcher::rules&>());

  nb::class_<cubin>(module, "Cubin")
      .def("launch_quickly", launch_quickly, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("__init__", [](cubin* self, const nb::bytes& code, const std::string& kernel,
                          const std::string& place) { new (self) cubin{text_of(code), kernel, place}; })
      .def(
          "launch",
          [](cubin& self, const triple& grid, const triple& block, usize shared_bytes, bool one_per_sm, bool overlaps,
             bool clusters, std::uintptr_t stream, arguments& given) {
            const launch_config config{extent_of(grid),        extent_of(block),     shared_bytes,
                                       packing_if(one_per_sm), overlap_if(overlaps), clustering_if(clusters)};
            python::launch(self, config, stream_at(stream), given);
          },
          without_gil{})
      .def(
          "resident_blocks",
          [](cubin& self, const triple& block, usize shared_bytes, bool one_per_sm, std::uintptr_t stream,
             arguments& given) {
            return given.needs()
                .check(self.kernel(), extent_of(block), shared_bytes, packing_if(one_per_sm), stream_at(stream))
                .blocks_at_once();
          },
          without_gil{});
}

void bind_uses(nb::module_& module) {
  using handle = std::uintptr_t;
  module.def("keep_gil", [] { keeps_gil = true; });
  module.def("current_gpu", current_gpu);
  module.def("set_gpu", [](int gpu) { forgiven(cudaSetDevice(gpu)); }, without_gil{});
  module.def("shares_host_pages",
             [] { return device_attribute(cudaDevAttrPageableMemoryAccessUsesHostPageTables) != 0; });
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
  module.def("place_of", [](handle address) { return place_of(reinterpret_cast<void*>(address)); }, without_gil{});
  module.def("stream_state", [](handle stream) { return state_of(stream_at(stream)); }, without_gil{});
  module.def(
      "wait_for", [](handle waiter, handle stream) { wait_for(stream_at(waiter), stream_at(stream)); }, without_gil{});
  module.def("beside_captures", [](const nb::callable& work) {
    const beside_captures guard;
    return work();
  });
  module.def("drop", [](nb::list objects) {
    const beside_captures guard;
    objects.clear();
  });

  nb::class_<wait_in_graph>(module, "WaitInGraph")
      .def(
          "__init__",
          [](wait_in_graph* self, handle waiter, handle outside) {
            new (self) wait_in_graph{stream_at(waiter), stream_at(outside)};
          },
          without_gil{});
  nb::class_<keeper>(module, "Keeper")
      .def(nb::init<nb::callable>())
      .def("hold",
           [](keeper& self, handle stream, python_objects objects) {
             self.hold_after(stream_at(stream), objects, /*are_new=*/true, [] { return true; });
           })
      .def("sweep", &keeper::sweep);
}

void bind_workspaces(nb::module_& module) {
  nb::class_<dataflow_options>(module, "Options")
      .def("__init__", make_options, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg());

  nb::class_<named_layout>(module, "Layout")
      .def(nb::init<>())
      .def("add",
           [](named_layout& self, cubin& code, int parameter, const std::vector<long long>& numbers, usize handle_bytes,
              const std::string& name) {
             const auto [bytes, cluster_flag_at, cluster_bytes] = [&] {
               const released_gil released;
               return self.add(code, parameter, numbers, handle_bytes, name);
             }();
             return nb::make_tuple(bytes_from(bytes), cluster_flag_at, cluster_bytes);
           })
      .def("copy", [](const named_layout& self) { return self; })
      .def("bytes", [](const named_layout& self) { return self.objects().bytes(); });

  // A workspace waits for the device when it goes, so the memory's owner must outlive it.
  nb::class_<owner<workspace>, reporter>(module, "Workspace")
      .def(
          "__init__",
          [](owner<workspace>* self, const named_layout& layout, std::uintptr_t stream,
             const dataflow_options& options) {
            new (self) owner<workspace>{layout.objects(), stream_at(stream), options};
          },
          without_gil{})
      .def(
          "__init__",
          [](owner<workspace>* self, const named_layout& layout, std::uintptr_t stream, const dataflow_options& options,
             nb::handle /*owner*/, std::uintptr_t address, usize size) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
            void* memory = reinterpret_cast<void*>(address);
            new (self) owner<workspace>{layout.objects(), memory, size, stream_at(stream), options};
          },
          nb::keep_alive<1, 5>(), without_gil{});
}

}  // namespace
}  // namespace interblock::detail::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro's
  using namespace interblock::detail::python;
  nb::set_leak_warnings(false);  // the caches of Triton and PyTorch keep objects past the interpreter's end
  nb::register_exception_translator(translate);
  bind_kernels(module);
  bind_uses(module);
  bind_memory(module);
  bind_reports(module);
  bind_workspaces(module);
  bind_graphs(module);
  bind_flows(module);
  bind_channels(module);
}
