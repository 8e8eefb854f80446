// The kernels of declared_test.py.
#include <interblock/interblock.cuh>

namespace ib = interblock;

/// Each element that a task writes gets the sum of all that it reads, plus its word. A task of kind 1 then cancels.
template <class Flow>
__global__ void add_up(Flow flow, ib::array<long long> v, ib::matrix<int> m) {
  auto block = ib::enter(flow);
  for (auto task : flow.tasks(block)) {
    task.wait(block);
    long long sum = task.word();
    for (int i = 0; i < task.count_reads(v); ++i) {
      for (const long long value : task.reads(v, i)) sum += value;
    }
    block.sync();  // a task may write what it has read
    if (block.thread_rank() == 0 && task.count_writes(v) != 0) {
      for (long long& value : task.writes(v)) value = sum;
    }
    if (block.thread_rank() == 0 && task.count_updates(m) != 0) {
      const auto tile = task.updates(m);
      for (int i = 0; i < tile.rows() * tile.columns(); ++i) tile(i % tile.rows(), i / tile.rows()) += sum;
    }
    if (task.kind() == 1 && sum > 100) task.cancel(static_cast<int>(sum));
    task.finish(block);
  }
}
