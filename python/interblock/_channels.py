"""The host's ends of channels to and from a running kernel."""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _checking, _native
from ._errors import Error, ErrorCode
from ._interop import LARGEST, Stream, integer
from ._parameters import ChannelRef
from ._streams import uncaptured
from ._values import bytes_of, dtype_for
from ._workspace import Reporting

if TYPE_CHECKING:
    from ._kernel import Kernel

_End = TypeVar("_End", bound="HostEnd")
_ends: weakref.WeakSet[HostEnd] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """A kernel that waits on an open channel would keep the process from ending."""
    for end in list(_ends):
        end.close()
    _checking.end_open_launch()


def _moving(call: Callable[..., Any], *arguments: object) -> Any:
    """Under the checker, a launch that has failed ends here, so that its findings are not blamed on the next."""
    try:
        return call(*arguments)
    except Error as failure:
        if failure.code in (ErrorCode.CUDA, ErrorCode.FAULT):
            _checking.end_open_launch()
        raise


class HostEnd:
    """What both ends have. An end is the kernel's argument, and `with` closes it."""

    _to_host: ClassVar[bool]

    def __init__(
        self, kernel: Kernel, parameter: str | int, owner: Reporting, capacity: int, stream: Stream = None
    ) -> None:
        """A channel for this parameter of the kernel, with room for `capacity` messages.

        `owner` is the kernel's workspace or dataflow, and `stream` the one in which it will be launched.
        """
        number = kernel._signature.number_of(parameter)
        wanted, label = kernel._signature.parameters[number], kernel._signature.labels[number]
        if not isinstance(wanted, ChannelRef) or wanted.to_host != self._to_host:
            raise TypeError(f"{label} is no {'to_host' if self._to_host else 'from_host'}")
        if not isinstance(owner, Reporting):
            raise TypeError(f"a channel belongs to a Workspace or a Dataflow, not to {type(owner).__name__}")
        self._type, self._owner, self._stream = wanted, owner, uncaptured(stream, "making a channel")
        self._native: Any = (_native.Receiver if self._to_host else _native.Sender)(
            owner._native,
            integer(capacity, "a capacity", -LARGEST),
            wanted.message.size,
            self._stream,
            kernel._signature.names[number] or label,
        )
        _ends.add(self)

    def __del__(self, drop: Callable[[list[object]], None] = _native.drop) -> None:
        """As that of a workspace."""
        drop([vars(self).pop("_native", None)])

    def close(self) -> None:
        """Ends the kernel's receives once it has taken all messages, or makes its sends fail. Never waits."""
        self._native.close()

    def reset(self) -> None:
        """Closes the channel, waits for the stream, and makes the channel empty and open."""
        self._native.reset()

    def __enter__(self: _End) -> _End:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class HostSender(HostEnd):
    """The host's end of a kernel's `from_host`."""

    _to_host = False

    def send(self, value: Any) -> None:
        """Waits for room, and sends a value, which is given as a kernel's argument is."""
        _moving(self._native.send, bytes_of(value, self._type.message, "a message"), True)

    def try_send(self, value: Any) -> bool:
        """Looks once, and returns false if the channel is full."""
        return bool(_moving(self._native.send, bytes_of(value, self._type.message, "a message"), False))


class HostReceiver(HostEnd):
    """The host's end of a kernel's `to_host`. A loop over it receives until the kernel closes the channel."""

    _to_host = True

    def receive(self, dtype: DTypeLike | None = None) -> Any:
        """Waits for the next message, or returns None if the channel is closed and empty. `dtype` is as for results."""
        return self._get(dtype, True)

    def try_receive(self, dtype: DTypeLike | None = None) -> Any:
        """Looks once, and also returns None if no message has come."""
        return self._get(dtype, False)

    @property
    def ended(self) -> bool:
        """Whether a call has found the channel closed and empty."""
        return bool(self._native.ended())

    def __iter__(self) -> Iterator[Any]:
        while (message := self.receive()) is not None:
            yield message

    def _get(self, dtype: DTypeLike | None, waits: bool) -> Any:
        chosen = dtype_for(self._type.message, dtype)
        message = _moving(self._native.receive, waits)
        return None if message is None else np.frombuffer(message, chosen).copy()[0]
