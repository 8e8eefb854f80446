// The kernels of launch_test.py and gpu_test.py.
#include <interblock/interblock.cuh>

namespace ib = interblock;

struct mixed {
  int whole;
  float part;
};

__global__ void echo(double* out, short small, mixed both, bool flag, float real) {
  if (blockIdx.y + threadIdx.x + threadIdx.z != 0) return;
  out[0] = small;
  out[1] = both.whole + both.part;
  out[2] = flag ? 1 : 0;
  out[3] = real;
  out[4] = gridDim.y * blockDim.z;
}

__global__ void relay(ib::workspace_ref ws, ib::cells<int> cells, int absent, int* total) {
  auto block = ib::enter(ws);
  const int rank = block.rank();
  if (rank == absent) return;
  const int sum = rank + (rank > 0 ? cells.get(block, rank - 1) : 0);
  cells.put(block, rank, sum);
  if (rank + 1 == static_cast<int>(gridDim.x) && block.thread_rank() == 0) *total += sum;
}

__global__ void count_down(ib::workspace_ref ws, ib::work_queue<int> queue, int* total) {
  auto block = ib::enter(ws);
  if (block.rank() == 0) queue.producer(block).push(100, block.thread_rank() == 0);
  for (auto batch : queue.batches(block)) {
    const int number = batch.has_item() ? batch.item() : 0;
    atomicAdd(total, number);
    batch.push(number - 1, number > 0);
  }
}

struct large {
  int table[20'000];
};

struct small {
  int one = 1;
};

__global__ void play(ib::workspace_ref ws, ib::roles<large, small> roles, int* counts) {
  auto block = ib::enter(ws);
  const int first = block.thread_rank() == 0 ? 1 : 0;
  roles.play(
      block, [&](large& mine, int /*index*/) { atomicAdd(&counts[0], mine.table[block.thread_rank()] = first); },
      [&](small& mine, int /*index*/) { atomicAdd(&counts[1], first * mine.one); });
}

__global__ void fold(ib::dataflow_ref<long long> flow, int abandoned) {
  auto block = ib::enter(flow.workspace());
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    if (task.id() == abandoned) break;
    long long digits = task.kind() + task.word();
    for (const long long input : task.inputs()) digits = 100 * digits + input;
    if (block.thread_rank() == 0) task.output() = digits;
    task.finish(block);
  }
}

__global__ void answer(ib::workspace_ref ws, ib::from_host<mixed> requests, ib::to_host<double> replies, int* count) {
  auto block = ib::enter(ws);
  auto in = requests.receiver(block);
  auto out = replies.sender(block);
  while (const auto request = in.receive()) {
    if (!out.send(request.value.whole + request.value.part)) break;
    if (block.thread_rank() == 0) ++*count;
  }
  out.close();
}

__global__ void count_tasks(ib::dataflow_ref<void> flow, ib::counters finished, ib::roles<small> roles, int tasks,
                            int* last) {
  auto block = ib::enter(flow.workspace());
  roles.play(block, [&](small& mine, int /*index*/) {
    for (auto task : flow.tasks(block)) {
      task.wait(block);
      task.finish(block);
      if (finished.arrive(block, 0, tasks) && block.thread_rank() == 0) *last += mine.one;
    }
  });
}
