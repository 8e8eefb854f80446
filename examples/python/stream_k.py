"""A stream-K matrix product in Triton, which is right on any grid, and gives the same bits each time on one grid.

The steps of all tiles are shared evenly among the blocks, so a tile may have several owners. They add their parts in
turns, in the order of their ranks. With no GPU it runs under the checker.
"""

from typing import Any

import interblock as ib
import interblock.triton as ibt
import numpy as np
import triton
import triton.language as tl

TILE, DEPTH = 128, 64


@triton.jit
def part_of_tile(a, b, rows, columns, first, end, m, n, k, depth: tl.constexpr):
    total = tl.zeros((rows.shape[0], columns.shape[0]), tl.float32)
    for step in range(first, end):
        inner = step * depth + tl.arange(0, depth)
        left = tl.load(a + rows[:, None] * k + inner[None, :], (rows[:, None] < m) & (inner[None, :] < k), 0)
        right = tl.load(b + inner[:, None] * n + columns[None, :], (inner[:, None] < k) & (columns[None, :] < n), 0)
        total = tl.dot(left, right, total)
    return total


@ibt.kernel
@triton.jit
def multiply(block, turns, a, b, c, sums, m, n, k, side: tl.constexpr, depth: tl.constexpr):
    across, steps = tl.cdiv(n, side), tl.cdiv(k, depth)
    share = tl.cdiv(tl.cdiv(m, side) * across * steps, tl.num_programs(0))
    rank = ibt.rank(block)
    start = rank * share
    end = tl.minimum(start + share, tl.cdiv(m, side) * across * steps)
    # Backwards, so that a block first makes the part for which the next rank waits.
    while end > start:
        tile = (end - 1) // steps
        first = tl.maximum(start, tile * steps)
        rows, columns = tile // across * side + tl.arange(0, side), tile % across * side + tl.arange(0, side)
        total = part_of_tile(a, b, rows, columns, first - tile * steps, end - tile * steps, m, n, k, depth)

        leader = tile * steps // share  # the tile's first owner, whose line and sum the others use
        so_far = sums + (leader * side + tl.arange(0, side)[:, None]) * side + tl.arange(0, side)[None, :]
        if rank > leader:
            ibt.wait_for_turn(block, turns, leader, rank - leader)
            total += tl.load(so_far)
        if end < (tile + 1) * steps:
            tl.store(so_far, total)
            ibt.pass_turn(block, turns, leader, rank - leader)
        else:
            inside = (rows[:, None] < m) & (columns[None, :] < n)
            tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)
        end = first


class Product:
    """For contiguous matrices of fewer than 2^31 elements. `empty(size)` makes an array of `float32` on the device."""

    def __init__(self, blocks: int, empty: Any, side: int = TILE) -> None:
        layout = ib.Layout()
        self.turns = ibt.add_turns(layout, blocks, name="parts of a tile")
        self.workspace = ib.Workspace(layout)
        self.blocks, self.side, self.sums = blocks, side, empty(blocks * side * side)

    def __call__(self, a: Any, b: Any, c: Any) -> None:
        sizes = *c.shape, a.shape[1], self.side, DEPTH
        multiply[(self.blocks,)](self.workspace, self.turns, a, b, c, self.sums, *sizes, num_warps=self.side // 16)


def main() -> None:
    to_device: Any
    to_host: Any
    if ib.USES_CHECKER:
        (m, n, k), side, grids = (70, 50, 300), 32, (1, 7, 40)
        to_device = to_host = np.asarray
    else:
        import torch

        (m, n, k), side, grids = (1000, 1500, 4100), TILE, (1, 132, 5000)
        to_device, to_host = (lambda array: torch.from_numpy(array).cuda()), (lambda tensor: tensor.cpu().numpy())
    chance = np.random.default_rng(1)
    a, b = (chance.normal(size=shape).astype(np.float16) for shape in [(m, k), (k, n)])
    for blocks in grids:
        product = Product(blocks, lambda size: to_device(np.empty(size, np.float32)), side)
        results = [to_device(np.zeros((m, n), np.float32)) for _ in range(2)]
        for c in results:
            product(to_device(a), to_device(b), c)
        product.workspace.close()
        first, second = map(to_host, results)
        np.testing.assert_allclose(first, a.astype(np.float64) @ b.astype(np.float64), atol=0.02)
        np.testing.assert_array_equal(first, second)
        print(f"{blocks} blocks: close to NumPy's product, and two runs are equal")


if __name__ == "__main__":
    main()
