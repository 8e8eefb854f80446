// interblock-plan-bench: what planning costs on one core. docs/performance/method.md has the method.
#include <benchmark/benchmark.h>

#include <random>

#include <interblock/graph/encode/data_encoder.hpp>
#include <interblock/graph/encode/output.hpp>

#include "peak_memory.hpp"

namespace ib = interblock;

namespace {

/// Adds task `id` of `tasks`.
using shape = void (*)(ib::graph& graph, int id, int tasks, std::minstd_rand& random);

void chain(ib::graph& graph, int id, int /*tasks*/, std::minstd_rand& /*random*/) {
  id == 0 ? graph.add() : graph.add({id - 1});
}

void tree(ib::graph& graph, int id, int tasks, std::minstd_rand& /*random*/) {
  const int inner = id - tasks / 2 - 1;
  inner < 0 ? graph.add() : graph.add({2 * inner, 2 * inner + 1});
}

void wavefront(ib::graph& graph, int id, int /*tasks*/, std::minstd_rand& /*random*/) {
  constexpr int side = 1000;
  id == 0 ? graph.add() : graph.add({id >= side ? id - side : id - 1, id % side != 0 ? id - 1 : id - side});
}

void layers(ib::graph& graph, int id, int /*tasks*/, std::minstd_rand& random) {
  constexpr int width = 10'000;
  const auto pick = [&] { return (id / width - 1) * width + static_cast<int>(random() % width); };
  id < width ? graph.add() : graph.add({pick(), pick()});
}

/// All that making a dataflow does on the host, from the first `add` on.
void planning(benchmark::State& state, shape add_task) {
  const auto tasks = static_cast<int>(state.range(0));
  const bench::peak_memory memory;
  while (state.KeepRunning()) {
    std::minstd_rand random{1};
    ib::graph graph;
    for (int id = 0; id < tasks; ++id) add_task(graph, id, tasks, random);
    const ib::plan plan{graph};
    benchmark::DoNotOptimize(
        ib::detail::encoder<>{*ib::detail::access::view(plan), {256, 8, true}, {232'448, 50 << 20}}.run());
  }
  state.counters["bytes_per_task"] = memory.bytes() / tasks;
}

/// The same for a Cholesky factorisation of so many tiles by so many, whose tasks declare their data.
void declared_cholesky(benchmark::State& state) {
  const auto n = static_cast<int>(state.range(0));
  const bench::peak_memory memory;
  int tasks = 0;
  while (state.KeepRunning()) {
    ib::graph graph;
    const auto a = graph.matrix<float>(32 * n, 32 * n, 32, 32);
    for (int k = 0; k < n; ++k) {
      graph.add(ib::updates(a(k, k)));
      for (int i = k + 1; i < n; ++i) graph.add(ib::reads(a(k, k)), ib::updates(a(i, k)));
      for (int i = k + 1; i < n; ++i) {
        for (int j = k + 1; j <= i; ++j) graph.add(ib::reads(a(i, k), a(j, k)), ib::updates(a(i, j)));
      }
    }
    const ib::plan plan{graph};
    const ib::detail::planned& chosen = *ib::detail::access::view(plan);
    benchmark::DoNotOptimize(ib::detail::data_encoder<>{chosen, chosen.cut, false}.run());
    tasks = graph.size();
  }
  state.counters["bytes_per_task"] = memory.bytes() / tasks;
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const std::pair<const char*, shape> shapes[] = {
      {"chain", chain}, {"tree", tree}, {"wavefront", wavefront}, {"layers", layers}};
  for (const auto& [name, add_task] : shapes) {
    benchmark::RegisterBenchmark(name, planning, add_task)
        ->Arg(1'000'000)
        ->Arg(10'000'000)
        ->Iterations(1)
        ->Unit(benchmark::kSecond);
  }
  // 181 and 391 tiles take a million tasks and ten million.
  benchmark::RegisterBenchmark("declared_cholesky", declared_cholesky)
      ->Arg(181)
      ->Arg(391)
      ->Iterations(1)
      ->Unit(benchmark::kSecond);
  benchmark::RunSpecifiedBenchmarks();
}
