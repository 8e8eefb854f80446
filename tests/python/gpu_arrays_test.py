"""The types, streams and lives of real arrays. Skipped where CuPy or PyTorch is not installed."""

import gc
import subprocess
import sys
import time
import weakref
from pathlib import Path

import interblock as ib
import numpy as np
import pytest
from interblock import _arguments
from stand_ins import Array, soon

cp = pytest.importorskip("cupy")
torch = pytest.importorskip("torch")
SOURCE = Path(__file__).with_name("arrays.cu").read_text()
PAUSE = 500  # milliseconds


def settled(value):
    cp.cuda.runtime.deviceSynchronize()
    return value


def number(value):
    return settled(cp.array([value], cp.int32))


def tensor(value):
    return settled(torch.tensor([value], dtype=torch.int32, device="cuda"))


def quiet(array, **entries):
    """The array's memory, behind an interface that by default names no stream."""
    view = Array(array.dtype.str, array.shape, array.data.ptr, **entries)
    view.base = array
    return view


def read(array):
    return settled(array).item()


def relay(kernels, memory=lambda size: None):
    layout = ib.Layout()
    cells = layout.add(kernels["hand_over"], 1, 1)
    return settled(ib.Workspace(layout, 0, memory(layout.bytes))), cells


@pytest.fixture(scope="module")
def kernels():
    """Each has run once, since loading a kernel may wait for the device and so hide a missing order."""
    made = {name: ib.Kernel(SOURCE, name) for name in ("copy_late", "widen", "hand_over", "add_up")}
    made["copy_late"].launch(1, 1, 0, number(0), number(0), 0)
    made["hand_over"].launch(2, 32, 0, *relay(made), number(0), number(0))
    ib.Dataflow(made["add_up"], ib.Graph(1), 0).launch(32, 0, number(0))
    return made


@pytest.fixture
def copy(kernels):
    """Freeing an earlier test's workspace would wait for the device too, so that is done first."""
    gc.collect()
    settled(ib.Workspace(ib.Layout(), 0)).check(0)
    return lambda stream, source, target, pause=0: kernels["copy_late"].launch(1, 1, stream, source, target, pause)


@pytest.fixture
def ours():
    return cp.cuda.Stream(non_blocking=True)


def test_small_floats_arrive_as_given_and_others_are_refused(kernels):
    brain = torch.tensor([1.5], dtype=torch.bfloat16, device="cuda")
    pair, out = cp.array([2, 3], cp.float16), cp.zeros(8, cp.float32)
    kernels["widen"].launch(1, 1, 0, brain, pair, np.float16(4), out)
    assert settled(out)[:4].tolist() == [1.5, 2, 3, 4]
    for wrong in (torch.float32, torch.float16):
        with pytest.raises(TypeError, match="points to bfloat16, but the array holds float"):
            kernels["widen"].launch(1, 1, 0, brain.to(wrong), pair, np.float16(4), out)
    with pytest.raises(ib.Error, match="aligned to 16"):
        kernels["widen"].launch(1, 1, 0, brain, pair, np.float16(4), out[1:5])


def test_a_tensor_that_its_interface_does_not_describe_is_refused(copy):
    with pytest.raises(ib.Error, match="resolve_conj"):
        copy(0, torch.ones(1, dtype=torch.complex64, device="cuda").conj(), None)
    with pytest.raises(TypeError, match="sparse"):
        copy(0, torch.ones(4, dtype=torch.int32, device="cuda").to_sparse(), None)


def test_managed_and_pinned_memory_are_taken(copy):
    managed = cp.ndarray(1, cp.int32, cp.cuda.malloc_managed(4))
    pinned = torch.tensor([7], dtype=torch.int32).pin_memory()
    copy(0, Array("<i4", (1,), pinned.data_ptr()), managed)
    assert read(managed) == 7


def test_the_hosts_own_memory_is_refused(copy):
    if cp.cuda.Device().attributes.get("PageableMemoryAccessUsesHostPageTables"):
        pytest.skip("this GPU reaches all of the host's memory")
    host = np.zeros(1, np.int32)
    with pytest.raises(ib.Error, match="CUDA does not know"):
        copy(0, Array("<i4", (1,), host.ctypes.data), number(0))


def test_an_array_or_a_stream_of_another_gpu_is_refused(copy):
    if cp.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("there is only one GPU")
    with cp.cuda.Device(1):
        far, far_stream = number(1), cp.cuda.Stream()
    with pytest.raises(ib.Error, match="is on GPU 1"):
        copy(0, far, number(0))
    with pytest.raises(ib.Error, match="belongs to GPU 1"):
        copy(far_stream, number(1), number(0))


@pytest.mark.parametrize("kind", [{"null": True}, {"ptds": True}, {"non_blocking": True}])
def test_a_launch_waits_for_the_arrays_stream_and_the_host_does_not(copy, ours, kind):
    theirs, seven, middle, out = cp.cuda.Stream(**kind), number(7), number(0), number(0)
    copy(theirs, quiet(seven), quiet(middle), PAUSE)
    with theirs:
        copy(ours, middle, quiet(out))
    assert not theirs.done
    assert read(out) == 7


def test_the_arrays_stream_waits_for_the_launch(copy, ours):
    theirs, seven, middle, out = cp.cuda.Stream(non_blocking=True), number(7), number(0), number(0)
    with theirs:
        copy(ours, quiet(seven), middle, PAUSE)
    copy(theirs, quiet(middle), quiet(out))
    assert read(out) == 7


