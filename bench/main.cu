// interblock-bench [FILE.mtx...]: the library beside its peers. Each file adds a case of the triangular solve.
// docs/performance/method.md has the method.
#include <cstdio>
#include <filesystem>

// One unit, since the headers take longer to compile than any of the cases.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "bandwidth.cu"
#include "barriers.cu"
#include "chain.cu"
#include "channels.cu"
#include "cholesky.cu"
#include "clusters.cu"
#include "conjugate_gradient.cu"
#include "decode.cu"
#include "edit_distance.cu"
#include "gather.cu"
#include "hierarchy.cu"
#include "matmul.cu"
#include "node_graphs.cu"
#include "other_graphs.cu"
#include "queues.cu"
#include "scans.cu"
#include "solve.cu"
#include "streams.cu"
#include "system_hop.cu"
#include "uneven.cu"
// NOLINTEND(bugprone-suspicious-include)

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::vector<std::string> files(argv + 1, argv + argc);
  try {
    for (const std::string& path : files) {
      if (!std::filesystem::is_regular_file(path)) throw std::runtime_error(path + " is neither an option nor a file");
    }
    benchmark::AddCustomContext("device", example::device_name());
    benchmark::AddCustomContext("cub", std::to_string(CUB_VERSION));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  bench::hierarchy_cases::register_all();
  bench::gather_cases::register_all();
  bench::cholesky_cases::register_all();
  bench::uneven_cases::register_all();
  bench::decode_cases::register_all();
  bench::node_graph_cases::register_all();
  bench::other_graph_cases::register_all();
  bench::edit_distance_cases::register_all();
  bench::chain_cases::register_all();
  bench::scan_cases::register_all();
  bench::solve_cases::register_all(files);
  bench::barrier_cases::register_all();
  bench::conjugate_gradient_cases::register_all();
  bench::channel_cases::register_all();
  bench::bandwidth_cases::register_all();
  bench::system_hop_cases::register_all();
  bench::cluster_cases::register_all();
  bench::matmul_cases::register_all();
  bench::stream_cases::register_all();
  bench::queue_cases::register_all();
  benchmark::RunSpecifiedBenchmarks();
  bench::release();
  benchmark::Shutdown();
}
