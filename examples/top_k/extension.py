"""Builds top_k as a PyTorch extension, and runs it eagerly and from CUDA graphs, on streams that keep changing."""

from pathlib import Path

import interblock
import torch
from torch.utils.cpp_extension import load

ROWS, COLUMNS, K = 64, 16_384, 512


def require_right(keys: torch.Tensor, lengths: torch.Tensor, chosen: torch.Tensor) -> None:
    """Compares with `torch.topk`. Of equal keys any may be chosen, but no column twice."""
    counted = torch.arange(COLUMNS, device="cuda") < lengths[:, None]
    padded = torch.where(counted, keys.long(), -1)
    got = torch.where(chosen >= 0, padded.gather(1, chosen.long().clamp(min=0)), -1)
    columns = chosen.sort().values
    repeated = (columns[:, 1:] == columns[:, :-1]) & (columns[:, 1:] >= 0)
    if repeated.any() or not torch.equal(got.sort(descending=True).values, padded.topk(K).values):
        raise SystemExit("the selection differs from torch.topk")


def main() -> None:
    source = Path(__file__).with_name("extension.cu")
    load("interblock_top_k", [str(source)], extra_include_paths=[interblock.include_dir()], is_python_module=False)
    selector = torch.classes.interblock_example.TopK(ROWS, 8)
    keys = torch.zeros(ROWS, COLUMNS, dtype=torch.int32, device="cuda")
    lengths = torch.zeros(ROWS, dtype=torch.int32, device="cuda")
    streams = [torch.cuda.Stream() for _ in range(3)]

    captured = []
    for stream in streams[:2]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            captured.append((graph, selector.select(keys.view(torch.uint32), lengths, K)))

    torch.manual_seed(1)
    previous = torch.cuda.current_stream()
    runs = []
    for run in range(24):
        stream = streams[run % 3]
        stream.wait_stream(previous)
        previous = stream
        with torch.cuda.stream(stream):
            keys.random_(0, 2**31 - 1 if run % 5 else 16)  # at times with many ties
            lengths.random_(0, COLUMNS + 1 if run % 7 else 2 * K)
            if run % 4 < len(captured):
                graph, chosen = captured[run % 4]
                graph.replay()
            else:
                chosen = selector.select(keys.view(torch.uint32), lengths, K)
            runs.append((keys.clone(), lengths.clone(), chosen.clone()))

    with torch.cuda.stream(previous):
        selector.check()
    for inputs_and_output in runs:
        require_right(*inputs_and_output)
    print(f"the top {K} of {ROWS} rows on {torch.cuda.get_device_name()}: equal to torch.topk in {len(runs)} runs")


if __name__ == "__main__":
    main()
