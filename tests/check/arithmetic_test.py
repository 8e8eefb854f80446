"""Compares the results of instructions with those of an H100, on edge and random operands.

hopper_results.json has a checksum for each form. `python arithmetic_test.py` writes it again, with CuPy on that card.
"""

import functools
import json
import random
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from instruction_forms import EXACT, plain

RECORD = Path(__file__).with_name("hopper_results.json")
THREADS, BLOCK = 512, 128
MANTISSAS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}


def element_of(kind):
    """The type of one number, its bits, and how many of them a register holds."""
    name = kind.split()[-1].removesuffix("x2")
    width = {"pred": 1, "count": 32, "lane": 32}.get(name) or int(re.search(r"\d+", name)[0])
    return name, width, 2 if kind.endswith("x2") else 1


def draw(kind, thread, position, chance):
    """Over the first 256 threads, two sources have each pair of 16 edge values."""
    name, width, _ = element_of(kind)
    top = 1 << width - 1
    if name in ("pred", "count", "lane"):
        return chance.randrange({"pred": 2, "count": 70, "lane": 32}[name]) if thread >= 64 else thread // 32
    edges = [0, 1, 2, 3, 7, 31, 32, 33, 255, top - 1, top, top + 1, -1, -2, top >> 8, (top >> 8) - 1]
    near = chance.getrandbits(width) >> chance.randrange(width)
    if mantissa := MANTISSAS.get(name):
        unit = 1 << mantissa
        infinity, one = top - unit, (top >> 1) - unit
        if kind.startswith("small"):
            return chance.choice([0, one, one + unit, one + unit + unit // 2, top + one, top + one + unit])
        edges = [0, top, 1, top + unit - 1, unit, one, top + one, one + 1, one - 1, one - unit, one + unit // 2]
        edges += [top + one + unit + unit // 4, infinity - 1, infinity, top + infinity, top - 1]
        near = one + chance.randrange(-12 * unit, 15 * unit) + top * chance.randrange(2)
    index = [thread % 16, thread // 16][position] if position < 2 else chance.randrange(16)
    value = (edges[index] if thread < 256 else near if thread % 2 else chance.getrandbits(width)) % (2 * top)
    return value or 5 if kind.startswith("nonzero") else value


@functools.cache
def operands(kind, position):
    _, width, count = element_of(kind)
    chance = random.Random(f"{kind} {position}")
    parts = [
        [draw(kind, (t + 37 * i) % THREADS, position, chance) << i * width for i in range(count)]
        for t in range(THREADS)
    ]
    return np.array([sum(one) for one in parts], np.uint64)


def module_of(form):
    """Thread t has its sources and results in column t of two arrays, and 16 bytes of shared memory at %own."""
    before, after = [], []
    for letter, kinds in ("s", form.sources), ("d", form.results):
        for i, kind in enumerate(kinds):
            _, width, count = element_of(kind)
            name, offset, bits = f"%{letter}{i}", 8 * THREADS * i, max(16, width * count)
            before.append(f".reg .{'pred' if width == 1 else f'b{bits}'} {name};")
            if letter == "s" and width == 1:
                before.append(f"ld.global.b64 %t, [%sources+{offset}]; setp.ne.b64 {name}, %t, 0;")
            elif letter == "s":
                before.append(f"ld.global.b{bits} {name}, [%sources+{offset}];")
            else:
                after.append(f"selp.b64 %t, 1, 0, {name};" if width == 1 else f"cvt.u64.u{bits} %t, {name};")
                after.append(f"st.global.b64 [%results+{offset}], %t;")
    body = "\n".join([*before, form.text, *after])
    return f""".version 8.5
.target sm_90
.address_size 64
.visible .entry compute(.param .u64 sources, .param .u64 results) {{
.shared .align 16 .b8 staged[{16 * BLOCK}];
.reg .b64 %sources, %results, %t;
.reg .b32 %thread, %block, %own;
ld.param.u64 %sources, [sources]; ld.param.u64 %results, [results];
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %own, staged;
mad.lo.u32 %own, %thread, 16, %own; mad.lo.u32 %thread, %block, {BLOCK}, %thread;
mad.wide.u32 %sources, %thread, 8, %sources; mad.wide.u32 %results, %thread, 8, %results;
{body}
ret;
}}
"""


def under_checker(ptx, sources, results):
    import interblock_check

    interblock_check.launch(ptx, "compute", THREADS // BLOCK, BLOCK, sources, results)


def on_gpu(ptx, sources, results):
    import cupy

    on_device = cupy.asarray(sources), cupy.asarray(results)
    module = cupy.cuda.function.Module()
    module.load(ptx.encode() + b"\0")
    module.get_function("compute")((THREADS // BLOCK,), (BLOCK,), on_device)
    results[:] = on_device[1].get()


def results_of(form, run):
    """Every NaN is made the same, since PTX leaves most of their bits open."""
    results = np.zeros((len(form.results), THREADS), np.uint64)
    run(module_of(form), np.stack([operands(kind, i) for i, kind in enumerate(form.sources)]), results)
    for row, kind in zip(results, form.results, strict=True):
        name, width, count = element_of(kind)
        for shift in range(0, width * count, width) if name in MANTISSAS else []:
            magnitude, infinity = (1 << width - 1) - 1, (1 << width - 1) - (1 << MANTISSAS[name])
            row[row >> np.uint64(shift) & np.uint64(magnitude) > np.uint64(infinity)] |= np.uint64(
                (1 << width) - 1 << shift
            )
    return results


def key_of(form):
    return " ".join(re.sub(r"[%!{\[][^ ;]*", "", form.text).replace(";", " ").split())


def test_exact_instructions_agree_with_the_gpu():
    recorded = json.loads(RECORD.read_text())
    assert len(recorded) == len(EXACT)
    assert [form.text for form in EXACT if zlib.crc32(results_of(form, under_checker)) != recorded[key_of(form)]] == []


# The function, the largest operand, and the relative and absolute error that PTX allows.
APPROXIMATE = {
    "sin.approx.f32": (np.sin, np.pi, 0, 2**-20.5),
    "cos.approx.f32": (np.cos, np.pi, 0, 2**-20.5),
    "lg2.approx.f32": (np.log2, 1e30, 2**-22, 2**-22),
    "ex2.approx.f32": (np.exp2, 120, 2**-22, 0),
    "ex2.approx.ftz.f32": (np.exp2, 120, 2**-22, 0),
    "tanh.approx.f32": (np.tanh, 1e30, 2**-11, 0),
    "rcp.approx.ftz.f32": (np.reciprocal, 1e30, 2**-23, 0),
    "sqrt.approx.f32": (np.sqrt, 1e30, 2**-23, 0),
    "rsqrt.approx.f32": (lambda x: x**-0.5, 1e30, 2**-22.9, 0),
    "div.approx.f32": (np.divide, 1e15, 2**-22, 0),
    "div.full.f32": (np.divide, 1e15, 2**-22, 0),
}


@pytest.mark.parametrize("opcode", APPROXIMATE)
def test_approximate_instructions_stay_within_their_bounds(opcode, run=under_checker):
    function, largest, relative, absolute = APPROXIMATE[opcode]
    form = plain(opcode, "f32", *["f32"] * (2 if function is np.divide else 1))
    with np.errstate(all="ignore"):
        sources = np.array([operands("f32", i) for i in range(len(form.sources))], np.uint32).view("f4").astype("f8")
        inside = ((np.abs(sources) <= largest) & (np.abs(sources) >= 1e-15)).all(axis=0)
        got = results_of(form, run)[0].astype(np.uint32).view("f4").astype("f8")
        np.testing.assert_allclose(got[inside], function(*sources)[inside], rtol=relative, atol=absolute)
    assert inside.sum() > 100


if __name__ == "__main__":
    RECORD.write_text(
        json.dumps({key_of(form): zlib.crc32(results_of(form, on_gpu)) for form in EXACT}, indent=0) + "\n"
    )
    for one in APPROXIMATE:
        test_approximate_instructions_stay_within_their_bounds(one, on_gpu)
