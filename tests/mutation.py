"""Leaves out each fence of the library in turn, and requires a test to notice."""

import argparse
import json
import re
import sys
from pathlib import Path

from survey import run

# Fences whose absence the simulator cannot see, by the name of their edge, each with the reason.
UNSEEN = {
    "logged": "it orders a fault record for the host, which reads the log only while no fiber runs",
    "triggered": "it orders a launch before one that overlaps it, and simulated launches in a stream never overlap",
}
CALL = re.compile(r'platform::\w*(?:release|acquire)\w*(?:<[\w:]+>)?\((?:.*edge "(\w+)")?')


def fences_in_source(include):
    found = {}
    for path in sorted(include.rglob("*.cuh")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if call := CALL.search(line):
                found[f"{path.relative_to(include)}:{number}"] = call[1]
    return found


def first_failure(program, place, tests):
    return next(
        (test for test in tests if "[  FAILED  ]" in run(program, test, INTERBLOCK_SIM_WEAKEN=place).stdout), None
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the test program, built with the checker")
    parser.add_argument("notes", type=Path, help="what survey.py wrote about it")
    parser.add_argument("include", type=Path)
    args = parser.parse_args()

    tests = json.loads(args.notes.read_text())
    executed = set(tests)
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
        failed = first_failure(args.program, place, tests[place])
        print(f"caught    {place} by {failed}" if failed else f"SURVIVED  {place}")
        survivors += not failed
    sys.exit(survivors != 0)


if __name__ == "__main__":
    main()
