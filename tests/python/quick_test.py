"""The launches that the native module makes by itself. Under the checker, NumPy's arrays pass for CuPy's."""

import contextlib
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import interblock as ib
import numpy as np
import pytest
from interblock import _arguments, _arrays, _keeper, _native
from interblock_check import _engine
from launching import kernel, relay_on

NUMBERS = """template <class T> __global__ void store(T* out, T value) { *out = value; }"""


class HostArray(np.ndarray):
    data = property(lambda self: SimpleNamespace(ptr=self.ctypes.data))
    _c_contiguous = property(lambda self: self.flags.c_contiguous)


class Device:
    """Makes arrays, and tries quick launches."""

    def __init__(self, monkeypatch):
        self.arrays, self.wakes = weakref.WeakValueDictionary(), []
        self.keeper = _native.Keeper(lambda: self.wakes.append(1))
        monkeypatch.setattr(_keeper, "_keepers", {0: SimpleNamespace(native=self.keeper, sweep=self.keeper.sweep)})
        if ib.USES_CHECKER:
            streams = SimpleNamespace(get_current_stream=lambda gpu: SimpleNamespace(ptr=0))
            monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=HostArray, cuda=streams))

    def array(self, values, dtype):
        made = np.array(values, dtype)
        made = made.view(HostArray) if ib.USES_CHECKER else pytest.importorskip("cupy").asarray(made)
        self.arrays[id(made)] = made
        return made

    def running(self):
        return _engine.running(list(self.arrays.values())) if ib.USES_CHECKER else contextlib.nullcontext()

    def launch(self, launched, *arguments, grid=1, block=1):
        options = 0, False, False, False, True
        with self.running():
            return launched._cubin.launch_quickly(launched._quick, grid, block, None, arguments, *options)

    def run(self, flow, *arguments):
        with self.running():
            return flow._native.launch_quickly(flow, flow._kernel._cubin, flow._quick, 32, None, arguments, 0, 1)


@pytest.fixture
def device(monkeypatch):
    if not ib.USES_CHECKER:
        pytest.importorskip("cupy")
    return Device(monkeypatch)


def own(name):
    """A kernel that remembers neither the arguments nor the keeper of another test."""
    return ib.Kernel(Path(__file__).with_name("kernels.cu").read_text(), name)


@pytest.mark.parametrize(
    ("name", "dtype"), [("short", "i2"), ("unsigned", "u4"), ("long long", "i8"), ("size_t", "u8")]
)
def test_integers_arrive_up_to_their_limits_and_no_further(device, name, dtype):
    store, out, limits = ib.Kernel(NUMBERS, f"store<{name}>"), device.array([0], dtype), np.iinfo(dtype)
    for value in (limits.min, limits.max, np.int8(7), True, limits.max // 2 + 1):
        assert device.launch(store, out, value)
        assert out.tolist() == [value]
    for value in (limits.min - 1, limits.max + 1, 1.0, None):
        with pytest.raises((ib.Error, TypeError), match="value"):
            device.launch(store, out, value)


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("double", "f8")])
def test_reals_arrive_as_numpy_rounds_them(device, name, dtype):
    store, out = ib.Kernel(NUMBERS, f"store<{name}>"), device.array([0], dtype)
    for value in (0.1, -0.3, np.inf, 3, 2**40 + 1, np.float32(0.1), np.float32(0.2), float(np.finfo(dtype).max)):
        assert device.launch(store, out, value)
        assert out.tolist() == np.array([value], dtype).tolist()
    for value in ("1", *[1e39] * (dtype == "f4")):
        with pytest.raises((ib.Error, TypeError), match="value"):
            device.launch(store, out, value)


def test_shapes_and_other_values_arrive(device):
    out = device.array([0] * 5, "f8")
    assert device.launch(own("echo"), out, -3, np.array((7, 0.5), "i4,f4"), True, 0.25, grid=(1, 2), block=(2, 1, 2))
    assert out.tolist() == [-3, 7.5, 1, 0.25, 2 * 2]


