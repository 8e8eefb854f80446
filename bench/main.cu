// interblock-bench [FILE.mtx...]: the library beside its peers. Each file adds a case of the triangular solve.
// docs/performance.md has the method.
#include <cstdio>
#include <filesystem>

#include "harness.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::vector<std::string> files(argv + 1, argv + argc);
  try {
    for (const std::string& path : files) {
      if (!std::filesystem::is_regular_file(path)) throw std::runtime_error(path + " is neither an option nor a file");
    }
    benchmark::AddCustomContext("device", example::device_name());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  bench::register_node_graphs();
  bench::register_edit_distance();
  bench::register_chains();
  bench::register_scans();
  bench::register_solves(files);
  bench::register_barriers();
  bench::register_conjugate_gradient();
  bench::register_channels();
  bench::register_clusters();
  bench::register_streams();
  bench::register_queues();
  benchmark::RunSpecifiedBenchmarks();
  bench::release();
  benchmark::Shutdown();
}
