"""Runs each test of a program on the simulator, and notes for the mutation run which of them execute each fence."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path


def run(program, test, **settings):
    command = [program, f"--gtest_filter={test}"]
    return subprocess.run(
        command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def tests_of(program):
    listing = subprocess.check_output([program, "--gtest_list_tests"], text=True)
    suites = re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listing, re.MULTILINE)
    return [suite + line.split()[0] for suite, lines in suites for line in lines.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the test program, built with the checker")
    parser.add_argument("notes", type=Path, help="gets each fence's tests as JSON, the quickest first")
    args = parser.parse_args()

    runs, failed = [], []
    for test in tests_of(args.program):
        start = time.monotonic()
        result = run(args.program, test, INTERBLOCK_SIM_LIST_FENCES="1")
        runs.append((time.monotonic() - start, test, re.findall(r"^fence (\S+)$", result.stdout, re.MULTILINE)))
        if result.returncode != 0 or "[ RUN      ]" not in result.stdout:
            print(re.sub(r"(?m)^fence \S+\n", "", result.stdout), flush=True)
            failed.append(test)
    if failed or not runs:
        sys.exit(f"{len(failed)} of {len(runs)} tests failed: {' '.join(failed)}")

    notes = {}
    for _, test, fences in sorted(runs):
        for fence in fences:
            notes.setdefault(fence, []).append(test)
    args.notes.write_text(json.dumps(notes))
    print(f"{len(runs)} tests passed")


if __name__ == "__main__":
    main()
