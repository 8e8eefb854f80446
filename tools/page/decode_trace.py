"""Draws a few stages of a trace from `decode_traced`, for the guide: a row for each block, and a bar for each task."""

import argparse
import json
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

KINDS = ("qkv", "attend", "out", "up", "down")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()

    events = [event for event in json.loads(args.trace.read_text(encoding="utf-8"))["traceEvents"] if "dur" in event]
    step = max(event["args"]["step"] for event in events)
    shown = {f"{kind} {layer}" for kind in KINDS for layer in (10, 11)}
    tasks = [event for event in events if event["name"] in shown and event["args"]["step"] == step]
    start = min(task["ts"] for task in tasks)
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    for kind in KINDS:
        own = [task for task in tasks if task["name"].split()[0] == kind]
        lefts = [task["ts"] - start for task in own]
        axes.barh([task["tid"] - 1 for task in own], [task["dur"] for task in own], 1, lefts, label=kind)
    axes.set(xlabel="microseconds", ylabel="rank of the block")
    figure.legend(loc="outside upper center", ncols=len(KINDS), frameon=False)
    with rc_context({"savefig.dpi": 110}):
        figure.savefig(args.picture, metadata={"Software": None})


if __name__ == "__main__":
    main()
