"""Kernels through NVRTC, and the checks of their arguments. They need no GPU."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import interblock as ib
import numpy as np
import pytest
from stand_ins import Array

ROOT = Path(__file__).parents[2]
HEAD = "#include <interblock/interblock.cuh>\nnamespace ib = interblock;\n"


@pytest.mark.parametrize(("arch", "defines"), [("sm_75", ["NDEBUG"]), ("sm_90", ["INTERBLOCK_CHAOS=1"])])
def test_every_primitive_compiles(arch, defines):
    source = (ROOT / "tests/compile/architectures.cu").read_text()
    kernel = ib.Kernel(source, "use_order", arch=arch, defines=defines)
    with pytest.raises(TypeError, match="takes 7 arguments, not 0"):
        kernel.launch(1, 1, 0)


def test_every_object_is_laid_out_at_compile_time_and_knows_its_shape():
    shapes = {"barriers": "2 or 3", "channels<int>": "2", "semaphores": "2", "work_queue<int>": "1 or 2 or 3"}
    shapes |= dict.fromkeys(["tickets", "counters", "turns", "mutexes", "phases", "sm_roster"], "1")
    shapes |= {f"{name}<int>": "1" for name in ["cells", "round_cells", "chain", "prefix", "snapshots"]}
    parameters = ", ".join(f"ib::{name}" for name in shapes)
    kernel = ib.Kernel(HEAD + f"__global__ void k({parameters}) {{}}", "k", arch="sm_90")
    for parameter, counts in enumerate(shapes.values()):
        with pytest.raises(TypeError, match=f"has {counts} numbers, not 0"):
            ib.Layout().add(kernel, parameter)


@pytest.fixture(scope="module")
def plain():
    source = "struct pair { int a, b; }; struct hidden;\n"
    source += "namespace in { template <class T> __global__ void k(T*, short, pair, bool, double, hidden*) {} }"
    return ib.Kernel(source, "in::k<float>", arch="sm_90")


@pytest.mark.parametrize(
    ("place", "value", "error", "text"),
    [
        (0, np.zeros(4, np.float32), TypeError, "array on the GPU"),
        (0, Array("<f8"), TypeError, "points to float32, but the array holds float64"),
        (0, Array("<f4", (2, 2), strides=(4, 8)), ib.Error, "contiguous"),
        (1, 40_000, ib.Error, "to 32767"),
        (1, 1.0, TypeError, "integer"),
        (2, np.zeros(3, np.int32), TypeError, "its 8 bytes"),
        (3, 2, TypeError, "bool"),
        (4, "1", TypeError, "float64"),
    ],
)
def test_a_wrong_argument_is_named(plain, place, value, error, text):
    arguments = [Array("<f4"), 1, np.zeros(2, np.int32), True, 1, None]
    arguments[place] = value
    with pytest.raises(error, match=f"parameter {place} of in::k<float>.*{text}"):
        plain.launch(1, 1, 0, *arguments)


@pytest.mark.parametrize(("stream", "error"), [(5, ib.Error), (49_152, ib.Error), (True, TypeError)])
def test_a_number_in_the_place_of_a_stream_is_refused(plain, stream, error):
    with pytest.raises(error, match="stream"):
        plain.resident_blocks(128, stream)


def test_a_source_may_define_short_macros_and_a_float_must_fit():
    kernel = ib.Kernel(HEAD + "#define T float\n#define N 4\n__global__ void k(T) {}", "k", arch="sm_90")
    with pytest.raises(ib.Error, match="does not fit into a float32"):
        kernel.launch(1, 1, 0, 1e300)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"defines": {"WIDTH": 4}}, TypeError, "NAME=VALUE, must be a list, not dict"),
        ({"defines": "NDEBUG"}, TypeError, "not str"),
        ({"include_dirs": ROOT}, TypeError, "include_dirs must be a list"),
        ({"arch": 90}, TypeError, "sm_90"),
        ({"arch": "90"}, ib.Error, "sm_90"),
    ],
)
def test_a_wrong_option_is_named(options, error, text):
    with pytest.raises(error, match=text):
        ib.Kernel("__global__ void k() {}", "k", **{"arch": "sm_90", **options})


def test_without_a_gpu_an_arch_is_asked_for():
    program = "import interblock; interblock.Kernel('__global__ void k() {}', 'k')"
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", program], env=hidden, capture_output=True, text=True, check=False)
    assert 'give an arch such as "sm_90"' in done.stderr


@pytest.mark.parametrize(
    ("declared", "names"),
    [
        ("const float* __restrict__ in, // first, then\n unsigned int, pair<int, 2> both = {}", "in, both"),
        ("/* a, */ int rows[4], pair<pair<int, 1>, (3 > 2)>, const size_t", "rows"),
        ("long long, unsigned count, ::size_t", "count"),
    ],
)
def test_parameters_are_known_by_their_names(declared, names):
    source = (
        f"template <class T, int> struct pair {{ T one; }};\n__global__ void __launch_bounds__(32) k({declared}) {{}}"
    )
    with pytest.raises(ib.Error, match=f'no parameter "other": it has {names}$'):
        ib.Layout().add(ib.Kernel(source, "k", arch="sm_90"), "other", 1)


def test_the_cache_serves_a_kernel_until_one_of_its_headers_changes(tmp_path, monkeypatch):
    def size_of_value(source='#include "outer.h"'):
        kernel = ib.Kernel(source + "\n__global__ void k(value) {}", "k", arch="sm_90", include_dirs=[early, late])
        return kernel._signature.parameters[0].element.size

    (early := tmp_path / "early").mkdir(), (late := tmp_path / "late").mkdir()
    (tmp_path / "linked.h").write_text('#include "beside.h"')
    (late / "outer.h").write_text('#include "in/link.h"')
    (late / "in").mkdir(), (late / "in/link.h").symlink_to(tmp_path / "linked.h")
    (late / "in/beside.h").write_text("#include <inner.h>")
    (late / "inner.h").write_text("using value = char;")
    assert size_of_value() == 1
    with monkeypatch.context() as patch:
        patch.setattr("interblock._compiler._cubin", None)
        assert size_of_value() == 1
    for folder, name, size in [(late, "short", 2), (early, "int", 4)]:
        (folder / "inner.h").write_text(f"using value = {name};")
        assert size_of_value() == size_of_value('#define NAME "outer.h"\n#include NAME') == size


def test_an_entry_that_is_cut_off_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    ib.Kernel("__global__ void k() {}", "k", arch="sm_90")
    entry = max(filter(Path.is_file, tmp_path.rglob("*")), key=os.path.getsize)
    entry.write_bytes(entry.read_bytes()[:1000])
    ib.Kernel("__global__ void k() {}", "k", arch="sm_90")
    assert entry.stat().st_size > 1000


def test_a_cache_that_cannot_be_written_is_left_out(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert ib.Kernel("__global__ void k() {}", "k", arch="sm_90").name == "k"


@pytest.mark.parametrize("limit", [1e308, -1e308, 0, float("nan")])
def test_a_wait_limit_out_of_range_is_refused(limit):
    with pytest.raises(ib.Error, match="wait limit"):
        ib.Workspace(ib.Layout(), 0, wait_limit=limit)


def test_a_parameter_of_the_wrong_kind_is_refused(plain):
    with pytest.raises(TypeError, match="not an object"):
        ib.Layout().add(plain, 0, 1)
    with pytest.raises(TypeError, match="dataflow_ref"):
        ib.Dataflow(plain, ib.Graph(1), 0)


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ("int, ib::streaming_ref<int>", "parameter 1 .* only a C"),
        ("ib::dataflow_ref<int>, ib::cluster_shared<int2>", "only one"),
        ("ib::roles<int2>, ib::roles<int4>", "only one"),
        ("ib::standalone_ref<ib::cells<int>>", "standalone"),
    ],
)
def test_a_kernel_that_cannot_be_launched_is_refused(parameters, text):
    with pytest.raises(ib.Error, match=text):
        ib.Kernel(HEAD + f"__global__ void k({parameters}) {{}}", "k", arch="sm_90")


def test_a_compile_error_has_the_line():
    with pytest.raises(ib.CompileError, match=r"kernel.cu\(2\).*missing") as caught:
        ib.Kernel("\n__global__ void k() { missing(); }", "k", arch="sm_90")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("mirror", "header", "name"),
    [(ib.ErrorCode, "error.hpp", "errc"), (ib.FaultKind, "fault_kind.cuh", "fault_kind")],
)
def test_the_enums_follow_the_installed_headers(mirror, header, name):
    text = Path(ib.include_dir(), "interblock/report", header).read_text()
    body = re.search(rf"enum class {name} .*?\n(.*?)\n}};", text, re.DOTALL)[1]
    assert [member.name.lower() for member in mirror] == re.findall(r"^  (\w+)", body, re.MULTILINE)
    assert next(iter(mirror)).value == (1 if " = 1," in body else 0)
