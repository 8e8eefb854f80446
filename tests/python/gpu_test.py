"""Launches that need CuPy or PyTorch, and a GPU. Skipped where those are not installed."""

import gc
import subprocess
import sys
import time
import weakref
from pathlib import Path

import pytest
from launching import kernel, relay_on

pytest.importorskip("cupy")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("script", ["python/hierarchy.py", "python/chain_and_barrier.py", "top_k/extension.py"])
def test_example(script):
    if script.startswith("top_k"):
        pytest.importorskip("torch")
    run = subprocess.run([sys.executable, EXAMPLES / script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "equal" in run.stdout


def test_a_workspace_lies_in_a_tensor_and_keeps_it_and_can_be_replayed():
    torch = pytest.importorskip("torch")
    tensors = []

    def allocate(size):
        tensor = torch.full((size,), 255, dtype=torch.uint8, device="cuda")
        tensors.append(weakref.ref(tensor))
        return tensor

    workspace, cells = relay_on(torch.cuda.current_stream(), 500, allocate)
    gc.collect()
    assert tensors[0]() is not None
    out = torch.zeros(1, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel("relay").launch(500, 32, torch.cuda.current_stream(), workspace, cells, -1, out, overlap=True)
    for _ in range(3):
        graph.replay()
    workspace.check(torch.cuda.current_stream())
    assert out.item() == 3 * sum(range(500))


def test_python_runs_while_the_library_waits_for_the_device(stream):
    workspace, _ = relay_on(stream, 9)
    calls = []
    stream.launch_host_func(lambda _: time.sleep(0.1) or calls.append("during a drop"), None)
    del workspace
    stream.launch_host_func(lambda _: time.sleep(0.1) or calls.append("during an add"), None)
    relay_on(stream, 9)
    stream.synchronize()
    assert calls == ["during a drop", "during an add"]
