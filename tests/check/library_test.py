"""The library's own tests for a GPU, from their PTX. Only here does the PTX of platform/ run under the checker."""

import re
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[2] / "build" / "gpu-quick" / "bin" / "device-tests"
# The others take long, or count on a GPU's clock.
SUITES = "*Of/* DeclaredDocs Objects GroupBarrier Enter SecondLoop ForeignHandle WrittenTwice TaskSlip"
SUITES += " TwoStreams* Channels BlockChannel HostChannels Roles WarpRoles Residency Launch State Joins Warps Streaming"
SUITES += " SendAsync FillAsync"
LEFT_OUT = "*DeathTest*:Streaming.AReportNamesTheTaskAndItsStep"
LEFT_OUT += ":SendAsync.AReportNamesTheMissingFlush"  # its block gives up, and so never waits for its last copy


@pytest.mark.skipif(not PROGRAM.exists(), reason="./dev test builds the program, where there is no GPU")
def test_they_pass_with_no_finding(check):
    result = check(PROGRAM, "--gtest_filter=" + ":".join(f"{suite}.*" for suite in SUITES.split()) + f"-{LEFT_OUT}")
    assert (result.status, result.findings) == (0, [])
    assert int(re.search(r"PASSED  \] (\d+)", result.out)[1]) > 100
