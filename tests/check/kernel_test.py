"""The Python package's own kernels under the checker. tests/python/launch_test.py has those that are right."""

import os
import subprocess
import sys
from functools import cache

import interblock as ib
import interblock_check
import numpy as np
import pytest

SOURCE = """__global__ void pass_on(int* data, volatile int* flag, int* out) {
  if (blockIdx.x == 0) *data = 42, *flag = 1;
  while (*flag == 0) {}
  if (blockIdx.x == 1) *out = *data;
}
__global__ void add(float* to, const float* from) { to[threadIdx.x] += from[threadIdx.x]; }
"""
SCRIPT = f"""
import interblock as ib, numpy as np
ones = np.ones(4, "f4")
ib.Kernel({SOURCE!r}, "add").launch(1, 4, 0, ones, ones.copy())
print(ones.sum())
"""

pytestmark = pytest.mark.skipif(not ib.USES_CHECKER, reason="they need INTERBLOCK_ON=sim")


@cache
def kernel(name):
    return ib.Kernel(SOURCE, name)


def test_a_race_is_raised_with_its_lines():
    with pytest.raises(interblock_check.Findings, match=r"(?s)data race.* kernel\.cu:2: write.* kernel\.cu:4: read"):
        kernel("pass_on").launch(2, 1, 0, *np.zeros((3, 1), np.int32))


def test_an_array_that_is_too_short_is_found_and_the_next_launch_runs():
    to, read_only = np.zeros(4, np.float32), np.frombuffer(np.ones(4, np.float32).tobytes(), np.float32)
    with pytest.raises(interblock_check.Findings, match="at byte 16 of an allocation of 16"):
        kernel("add").launch(1, 5, 0, np.zeros(5, np.float32), read_only)
    kernel("add").launch(1, 4, 0, to, read_only)
    assert to.tolist() == [1] * 4


def test_a_failed_wait_raises_the_librarys_report():
    source = """#include <interblock/interblock.cuh>
    __global__ void wait(interblock::workspace_ref ws, interblock::cells<int> cells) {
      (void)cells.get(interblock::enter(ws), 0);
    }"""
    wait, layout = ib.Kernel(source, "wait"), ib.Layout()
    cells = layout.add(wait, 1, 1, name="unwritten")
    with pytest.raises(ib.LaunchError, match="unwritten"):
        wait.launch(1, 32, 0, ib.Workspace(layout, 0), cells)


def test_the_command_runs_a_script_unchanged(check, monkeypatch):
    monkeypatch.setenv("INTERBLOCK_ON", "gpu")
    result = check(sys.executable, "-c", SCRIPT)
    assert (result.status, result.out, result.kernels) == (0, "8.0\n", ["add(float*, float const*)"])


def test_the_real_runtime_may_be_loaded_too():
    """As PyTorch's builds for CUDA load it, also where there is no GPU."""
    load = "import ctypes, os, cuda.pathfinder as p\n"
    load += "ctypes.CDLL(p.load_nvidia_dynamic_lib('cudart').abs_path, os.RTLD_GLOBAL)"
    assert subprocess.check_output([sys.executable, "-c", load + SCRIPT], text=True) == "8.0\n"


def test_the_checker_is_the_default_just_where_there_is_no_driver():
    has_driver = subprocess.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]).returncode == 0
    script = "import interblock; print(interblock.USES_CHECKER)"
    settings = os.environ | {"INTERBLOCK_ON": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=settings, text=True) == f"{not has_driver}\n"


SERVER = """
import interblock as ib, numpy as np
serve = ib.Kernel('''#include <interblock/interblock.cuh>
__global__ void serve(interblock::workspace_ref ws, interblock::from_host<int> places, int* out) {
  auto block = interblock::enter(ws);
  auto in = places.receiver(block);
  while (const auto place = in.receive()) out[place.value] = 1;
}''', "serve")
workspace = ib.Workspace(ib.Layout())
places = ib.HostSender(serve, "places", workspace, 1)
serve(1, 1, workspace, places, np.zeros(4, "i4"))
"""


def test_a_program_may_end_with_a_channel_open():
    subprocess.run([sys.executable, "-c", SERVER], check=True, timeout=100)


def test_a_finding_in_a_launch_with_channels_is_raised_by_their_call():
    exec(SERVER, scope := {})
    with pytest.raises(interblock_check.Findings, match="byte 16"):
        for _ in range(9):
            scope["places"].send(4)
    kernel("add")(1, 1, *np.zeros((2, 1), np.float32))
