"""These tests need the package installed, and nvcc and interblock-check in the search path, as in ./dev python."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def run_nvcc(source, *flags, runtime="shared", architecture="-arch=compute_90"):
        program = tmp_path_factory.mktemp("a program") / Path(source).stem
        command = ["nvcc", "-std=c++17", architecture, "-lineinfo", "-cudart", runtime, *flags]
        subprocess.run([*command, Path(__file__).parent / source, "-o", program], check=True)
        return program

    return run_nvcc


@pytest.fixture
def check(tmp_path):
    def run_command(*words):
        report = tmp_path / "report.json"
        report.write_text("")
        command = ["interblock-check", "--json", report, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900, check=False)
        found = json.loads(report.read_text() or "{}")
        return SimpleNamespace(status=done.returncode, out=done.stdout, errors=done.stderr, **found)

    return run_command
