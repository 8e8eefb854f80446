// Heat spreads along a rod from its left end, step after step, until the middle is warm.
#include <algorithm>
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

constexpr int cells = 32;
constexpr int slice = 8;

enum class job : std::uint8_t { spread, look };

__global__ void warm_up(ib::streaming_ref<> flow, ib::array<float> rod) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {  // has each task once for every step
    const auto in = task.reads(rod);
    task.wait(block);
    if (task.kind<job>() == job::spread) {
      const auto out = task.writes(rod);
      const auto at = [&](int cell) { return cell < 0 ? 100.0F : cell < cells ? in[cell - in.first()] : 0.0F; };
      const int cell = out.first() + block.thread_rank();
      out[block.thread_rank()] = (at(cell - 1) + 2 * at(cell) + at(cell + 1)) / 4;
    } else if (in[0] > 1) {
      task.cancel();
    }
    task.finish(block);
  }
}

int main() {
  ib::graph graph;
  const auto rod = graph.vector<float>(cells, slice, "rod");
  constexpr int slices = cells / slice;
  for (int i = 0; i < slices; ++i) {
    const int first = std::max(i - 1, 0);
    const int end = std::min(i + 2, slices);
    graph.add(job::spread, ib::reads(ib::delay{1}, rod.range(first, end - first)), ib::writes(rod(i)));
  }
  graph.add(job::look, ib::reads(rod(slices / 2)), ib::may_cancel);

  cudaStream_t stream = nullptr;
  const ib::streaming_dataflow<> flow{graph, stream};
  const ib::buffer<float> memory(cells, stream);
  flow.launch(warm_up, slice, /*steps*/ 1000, stream, rod.bind(memory));
  const auto stop = flow.cancelled(stream);
  const int steps = stop ? stop->step + 1 : 1000;
  std::printf("%d steps, %.3f\n", steps, memory.read(stream)[cells / 2]);  // 88 steps, 1.040
}
