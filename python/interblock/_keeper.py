"""Keeps objects alive until the GPU has no more use for them."""

import atexit
import threading

from . import _native

_SHORTEST_PAUSE = 0.002
_LONGEST_PAUSE = 0.1


class Keeper:
    """A program may never call the package again after a launch, so a thread looks for the launches that are over.

    A callback in the stream could not do it: it would hold up the stream, and freeing an array may call CUDA.
    """

    def __init__(self, gpu: int) -> None:
        self._sweeping = threading.RLock()  # a finalizer may call `check`
        self._news = threading.Event()
        self._stopping = threading.Event()
        self.native = _native.Keeper(self._news.set)
        self._thread = threading.Thread(target=self._run, args=(gpu,), name=f"interblock GPU {gpu}", daemon=True)
        self._thread.start()

    def sweep(self) -> bool:
        """Lets go of the objects whose work is over. Returns whether it held any before."""
        with self._sweeping:
            return self.native.sweep()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()
        self._thread.join()

    def _run(self, gpu: int) -> None:
        _native.set_gpu(gpu)  # else the thread's first call would make a context on GPU 0
        pause, holds_some = _SHORTEST_PAUSE, False
        while not self._stopping.is_set():
            has_news = self._news.wait(pause if holds_some else None)
            pause = _SHORTEST_PAUSE if has_news else min(2 * pause, _LONGEST_PAUSE)
            if has_news:
                self._stopping.wait(_SHORTEST_PAUSE)  # so that a run of launches shares one sweep
                self._news.clear()
            holds_some = self.sweep()


_keepers: dict[int, Keeper] = {}
_making = threading.Lock()


def of_gpu(gpu: int) -> _native.Keeper:
    if gpu not in _keepers:
        with _making:
            if gpu not in _keepers:
                _keepers[gpu] = Keeper(gpu)
    return _keepers[gpu].native


def sweep() -> None:
    """For a caller that has just waited for a stream of the current GPU."""
    if keeper := _keepers.get(_native.current_gpu()):
        keeper.sweep()


@atexit.register
def _stop_all() -> None:
    """An interpreter that ends kills a daemon thread where it stands, and inside C++ that aborts the process."""
    for keeper in list(_keepers.values()):
        keeper.stop()
