"""Bad PTX gets an error with its line, and never ends the process."""

import random
import re

import numpy as np
import pytest
from arithmetic_test import module_of
from instruction_forms import EXACT
from interblock_check import CannotCheck, Findings, launch
from interblock_check._engine import call

WORDS = [
    *'{}[]();,|!-+<>@=:"\n',
    "/*",
    "%",
    ".",
    "0",
    "-1",
    "0x",
    "0f7F",
    "1e999",
    "4294967296",
    "99999999999999999999",
]


def module_with(body):
    return f".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 p) {{\n.reg .b64 %a;\n{body}\nret;\n}}"


@pytest.mark.parametrize("body", ["add.u64 %a, %a %a;", "bra nowhere;", ".reg .b33 %b;", ".local .b8 b[99999999999];"])
def test_an_error_has_its_line(body):
    with pytest.raises((CannotCheck, Findings), match=r"\b6\b"):
        launch(module_with(body), "k", 1, 1, np.zeros(1))


@pytest.mark.parametrize(
    ("name", "block", "arguments", "reason"),
    [
        ("j", 1, [np.zeros(1)], "no kernel j"),
        ("k", 1, [], "1 parameters"),
        ("k", 1, [np.int32(0)], "8 bytes"),
        ("k", 1025, [np.zeros(1)], "Invalid"),
    ],
)
def test_a_wrong_launch_is_named(name, block, arguments, reason):
    with pytest.raises(CannotCheck, match=reason):
        launch(module_with(""), name, 1, block, *arguments)


@pytest.mark.parametrize("grid", [-1, 0, 2**32 + 1, (1, 1, 1, 1)])
def test_a_grid_out_of_range_is_refused(grid):
    with pytest.raises(ValueError, match="sides"):
        launch(module_with(""), "k", grid, 1, np.zeros(1))


def test_a_kernel_may_access_only_its_arrays():
    ptx = module_with("ld.param.u64 %a, [p]; st.global.u64 [%a+8], 7;")
    whole = np.zeros(3, np.int64)
    launch(ptx, "k", 1, 1, whole[1:2])
    assert list(whole) == [0, 0, 7]
    with pytest.raises(Findings) as raised:
        launch(ptx, "k", 1, 1, whole[2:])
    assert raised.value.findings[0]["kind"] == "bad_address"


def test_each_launch_that_races_raises():
    for _ in range(2):
        with pytest.raises(Findings, match="race"):
            launch(module_with("ld.param.u64 %a, [p]; st.global.u64 [%a], 7;"), "k", 2, 1, np.zeros(1))


def test_mutated_modules(build):
    compiled = build("language_cases.cuh", "-x", "cu", "-ptx").read_text()
    assert len(call("inspect", compiled)["not_implemented"]) == 1  # the case of an unknown instruction
    chance, errors = random.Random(1), 0
    for number in range(6000):
        tokens = re.findall(r"\s+|\w+|.", compiled if number % 20 == 0 else module_of(chance.choice(EXACT)))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(tokens))
            tokens[at : at + chance.choice([0, 1, 1, 4])] = chance.choice(
                [[], [chance.choice(WORDS)], [chance.choice(tokens)]]
            )
        try:
            call("inspect", "".join(tokens))
        except CannotCheck as error:
            assert re.search(r"line \d+", str(error))
            errors += 1
    assert 1000 < errors < 6000
