"""Arrays and a CUDA that exist only on paper, so that what the package asks of them can be tested without a GPU."""

import time
from types import SimpleNamespace

from interblock import _native

ADDRESS = 0x7F00_0000_0000
GPU = 0


class Array:
    """Has a hand-made interface. `entries` go into it."""

    def __init__(self, typestr, shape=(48,), address=ADDRESS, read_only=False, dtype=None, **entries):
        self.__cuda_array_interface__ = {"typestr": typestr, "shape": shape, "data": (address, read_only), "version": 3}
        self.__cuda_array_interface__ |= entries
        if dtype is not None:
            self.dtype = dtype


class Keeper:
    def __init__(self, cuda, wake):
        self.cuda, self.wake, self.held = cuda, wake, []

    def hold(self, stream, objects):
        self.cuda.uses.append(use := SimpleNamespace(stream=stream, is_over=False))
        self.held.append((use, objects))
        self.wake()

    def sweep(self):
        for entry in [entry for entry in self.held if entry[0].is_over]:
            self.held.remove(entry)
        return bool(self.held)


class Owner:
    """In the place of a native workspace, dataflow or cubin."""

    def __init__(self, cuda):
        self.cuda = cuda

    def launch(self, *arguments):
        self.cuda.calls.append("launch")

    def launch_quickly(self, *arguments):
        return False

    def reset(self, stream):
        self.cuda.calls.append("reset")

    def check(self, stream):
        self.cuda.finish()

    def plan(self):
        return None

    def outputs(self, task, stream):
        return self.cuda.outputs


class Cuda:
    """Takes the place of the native module's calls of CUDA, and lists those that put something into a stream."""

    def __init__(self, monkeypatch):
        self.calls, self.uses, self.outputs = [], [], b""
        self.place = (2, GPU)  # device memory
        self.streams = {}
        self.monkeypatch = monkeypatch
        calls = {
            "current_gpu": lambda: GPU,
            "set_gpu": lambda gpu: None,
            "shares_host_pages": lambda: False,
            "place_of": lambda address: self.place,
            "stream_state": lambda handle: self.streams.get(handle, (GPU, None, True, False)),
            "wait_for": lambda waiter, other: self.calls.append(("waits", waiter, other)),
            "WaitInGraph": lambda waiter, other: self.calls.append(("graph waits", waiter, other)),
            "Keeper": lambda wake: Keeper(self, wake),
            "Workspace": lambda *arguments: self.calls.append("zero") or Owner(self),
            "Dataflow": lambda *arguments: Owner(self),
        }
        for name, call in calls.items():
            monkeypatch.setattr(_native, name, call)

    def stream(self, gpu=GPU, capture=None, blocking=False):
        handle = 2**30 + len(self.streams)
        self.streams[handle] = (gpu, capture, blocking, False)
        if blocking and capture is not None:
            self.streams[1] = (gpu, None, True, True)
        return handle

    def adopt(self, kernel):
        self.monkeypatch.setattr(kernel, "_cubin", Owner(self))
        return kernel

    def finish(self):
        for use in self.uses:
            use.is_over = True


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
