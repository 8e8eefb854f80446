"""Graphs that declare their data, on CuPy's arrays or under the checker."""

import json
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import interblock as ib
import numpy as np
import pytest
from interblock import _arrays

xp = np if ib.USES_CHECKER else pytest.importorskip("cupy")


@cache
def add_up(ref="dataflow_ref"):
    source = Path(__file__).with_name("declared.cu").read_text()
    return ib.Kernel(source, f"add_up<ib::{ref}<>>", defines=["INTERBLOCK_TRACE"])


def new_graph():
    graph = ib.Graph()
    return graph, graph.vector(np.int64, 11, 2, "v"), graph.matrix(np.int32, (5, 7), (2, 3), "m")


@pytest.mark.parametrize("order", ["C", "F", "part"])
def test_the_result_is_that_of_the_order_of_adding(order):
    chance, (graph, v, m) = np.random.default_rng(1), new_graph()
    wanted_v, wanted_m = np.arange(11), np.zeros((5, 7), int)
    for _ in range(3):
        first, target, words = chance.integers(0, 2, 4), chance.integers(3, 6, 4), chance.integers(9, size=4)
        graph.add(reads=v[first : first + 2], writes=v[target], word=words)
        for i, j, word in zip(first, target, words, strict=True):
            wanted_v[2 * j : 2 * j + 2] = wanted_v[2 * i : 2 * i + 4].sum() + word
        i, j = np.ogrid[:3, :3]
        assert graph.add(reads=[v[i + j], v[5:]], updates=m[i, j]).shape == (3, 3)
        for i, j in np.ndindex(3, 3):
            wanted_m[2 * i : 2 * i + 2, 3 * j : 3 * j + 3] += wanted_v[2 * (i + j) :][:2].sum() + wanted_v[10]
    for tasks in (graph, ib.Plan(graph, operand_bytes=0)):
        values = xp.arange(11)
        matrix = xp.zeros((9, 9), xp.int32)[1:6, 2:] if order == "part" else xp.zeros((5, 7), xp.int32, order)
        with ib.Dataflow(add_up(), tasks) as flow:
            flow(32, values, m.bind(matrix))
            assert flow.cancelled() is None
        assert (values.tolist(), matrix.tolist()) == (wanted_v.tolist(), wanted_m.tolist())


def test_steps_read_earlier_steps_and_stop_early():
    graph, v, _ = new_graph()
    graph.add(reads=[v[0].delayed(), v[0].delayed(2)], writes=v[0], word=1)
    graph.add(1, reads=v[0], may_cancel=True)
    flow, values, matrix = (
        ib.Dataflow(add_up("streaming_ref"), graph),
        xp.zeros(11, xp.int64),
        xp.zeros((5, 7), xp.int32),
    )
    flow(32, values, matrix, steps=3)
    assert (flow.cancelled(), values.tolist()[:3]) == (None, [9, 9, 0])  # after 1 and 3
    values[:] = 0
    flow(32, values, matrix, steps=1000)
    assert (flow.cancelled(), values.tolist()[0]) == (ib.Cancellation(task=1, value=138, step=4), 69)
    with pytest.raises(TypeError, match="takes steps="):
        flow(32, values, matrix)


def test_a_trace_has_each_task_by_its_name_and_no_slices_that_overlap():
    """Perfetto's documentation asks that of a track, and has times in microseconds."""
    graph, v, _ = new_graph()
    graph.add(reads=v[0], writes=v[[0, 0, 1, 2]])
    flow, names = ib.Dataflow(add_up(), graph), ['a "b"', "é", "\\", "\n"]
    flow(32, xp.zeros(11, xp.int64), xp.zeros((5, 7), xp.int32))
    events = json.loads(flow.to_trace(names))["traceEvents"]
    slices = sorted((one["pid"], one["tid"], one["ts"], one["dur"]) for one in events if one["ph"] == "X")
    assert [one["name"] for one in events if one["ph"] == "X" and one["name"] != "wait"] == names
    assert {one[:2] for one in slices} == {(one["pid"], one["tid"]) for one in events if one["name"] == "thread_name"}
    for one, later in pairwise(slices):
        assert one[3] >= 0 and (one[:2] != later[:2] or round(one[2] + one[3], 3) <= later[2])


@pytest.mark.parametrize(
    ("place", "make", "error", "text"),
    [
        (0, lambda v, m: xp.zeros(12, xp.int64), ib.Error, r'\("v"\) has 12 elements, but "v" has 11'),
        (0, lambda v, m: xp.zeros(22, xp.int64)[::2], ib.Error, "contiguous"),
        (0, lambda v, m: xp.zeros(11), TypeError, "holds float64"),
        (0, lambda v, m: m.bind(xp.zeros((5, 7), xp.int32)), TypeError, 'an array, but "m" is not'),
        (0, lambda v, m: new_graph()[1].bind(xp.zeros(11, xp.int64)), ib.Error, "not in the planned graph"),
        (1, lambda v, m: xp.zeros((7, 5), xp.int32), ib.Error, r"shape \(7, 5\)"),
        (1, lambda v, m: xp.zeros((10, 14), xp.int32)[::2, ::2], ib.Error, "strides"),
        (1, lambda v, m: xp.zeros((5, 7), xp.int32)[::-1], ib.Error, "strides"),
    ],
)
def test_memory_that_does_not_suit_is_named(place, make, error, text):
    graph, v, m = new_graph()
    arguments = [xp.zeros(11, xp.int64), xp.zeros((5, 7), xp.int32)]
    arguments[place] = make(v, m)
    with pytest.raises(error, match=text):
        ib.Dataflow(add_up(), graph)(32, *arguments)


def test_the_graphs_types_and_names_must_be_the_kernels():
    graph = ib.Graph()
    other = graph.vector(np.float64, 11, 2, "w")
    flow, values = ib.Dataflow(add_up(), graph), xp.zeros(11, xp.int64)
    with pytest.raises(ib.Error, match='name of no array of the graph, which has "w"'):
        flow(32, values, None)
    with pytest.raises(TypeError, match=r'elements of int64, but "w" has .* float64'):
        flow(32, other.bind(values), None)


def test_records_and_rows_must_be_as_declared():
    graph, pair = ib.Graph(), np.dtype([("id", "i4"), ("value", "f4")])
    records = graph.data(pair, (2, 3))
    for given, text in [(np.zeros((3, 2), pair), "shape"), (np.zeros((2, 3), pair.descr[::-1]), "holds records")]:
        with pytest.raises((ib.Error, TypeError), match=text):
            records._order_of(_arrays._from_interface(given, given.__array_interface__, "it"))


def test_the_cholesky_example():
    printed = subprocess.check_output(
        [sys.executable, Path(__file__).parents[2] / "examples/python/cholesky.py"], text=True
    )
    assert "equal" in printed
    assert "bad pivot in row 40" in printed
