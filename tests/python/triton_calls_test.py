"""interblock.triton, on PyTorch's GPU or under the checker."""

import runpy
import subprocess
from pathlib import Path

import interblock as ib
import numpy as np
import pytest

torch = None if ib.USES_CHECKER else pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import interblock.triton as ibt  # noqa: E402
import triton.language as tl  # noqa: E402
from triton.backends.nvidia.compiler import get_ptxas  # noqa: E402

MANY = 50 if ib.USES_CHECKER else 20_000  # more blocks than fit


def zeros(count, dtype="int32"):
    return np.zeros(count, dtype) if ib.USES_CHECKER else torch.zeros(count, dtype=getattr(torch, dtype), device="cuda")


def workspace_with(add, *shape, **options):
    layout = ib.Layout()
    handle = add(layout, *shape)
    return ib.Workspace(layout, **options), handle


@triton.autotune([triton.Config({"width": 32}, num_warps=1), triton.Config({"width": 32}, num_warps=2)], key=[])
@ibt.kernel
@triton.jit
def sum_of_rows(block, counters, rows, total, width: tl.constexpr, first=0):
    at = tl.arange(0, width)
    tl.store(rows + ibt.rank(block) * width + at, first + ibt.rank(block) + at)
    if not ibt.arrive(block, counters, 0, tl.num_programs(0)):
        return
    sums = tl.zeros((width,), tl.int32)
    for row in range(tl.num_programs(0)):
        sums += tl.load(rows + row * width + at)
    tl.store(total + at, sums)


