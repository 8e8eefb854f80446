"""Graphs and plans from NumPy arrays. They need no GPU."""

from xml.etree import ElementTree

import interblock as ib
import numpy as np
import pytest


def tree_edges(leaves):
    children = np.arange(2 * leaves - 2)
    return np.stack([children, leaves + children // 2], axis=1)


def test_no_edge_of_a_plan_leads_to_a_lower_strand():
    rng = np.random.default_rng(1)
    for tasks in (2, 50, 3000):
        edges = np.sort(rng.integers(tasks, size=(2 * tasks, 2)), axis=1)
        edges = rng.permutation(tasks)[edges[edges[:, 0] != edges[:, 1]]]
        plan = ib.Plan(ib.Graph(tasks, edges, costs=rng.uniform(0, 1000, tasks)))
        strands = np.array([plan.strand_of(task) for task in range(tasks)])
        assert (strands[edges[:, 0]] <= strands[edges[:, 1]]).all()
        assert set(strands) == set(range(plan.strands))


def test_any_integer_array_or_list_gives_the_same_plan():
    edges = tree_edges(64)
    forms = [edges.tolist(), edges.astype(np.uint8), np.asfortranarray(edges), edges.astype(">i4"), edges[::-1][::-1]]
    assert {ib.Plan(ib.Graph(127, form)).to_dot() for form in forms} == {ib.Plan(ib.Graph(127, edges)).to_dot()}


def test_the_options_reach_the_planner():
    graph = ib.Graph(2047, tree_edges(1024))
    assert ib.Plan(graph, resident_blocks=3).blocks == 3 < ib.Plan(graph).blocks
    with pytest.raises(ib.Error, match="clusters of 17"):
        ib.Plan(graph, cluster_blocks=17)


def test_an_empty_graph_has_no_strands():
    assert ib.Plan(ib.Graph(0)).strands == 0


def test_joins_follow_the_tasks_and_names_stay_text():
    dot = ib.Plan(ib.Graph(3, [(0, 3), (1, 3), (3, 2)], joins=1)).to_dot(['a"];', "é\\", "c"])
    for part in ('label="a\\"];"', 'label="é\\\\"', "join 0", "n3 -> n2"):
        assert part in dot


@pytest.mark.parametrize("names", [{0: "a", 1: "b"}, {"a", "b"}, "ab", str])
def test_names_must_be_in_order(names):
    with pytest.raises(TypeError, match="names must be a list"):
        ib.Plan(ib.Graph(2)).to_dot(names)


@pytest.mark.parametrize("task", [-1, 2])
def test_an_unknown_task_is_an_invalid_argument(task):
    with pytest.raises(ib.Error, match="from 0 to 1") as caught:
        ib.Plan(ib.Graph(2)).strand_of(task)
    assert caught.value.code is ib.ErrorCode.INVALID_ARGUMENT


def test_a_cycle_is_named():
    with pytest.raises(ib.Error, match="task 1 -> task 2") as caught:
        ib.Plan(ib.Graph(3, [(0, 1), (1, 2), (2, 1)]))
    assert caught.value.code is ib.ErrorCode.CYCLE


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"edges": [(0, 1), (1, 3)]}, ib.Error, r"edges\[1, 1\] is 3"),
        ({"edges": [(-1, 1)]}, ib.Error, "is -1"),
        ({"edges": [(0, 2**32 + 1)]}, ib.Error, "is 4294967297"),
        ({"edges": [(0.0, 1.0)]}, TypeError, "float64"),
        ({"edges": [0, 1]}, ib.Error, "shape"),
        ({"edges": [(0, 1), (2,)]}, ib.Error, "edges: "),
        ({"edges": [(0, 1, 2), (1, 2, 0)]}, ib.Error, "shape"),
        ({"kinds": 65536}, ib.Error, "65535"),
        ({"words": [1, 2]}, ib.Error, "3 tasks"),
        ({"costs": [1, np.nan, 1]}, ib.Error, "task 1 has the cost"),
        ({"keep": [3]}, ib.Error, "keep"),
        ({"keep": {1}}, TypeError, "not set"),
        ({"joins": 2**28}, ib.Error, "joins"),
    ],
)
def test_bad_input_is_named(options, error, text):
    with pytest.raises(error, match=text):
        ib.Graph(3, **options)


@pytest.mark.parametrize(
    ("add", "error", "text"),
    [
        (lambda graph, a: graph.add(reads=a[np.arange(5)]), ib.Error, 'task 5 names piece 4 of "a"'),
        (lambda graph, a: graph.add(reads=a[-1]), ib.Error, 'index into "a"'),
        (lambda graph, a: graph.add(reads=a[0.5]), TypeError, "integers"),
        (lambda graph, a: graph.add(reads=a[np.ones(4, bool)]), TypeError, "integers"),
        (lambda graph, a: graph.add(reads=a[2:2]), ib.Error, "0 pieces"),
        (lambda graph, a: graph.add(reads=a), TypeError, r"a\.all\(\)"),
        (lambda graph, a: graph.add(reads=a[[0, 1]], writes=a[[0, 1, 2]]), ib.Error, "broadcast"),
        (lambda graph, a: graph.add(writes=a[0].delayed()), ib.Error, "only a read has a delay"),
        (lambda graph, a: graph.add(reads=[a[0]] * 65), ib.Error, "65 operands"),
        (lambda graph, a: graph.add(after=[[0, 1, 3]]), ib.Error, "task 3 is to come after task 3"),
        (lambda graph, a: graph.add(after=np.arange(1)), TypeError, "after must be a list"),
        (lambda graph, a: graph.add(cost=[1, np.nan]), ib.Error, "cost"),
        (lambda graph, a: graph.add(reads=ib.Graph().data("f4", 4, "a")[0]), ib.Error, "another graph"),
        (lambda graph, a: graph.add_edges(0, [0, 1]), ib.Error, "targets has 1"),
        (lambda graph, a: graph.data("f4", 1, "a"), ib.Error, 'already has an array "a"'),
    ],
)
def test_a_wrong_declaration_is_named_and_adds_nothing(add, error, text):
    graph = ib.Graph()
    a = graph.data(np.float32, 4, "a")
    graph.add(writes=a.all())
    with pytest.raises(error, match=text):
        add(graph, a)
    assert ib.Plan(graph).tasks == 1


def test_a_join_and_after_give_edges_and_a_notebook_draws_them():
    graph = ib.Graph()
    first = graph.add(word=[0, 1])
    assert graph.add(after=[graph.join(first)]) == 2
    picture = ElementTree.fromstring(ib.Plan(graph)._repr_svg_())
    assert len(picture.findall(".//{*}g[@class='edge']")) == 3
    assert ib.Plan(ib.Graph(501))._repr_svg_() is None