def test_a_quick_launch_waits_for_the_arrays_stream_which_then_waits_for_it(copy, ours, monkeypatch):
    theirs, seven, first, second, out = cp.cuda.Stream(non_blocking=True), number(7), number(0), number(0), number(0)
    monkeypatch.delattr(_arguments.Packed, "__init__")
    with theirs:
        copy(theirs, seven, first, PAUSE)
        copy(ours, first, second, PAUSE)
        copy(theirs, second, out)
    assert not theirs.done
    assert read(out) == 7


def test_a_launch_waits_for_pytorchs_current_stream(copy, ours):
    theirs, seven, middle, out = torch.cuda.Stream(), number(7), tensor(0), number(0)
    with torch.cuda.stream(theirs):
        copy(theirs, quiet(seven), middle, PAUSE)
        copy(ours, middle, quiet(out))
    assert read(out) == 7


def test_a_workspace_is_zeroed_after_the_work_on_its_memory(copy, ours):
    theirs, seven, layout = cp.cuda.Stream(non_blocking=True), number(7), ib.Layout()
    memory = settled(cp.zeros(layout.bytes // 4, cp.int32))
    copy(theirs, quiet(seven), quiet(memory), PAUSE)
    with theirs:
        workspace = ib.Workspace(layout, ours, memory)
    workspace.check(ours)
    assert read(memory[:1]) == 0


def test_an_array_lives_until_its_kernel_has_run_and_no_longer(copy, ours):
    source, out = tensor(7), number(0)
    alive = weakref.ref(source)
    copy(ours, source, out, PAUSE)
    del source
    time.sleep(0.05)
    assert alive() is not None
    assert read(out) == 7
    assert soon(lambda: alive() is None)


def test_a_workspace_may_be_dropped_in_use(kernels, copy, ours):
    (workspace, cells), seven, middle, out = relay(kernels), number(7), number(0), number(0)
    copy(ours, seven, middle, PAUSE)
    kernels["hand_over"].launch(2, 32, ours, workspace, cells, middle, out)
    del workspace
    assert not ours.done
    assert read(out) == 7


def test_a_pytorch_graph_keeps_what_it_uses_and_then_lets_go(kernels):
    source, out, total, memories = tensor(7), tensor(0), tensor(0), []

    def allocate(size):
        memory = torch.empty(size, dtype=torch.uint8, device="cuda")
        memories.append(weakref.ref(memory))
        return memory

    workspace, cells = relay(kernels, allocate)
    flow = ib.Dataflow(kernels["add_up"], ib.Graph(3), 0)
    alive = [weakref.ref(source), *memories]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernels["hand_over"].launch(2, 32, torch.cuda.current_stream(), workspace, cells, source, out)
        flow.launch(32, torch.cuda.current_stream(), total)
    del source, workspace, flow
    gc.collect()
    time.sleep(0.3)
    assert all(one() is not None for one in alive)
    graph.replay()
    graph.replay()
    assert (read(out), read(total)) == (7, 6)
    del graph
    gc.collect()
    assert soon(lambda: settled(all(one() is None for one in alive)))


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_cupy_graph_takes_arrays_of_the_default_stream(copy, non_blocking):
    captured, source, out = cp.cuda.Stream(non_blocking=non_blocking), tensor(7), number(0)
    alive = weakref.ref(source)
    captured.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    try:
        copy(captured, source, out)
    finally:
        graph = captured.end_capture()
    del source
    time.sleep(0.05)
    graph.launch(captured)
    assert (read(out), alive() is not None) == (7, True)
    del graph
    assert soon(lambda: settled(alive() is None))


def test_a_graph_waits_for_work_that_was_pending_at_its_capture(copy, ours):
    theirs, seven, middle, out = cp.cuda.Stream(non_blocking=True), number(7), number(0), number(0)
    copy(theirs, quiet(seven), quiet(middle), PAUSE)
    ours.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    try:
        copy(ours, quiet(middle, stream=theirs.ptr), quiet(out))
    finally:
        graph = ours.end_capture()
    graph.launch(ours)
    assert read(out) == 7


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_capture_survives_launches_that_end_and_workspaces_that_go(kernels, copy, non_blocking):
    captured, seven, out = cp.cuda.Stream(non_blocking=non_blocking), number(7), number(0)
    (idle, _), (busy, cells), source, spare = relay(kernels), relay(kernels), tensor(1), number(0)
    alive = weakref.ref(source)
    copy(0, seven, spare, PAUSE)
    kernels["hand_over"].launch(2, 32, 0, busy, cells, source, spare)
    del busy, source
    captured.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    try:
        went = soon(lambda: alive() is None)
        del idle
        copy(captured, quiet(seven), quiet(out))
    finally:
        graph = captured.end_capture()
    graph.launch(captured)
    assert (went, read(out)) == (True, 7)


def test_slips_in_a_capture_are_refused_and_leave_it_whole(copy, ours):
    source, out, graph = tensor(7), tensor(0), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ib.Error, match="give the stream that is captured"):
            copy(ours, source, out)
        with pytest.raises(ib.Error, match="cannot be captured"):
            ib.Workspace(ib.Layout(), torch.cuda.current_stream())
        copy(torch.cuda.current_stream(), source, out)
    graph.replay()
    assert read(out) == 7


def test_a_program_may_end_during_a_launch():
    program = """
import cupy as cp, interblock as ib
workspace = ib.Workspace(ib.Layout(), 0)
ib.Kernel(open("arrays.cu").read(), "copy_late").launch(1, 1, 0, cp.zeros(1, "i4"), cp.zeros(1, "i4"), 200)
workspace.reset(0)
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "nanobind: leaked" not in run.stderr
    assert "Exception" not in run.stderr
