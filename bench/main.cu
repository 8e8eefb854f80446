// interblock-bench: the library beside its peers. docs/performance.md has the method.
#include <cstdio>

#include "harness.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  try {
    benchmark::AddCustomContext("device", example::device_name());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  bench::register_node_graphs();
  bench::register_edit_distance();
  benchmark::RunSpecifiedBenchmarks();
  bench::release();
  benchmark::Shutdown();
}
