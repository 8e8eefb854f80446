"""The command's verdicts on the programs of this folder, and its options."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FAULTS = {
    "race": "early_load block_scope cluster_scope relaxed_count unfenced_tile open_all_reduce forked_graph "
    "half_awaited_store no_proxy_fence early_copy wrong_phase early_arrival late_fence same_phase late_reader",
    "stale_read": "read_only_load",
    "deadlock": "erased_flag new_mask subnormal start_order",
    "absent_block": "unequal_rounds exit_during_store",
    "bad_address": "past_the_end small_shared",
    "trap": "assertion unseen_phase",
    "failure": "torn_vector large_block block_fence",
}
KINDS = {name: kind for kind, names in FAULTS.items() for name in names.split()}
ONLY_IF_STRICT = ["torn_vector", "start_order"]


@pytest.fixture(scope="module")
def cases(build):
    return build("cases.cu", "--use_fast_math")


def marked_lines(name):
    lines = ((path, *line) for path in HERE.glob("*.cuh") for line in enumerate(path.read_text().splitlines(), 1))
    return {f"{path.name}:{number}" for path, number, text in lines if f"[{name}]" in text}


@pytest.mark.parametrize("name", KINDS)
def test_a_fault_is_found_with_its_lines_and_replays(check, cases, name):
    result = check("--seeds", "8", *["--strict"] * (name in ONLY_IF_STRICT), cases, name)
    assert result.status == 1
    assert KINDS[name] in [one["kind"] for one in result.findings]
    assert marked_lines(name) <= set(re.findall(r"\w+\.cuh:\d+", result.errors))
    again = check(*shlex.split(result.findings[0]["replay"])[1:])
    assert again.findings[0]["accesses"] == result.findings[0]["accesses"]


@pytest.mark.parametrize("name", KINDS)
def test_the_mended_form_is_clean(check, cases, name):
    result = check("--seeds", "4", "--strict", cases, name, "mended")
    assert (result.status, result.findings) == (0, [])


@pytest.mark.parametrize("name", [*ONLY_IF_STRICT, "cooperative_groups", "store_before_exit", "partial_warp"])
def test_what_gpus_do_in_practice_is_clean_by_default(check, cases, name):
    assert check("--seeds", "4", cases, name).status == 0


def test_memory_that_lies_right_after_shared_memory_is_global(check, cases):
    assert check("--blocks", "1", cases, "generic_addresses").status == 0


def test_the_language_runs(check, cases):
    result = check(cases, "language")
    assert (result.status, result.out) == (0, "text  5.00 084 1099511627776 x% 2.500\n")


def test_the_device_has_an_sm_for_each_resident_block(check, cases):
    assert check("--blocks", "5", cases, "properties").out == "5 SMs, sm_90, 232448, 111, 65535\n"


def test_cub_is_clean_and_right(check, build):
    result = check(build("cub.cu"), "20000")
    assert (result.status, result.out) == (0, "scan is right\nsort is right\nselect is right\n")


def test_the_readme_shows_what_the_command_prints(check, build, tmp_path):
    readme = (HERE.parents[1] / "README.md").read_text()
    source, shown = re.search(r"```cuda\n(// flag\.cu.*?)```.*?```text\n(.*?)```", readme, re.DOTALL).groups()
    (tmp_path / "flag.cu").write_text(source)
    (tmp_path / "flag").symlink_to(build(tmp_path / "flag.cu"))
    assert check("./flag").errors.replace(f"{tmp_path}/", "") == shown


def test_what_is_not_implemented_is_named(check, cases):
    result = check(cases, "unknown_instruction")
    assert result.status == 2
    assert all(word in result.not_checked for word in ["pmevent", *marked_lines("unknown_instruction")])
    assert check(cases, "unknown_instruction", "mended").status == 0
    result = check(cases, "unknown_call")
    assert result.status == 2
    assert "cudaIpcGetMemHandle" in result.not_checked


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"runtime": "static"}, "-cudart shared"), ({"architecture": "-gencode=arch=compute_90,code=sm_90"}, "PTX")],
)
def test_a_program_that_is_built_otherwise_gets_advice(check, build, tmp_path, options, advice):
    (tmp_path / "empty.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    result = check(build(tmp_path / "empty.cu", **options))
    assert result.status == 2
    assert advice in result.not_checked


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "name a program"),
        (["./absent"], "cannot start ./absent"),
        (["true"], "launched no kernel"),
        (["--seeds", "0", "true"], "--seeds"),
        (["--sed", "true"], "no option --sed"),
    ],
)
def test_bad_input_is_named(check, words, reason):
    result = check(*words)
    assert result.status == 2
    assert reason in result.errors


def test_a_script_may_set_the_path_of_libraries(check, cases):
    assert check("env", "LD_LIBRARY_PATH=/usr/lib", cases, "block_scope").status == 1


def test_json_overwrites_only_a_report(tmp_path):
    (tmp_path / "mine.cu").write_text("int main() {}")
    assert subprocess.run(["interblock-check", "--json", tmp_path / "mine.cu", "true"], check=False).returncode == 2
    assert (tmp_path / "mine.cu").read_text() == "int main() {}"


def test_the_filter_picks_kernels(check, cases):
    assert check("--kernel", "all_reduce", cases, "open_all_reduce", "mended").kernels == [
        "all_reduce(int*, int*, int*, int, bool)"
    ]
    assert check("--kernel", "pass_in", cases, "block_scope").status == 1
    assert check("--kernel", "other", cases, "block_scope").status == 2


def test_suppressions_hide_only_what_they_name(check, cases, tmp_path):
    def check_with(text):
        (tmp_path / "known").write_bytes(text.encode())
        return check("--suppressions", "known", cases, "early_arrival")

    result = check_with(f"# known\r\n\r\nRace: {min(marked_lines('early_arrival'))}\r\n")
    assert (result.status, result.suppressed) == (0, 1)
    assert check_with("*:use_named_barrier").status == 0
    assert check_with("deadlock:use_named_barrier\nrace:other.cu:*").status == 1
    assert "known:2" in check_with("\nraces:*").errors
