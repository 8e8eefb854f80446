"""The compiled parts, which a wheel has only if its build found what they need."""

import os
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
LIBRARY = FOLDER / "libinterblock-check.so"
ABSENT = (
    "interblock was installed without the checker: install Boost.Context, CLI11, nlohmann_json, zstd and lz4 with "
    "their headers, and then install interblock again"
)


def run_command() -> int:
    command = FOLDER / "interblock-check"
    if not command.exists():
        print(f"interblock-check: {ABSENT}", file=sys.stderr)
        return 2
    os.execv(command, sys.argv)
