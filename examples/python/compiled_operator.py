"""A scan over any number of blocks, as an operator under `torch.compile`. With no GPU it runs under the checker."""

import interblock as ib
import interblock.torch
import torch

SOURCE = """
#include <interblock/interblock.cuh>
namespace ib = interblock;

// Each block adds its row to the sum of the rows before.
__global__ void scan_rows(ib::workspace_ref ws, ib::turns order, const float* rows, float* sums) {
  auto block = ib::enter(ws);
  const int at = block.rank() * block.size() + block.thread_rank();
  const float own = rows[at];
  order.wait(block, 0, block.rank());
  sums[at] = own + (block.rank() > 0 ? sums[at - block.size()] : 0);
  order.pass(block, 0, block.rank());
}
"""

kernel, layout = ib.Kernel(SOURCE, "scan_rows"), ib.Layout()
order = layout.add(kernel, "order", 1)
scan_rows = ib.torch.custom_op(
    "example::scan_rows",
    kernel,
    grid=lambda rows, sums: rows.shape[0],
    block=lambda rows, sums: rows.shape[1],
    fixed={"ws": ib.Workspace(layout), "order": order},
)


def model(x: torch.Tensor) -> torch.Tensor:
    rows = torch.relu(x).contiguous()
    sums = torch.empty_like(rows)
    scan_rows(rows, sums)
    return 2 * sums


if __name__ == "__main__":
    device, count = ("cpu", 40) if ib.USES_CHECKER else ("cuda", 5000)
    for mode in ("default", "reduce-overhead"):
        torch.compiler.reset()
        compiled = torch.compile(model, fullgraph=True, mode=mode)
        for _ in range(4):  # the later calls replay a CUDA graph
            x = torch.randint(-9, 9, (count, 64), device=device).float()
            torch.testing.assert_close(compiled(x), 2 * torch.relu(x).cumsum(0), rtol=0, atol=0)
        print(f"{mode}: equal to PyTorch's")
