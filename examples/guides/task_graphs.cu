#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

enum class job : std::uint8_t { sum, scale };

__global__ void normalise(ib::dataflow_ref<> flow, ib::array<float> v, ib::array<float> sums) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    float total = 0;
    if (task.kind<job>() == job::sum) {
      for (const float value : task.reads(v)) total += value;
      if (block.thread_rank() == 0) *task.writes(sums) = total;
    } else {
      for (const float sum : task.reads(sums)) total += sum;
      const auto slice = task.updates(v);
      for (int i = block.thread_rank(); i < slice.size(); i += block.size()) slice[i] /= total;
    }
    task.finish(block);
  }
}

int main() {
  constexpr int size = 250;
  constexpr int slices = 4;
  ib::graph graph;
  const auto v = graph.vector<float>(size, 64, "v");  // the last slice has 58 elements
  const auto sums = graph.data<float>(slices, "sums");
  graph.mark_scratch(sums);
  for (int i = 0; i < slices; ++i) graph.add(job::sum, ib::reads(v(i)), ib::writes(sums(i)));
  for (int i = 0; i < slices; ++i) graph.add(job::scale, ib::reads(sums.all()), ib::updates(v(i)));

  cudaStream_t stream = nullptr;
  const ib::dataflow<> flow{graph, stream};
  const ib::buffer<float> values{std::vector<float>(size, 3), stream};
  const ib::buffer<float> scratch(slices, stream);
  flow.launch(normalise, 32, stream, v.bind(values), sums.bind(scratch));
  std::printf("%g\n", values.read(stream).back());  // 0.004
}
