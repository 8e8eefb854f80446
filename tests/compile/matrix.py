"""Compiles the headers with each supported compiler, standard and architecture, as docs/internals/tests.md says."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted(str(path.relative_to(ROOT / "include")) for path in ROOT.glob("include/**/*.*"))
ARCHITECTURES = (75, 80, 90, 100, 120)
DEBUG = ["-DINTERBLOCK_CHAOS=1", "-DINTERBLOCK_TRACE"]
RELEASE = ["-DNDEBUG"]


class Nvcc:
    quick_ptxas = ("-Xptxas=-O0",)

    def __init__(self, program):
        self.program = program

    def compile(self, architectures):
        codes = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
        return [self.program, "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", *codes]

    def link(self, architectures):
        return self.compile(architectures)


class Clang:
    quick_ptxas = ("-Xcuda-ptxas", "-O0")

    def __init__(self, program, toolkit, folder):
        self.program, self.toolkit, self.folder = program, toolkit, folder

    def syntax_only(self, standard, architecture):
        return ["--cuda-device-only", "-fsyntax-only", "-include-pch", self.precompiled(standard, architecture)]

    def precompiled(self, standard, architecture):
        """The toolkit's headers, which clang puts before each file and which take longer to parse than most of ours."""
        return self.folder / f"toolkit-{standard}-{architecture}.pch"

    def compile(self, architectures):
        cuda = ["-xcuda", f"--cuda-path={self.toolkit}", f"-isystem{self.toolkit}/include/cccl"]
        warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-unknown-cuda-version"]
        codes = [f"--cuda-gpu-arch=sm_{number}" for number in architectures]
        return [self.program, *cuda, *warnings, *codes, "-Xarch_device", "-O2"]

    def link(self, _):
        return [self.program, f"-L{self.toolkit}/lib64", "-lcudart"]


def unit(path, includes):
    path.write_text("".join(f'#include "{name}"\n' for name in includes))
    return path


def program(folder, compiler, standard, architectures, options):
    """The commands for two units with all headers: one has kernels of every kind, the other the host's side."""
    first = unit(folder / "first.cu", [*HEADERS, ROOT / "tests/compile/architectures.cu"])
    (main := folder / "main.cu").write_text("int main() {}\n")
    second = unit(
        folder / "second.cu", [*reversed(HEADERS), ROOT / "examples/first_graph.cu" if standard == 20 else main]
    )
    common = [f"-std=c++{standard}", f"-I{ROOT}/include", *options, "-c"]
    return [
        [*compiler.compile(architectures), *compiler.quick_ptxas, *common, first, "-o", f"{first}.o"],
        [*compiler.compile(architectures[:1]), *common, second, "-o", f"{second}.o"],
        [*compiler.link(architectures[:1]), f"{first}.o", f"{second}.o", "-o", folder / "program"],
    ]


def alone(folder, clang, standard, architecture, header):
    source = unit(folder / "alone.cu", [header])
    common = [f"-std=c++{standard}", f"-I{ROOT}/include", *clang.syntax_only(standard, architecture)]
    return [[*clang.compile([architecture]), *common, source, "-o", folder / "unused"]]


def precompile(_, clang, standard, architecture):
    options = [f"-std=c++{standard}", "--cuda-device-only", "-S", "-Xclang", "-emit-pch"]
    # Clang looks for the source at each use of the result, so it must outlive this job's own folder.
    source = unit(clang.folder / f"empty-{standard}-{architecture}.cu", [])
    return [[*clang.compile([architecture]), *options, source, "-o", clang.precompiled(standard, architecture)]]


def jobs(nvcc, older_nvcc, clang):
    """The longest come first."""
    yield program, nvcc, 17, (75, 90, 120), DEBUG
    yield program, clang, 20, (75, 90, 120), DEBUG
    yield program, older_nvcc, 20, (75, 90, 100), RELEASE
    yield program, nvcc, 20, (80, 100), DEBUG
    yield program, clang, 17, (80,), RELEASE
    yield program, older_nvcc, 17, (80,), DEBUG
    for header in HEADERS:
        choice = zlib.crc32(header.encode())  # by name, so that a new header changes nothing for the others
        yield alone, clang, 17 if choice & 1 else 20, ARCHITECTURES[choice % len(ARCHITECTURES)], header


def succeeds(job):
    commands, *details = job
    with tempfile.TemporaryDirectory() as folder:
        for command in commands(Path(folder), *details):
            result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
            if result.returncode != 0:
                print(f"FAILED: {shlex.join(map(str, command))}\n{result.stdout}", flush=True)
                return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", help="the folder of CUDA 13.0, which clang uses too")
    parser.add_argument("older_toolkit", help="that of CUDA 12.9")
    parser.add_argument("clang")
    args = parser.parse_args()

    nvccs = Nvcc(f"{args.toolkit}/bin/nvcc"), Nvcc(f"{args.older_toolkit}/bin/nvcc")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clang = Clang(args.clang, args.toolkit, Path(folder))
        results = list(pool.map(succeeds, product([precompile], [clang], (17, 20), ARCHITECTURES)))
        results += pool.map(succeeds, jobs(*nvccs, clang))
    print(f"compile matrix: {sum(results)} of {len(results)} passed, with {len(HEADERS)} headers")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
