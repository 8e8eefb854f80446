"""A sum in one Triton kernel, whose last block adds up the parts. With no GPU it runs under the checker."""

import interblock as ib
import interblock.triton as ibt
import numpy as np
import triton
import triton.language as tl


@ibt.kernel
@triton.jit
def sum_rows(block, counters, rows, parts, total, width: tl.constexpr):
    rank, blocks = ibt.rank(block), tl.num_programs(0)
    tl.store(parts + rank, tl.sum(tl.load(rows + rank * width + tl.arange(0, width))))
    if ibt.arrive(block, counters, 0, blocks):  # true in the last block, which sees what all have stored
        at = tl.arange(0, 64)
        tl.store(total, tl.sum(tl.load(parts + at, at < blocks, 0)))


rows, parts, total = (np.ones(size, np.int32) for size in (50 * 128, 50, 1))
if not ib.USES_CHECKER:
    import torch

    rows, parts, total = (torch.from_numpy(array).cuda() for array in (rows, parts, total))

layout = ib.Layout()
counters = ibt.add_counters(layout)
with ib.Workspace(layout) as workspace:
    sum_rows[(50,)](workspace, counters, rows, parts, total, 128)
print(total.item())  # 6400
