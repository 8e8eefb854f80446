// Each block makes a row of a table from the row of its parent in a binary tree.
#include <cstdio>

#include <interblock/interblock.cuh>

namespace ib = interblock;

constexpr int rows = 15;
constexpr int columns = 32;

__global__ void grow_tree(ib::standalone_ref<ib::cells<int>> depths, int* table) {
  auto block = ib::enter(depths);
  const int me = block.rank();
  const int column = block.thread_rank();
  int depth = 0;
  if (me > 0) {
    const int parent = (me - 1) / 2;        // a lower rank, so that block has started
    depth = depths.get(block, parent) + 1;  // waits for the parent's value, and then sees its row too
    table[me * columns + column] = table[parent * columns + column] + depth * column;
  }
  depths.put(block, me, depth);
}

int main() {
  cudaStream_t stream = nullptr;
  const ib::standalone<ib::cells<int>> depths{rows, stream};
  const ib::buffer<int> table(rows * columns, stream);
  depths.launch(grow_tree, {rows, columns}, stream, table.data());
  depths.check(stream);
  std::printf("%d\n", table.read(stream).back());  // 186
}
