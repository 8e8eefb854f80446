"""Launches under the checker. One ends within its call, unless it has channels to the host."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from interblock_check import Findings, _engine

from . import _native
from ._errors import Error, ErrorCode, LaunchError

_open_launch = ExitStack()
_its_owners: list[_native.Reporter] = []


@contextmanager
def with_reports(owners: Sequence[_native.Reporter]) -> Iterator[None]:
    """The library's report says more than the trap that follows it."""
    try:
        yield
    except Findings as found:
        reports = [report for owner in owners if (report := owner.poll()) and report.failed]
        if reports and all(one["kind"] == "trap" for one in found.findings):
            raise LaunchError(reports[0]) from None
        raise


def end_open_launch() -> None:
    """The library's own wait comes first, since it gives up on a kernel whose channel is still open."""
    try:
        for owner in _its_owners:
            owner.check(0)
    except Error as failure:  # the workspace keeps a fault, and the checker a finding
        if failure.code is ErrorCode.STALLED:
            raise
    _its_owners.clear()
    _open_launch.close()


@contextmanager
def launching(arrays: Sequence[object], owners: Sequence[_native.Reporter], has_channels: bool) -> Iterator[None]:
    end_open_launch()
    with ExitStack() as stack:
        stack.enter_context(with_reports(owners))
        stack.enter_context(_engine.running(arrays))
        yield
        if has_channels:
            _open_launch.push(stack.pop_all())
            _its_owners.extend(owners)
