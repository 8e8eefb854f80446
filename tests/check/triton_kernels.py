"""Triton as a user writes it. With `mended` false a kernel has a fault, at its marked lines."""

import triton
import triton.language as tl


@triton.jit
def pass_tile(tile, flag, out, mended: tl.constexpr, scope: tl.constexpr):
    at = tl.arange(0, 128)
    if tl.program_id(0) == 0:
        tl.store(tile + at, at)  # [pass_tile]
        tl.debug_barrier()
        tl.atomic_xchg(flag, 1, sem="release" if mended else "relaxed", scope=scope)
    else:
        while tl.atomic_add(flag, 0, sem="acquire", scope=scope) == 0:
            pass
        loaded = tl.load(tile + at)  # [pass_tile]
        tl.store(out + at, loaded)


@triton.jit
def poll_flag(flag, mended: tl.constexpr):
    if tl.program_id(0) == 0:
        tl.atomic_xchg(flag, 1)
    else:
        while tl.atomic_cas(flag, 1, 1 if mended else 0) == 0:  # [poll_flag]
            pass


@triton.jit
def sum_columns(tile, sums):
    columns = tl.arange(0, 128)
    tl.store(sums + columns, tl.sum(tl.load(tile + 128 * tl.arange(0, 32)[:, None] + columns[None, :]), 0))


@triton.autotune([triton.Config({"side": 32}, num_stages=stages) for stages in (1, 3)], key=[])
@triton.jit
def multiply(a, b, c, depth, scale, side: tl.constexpr):
    rows, columns = tl.program_id(0) * side + tl.arange(0, side)[:, None], tl.arange(0, side)[None, :]
    total = tl.zeros((side, side), tl.float32)
    for k in range(0, depth, side):
        left = tl.load(a + rows * depth + k + columns)
        total += tl.dot(left, tl.load(b + (k + tl.arange(0, side)[:, None]) * side + columns))
    powers = tl.exp(total * scale)
    tl.store(c + rows * side + columns, powers / tl.sum(powers, 1)[:, None])


@triton.jit
def update_few(values, steps, reverses: tl.constexpr):
    """Each of the 128 threads loads one of 16 values, and 16 threads store."""
    at = tl.arange(0, 16)
    for step in range(steps):
        value = tl.load(values + 16 * step + (15 - at if reverses else at))  # [update_few]
        tl.store(values + 16 * step + at, value + 1)  # [update_few]


@triton.jit
def count_and_compare(count, out):
    value = tl.load(count)  # [count_and_compare]
    tl.store(count, value + 1)  # [count_and_compare]
    tl.store(out + tl.arange(0, 128), 1, value > 5)
