"""The instructions that arithmetic_test.py compares. In a form's text %d0, ... are results, and %s0, ... sources."""

from itertools import product
from typing import NamedTuple


class Form(NamedTuple):
    text: str
    results: list
    sources: list


def plain(opcode, result, *sources):
    registers = ", ".join(f"%s{i}" for i in range(len(sources)))
    return Form(f"{opcode} %d0, {registers};", [result], list(sources))


def same(opcodes, types, count):
    for opcode, kind in product(opcodes.split(), types.split()):
        yield plain(f"{opcode}.{kind}", kind, *[kind] * count)


def integers():
    whole = "s16 u16 s32 u32 s64 u64"
    yield from same("add sub mul.lo mul.hi min max", whole, 2)
    yield from same("mad.lo mad.hi sad", whole, 3)
    yield from same("abs neg", "s16 s32 s64", 1)
    yield from same("add.sat sub.sat min.relu max.relu", "s32", 2)
    yield from same("mad.hi.sat", "s32", 3)
    yield from same("mul24.lo mul24.hi szext.wrap szext.clamp", "s32 u32", 2)
    yield from same("mad24.lo mad24.hi", "s32 u32", 3)
    for opcode, kind in product(["div", "rem"], whole.split()):
        yield plain(f"{opcode}.{kind}", kind, kind, f"nonzero {kind}")
    for kind, wide in [("s16", "s32"), ("u16", "u32"), ("s32", "s64"), ("u32", "u64")]:
        yield plain(f"mul.wide.{kind}", wide, kind, kind)
        yield plain(f"mad.wide.{kind}", wide, kind, kind, wide)
    for opcode, a, b in product(["dp4a", "dp2a.lo", "dp2a.hi"], ["s32", "u32"], ["s32", "u32"]):
        yield plain(f"{opcode}.{a}.{b}", "s32", a, b, "s32")
    for opcode, kind in product(["add", "sub"], ["u32", "s64"]):
        steps = f"{opcode}.cc.{kind} %d0, %s0, %s1; {opcode}c.cc.{kind} %d1, %s1, %s2; {opcode}c.{kind} %d2, %s2, %s0;"
        yield Form(steps, [kind] * 3, [kind] * 3)
    for kind in ["u32", "s32", "u64"]:
        steps = f"mad.lo.cc.{kind} %d0, %s0, %s1, %s2; madc.hi.cc.{kind} %d1, %s0, %s1, %s2; addc.{kind} %d2, 0, 0;"
        yield Form(steps, [kind] * 3, [kind] * 3)


