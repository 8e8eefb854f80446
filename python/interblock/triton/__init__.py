"""The library's ranks, tickets, counters, turns, barrier and loop of tasks, for Triton's kernels."""

from ._language import (
    add,
    arrive,
    draw,
    next_task,
    pass_turn,
    rank,
    skip_turn,
    sync,
    task_kind,
    task_word,
    wait,
    wait_for_turn,
)
from ._launching import kernel
from ._objects import add_barrier, add_counters, add_tickets, add_turns, dataflow

__all__ = [
    "add",
    "add_barrier",
    "add_counters",
    "add_tickets",
    "add_turns",
    "arrive",
    "dataflow",
    "draw",
    "kernel",
    "next_task",
    "pass_turn",
    "rank",
    "skip_turn",
    "sync",
    "task_kind",
    "task_word",
    "wait",
    "wait_for_turn",
]
