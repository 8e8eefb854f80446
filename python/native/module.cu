// interblock._native. The package's Python files check the arguments, and _native.pyi has the signatures.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "launches.hpp"
#include "owner.hpp"
#include "uses.hpp"

namespace interblock::detail::python {
namespace {

namespace nb = nanobind;
using without_gil = nb::call_guard<released_gil>;
using triple = std::array<long long, 3>;

template <class T>
using column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds handles as numbers
cudaStream_t stream_at(std::uintptr_t handle) { return reinterpret_cast<cudaStream_t>(handle); }
std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Range>
nb::bytes bytes_from(const Range& range) {
  return nb::bytes(range.data(), range.size());
}

extent extent_of(const triple& shape) {
  extent made{shape[0]};
  made.y = shape[1];
  made.z = shape[2];
  return made;
}

packing packing_if(bool one_per_sm) { return one_per_sm ? packing::one_block_per_sm : packing::dense; }
overlap overlap_if(bool wanted) { return wanted ? overlap::previous_kernel : overlap::none; }
clustering clustering_if(bool wanted) { return wanted ? clustering::automatic : clustering::none; }

/// A workspace takes the members that it has.
void make_options(dataflow_options* self, long long wait_limit, bool trap, std::optional<long long> deadline,
                  const std::string& name, bool overlaps, bool clusters) {
  new (self) dataflow_options{{std::chrono::nanoseconds{wait_limit}, trap ? on_fault::trap : on_fault::drain},
                              name,
                              overlap_if(overlaps),
                              clustering_if(clusters)};
  if (deadline) self->deadline = std::chrono::nanoseconds{*deadline};
}

nb::object from_errors(const char* name) { return nb::module_::import_("interblock._errors").attr(name); }

nb::object to_python(const std::optional<report>& found) {
  if (!found) return nb::none();
  const auto list_of = [](const std::vector<fault>& faults) {
    nb::list all;
    for (const fault& f : faults) {
      all.append(from_errors("Fault")(from_errors("FaultKind")(static_cast<int>(f.kind)), f.object, f.element, f.wanted,
                                      f.seen, f.rank, f.block, f.thread, f.task, f.ticket, f.expected_rank,
                                      f.expected_member, f.expected_task, f.text));
    }
    return nb::tuple(all);
  };
  return from_errors("Report")(list_of(found->causes), found->cycle, list_of(found->queued), found->still_running,
                               found->text(), found->failed);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& found) {
    const nb::object raised =
        found.report() != nullptr
            ? from_errors("LaunchError")(to_python(*found.report()))
            : from_errors("Error")(from_errors("ErrorCode")(static_cast<int>(found.code())), found.what());
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

template <class Class>
void bind_reports(Class&& bound) {
  using type = typename std::decay_t<Class>::Type;
  bound.def(
      "check", [](type& self, std::uintptr_t stream) { self.on_its_gpu().check(stream_at(stream)); }, without_gil{});
  bound.def("poll", [](const type& self) { return to_python(self.on_any_gpu().poll()); });
  bound.def(
      "reset", [](type& self, std::uintptr_t stream) { self.on_its_gpu().reset(stream_at(stream)); }, without_gil{});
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
      .def("add_roles", &arguments::add_roles);

  nb::class_<cubin>(module, "Cubin")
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
  module.def("are_over", use::are_over, without_gil{});
  module.def("drop", [](nb::list objects) {
    const beside_captures guard;
    objects.clear();
  });

  nb::class_<use>(module, "Use")
      .def("__init__", [](use* self, handle stream) { new (self) use{stream_at(stream)}; })
      .def(
          "wait_outside", [](use& self, handle stream) { self.wait_outside(stream_at(stream)); }, without_gil{})
      .def("mark_end", &use::mark_end, without_gil{});
}

void bind_workspaces(nb::module_& module) {
  nb::class_<dataflow_options>(module, "Options")
      .def("__init__", make_options, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());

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
      .def("bytes", [](const named_layout& self) { return self.objects().bytes(); });

  // A workspace waits for the device when it goes, so the memory's owner must outlive it.
  bind_reports(nb::class_<owner<workspace>>(module, "Workspace")
                   .def(
                       "__init__",
                       [](owner<workspace>* self, const named_layout& layout, std::uintptr_t stream,
                          const dataflow_options& options) {
                         new (self) owner<workspace>{layout.objects(), stream_at(stream), options};
                       },
                       without_gil{})
                   .def(
                       "__init__",
                       [](owner<workspace>* self, const named_layout& layout, std::uintptr_t stream,
                          const dataflow_options& options, nb::handle /*owner*/, std::uintptr_t address, usize size) {
                         // NOLINTNEXTLINE(performance-no-int-to-ptr): as above
                         void* memory = reinterpret_cast<void*>(address);
                         new (self) owner<workspace>{layout.objects(), memory, size, stream_at(stream), options};
                       },
                       nb::keep_alive<1, 5>(), without_gil{}));
}

/// Nodes from the number of tasks on are joins.
graph graph_of(const column<u16>& kinds, const column<u32>& words, const column<float>& costs, int joins,
               const column<int>& edge_ends, const column<int>& kept) {
  graph made;
  for (usize task = 0; task < kinds.size(); ++task) made.add({}, {kinds(task), words(task), costs(task)});
  for (int join = 0; join < joins; ++join) made.join({});
  const auto id_of = [&](int node) { return node < made.size() ? node : first_join + (node - made.size()); };
  for (usize end = 0; end + 1 < edge_ends.size(); end += 2)
    made.add_edge(id_of(edge_ends(end)), id_of(edge_ends(end + 1)));
  for (usize i = 0; i < kept.size(); ++i) made.keep(kept(i));
  return made;
}

template <class GraphOrPlan>
void make_flow(owner<untyped_flow>* self, const GraphOrPlan& tasks, const named_layout& objects, usize bytes,
               usize alignment, bool is_ordered, std::uintptr_t stream, dataflow_options options) {
  options.objects = objects.objects();
  new (self) owner<untyped_flow>{tasks, message_shape{bytes, alignment, is_ordered}, stream_at(stream), options};
}

void bind_graphs(nb::module_& module) {
  module.attr("MAX_NODES") = graph::max_nodes;
  const nb::class_<graph> graph_class{module, "Graph"};
  module.def("graph_of", graph_of);

  nb::class_<plan>(module, "Plan")
      .def(
          "__init__",
          [](plan* self, const graph& tasks, int resident, bool is_ordered, int cluster_blocks) {
            new (self) plan{tasks, {resident, is_ordered, cluster_blocks}};
          },
          without_gil{})
      .def("strands", &plan::strands)
      .def("blocks", &plan::blocks)
      .def("strand_of", &plan::strand_of)
      .def("to_dot", [](const plan& self, const std::optional<std::vector<std::string>>& names) {
        return to_dot(self, [&](task_id task) { return names ? names->at(task) : node_name(task); });
      });

  bind_reports(nb::class_<owner<untyped_flow>>(module, "Dataflow")
                   .def("__init__", make_flow<graph>, without_gil{})
                   .def("__init__", make_flow<plan>, without_gil{})
                   .def("plan", [](const owner<untyped_flow>& self) { return plan{self.on_any_gpu().plan()}; })
                   .def(
                       "launch",
                       [](owner<untyped_flow>& self, cubin& code, const triple& block, usize shared_bytes,
                          std::uintptr_t stream, arguments& given) {
                         self.on_its_gpu().launch(code, {extent_of(block), shared_bytes}, stream_at(stream), given);
                       },
                       without_gil{})
                   .def("outputs", [](owner<untyped_flow>& self, std::optional<int> task, std::uintptr_t stream) {
                     const std::vector<u8> bytes = [&] {
                       const released_gil released;
                       const untyped_flow& flow = self.on_its_gpu();
                       return task ? flow.output_of(*task, stream_at(stream)) : flow.outputs(stream_at(stream));
                     }();
                     return bytes_from(bytes);
                   }));
}

}  // namespace
}  // namespace interblock::detail::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro's
  using namespace interblock::detail::python;
  nb::register_exception_translator(translate);
  bind_kernels(module);
  bind_uses(module);
  bind_workspaces(module);
  bind_graphs(module);
}
