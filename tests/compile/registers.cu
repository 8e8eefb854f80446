// The kernels whose registers registers_test.py counts. Not run.
#include "../../bench/node_flows.cuh"

template __global__ void bench::run_nodes(interblock::dataflow_ref<example::record, interblock::message_only>,
                                          bench::node_data);
template __global__ void bench::run_nodes(interblock::dataflow_ref<example::record, interblock::ordered>,
                                          bench::node_data);

/// Shows that the test can fail: it holds more values than its bounds leave registers for.
__global__ void __launch_bounds__(64, 32) too_large(volatile int* values) {
  int held[48];
#pragma unroll
  for (int i = 0; i < 48; ++i) held[i] = values[i];
#pragma unroll
  for (int i = 0; i < 48; ++i) values[i] = held[47 - i];
}