def test_the_last_to_arrive_sees_all_with_tuning_and_no_clearing():
    workspace, counters = workspace_with(ibt.add_counters)
    rows, total = zeros(MANY * 32), zeros(32)
    for first in range(2, 5):
        sum_of_rows[lambda given: (MANY * given["width"] // 32,)](workspace, counters, rows, total=total, first=first)
        workspace.check()
        assert total.tolist() == [sum(range(MANY)) + MANY * (first + i) for i in range(32)]
    sum_of_rows[(0,)](workspace, counters, rows, total)
    workspace.close()


@ibt.kernel
@triton.jit
def append_odd_tickets(block, tickets, turns, digits, count):
    ticket = ibt.draw(block, tickets)
    while ticket < count:
        if ticket % 2 == 0:
            ibt.skip_turn(block, turns, 0, ticket)
        else:
            ibt.wait_for_turn(block, turns, 0, ticket)
            at = tl.arange(0, 128)
            tl.store(digits + at, 10 * tl.load(digits + at) + ticket)
            ibt.pass_turn(block, turns, 0, ticket)
        ticket = ibt.draw(block, tickets)


@pytest.mark.parametrize("blocks", [1, MANY])
def test_turns_come_in_the_order_of_the_tickets(blocks):
    layout, digits = ib.Layout(), zeros(128)
    handles = ibt.add_tickets(layout), ibt.add_turns(layout)
    with ib.Workspace(layout) as workspace:
        append_odd_tickets[(blocks,)](workspace, *handles, digits, 10)
    assert digits.tolist() == [13579] * 128


@ibt.kernel
@triton.jit
def mix_rows(block, barrier, rows):
    mine = rows + ibt.rank(block) * 128 + tl.arange(0, 128)
    following = rows + (ibt.rank(block) + 1) % tl.num_programs(0) * 128 + tl.arange(0, 128)
    for _ in tl.static_range(3):
        both = tl.load(mine) + tl.load(following) + ibt.rank(block)
        ibt.sync(block, barrier)
        tl.store(mine, both)
        ibt.sync(block, barrier)


def test_a_barrier_parts_rounds_and_the_compiler_keeps_each_load():
    workspace, barrier = workspace_with(ibt.add_barrier, 5)
    rows, wanted = zeros(5 * 128), np.zeros(5, int)
    for _ in range(2):
        mix_rows[(5,)](workspace, barrier, rows)
    workspace.close()
    for _ in range(6):
        wanted = wanted + np.roll(wanted, -1) + np.arange(5)
    assert rows.tolist() == np.repeat(wanted, 128).tolist()


@ibt.kernel
@triton.jit
def count_paths(block, paths, side: tl.constexpr, most):
    task = ibt.next_task(block)
    while (task >= 0) & (task < most):
        above, before = tl.load(paths + task - side, task >= side, 0), tl.load(paths + task - 1, task % side > 0, 0)
        tl.store(paths + task, above + before + ibt.task_kind(block) * ibt.task_word(block))
        task = ibt.next_task(block)


def wavefront(**options):
    ids, graph = np.arange(36).reshape(6, 6), ib.Graph()
    graph.add(np.where(ids == 0, 2, 0), word=3)
    graph.add_edges(ids[:-1], ids[1:])
    graph.add_edges(ids[:, :-1], ids[:, 1:])
    return ibt.dataflow(graph, **options)


def test_the_tasks_of_a_graph_run_in_order_on_any_grid():
    with wavefront() as flow:
        for blocks in (1, flow.plan.blocks, MANY):
            paths = zeros(36)
            count_paths[(blocks,)](flow, paths, 6, 36)
            assert paths.tolist()[-1] == 6 * 252


def test_a_block_that_leaves_the_loop_is_reported():
    flow = wavefront(trap=False, wait_limit=0.05)
    count_paths[(1,)](flow, zeros(36), 6, 35)
    with pytest.raises(ib.LaunchError, match="task 35"):
        flow.check()


@ibt.kernel
@triton.jit
def relay(block, counters, absent):
    rank = ibt.rank(block)
    ibt.wait(block, counters, 0, rank)
    if rank != absent:
        ibt.add(block, counters, 0)


def test_a_stall_has_the_librarys_report_until_reset():
    workspace, counters = workspace_with(ibt.add_counters, wait_limit=0.05, trap=False)
    relay[(4,)](workspace, counters, 2)
    with pytest.raises(ib.LaunchError) as caught:
        workspace.check()
    cause = caught.value.report.causes[0]
    assert (cause.kind, cause.object, cause.rank, cause.wanted, cause.seen) == (
        ib.FaultKind.STALLED,
        "counters",
        3,
        3,
        2,
    )
    with pytest.raises(ib.LaunchError):
        relay[(4,)](workspace, counters, 7)
    workspace.reset()
    relay[(4,)](workspace, counters, 7)
    workspace.check()


@ibt.kernel
@triton.jit
def hand_on_tiles(block, counters, turns, tiles, out, count):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    if ibt.rank(block) == 0:
        for i in range(count):
            tl.store(tiles + 1024 * i + at, 1)
            ibt.add(block, counters, 0)
    for i in range(count):
        ibt.wait(block, counters, 0, i + 1)
        total = tl.dot(tl.load(tiles + 1024 * i + at), tl.load(tiles + 1024 * i + at), total)
    for i in range(count):
        total = tl.dot(tl.load(tiles + 1024 * ibt.rank(block) + at), tl.load(tiles + 1024 * i + at), total)
    whole = tl.max(total)
    ibt.wait_for_turn(block, turns, 0, ibt.rank(block))
    tl.store(out, tl.load(out) + whole)
    ibt.pass_turn(block, turns, 0, ibt.rank(block))


def test_no_load_of_a_product_starts_before_its_wait_and_a_scalar_may_be_updated():
    layout, out = ib.Layout(), zeros(1, "float32")
    handles = ibt.add_counters(layout), ibt.add_turns(layout)
    with ib.Workspace(layout) as workspace:
        hand_on_tiles[(3,)](workspace, *handles, zeros(5 * 1024, "float16"), out, 5)
    assert out.item() == 3 * 10 * 32


def test_wrong_arguments_are_named():
    workspace, turns = workspace_with(ibt.add_turns)
    with pytest.raises(TypeError, match="first argument of relay"):
        relay[(1,)](turns, workspace, 0)
    with pytest.raises(ib.Error, match="counters of relay is not in this workspace"):
        relay[(1,)](workspace, ibt.add_counters(ib.Layout()), 0)
    for launch, text in [
        (lambda: relay[(1,)](workspace, turns, 0), "a handle from add_counters"),
        (lambda: count_paths[(1,)](workspace, zeros(36), 6, 36), "must be a dataflow"),
    ]:
        with pytest.raises(triton.CompilationError) as caught:
            launch()
        assert text in str(caught.getrepr(style="line"))


def test_the_examples(capsys):
    for name in ("triton_sum.py", "stream_k.py"):
        runpy.run_path(Path(__file__).parents[2] / "examples/python" / name, run_name="__main__")
    printed = capsys.readouterr().out
    assert (printed.split()[0], printed.count("equal")) == ("6400", 3)


@ibt.kernel
@triton.jit
def products_with_every_call(block, barrier, a, out, count):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    while ibt.next_task(block) >= 0:
        total = tl.zeros((64, 64), tl.float32)
        for i in range(count):
            total = tl.dot(tl.load(a + 4096 * i + at), tl.load(a + 4096 * (i + count) + at), total)
        tl.store(out + at, total)
        ibt.sync(block, barrier)


@ibt.kernel
@triton.jit
def draw_twice(block, first, second, out):
    ibt.draw(block, first)
    tl.store(out, ibt.draw(block, second).to(tl.int32))


def test_an_array_in_the_place_of_a_handle_is_reported():
    layout = ib.Layout()
    tickets, workspace = ibt.add_tickets(layout), ib.Workspace(layout, trap=False)
    draw_twice[(1,)](workspace, tickets, zeros(32, "int8"), zeros(1, "int32"))
    with pytest.raises(ib.LaunchError) as caught:
        workspace.check()
    assert caught.value.report.causes[0].kind is ib.FaultKind.FOREIGN_WORKSPACE


def test_a_layout_has_up_to_16_objects_for_triton():
    layout, out = ib.Layout(), zeros(1, "int32")
    handles = [ibt.add_tickets(layout) for _ in range(16)]
    with ib.Workspace(layout) as workspace:
        for handle in handles:
            draw_twice[(1,)](workspace, handles[-1], handle, out)
            assert out.item() == (handle is handles[-1])
    ibt.add_tickets(layout)
    with pytest.raises(ib.Error, match="17 objects, but the limit in Triton is 16"):
        draw_twice[(1,)](ib.Workspace(layout), handles[0], handles[0], out)


@pytest.fixture
def hopper(monkeypatch):
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    monkeypatch.setattr(triton.runtime.driver.active, "get_current_target", lambda: target)


@pytest.mark.usefixtures("hopper")
def test_on_hopper_the_examples_product_keeps_its_descriptors_in_uniform_registers():
    example = runpy.run_path(Path(__file__).parents[2] / "examples/python/stream_k.py")
    product, half = example["Product"](1, lambda size: zeros(size, "float32")), zeros(4096, "float16")
    arguments = product.workspace, product.turns, half, half, half, product.sums, 4096, 4096, 4096, 128, 64
    code = example["multiply"].run(*arguments, num_warps=8, grid=(1,), warmup=True).asm["sass"]
    assert "R2UR" not in code[code.index("HGMMA") : code.rindex("HGMMA")]


@pytest.mark.usefixtures("hopper")
def test_on_hopper_tritons_memory_stays_aligned_and_its_products_overlap(tmp_path):
    layout = ib.Layout()
    arguments = ibt.add_barrier(layout, 1), zeros(4096, "float16"), zeros(4096, "float32"), 5
    flow = ibt.dataflow(ib.Graph(1), objects=layout)
    ptx = products_with_every_call.run(flow, *arguments, grid=(1,), warmup=True).asm["ptx"]
    command = [get_ptxas(90).path, "-v", "--gpu-name=sm_90a", "-o", tmp_path / "out", tmp_path / "in.ptx"]
    command[-1].write_text(ptx)
    log = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert "wgmma" in ptx
    assert "serialized" not in log
    assert int(log.partition(" bytes smem")[0].split()[-1]) % 1024 == 0
