"""The calls in a kernel. All threads of the block make each, so its arguments are scalars."""

from enum import Enum
from typing import Any

import triton.language as tl
from triton.language import core


class Kind(Enum):
    """A workspace or a handle reaches a kernel as a pointer, whose type tells which it is."""

    WORKSPACE = "uint8"
    DATAFLOW = "uint16"
    TICKETS = "int8"
    COUNTERS = "int16"
    TURNS = "uint32"
    BARRIER = "uint64"


def _is(value: Any, *kinds: Kind) -> bool:
    is_pointer = isinstance(value, tl.tensor) and value.type.is_ptr()
    return is_pointer and str(value.type.element_ty) in [kind.value for kind in kinds]


def _run(semantic: Any, name: str, *given: Any, is_pure: bool = False) -> Any:
    values = [semantic.to_tensor(value) for value in (*given, 0, 0, 0, 0)[:4]]
    if any(value.type.is_block() or value.type.is_floating() for value in values):
        raise TypeError(f"the numbers for {name} must be single integers")
    numbers = [semantic.cast(value, tl.int64) for value in values]
    if not is_pure and name not in ("state", "enter", "enter_flow"):
        semantic.debug_barrier()  # Triton would start a loop's loads ahead of the call, but not ahead of a barrier
    symbols = {(tl.int64,) * 4: (f"interblock_{name}", tl.int64)}
    return core.extern_elementwise("", "", numbers, symbols, is_pure=is_pure, _semantic=semantic)


def _on_object(semantic: Any, name: str, block: Any, handle: Any, kind: Kind, *numbers: Any) -> Any:
    if not _is(block, Kind.WORKSPACE, Kind.DATAFLOW) or not _is(handle, kind):
        raise TypeError(f"{name} takes the kernel's first parameter, and then a handle from add_{kind.name.lower()}")
    return _run(semantic, name, block, handle, *numbers)


def _on_task(semantic: Any, name: str, block: Any, result: Any) -> Any:
    if not _is(block, Kind.DATAFLOW):
        raise TypeError(f"{name} takes the kernel's first parameter, whose argument must be a dataflow")
    return semantic.cast(_run(semantic, name, block), result)


@core.extern
def enter(owner: Any, _semantic: Any = None) -> Any:
    # The state comes back from the second call, so that `rank` depends on that.
    state = _run(_semantic, "enter_flow" if _is(owner, Kind.DATAFLOW) else "enter", _run(_semantic, "state"), owner)
    return _semantic.cast(state, owner.type)


@core.extern
def leave(block: Any, _semantic: Any = None) -> None:
    _run(_semantic, "leave_flow" if _is(block, Kind.DATAFLOW) else "leave", block)


@core.extern
def rank(block: Any, _semantic: Any = None) -> Any:
    """The block's place in the order of starting. It is safe to wait for a lower one, unlike with `program_id`."""
    if not _is(block, Kind.WORKSPACE, Kind.DATAFLOW):
        raise TypeError("rank takes the kernel's first parameter")
    return _semantic.cast(_run(_semantic, "rank", block, is_pure=True), tl.int32)


@core.extern
def draw(block: Any, tickets: Any, i: Any = 0, count: Any = 1, _semantic: Any = None) -> Any:
    """As `tickets::draw`: takes so many tickets from dispenser `i`, and returns the first, as an `int64`."""
    return _on_object(_semantic, "draw", block, tickets, Kind.TICKETS, i, count)


@core.extern
def add(block: Any, counters: Any, i: Any, amount: Any = 1, _semantic: Any = None) -> None:
    """As `counters::add`: adds to counter `i`, and publishes all that the block wrote before."""
    _on_object(_semantic, "add", block, counters, Kind.COUNTERS, i, amount)


@core.extern
def wait(block: Any, counters: Any, i: Any, count: Any, _semantic: Any = None) -> None:
    """As `counters::wait`: waits until counter `i` is at least `count`, and sees what was published."""
    _on_object(_semantic, "wait", block, counters, Kind.COUNTERS, i, count)


@core.extern
def arrive(block: Any, counters: Any, i: Any, total: Any, _semantic: Any = None) -> Any:
    """As `counters::arrive`: whether this block is the last of `total`, which then sees what all wrote before."""
    is_last = _on_object(_semantic, "arrive", block, counters, Kind.COUNTERS, i, total)
    return _semantic.cast(is_last, tl.int1)


@core.extern
def wait_for_turn(block: Any, turns: Any, i: Any, turn: Any, _semantic: Any = None) -> None:
    """As `turns::wait`: waits until the earlier turns of line `i` are over, and sees what their owners wrote."""
    _on_object(_semantic, "wait_for_turn", block, turns, Kind.TURNS, i, turn)


@core.extern
def pass_turn(block: Any, turns: Any, i: Any, turn: Any, _semantic: Any = None) -> None:
    """As `turns::pass`: ends the turn that the block has waited for."""
    _on_object(_semantic, "pass_turn", block, turns, Kind.TURNS, i, turn)


@core.extern
def skip_turn(block: Any, turns: Any, i: Any, turn: Any, _semantic: Any = None) -> None:
    """As `turns::skip`: gives up a turn, in place of the two calls before."""
    _on_object(_semantic, "skip_turn", block, turns, Kind.TURNS, i, turn)


@core.extern
def sync(block: Any, barrier: Any, _semantic: Any = None) -> None:
    """As `team::sync` for all blocks: waits until all have arrived, and sees what they wrote before."""
    _on_object(_semantic, "sync", block, barrier, Kind.BARRIER)


@core.extern
def next_task(block: Any, _semantic: Any = None) -> Any:
    """Finishes the block's task, waits until its next one may start, and returns that one's id. At the end it is -1."""
    return _on_task(_semantic, "next_task", block, tl.int32)


@core.extern
def task_kind(block: Any, _semantic: Any = None) -> Any:
    """The kind of the block's task."""
    return _on_task(_semantic, "task_kind", block, tl.int32)


@core.extern
def task_word(block: Any, _semantic: Any = None) -> Any:
    """The word of the block's task, as a `uint32`."""
    return _on_task(_semantic, "task_word", block, tl.uint32)
