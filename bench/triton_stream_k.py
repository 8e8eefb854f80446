"""Times the example's stream-K product beside the same with hand-written spin locks. Needs a GPU and PyTorch."""

import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "python"))
from stream_k import DEPTH, TILE, Product, part_of_tile


@triton.jit
def with_spin_locks(locks, a, b, c, sums, m, n, k, side: tl.constexpr, depth: tl.constexpr):
    """It counts on blocks that start in order. The last owner of a tile clears the lock, so the host need not."""
    across, steps = tl.cdiv(n, side), tl.cdiv(k, depth)
    share = tl.cdiv(tl.cdiv(m, side) * across * steps, tl.num_programs(0))
    rank = tl.program_id(0)
    start = rank * share
    end = tl.minimum(start + share, tl.cdiv(m, side) * across * steps)
    while end > start:
        tile = (end - 1) // steps
        first = tl.maximum(start, tile * steps)
        rows, columns = tile // across * side + tl.arange(0, side), tile % across * side + tl.arange(0, side)
        total = part_of_tile(a, b, rows, columns, first - tile * steps, end - tile * steps, m, n, k, depth)

        leader = tile * steps // share
        so_far = sums + (leader * side + tl.arange(0, side)[:, None]) * side + tl.arange(0, side)[None, :]
        if rank > leader:
            while tl.atomic_cas(locks + leader, rank - leader, 0, sem="acquire") != rank - leader:
                pass
            total += tl.load(so_far)
        if end < (tile + 1) * steps:
            tl.store(so_far, total)
            tl.debug_barrier()
            tl.atomic_xchg(locks + leader, rank - leader + 1, sem="release")
        else:
            inside = (rows[:, None] < m) & (columns[None, :] < n)
            tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)
        end = first


def microseconds(run: Any) -> float:
    return float(1000 * triton.testing.do_bench_cudagraph(run, return_mode="median"))


def main() -> None:
    blocks = torch.cuda.get_device_properties().multi_processor_count
    product = Product(blocks, lambda size: torch.empty(size, device="cuda"))
    locks = torch.zeros(blocks, dtype=torch.int32, device="cuda")
    print(torch.cuda.get_device_name())
    for m, n, k in (256, 256, 16384), (1536, 1792, 6016), (4096, 4096, 4096):
        a, b, ours, theirs = (
            torch.randn(shape, dtype=torch.float16, device="cuda") for shape in [(m, k), (k, n), (m, n), (m, n)]
        )
        peer = partial(
            with_spin_locks[(blocks,)], locks, a, b, theirs, product.sums, m, n, k, TILE, DEPTH, num_warps=TILE // 16
        )
        # They take turns, since the card's clock drifts under this load.
        rounds = [(microseconds(partial(product, a, b, ours)), microseconds(peer)) for _ in range(5)]
        times = [statistics.median(taken) for taken in zip(*rounds, strict=True)]
        if not torch.equal(ours, theirs):
            raise SystemExit("the two products differ")
        print(f"{m} x {n} x {k}: {times[0]:.1f} us, with spin locks {times[1]:.1f} us, ratio {times[1] / times[0]:.2f}")


if __name__ == "__main__":
    main()
