"""Where arrays may lie, how their streams are ordered, and how long they live, with a stand-in for CUDA."""

import subprocess
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import interblock as ib
import numpy as np
import pytest
from stand_ins import Array, soon


@pytest.fixture(scope="module")
def kernels():
    source = "#include <interblock/interblock.cuh>\n__global__ void pair(float*, float*) {}\n"
    source += "__global__ void tasks(interblock::dataflow_ref<int>, float*) {}"
    return {name: ib.Kernel(source, name, arch="sm_90") for name in ("pair", "tasks")}


@pytest.fixture(params=["kernel", "dataflow", "workspace"])
def give(request, cuda, kernels):
    """Each way of handing an array to the package."""
    pair, flow = cuda.adopt(kernels["pair"]), ib.Dataflow(kernels["tasks"], ib.Graph(1), 0)
    return {
        "kernel": lambda stream, array: pair.launch(1, 1, stream, array, None),
        "dataflow": lambda stream, array: flow.launch(1, stream, array),
        "workspace": lambda stream, array: ib.Workspace(ib.Layout(), stream, array) and None,
    }[request.param]


@pytest.fixture
def launch(cuda, kernels):
    return lambda stream, first, second=None: cuda.adopt(kernels["pair"]).launch(1, 1, stream, first, second)


@pytest.mark.parametrize(
    ("entries", "text"),
    [
        ({"mask": Array("|b1")}, "has a mask"),
        ({"read_only": True}, "read-only"),
        *[({"stream": stream}, f"names the stream {stream}") for stream in (0, -1, 7, True, 1.0)],
    ],
)
def test_a_wrong_interface_is_refused_before_any_work(cuda, give, entries, text):
    with pytest.raises(ib.Error, match=text):
        give(0, Array("<f4", **entries))
    assert cuda.calls == []


@pytest.mark.parametrize(("place", "text"), [((2, 1), "on GPU 1, but GPU 0"), ((0, -1), "CUDA does not know")])
def test_memory_out_of_reach_is_refused(cuda, give, place, text):
    cuda.place = place
    with pytest.raises(ib.Error, match=text):
        give(0, Array("<f4"))
    assert cuda.calls == []


def test_a_kernel_takes_managed_pinned_empty_and_graph_memory(cuda, launch):
    for cuda.place in [(3, 1), (1, 1)]:
        launch(0, Array("<f4"))
    with pytest.raises(ib.Error, match="host's memory"):
        ib.Workspace(ib.Layout(), 0, Array("|u1"))
    cuda.place = (0, -1)
    launch(0, Array("<f4", (0,), address=0))
    launch(cuda.stream(capture=1), Array("<f4"))
    with pytest.raises(ib.Error, match="address 0x0"):
        launch(cuda.stream(capture=1), Array("<f4", address=0))
    assert cuda.calls == 4 * ["launch"]


def test_a_stream_of_another_gpu_is_refused(cuda, give):
    with pytest.raises(ib.Error, match="the stream belongs to GPU 1"):
        give(cuda.stream(gpu=1), Array("<f4"))
    with pytest.raises(ib.Error, match=r"the stream of .* belongs to GPU 1"):
        give(0, Array("<f4", stream=cuda.stream(gpu=1)))


@pytest.mark.parametrize("named", [1, 2, 2**40])
def test_work_waits_for_the_arrays_stream_which_then_waits_for_it(cuda, give, named):
    ours = cuda.stream()
    give(ours, Array("<f4", stream=named))
    assert cuda.calls[::2] == [("waits", ours, named), ("waits", named, ours)]
    assert cuda.calls[1] in ("launch", "zero")


def test_each_stream_is_waited_for_once(cuda, launch):
    ours, first, second = cuda.stream(), cuda.stream(), cuda.stream()
    launch(ours, Array("<f4", stream=first), Array("<f4", stream=first))
    assert len(cuda.calls) == 3
    launch(ours, Array("<f4", stream=first), Array("<f4", stream=second))
    assert cuda.calls[3:6] == [("waits", ours, first), ("waits", ours, second), "launch"]


def test_streams_that_are_in_order_get_no_events(cuda, launch):
    own, blocking = cuda.stream(), cuda.stream(blocking=True)
    for ours, theirs in [(own, None), (own, own), (0, 1), (2, 2), (blocking, 1), (0, blocking), (0, 2)]:
        launch(ours, Array("<f4", stream=theirs))
    assert cuda.calls == 7 * ["launch"]


def test_a_capture_is_ordered_with_streams_inside_and_outside(cuda, launch):
    ours, inside, outside = cuda.stream(capture=5), cuda.stream(capture=5), cuda.stream()
    launch(ours, Array("<f4", stream=inside), Array("<f4", stream=outside))
    assert cuda.calls == [("waits", ours, inside), ("graph waits", ours, outside), "launch", ("waits", inside, ours)]


