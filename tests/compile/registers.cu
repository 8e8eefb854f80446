// The kernels whose registers registers_test.py counts. Not run.
#include "../../bench/node_flows.cuh"

template __global__ void bench::run_nodes(interblock::dataflow_ref<example::record, interblock::message_only>,
                                          bench::node_data);
template __global__ void bench::run_nodes(interblock::dataflow_ref<example::record, interblock::ordered>,
                                          bench::node_data);

/// As in bench/hierarchy.cu, with a range-based loop.
__global__ void __launch_bounds__(64, 16)
    run_steps(interblock::streaming_ref<> flow, interblock::array<unsigned> halves) {
  auto block = interblock::enter(flow);
  for (auto task : flow.tasks(block)) {
    const auto record = task.reads(halves);
    const auto output = task.writes(halves);
    task.wait(block);
    const int i = block.thread_rank();
    output[i] = example::mix(record.data()[i], record.data()[64 + (i + 33) % 64]) + task.step();
    task.finish(block);
  }
}

/// Shows that the test can fail: it holds more values than its bounds leave registers for.
__global__ void __launch_bounds__(64, 32) too_large(volatile int* values) {
  int held[48];
#pragma unroll
  for (int i = 0; i < 48; ++i) held[i] = values[i];
#pragma unroll
  for (int i = 0; i < 48; ++i) values[i] = held[47 - i];
}
