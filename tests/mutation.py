"""Leaves out each fence of the library in turn, and requires a test to notice."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

# Fences whose absence the simulator cannot see, by the name of their edge, each with the reason.
UNSEEN = {
    "logged": "it orders a fault record for the host, which reads the log only while no fiber runs",
}
SLOW_TESTS = 20
CALL = re.compile(r'platform::\w*(?:release|acquire)\w*\((?:.*edge "(\w+)")?')


def fences_in_source(include):
    found = {}
    for path in sorted(include.rglob("*.cuh")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if call := CALL.search(line):
                found[f"{path.relative_to(include)}:{number}"] = call[1]
    return found


def run(tests, only="*", **settings):
    command = [tests, "--gtest_fail_fast", f"--gtest_filter={only}"]
    return subprocess.run(
        command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def first_suites(output):
    """For each fence that was executed, the suite that did so first."""
    suites, suite = {}, ""
    for test, fence in re.findall(r"^\[ RUN      \] (\w+)|^fence (\S+)$", output, re.MULTILINE):
        if test:
            suite = test
        else:
            suites.setdefault(fence, suite)
    return suites


def slow_tests(output):
    """A filter for the few tests that take most of the time."""
    times = re.findall(r"^\[       OK \] ([\w/.]+).*\((\d+) ms\)$", output, re.MULTILINE)
    return ":".join(name for name, _ in sorted(times, key=lambda test: -int(test[1]))[:SLOW_TESTS])


def first_failure(tests, place, suite, slow):
    for only in (f"{suite}*-{slow}", f"*-{slow}", slow):
        output = run(tests, only, INTERBLOCK_SIM_WEAKEN=place).stdout
        if failed := re.search(r"^\[  FAILED  \] ([\w/.]+)", output, re.MULTILINE):
            return failed[1]
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", help="the test program, built with the checker")
    parser.add_argument("include", type=Path)
    args = parser.parse_args()

    unchanged = run(args.tests, INTERBLOCK_SIM_LIST_FENCES="1")
    if unchanged.returncode != 0:
        sys.exit(f"the tests fail with no fence left out:\n{unchanged.stdout}")
    suites = first_suites(unchanged.stdout)
    slow = slow_tests(unchanged.stdout)
    executed = set(suites)
    fences = fences_in_source(args.include)
    if not fences or executed != set(fences):
        sys.exit(
            f"never executed: {sorted(set(fences) - executed)}; not in the source: {sorted(executed - set(fences))}"
        )

    survivors = 0
    for place, edge in fences.items():
        if edge in UNSEEN:
            print(f"listed    {place}: {UNSEEN[edge]}")
            continue
        failed = first_failure(args.tests, place, suites[place], slow)
        print(f"caught    {place} by {failed}" if failed else f"SURVIVED  {place}")
        survivors += not failed
    sys.exit(survivors != 0)


if __name__ == "__main__":
    main()
