// Loops of tasks on which nvcc would never finish if it could trace the runner's addresses. Not run.
#include <interblock/interblock.cuh>

__global__ void wait_in_two_places(interblock::streaming_ref<> flow, interblock::array<float> values) {
  auto block = interblock::enter(flow);
  flow.tasks(block).for_each([&](auto task) {
    if (task.kind() == 0) {
      task.wait(block);
      *task.writes(values) = 1;
      task.finish(block);
    } else {
      const auto input = task.reads(values);
      task.wait(block);
      *task.writes(values) = *input;
      task.finish(block);
    }
  });
}

template <class Task>
__device__ __noinline__ void add_one(const Task& task, const interblock::block_group& block,
                                     interblock::array<float> values) {
  task.wait(block);
  *task.updates(values) += 1;
}

__global__ void wait_in_a_call(interblock::dataflow_ref<> flow, interblock::array<float> values) {
  auto block = interblock::enter(flow);
  for (auto task : flow.tasks(block)) add_one(task, block, values), task.finish(block);
}
