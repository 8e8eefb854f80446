// The three kinds of dataflow, for a host that does not know the kernel's types.
#pragma once

#include "graphs.hpp"
#include "quick_launch.hpp"

namespace interblock::detail::python {

/// In each of these classes `launch` takes the arguments but the first, and they serve only that launch.
class message_flow : public planned_flow<> {
 public:
  template <class GraphOrPlan>
  message_flow(const GraphOrPlan& tasks, const message_shape& message, cudaStream_t stream,
               const dataflow_options& options)
      : planned_flow(tasks, message, stream, options) {}

  using planned_flow::output_of;
  using planned_flow::outputs;
  using planned_flow::portable_arguments;
  static constexpr usize steps_in_trace = 1;

  void launch(const void* kernel, const block_config& block, long long /*steps*/, cudaStream_t stream,
              arguments& given) const {
    flow_arguments own = portable_arguments();
    static_assert(sizeof own == sizeof(dataflow_ref<int>));
    given.prepend(own);
    start(kernel, block, stream, given.needs(), own, given.enqueuer(kernel));
  }
};

class array_flow : public data_flow<> {
 public:
  template <class GraphOrPlan>
  array_flow(const GraphOrPlan& tasks, cudaStream_t stream, const dataflow_options& options)
      : data_flow(tasks, stream, options) {}

  static constexpr usize steps_in_trace = 1;

  void launch(const void* kernel, const block_config& block, long long /*steps*/, cudaStream_t stream,
              arguments& given) const {
    data_workspace own = bound_arguments(given.bindings());
    static_assert(sizeof own == sizeof(dataflow_ref<>));
    given.prepend(own);
    start(kernel, block, stream, given.needs(), own, given.enqueuer(kernel));
  }
};

class stepping_flow : public step_flow<> {
 public:
  stepping_flow(const graph& tasks, cudaStream_t stream, const dataflow_options& options)
      : step_flow(tasks, stream, options) {}

  static constexpr usize steps_in_trace = traced_steps;

  void launch(const void* kernel, const block_config& block, long long steps, cudaStream_t stream,
              arguments& given) const {
    steps_workspace own = bound_arguments(steps, given.bindings());
    static_assert(sizeof own == sizeof(streaming_ref<>));
    given.prepend(own);
    start(kernel, block, stream, given.needs(), own, given.enqueuer(kernel));
  }
};

template <class Flow, class GraphOrPlan>
void make_flow(owner<Flow>* self, const GraphOrPlan& tasks, const named_layout& objects, std::uintptr_t stream,
               dataflow_options options) {
  options.objects = objects.objects();
  new (self) owner<Flow>{tasks, stream_at(stream), options};
}

template <class GraphOrPlan>
void make_message_flow(owner<message_flow>* self, const GraphOrPlan& tasks, const named_layout& objects,
                       std::uintptr_t stream, dataflow_options options, usize bytes, usize alignment, bool is_ordered) {
  options.objects = objects.objects();
  new (self) owner<message_flow>{tasks, message_shape{bytes, alignment, is_ordered}, stream_at(stream), options};
}

template <class Flow>
nb::class_<owner<Flow>, reporter> bind_flow(nb::module_& module, const char* name) {
  nb::class_<owner<Flow>, reporter> bound{module, name};
  bound.def("plan", [](const owner<Flow>& self) { return plan{self.on_any_gpu().plan()}; });
  bound.def(
      "launch",
      [](owner<Flow>& self, cubin& code, const triple& block, usize shared_bytes, long long steps,
         std::uintptr_t stream, arguments& given) {
        self.on_its_gpu().launch(code.kernel(), {extent_of(block), shared_bytes}, steps, stream_at(stream), given);
      },
      without_gil{});
  bound.def(
      "launch_quickly",
      [](owner<Flow>& self, nb::handle in_python, cubin& code, quick_launcher& launcher, nb::handle block,
         nb::handle stream, const nb::tuple& given, nb::handle shared, long long steps) {
        const std::optional<extent> threads = plain_extent(block);
        usize shared_bytes = 0;
        if (!threads || !nb::try_cast(shared, shared_bytes, /*convert=*/false)) return false;
        return launcher.launch(in_python, stream, given, false, [&](cudaStream_t in, arguments& packed) {
          self.on_its_gpu().launch(code.kernel(), {*threads, shared_bytes}, steps, in, packed);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg());
  bound.def(
      "trace",
      [](owner<Flow>& self, const std::optional<std::vector<std::string>>& names, std::uintptr_t stream) {
        const Flow& flow = self.on_its_gpu();
        auto name = namer(names);
        return trace_text(flow, access::view(flow.plan())->shape.tasks() * Flow::steps_in_trace, stream_at(stream),
                          name);
      },
      without_gil{});
  return bound;
}

template <class Flow>
std::optional<std::array<int, 3>> cancelled(owner<Flow>& self, std::uintptr_t stream) {
  const std::optional<cancellation> found = self.on_its_gpu().cancelled(stream_at(stream));
  return found ? std::optional{std::array{found->task, found->value, found->step}} : std::nullopt;
}

inline void bind_flows(nb::module_& module) {
  bind_flow<message_flow>(module, "Dataflow")
      .def("__init__", make_message_flow<graph>, without_gil{})
      .def("__init__", make_message_flow<plan>, without_gil{})
      .def("flow_ref",
           [](owner<message_flow>& self) { return bytes_from(view_of(self.on_its_gpu().portable_arguments())); })
      .def("shared_bytes", [](const owner<message_flow>& self) { return self.on_any_gpu().shared_bytes(); })
      .def("outputs", [](owner<message_flow>& self, std::optional<int> task, std::uintptr_t stream) {
        const std::vector<u8> bytes = [&] {
          const released_gil released;
          const message_flow& flow = self.on_its_gpu();
          return task ? flow.output_of(*task, stream_at(stream)) : flow.outputs(stream_at(stream));
        }();
        return bytes_from(bytes);
      });
  bind_flow<array_flow>(module, "ArrayFlow")
      .def("__init__", make_flow<array_flow, graph>, without_gil{})
      .def("__init__", make_flow<array_flow, plan>, without_gil{})
      .def("cancelled", cancelled<array_flow>, without_gil{});
  bind_flow<stepping_flow>(module, "SteppingFlow")
      .def("__init__", make_flow<stepping_flow, graph>, without_gil{})
      .def("cancelled", cancelled<stepping_flow>, without_gil{});
}

}  // namespace interblock::detail::python
