"""A chain of blocks and a barrier over all blocks, from CuPy."""

import cupy as cp
import interblock as ib
import numpy as np

SOURCE = """
#include <interblock/interblock.cuh>
namespace ib = interblock;

struct five { unsigned v[5]; };

// Block n hands five numbers to block n - 1.
__global__ void relay(ib::workspace_ref ws, ib::chain<five, ib::message_only> chain, five* result) {
  auto block = ib::enter(ws, chain);
  const unsigned n = gridDim.x - 1 - block.rank();
  five value{};
  if (block.rank() > 0) value = block.receive();
  for (int i = 0; i < 5; ++i) value.v[i] = value.v[i] * 33 + n + i;
  block.send(value);
  if (n == 0 && block.thread_rank() == 0) *result = value;
}

// In each round every block adds the row of the next to its own.
__global__ void mix_rows(ib::workspace_ref ws, ib::barriers barriers, unsigned* rows, int rounds) {
  auto block = ib::enter(ws);
  auto team = barriers.join(block);
  unsigned* mine = rows + block.rank() * block.size() + block.thread_rank();
  const unsigned* next = rows + (block.rank() + 1) % gridDim.x * block.size() + block.thread_rank();
  for (int round = 0; round < rounds; ++round) {
    const unsigned sum = *mine + *next;
    team.sync();
    *mine = sum;
    team.sync();
  }
}
"""


def chain(blocks: int) -> None:
    relay = ib.Kernel(SOURCE, "relay")
    layout = ib.Layout()
    links = layout.add(relay, "chain", blocks)  # an object of the type of that parameter
    workspace = ib.Workspace(layout)
    result = cp.zeros(5, cp.uint32)
    relay(blocks, 128, workspace, links, result)
    workspace.check()  # waits; raises ib.LaunchError with the report

    expected = [0] * 5
    for n in reversed(range(blocks)):
        expected = [(value * 33 + n + i) % 2**32 for i, value in enumerate(expected)]
    if result.tolist() != expected:
        raise SystemExit("the chain's result differs from Python's")
    print(f"a chain of {blocks} blocks: equal to Python's")


def barrier(rounds: int) -> None:
    mix_rows = ib.Kernel(SOURCE, "mix_rows")
    blocks = mix_rows.resident_blocks(128)
    layout = ib.Layout()
    barriers = layout.add(mix_rows, "barriers", 1, blocks)  # one team, of all blocks
    workspace = ib.Workspace(layout, memory=cp.empty(layout.bytes, cp.uint8))
    expected = np.random.default_rng(1).integers(2**32, size=(blocks, 128), dtype=np.uint32)
    rows = cp.asarray(expected)
    mix_rows(blocks, 128, workspace, barriers, rows, rounds)
    workspace.check()

    for _ in range(rounds):
        expected = expected + np.roll(expected, -1, axis=0)
    if not np.array_equal(rows.get(), expected):
        raise SystemExit("the rows differ from NumPy's")
    print(f"{rounds} rounds of {blocks} blocks: equal to NumPy's")


if __name__ == "__main__":
    with cp.cuda.Stream():
        chain(100_000)
        barrier(25)
