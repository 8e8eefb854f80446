"""Triton's kernels under the checker, on NumPy arrays."""

import sys
from pathlib import Path

import interblock_check
import numpy as np
import pytest
import triton_kernels as kernels

SOURCE = Path(kernels.__file__)


@pytest.fixture(autouse=True, scope="module")
def _checker():
    interblock_check.use_for_triton()


def zeros(count):
    return np.zeros(count, np.int32)


def expect_finding(kind, name, run):
    with pytest.raises(interblock_check.Findings) as raised:
        run()
    lines = [number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if f"[{name}]" in text]
    assert kind in [one["kind"] for one in raised.value.findings]
    assert all(f"{SOURCE.name}:{line}" in str(raised.value) for line in lines)


def test_a_tile_that_is_released_passes():
    out = zeros(128)
    kernels.pass_tile[(2,)](zeros(128), zeros(1), out, True, "gpu")
    assert list(out) == list(range(128))


@pytest.mark.parametrize(("releases", "scope"), [(False, "gpu"), (True, "cta")])
def test_a_relaxed_flag_or_a_narrow_scope_races(releases, scope):
    expect_finding(
        "race", "pass_tile", lambda: kernels.pass_tile[(2,)](zeros(128), zeros(1), zeros(128), releases, scope)
    )


def test_a_poll_that_erases_the_flag_hangs():
    kernels.poll_flag[(3,)](zeros(1), True)
    expect_finding("deadlock", "poll_flag", lambda: kernels.poll_flag[(3,)](zeros(1), False))


def test_tritons_own_use_of_shared_memory_is_clean():
    tile, sums = np.arange(4096, dtype=np.float32).reshape(32, 128), np.zeros(128, np.float32)
    kernels.sum_columns[(1,)](tile, sums)
    assert list(sums) == list(tile.sum(axis=0))


def test_a_load_on_which_nothing_depends_does_not_race():
    values = zeros(48)
    kernels.update_few[(1,)](values, 3, False)
    assert list(values) == [1] * 48


def test_a_load_that_is_used_does():
    expect_finding("race", "update_few", lambda: kernels.update_few[(1,)](zeros(48), 3, True))
    expect_finding("race", "count_and_compare", lambda: kernels.count_and_compare[(1,)](zeros(1), zeros(128)))


def test_a_tuned_product_on_tensor_cores_is_clean_and_right():
    chance = np.random.default_rng(1)
    a, b = (chance.normal(size=shape).astype(np.float16) for shape in [(64, 128), (128, 32)])
    c = np.zeros((64, 32), np.float32)
    kernels.multiply[(2,)](a, b, c=c, depth=128, scale=0.25)
    powers = np.exp(a.astype(float) @ b.astype(float) / 4)
    np.testing.assert_allclose(c, powers / powers.sum(axis=1, keepdims=True), rtol=1e-4)


@pytest.mark.parametrize(("releases", "status"), [(True, 0), (False, 1)])
def test_the_command_runs_a_users_tests_unchanged(check, tmp_path, releases, status):
    (tmp_path / "kernels.py").write_text(SOURCE.read_text())
    launch = f"pass_tile[(2,)](*np.zeros((3, 128), np.int32), {releases}, 'gpu')"
    (tmp_path / "test_it.py").write_text(
        f"import numpy as np\nfrom kernels import *\ndef test_it():\n    {launch}\ntest_again = test_it\n"
    )
    result = check(sys.executable, "-m", "pytest", "-q")
    assert (result.status, result.kernels) == (status, ["pass_tile"])
    assert ("2 passed" if releases else "2 failed") in result.out
    assert ("kernels.py:" in result.errors) != releases
