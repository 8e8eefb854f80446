"""Tensors and custom operators, on a GPU or under the checker. Skipped where PyTorch is not installed."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import interblock as ib
import numpy as np
import pytest
from launching import kernel, relay_on

torch = pytest.importorskip("torch")
from interblock.torch import custom_op  # noqa: E402

DEVICE = "cpu" if ib.USES_CHECKER else "cuda"
needs_gpu = pytest.mark.skipif(ib.USES_CHECKER, reason="the checker has no streams")


def test_parameters_and_small_floats_are_taken():
    source = """#include <cuda_bf16.h>
    #include <cuda_fp8.h>
    __global__ void k(const __nv_bfloat16* a, const __nv_fp8_e4m3* b, float* out) { *out = float(*a) + float(*b); }"""
    add, out = ib.Kernel(source, "k"), torch.nn.Parameter(torch.zeros(1, device=DEVICE))
    add(1, 1, (out.detach() + 2).bfloat16(), (out.detach() + 0.5).to(torch.float8_e4m3fn), out)
    assert out.item() == 2.5
    with pytest.raises(TypeError, match=r'\("b"\) points to float8_e4m3fn, but the array holds float8_e5m2'):
        add(1, 1, out.bfloat16(), out.to(torch.float8_e5m2), out)


@cache
def relay():
    workspace, cells = relay_on(None, 500)
    fixed = {"ws": workspace, "cells": cells, "absent": -1}
    return custom_op("test::relay", kernel("relay"), grid=lambda total: 100 * len(total), block=32, fixed=fixed)


def test_an_operator_declares_what_it_mutates():
    assert str(torch.ops.test.relay.default._schema if relay() else "") == "test::relay(Tensor(a3!) total) -> ()"
    torch.library.opcheck(relay(), (torch.zeros(1, dtype=torch.int32, device=DEVICE),))
    with pytest.raises(TypeError, match=r'\("ws"\) is neither'):
        custom_op("test::other", kernel("relay"), grid=1, block=32)


def test_a_dataflow_with_steps_is_an_operator_under_compile():
    graph = ib.Graph()
    v, _ = graph.data(torch.int64, 1, "v"), graph.matrix(torch.int32, (1, 1), (1, 1), "m")
    graph.add(reads=v[0].delayed(), writes=v[0], word=2)
    add_up = ib.Kernel(Path(__file__).with_name("declared.cu").read_text(), "add_up<ib::streaming_ref<>>")
    count = custom_op("test::count", ib.Dataflow(add_up, graph), block=32)
    assert str(torch.ops.test.count.default._schema) == "test::count(Tensor(a1!) v, Tensor m, SymInt steps) -> ()"

    @torch.compile(fullgraph=True, backend="aot_eager")
    def model(x, steps):
        y = x + 1
        count(y, torch.zeros(1, 1, dtype=torch.int32, device=DEVICE), steps)
        return 10 * y

    assert [model(torch.tensor([4], device=DEVICE), steps).item() for steps in (3, 5)] == [110, 150]


def test_a_twin_has_the_same_objects_and_memory_of_its_own():
    workspace, cells = relay_on(None, 9, wait_limit=0.05, trap=False)
    twin, out = workspace._twin(), torch.zeros(1, dtype=torch.int32, device=DEVICE)
    kernel("relay")(9, 32, workspace, cells, 4, out)
    kernel("relay")(9, 32, twin, cells, -1, out)
    twin.close()
    assert out.item() == 36
    with pytest.raises(ib.LaunchError):
        workspace.check()


@needs_gpu
def test_graphs_and_eager_calls_of_one_operator_run_side_by_side():
    totals = torch.zeros(4, 5, dtype=torch.int32, device=DEVICE)
    graphs, streams = [torch.cuda.CUDAGraph() for _ in range(2)], [torch.cuda.Stream() for _ in range(4)]
    relay()(torch.zeros_like(totals[0]))
    for graph, total in zip(graphs, totals, strict=False):
        with torch.cuda.graph(graph):
            relay()(total)
    torch.cuda.synchronize()
    for _, i in np.ndindex(50, 4):
        with torch.cuda.stream(streams[i]):
            graphs[i].replay() if i < 2 else relay()(totals[i])
    torch.cuda.synchronize()
    assert totals[:, 0].tolist() == [50 * sum(range(500))] * 4


@pytest.mark.parametrize("start", [[], ["interblock-check"]] if ib.USES_CHECKER else [[]])
def test_the_example(start):
    example = Path(__file__).parents[2] / "examples/python/compiled_operator.py"
    command = [*start, sys.executable, example]
    assert subprocess.check_output(command, text=True).count("equal") == 2