def bits():
    yield from same("and or xor", "pred b16 b32 b64", 2)
    yield from same("not", "pred b16 b32 b64", 1)
    yield from same("brev cnot", "b32 b64", 1)
    yield from same("prmt shf.l.wrap shf.r.wrap shf.l.clamp shf.r.clamp", "b32", 3)
    for mode in ["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]:
        yield plain(f"prmt.b32.{mode}", "b32", "b32", "b32", "b32")
    for opcode in ["shl.b16", "shl.b32", "shl.b64", "shr.u16", "shr.s16", "shr.u32", "shr.s32", "shr.u64", "shr.s64"]:
        yield plain(opcode, opcode[4:], opcode[4:], "count")
    for kind in ["b32", "b64"]:
        yield from (plain(f"{opcode}.{kind}", "u32", kind) for opcode in ["popc", "clz"])
        yield plain(f"bfi.{kind}", kind, kind, kind, "count", "count")
    for kind in ["s32", "u32", "s64", "u64"]:
        yield from (plain(f"{opcode}.{kind}", "u32", kind) for opcode in ["bfind", "bfind.shiftamt"])
        yield plain(f"bfe.{kind}", kind, kind, "count", "count")
    yield from (plain(f"bmsk.{mode}.b32", "b32", "count", "count") for mode in ["wrap", "clamp"])
    yield from (Form(f"fns.b32 %d0, %s0, %s1, {offset};", ["u32"], ["b32", "lane"]) for offset in [-3, -1, 0, 1, 5])
    yield from (Form(f"lop3.b32 %d0, %s0, %s1, %s2, {table};", ["b32"], ["b32"] * 3) for table in [0x1A, 0x96, 0xE8])


def reals():
    for mode in ["rn", "rz", "rm", "rp"]:
        for kind in ["f32", "ftz.f32", "f64", "sat.f32"]:
            number = kind[-3:]
            counts = {"add": 2, "sub": 2, "mul": 2, "fma": 3} | (
                {} if "sat" in kind else {"div": 2, "sqrt": 1, "rcp": 1}
            )
            yield from (plain(f"{opcode}.{mode}.{kind}", number, *[number] * n) for opcode, n in counts.items())
    narrow = "f16 f16x2 bf16 bf16x2"
    yield from same("add sub mul min.NaN max.NaN min.xorsign.abs max.NaN.xorsign.abs", narrow + " f32", 2)
    yield from same("min max", narrow + " f32 f64", 2)
    yield from same("abs neg", narrow + " f32 f64", 1)
    yield from same("fma.rn fma.rn.relu", narrow, 3)
    yield from same("add.ftz mul.ftz add.sat mul.sat min.ftz max.ftz", "f16 f16x2 f32", 2)
    yield from same("fma.rn.ftz fma.rn.sat", "f16 f16x2", 3)
    yield from same("abs.ftz neg.ftz", "f16 f32", 1)
    yield from same("copysign", "f32 f64", 2)
    for test, kind in product(["finite", "infinite", "number", "notanumber", "normal", "subnormal"], ["f32", "f64"]):
        yield plain(f"testp.{test}.{kind}", "pred", kind)


def comparisons():
    ordered = ["eq", "ne", "lt", "le", "gt", "ge"]
    for test, kind in product(ordered, ["s16", "u32", "s32", "s64", "u64"]):
        yield plain(f"setp.{test}.{kind}", "pred", kind, kind)
    for test, kind in product([*ordered, "num", "nan", *(one + "u" for one in ordered)], ["f16", "bf16", "f32", "f64"]):
        yield plain(f"setp.{test}.{kind}", "pred", kind, kind)
    yield from (plain(f"setp.{test}.u32", "pred", "u32", "u32") for test in ["lo", "ls", "hi", "hs"])
    yield from (plain(f"setp.{test}.ftz.f32", "pred", "f32", "f32") for test in ordered)
    for how, kind in product(["and", "or", "xor"], ["s32", "f16x2"]):
        yield Form(f"setp.lt.{how}.{kind} %d0|%d1, %s0, %s1, !%s2;", ["pred"] * 2, [kind, kind, "pred"])
    for result, kind in [("u32", "f32"), ("f32", "s64"), ("f16", "f16"), ("f16x2", "f16x2"), ("u32", "bf16x2")]:
        yield plain(f"set.le.{result}.{kind}", result, kind, kind)
    yield plain("selp.b64", "b64", "b64", "b64", "pred")
    yield from (plain(f"slct.b32.{kind}", "b32", "b32", "b32", kind) for kind in ["s32", "f32"])


def conversions():
    whole = ["s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64"]
    for to, source in product(whole, whole):
        yield plain(f"cvt.{to}.{source}", to, source)
    for to, source in product(["s8", "u16", "s32", "u32"], ["s64", "u64"]):
        yield plain(f"cvt.sat.{to}.{source}", to, source)
    for mode in ["rn", "rz", "rm", "rp"]:
        for real, integer in product(["f16", "bf16", "f32", "f64"], whole[2:]):
            yield plain(f"cvt.{mode}.{real}.{integer}", real, integer)
            yield plain(f"cvt.{mode}i.{integer}.{real}", integer, real)
        yield from (plain(f"cvt.{mode}i.{real}.{real}", real, real) for real in ["f16", "bf16", "f32", "f64"])
        for to, source in [("f16", "f32"), ("bf16", "f32"), ("f16", "f64"), ("bf16", "f64"), ("f32", "f64")]:
            yield plain(f"cvt.{mode}.{to}.{source}", to, source)
        yield plain(f"cvt.{mode}i.ftz.s32.f32", "s32", "f32")
    for opcode in [
        "f32.f16",
        "f32.bf16",
        "f64.f32",
        "f64.f16",
        "ftz.f64.f32",
        "sat.f32.f32",
        "rn.ftz.f32.f64",
        "rn.relu.f16.f32",
    ]:
        yield plain(f"cvt.{opcode}", *opcode.split(".")[-2:])
    yield from (plain(f"cvt.{mode}.tf32.f32", "f32", "f32") for mode in ["rna", "rn", "rz"])
    for how, to in product(["rn", "rz", "rn.relu", "rn.satfinite"], ["f16x2", "bf16x2"]):
        yield plain(f"cvt.{how}.{to}.f32", to, "f32", "f32")
    for byte in ["e4m3x2", "e5m2x2"]:
        yield plain(f"cvt.rn.satfinite.{byte}.f32", "b16", "f32", "f32")
        yield plain(f"cvt.rn.satfinite.{byte}.f16x2", "b16", "f16x2")
        yield plain(f"cvt.rn.f16x2.{byte}", "f16x2", "b16")


def atomics():
    whole = "add.u32 add.u64 min.s32 max.u32 min.u64 max.s64 and.b32 or.b64 xor.b32 inc.u32 dec.u32 exch.b64"
    whole += " cas.b32 cas.b16"
    real = "add.f32 add.f64 add.noftz.f16 add.noftz.f16x2 add.noftz.bf16 add.noftz.bf16x2"
    for opcode, (space, place) in product(f"{whole} {real}".split(), [("global", "%results"), ("shared", "%own")]):
        kind = opcode.split(".")[-1]
        width = 32 if "x2" in kind else kind[-2:]
        given = "%s1, %s2" if "cas" in opcode else "%s1"
        steps = f"st.{space}.b{width} [{place}], %s0; atom.{space}.{opcode} %d0, [{place}], {given};"
        yield Form(f"{steps} ld.{space}.b{width} %d1, [{place}];", [kind] * 2, [kind] * 3)


def warps():
    for mode, bounds in product(["up", "down", "bfly", "idx"], [0, 31, 0x181F, 0x1000]):
        yield Form(f"shfl.sync.{mode}.b32 %d0|%d1, %s0, %s1, {bounds}, -1;", ["b32", "pred"], ["b32", "count"])
    for opcode in ["all.pred", "any.pred", "uni.pred", "ballot.b32"]:
        yield Form(f"vote.sync.{opcode} %d0, %s0, -1;", [opcode.split(".")[1]], ["pred"])
    for opcode in ["add.s32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32"]:
        yield Form(f"redux.sync.{opcode} %d0, %s0, -1;", ["b32"], ["b32"])
    yield Form("match.any.sync.b64 %d0, %s0, -1;", ["b32"], ["b64"])
    yield Form("match.all.sync.b32 %d0|%d1, %s0, -1;", ["b32", "pred"], ["b32"])
    yield plain("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32")


def listed(letter, first, count):
    return "{" + ", ".join(f"%{letter}{first + i}" for i in range(count)) + "}"


def matrices():
    """Products are of small integers, whose sum is exact in any order."""
    sources, results, four = listed("s", 0, 4), listed("d", 0, 4), ["b32"] * 4
    for how in ["x4", "x4.trans"]:
        matrix = f"matrix.sync.aligned.m8n8.{how}.shared.b16"
        yield Form(f"st.shared.v4.b32 [%own], {sources}; bar.warp.sync -1; ld{matrix} {results}, [%own];", four, four)
        yield Form(f"st{matrix} [%own], {sources}; bar.warp.sync -1; ld.shared.v4.b32 {results}, [%own];", four, four)
    shapes = [
        ("m16n8k8", "f32", "f16", 2, 1, 4),
        ("m16n8k16", "f32", "f16", 4, 2, 4),
        ("m16n8k16", "f16", "f16", 4, 2, 2),
        ("m16n8k16", "f32", "bf16", 4, 2, 4),
        ("m16n8k4", "f32", "tf32", 2, 1, 4),
        ("m16n8k8", "f32", "tf32", 4, 2, 4),
        ("m8n8k4", "f64", "f64", 1, 1, 2),
        ("m16n8k8", "f64", "f64", 4, 2, 4),
        ("m8n8k16", "s32", "s8", 1, 1, 2),
        ("m16n8k32", "s32", "u8", 4, 2, 4),
    ]
    held_as = {
        "f16": "small f16x2",
        "bf16": "small bf16x2",
        "tf32": "small f32",
        "f32": "small f32",
        "f64": "small f64",
    }
    for shape, total, factor, a, b, c in shapes:
        registers = ", ".join([listed("d", 0, c), listed("s", 0, a), listed("s", a, b), listed("s", a + b, c)])
        kinds = [held_as.get(factor, "b32")] * (a + b) + [held_as.get(total, "count")] * c
        text = f"mma.sync.aligned.{shape}.row.col.{total}.{factor}.{factor}.{total} {registers};"
        yield Form(text, ["b64" if total == "f64" else "b32"] * c, kinds)


EXACT = [
    form for group in (integers, bits, reals, comparisons, conversions, atomics, warps, matrices) for form in group()
]