def test_a_launch_that_would_miss_the_capture_is_refused(cuda, launch):
    for ours in (cuda.stream(), cuda.stream(capture=6)):
        with pytest.raises(ib.Error, match="give the stream that is captured"):
            launch(ours, Array("<f4", stream=cuda.stream(capture=5)))


def test_the_default_stream_is_left_alone_while_a_blocking_one_is_captured(cuda, launch):
    launch(cuda.stream(capture=5, blocking=True), Array("<f4", stream=1))
    with pytest.raises(ib.Error, match="default stream"):
        launch(cuda.stream(), Array("<f4", stream=1))
    assert cuda.calls == ["launch"]


def test_what_a_graph_cannot_hold_is_refused_in_a_capture(cuda, kernels):
    flow, captured = ib.Dataflow(kernels["tasks"], ib.Graph(1), 0), cuda.stream(capture=5)
    for call in (
        lambda: ib.Workspace(ib.Layout(), captured),
        lambda: ib.Dataflow(kernels["tasks"], ib.Graph(1), captured),
        lambda: flow.check(captured),
        lambda: flow.results(captured),
    ):
        with pytest.raises(ib.Error, match="cannot be captured"):
            call()


def test_a_tensor_is_in_pytorchs_current_stream_which_is_the_default(cuda, kernels, launch, monkeypatch):
    class Tensor:
        device, layout, dtype, shape, is_cuda, negated = 0, "strided", "torch.float32", (4,), True, False
        is_conj, is_neg, get_device = (lambda self: False), (lambda self: self.negated), (lambda self: 0)
        element_size, stride, data_ptr = (lambda self: 4), (lambda self: (1,)), (lambda self: 256)

    ours, theirs, tensor = cuda.stream(), cuda.stream(), Tensor()
    streams = SimpleNamespace(_cuda_getCurrentRawStream=lambda device: theirs)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, _C=streams, strided="strided"))
    launch(ours, tensor)
    kernels["pair"](1, 1, None, tensor)
    assert cuda.calls == [("waits", ours, theirs), "launch", ("waits", theirs, ours), "launch"]
    assert [use.stream for use in cuda.uses] == [ours, theirs]
    tensor.negated = True
    with pytest.raises(ib.Error, match="resolve_neg"):
        launch(ours, tensor)


def test_an_array_with_only_dlpack_is_told_the_stream_and_is_checked(cuda, launch):
    def foreign(array):
        def export(stream, max_version):
            cuda.calls.append(("exported for", stream))
            return array.__dlpack__(max_version=max_version)

        return SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (2, 0))

    launch(ours := cuda.stream(), foreign(np.zeros((2, 3), np.float32)))
    assert cuda.calls == [("exported for", ours), "launch"]
    with pytest.raises(TypeError, match="holds int32"):
        launch(0, foreign(np.zeros(4, np.int32)))
    with pytest.raises(ib.Error, match="contiguous"):
        launch(0, foreign(np.zeros((2, 3), np.float32).T))
    with pytest.raises(ib.Error, match="read-only"):
        launch(0, foreign(np.frombuffer(bytes(8), np.float32)))


def test_an_array_lives_until_its_work_has_run_and_goes_with_no_further_call(cuda, give):
    array = Array("<f4")
    alive = weakref.ref(array)
    give(0, array)
    del array
    time.sleep(0.05)
    assert alive() is not None
    cuda.finish()
    assert soon(lambda: alive() is None)


@pytest.mark.parametrize("work", [lambda flow: flow.launch(1, 0, None), lambda flow: flow.reset(0)])
def test_a_dataflow_that_is_dropped_in_use_lives_until_a_check(cuda, kernels, work):
    flow, other = (ib.Dataflow(kernels["tasks"], ib.Graph(1), 0) for _ in range(2))
    alive = weakref.ref(flow._native)
    work(flow)
    del flow
    assert alive() is not None
    other.check(0)
    assert alive() is None


def test_a_refused_launch_holds_nothing(cuda, kernels, monkeypatch):
    def refuse(*arguments):
        raise ib.Error(ib.ErrorCode.TOO_LARGE, "too many threads")

    monkeypatch.setattr(cuda.adopt(kernels["pair"])._cubin, "launch", refuse)
    with pytest.raises(ib.Error, match="too many threads"):
        kernels["pair"].launch(1, 2000, 0, Array("<f4"), None)
    assert cuda.uses == []


def test_a_program_may_end_while_arrays_are_held():
    program = """
import interblock as ib, pytest, stand_ins
stand_ins.Cuda(pytest.MonkeyPatch())
workspace = ib.Workspace(ib.Layout(), 0, stand_ins.Array("|u1"))
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")