def test_an_array_is_checked_though_one_of_its_kind_has_passed(device):
    store, out = ib.Kernel(NUMBERS, "store<float2>"), device.array([0] * 8, "f4")
    value = np.ones(2, "f4")
    assert device.launch(store, out[2:], value)
    for wrong in (out[::2], out[1:3], out[:3], out[:0], [1.0], np.zeros(2, "f4")):
        assert not device.launch(store, wrong, value)
    assert not device.launch(store, out)
    assert not device.launch(store, out, value, grid=(1, 1, 1, 1))
    with pytest.raises(TypeError, match="holds float64"):
        device.launch(store, out.view("f8"), value)
    assert out.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


def test_a_handle_is_taken_only_with_its_workspace_and_type(device):
    (workspace, cells), (other, foreign) = relay_on(0, 9), relay_on(0, 9)
    relay, out = own("relay"), device.array([0], "i4")
    assert device.launch(relay, workspace, cells, -1, out, grid=9, block=32)
    for wrong in [(workspace, foreign), (workspace, None), (None, cells), (cells, cells)]:
        assert not device.launch(relay, *wrong, -1, out, grid=9, block=32)
    assert not device.launch(kernel("count_down"), workspace, cells, out)
    other.close()
    assert not device.launch(relay, other, foreign, -1, out, grid=9, block=32)
    assert out.tolist() == [sum(range(9))]


def test_a_launch_holds_its_arrays_until_a_sweep_behind_it(device):
    store, arrays = ib.Kernel(NUMBERS, "store<short>"), [device.array([0], "i2") for _ in range(5)]
    assert all(device.launch(store, array, 1) for array in arrays)
    assert arrays[-1].tolist() == [1]
    del arrays
    assert len(device.arrays) == 5
    assert device.keeper.sweep()
    assert (len(device.arrays), device.keeper.sweep()) == (0, False)


def test_a_sweep_is_asked_for_unless_one_is_due_and_the_arrays_are_the_same(device):
    store, first, second = ib.Kernel(NUMBERS, "store<short>"), device.array([0], "i2"), device.array([0], "i2")
    for array, sweeps, wakes in [(first, 0, 1), (second, 0, 1), (second, 1, 1), (first, 0, 2), (first, 2, 3)]:
        assert array.tolist() in ([0], [1])  # which waits for the launches
        for _ in range(sweeps):
            device.keeper.sweep()
        assert device.launch(store, array, 1)
        assert len(device.wakes) == wakes


def test_a_matrix_gets_its_own_order_in_each_launch(device):
    graph = ib.Graph()
    graph.vector(np.int64, 1, 1, "v")
    graph.add(updates=graph.matrix(np.int32, (2, 3), (2, 2), "m")[0, 0], word=1)
    add_up = ib.Kernel(Path(__file__).with_name("declared.cu").read_text(), "add_up<ib::dataflow_ref<>>")
    flow, v = ib.Dataflow(add_up, graph), device.array([0], "i8")
    wide, tall = device.array(np.zeros((2, 4)), "i4"), device.array(np.zeros((3, 2)), "i4")
    for matrix in (wide[:, :3], wide[:, 1:], tall.T):
        assert device.run(flow, v, matrix)
    assert (wide.tolist(), tall.tolist()) == (2 * [[1, 2, 1, 0]], [[1, 1], [1, 1], [0, 0]])
    with pytest.raises(ib.Error, match="has the shape"):
        device.run(flow, v, tall)


def test_tensors_are_launched_quickly_in_their_stream(monkeypatch):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or ib.USES_CHECKER:
        pytest.skip("there is no GPU")
    store, out = ib.Kernel(NUMBERS, "store<float>"), torch.nn.Parameter(torch.zeros(2, device="cuda"))
    for wrong in (torch._neg_view(out), out.cpu(), out.detach().to_sparse(), out.cpu().pin_memory()):
        store(1, 1, out, 0.0)
        with pytest.raises((ib.Error, TypeError), match="out"):
            store(1, 1, wrong, 1.0)
    monkeypatch.delattr(_arguments.Packed, "__init__")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        store(1, 1, _arrays.Borrowed(out[1:]), 2.0)
    assert out.tolist() == [0, 0]
    graph.replay()
    assert out.tolist() == [0, 2]
