"""Launches on CuPy's arrays, or under the checker on NumPy's. Skipped if neither is at hand."""

import interblock as ib
import numpy as np
import pytest
from launching import kernel, relay_on

xp = np if ib.USES_CHECKER else pytest.importorskip("cupy")


def test_values_arrive_as_given(stream):
    out = xp.zeros(5)
    kernel("echo").launch((1, 2), (2, 1, 2), stream, out, -3, np.array((7, 0.5), "i4,f4"), True, 0.25)
    assert out.tolist() == [-3, 7.5, 1, 0.25, 2 * 2]


def test_a_stall_raises_its_report_until_reset(stream):
    workspace, cells = relay_on(stream, 9, wait_limit=0.05, trap=False)
    out = xp.zeros(1, xp.int32)
    kernel("relay").launch(9, 32, stream, workspace, cells, 4, out)
    with pytest.raises(ib.LaunchError, match="links") as caught:
        workspace.check(stream)
    cause = caught.value.report.causes[0]
    assert (cause.kind, cause.object, cause.element, cause.rank) == (ib.FaultKind.STALLED, "links", 4, 5)
    assert caught.value.code is ib.ErrorCode.FAULT
    assert workspace.poll().causes[0] == cause
    workspace.reset(stream)
    kernel("relay").launch(9, 32, stream, workspace, cells, -1, out)
    workspace.check(stream)
    assert (workspace.poll(), out.item()) == (None, sum(range(9)))


def test_wrong_workspaces_and_launches_are_refused(stream):
    with pytest.raises(ib.Error, match="needs a workspace of"):
        relay_on(stream, 9, lambda size: xp.empty(size - 1, xp.uint8))
    if not ib.USES_CHECKER:
        with pytest.raises(ib.Error, match="aligned"):
            relay_on(stream, 9, lambda size: xp.empty(size + 1, xp.uint8)[1:])
    with pytest.raises(ib.Error, match="-1 elements"):
        relay_on(stream, -1)
    workspace, cells = relay_on(stream, 9)
    with pytest.raises(ib.Error, match="another layout"):
        kernel("relay").launch(9, 32, stream, workspace, relay_on(stream, 9)[1], -1, None)
    with pytest.raises(ib.Error, match="2000 threads"):
        kernel("relay").launch(9, 2000, stream, workspace, cells, -1, None)
    with pytest.raises(TypeError, match="of its type"):
        kernel("count_down").launch(1, 32, stream, workspace, cells, None)


def test_a_queue_that_waits_makes_the_launch_cooperative(stream):
    count_down, layout, out = kernel("count_down"), ib.Layout(), xp.zeros(1, xp.int32)
    queue = layout.add(count_down, 1, 4096, 1, ib.WhenFull.WAIT)
    with pytest.raises(ib.Error, match="2 as a queue's policy"):
        layout.add(count_down, 1, 4096, 1, 2)
    workspace = ib.Workspace(layout, stream)
    fit = count_down.resident_blocks(32, stream)
    with pytest.raises(ib.Error, match=f"only {fit} of this kernel fit"):
        count_down.launch(fit + 1, 32, stream, workspace, queue, out)
    count_down.launch(8, 32, stream, workspace, queue, out)
    count_down.launch(8, 32, stream, workspace, queue, out, assume_resident=True, one_block_per_sm=True)
    workspace.check(stream)
    assert out.item() == 2 * sum(range(101))


def test_roles_get_their_blocks_and_memory(stream):
    play, out = kernel("play"), xp.zeros(2, xp.int32)
    workspace = ib.Workspace(ib.Layout(), stream)
    assert play.resident_blocks(32, stream, roles=(1, 3)) % 4 == 0
    play.launch(8, 32, stream, workspace, (1, 3), out)
    workspace.check(stream)
    assert out.tolist() == [2, 6]


def test_a_dataflow_has_kinds_words_joins_and_kept_outputs(stream):
    edges = [(1, 2), (0, 2), (2, 4), (4, 3)]
    graph = ib.Graph(4, edges, joins=1, kinds=[1, 2, 3, 4], words=10, keep=[0])
    for tasks in (graph, ib.Plan(graph)):
        flow = ib.Dataflow(kernel("fold"), tasks, stream, wait_limit=0.05, trap=False)
        flow.launch(32, stream, -1)
        assert flow.results(stream).tolist() == [11, (13 * 100 + 12) * 100 + 11, 14]
    assert flow.result(3, stream) == 14
    with pytest.raises(ib.Error, match="not kept"):
        flow.result(1, stream)
    with pytest.raises(TypeError, match="8 bytes"):
        flow.results(stream, np.int32)
    flow.launch(32, stream, 1)
    with pytest.raises(ib.LaunchError, match="task 1"):
        flow.results(stream)


def test_a_dataflow_has_roles_and_the_objects_of_a_layout(stream):
    count_tasks, layout, out = kernel("count_tasks"), ib.Layout(), xp.zeros(1, xp.int32)
    finished = layout.add(count_tasks, 1, 1)
    flow = ib.Dataflow(count_tasks, ib.Graph(500), stream, objects=layout)
    for _ in range(3):
        flow.launch(32, stream, finished, (1,), 500, out)
    flow.check(stream)
    assert out.item() == 3
    with pytest.raises(ib.Error, match="added too late"):
        flow.launch(32, stream, layout.add(count_tasks, 1, 1), (1,), 500, out)


def test_host_channels_carry_messages_while_the_kernel_runs(stream):
    answer, count = kernel("answer"), xp.zeros(1, xp.int32)
    with ib.Workspace(ib.Layout()) as workspace:
        requests, replies = (
            ib.HostSender(answer, "requests", workspace, 2),
            ib.HostReceiver(answer, "replies", workspace, 8),
        )
        with pytest.raises(ib.Error, match="another workspace"):
            answer(1, 32, ib.Workspace(ib.Layout()), requests, replies, count)
        with pytest.raises(TypeError, match=r'\("requests"\) must be a HostSender'):
            answer(1, 32, workspace, replies, requests, count)
        answer(1, 32, workspace, requests, replies, count)
        with requests:
            assert replies.try_receive() is None
            requests.send(np.array((7, 0.5), "i4,f4"))
            assert (replies.receive(), replies.ended) == (7.5, False)
            for number in range(5):
                requests.send(np.array((number, 0.25), "i4,f4"))
        assert (list(replies), replies.ended) == ([0.25, 1.25, 2.25, 3.25, 4.25], True)
    assert count.item() == 6


def test_closing_reports_a_failure_and_later_calls_are_refused(stream):
    workspace, cells = relay_on(stream, 9, wait_limit=0.05, trap=False)
    with pytest.raises(ib.LaunchError, match="links"), workspace:
        kernel("relay")(9, 32, workspace, cells, 4, xp.zeros(1, xp.int32))
    workspace.close()
    for call in (workspace.check, lambda: kernel("relay")(9, 32, workspace, cells, -1, None)):
        with pytest.raises(ib.Error, match="the Workspace is closed"):
            call()


def test_any_array_with_dlpack_is_taken(stream):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = xp.zeros(6)
    kernel("echo")(1, 1, Foreign(out[1:]), 5, np.zeros(2, np.int32), False, 1)
    assert out.tolist() == [0, 5, 0, 0, 1, 1]
    with pytest.raises(TypeError, match=r'\("out"\) points to float64, but the array holds int64'):
        kernel("echo")(1, 1, Foreign(xp.zeros(5, xp.int64)), 5, np.zeros(2, np.int32), False, 1)
