"""Writes a run of interblock-bench into the performance page: its tables, between their marks, and its chart."""

import argparse
import json
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from tables import FORMS, MATRICES, MESSAGE_BYTES, NAMES, TABLES, Row

MARKED = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


@dataclass(frozen=True)
class Result:
    label: str
    ours: float
    forms: dict[str, float]
    peer: str
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


class Run:
    """The medians of a run with repetitions. A benchmark that failed has none."""

    def __init__(self, path: Path) -> None:
        report = json.loads(path.read_text(encoding="utf-8"))
        self.device: str = report["context"]["device"]
        self.medians: dict[str, dict[str, Any]] = {
            entry["run_name"].split("/iterations:")[0]: entry
            for entry in report["benchmarks"]
            if entry.get("aggregate_name") == "median"
        }

    def figure(self, name: str, key: str = "real_time") -> float:
        if name not in self.medians:
            raise ValueError(f"the run has no median of {name}; the page gives the command")
        return float(self.medians[name][key])

    def result(self, row: Row) -> Result:
        theirs, peer = min((self.figure(f"{row.case}/{peer}"), peer) for peer in row.peers)
        ours = f"{row.case}/{row.variant}"
        forms = {form: self.figure(ours + form) for form in FORMS if ours + form in self.medians}
        return Result(row.label, self.figure(ours), forms, NAMES[peer], theirs)


def number(value: float) -> str:
    """At least three digits."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def comparison(results: list[Result]) -> str:
    rows = [[r.label, number(r.ours), number(r.theirs), r.peer, f"{r.ratio:.2f}"] for r in results]
    header = ["case", "library", "peer", "which is", "ratio"]
    for form, title in FORMS.items():
        if any(form in result.forms for result in results):
            header.append(title)
            rows = [
                [*row, number(r.forms[form]) if form in r.forms else ""] for row, r in zip(rows, results, strict=True)
            ]
    return table(header, rows)


def analyses(run: Run) -> str:
    variants = {"interblock_quick": "quick", "interblock": "thorough", "cusparse": "cuSPARSE"}
    rows = [
        [label, *(number(run.figure(f"solve/{case}/{variant}", "analysis_us")) for variant in variants)]
        for case, label in MATRICES.items()
    ]
    return table(["analysis of", *variants.values()], rows)


def bandwidths(run: Run) -> str:
    rows = []
    for label, variant in (("`channels`", "interblock"), ("`cluster_channel`", "interblock_cluster")):
        times = {size: run.figure(f"bandwidth/{size}/{variant}") for size in MESSAGE_BYTES}
        rows.append([f"{label}, time for each", *map(number, times.values())])
        rows.append([f"{label}, GB/s", *(number(size / time / 1000) for size, time in times.items())])
    return table(["bytes in a message", *(f"{size:,}" for size in MESSAGE_BYTES)], rows)


def draw(results: list[Result], device: str, path: Path) -> None:
    figure = Figure(figsize=(9, 1 + 0.2 * len(results)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [result.label.replace("`", "") for result in results],
        [result.ratio - 1 for result in results],
        left=1,
        color=["tab:blue" if result.ratio >= 1 else "tab:orange" for result in results],
    )
    axes.bar_label(bars, [f"{result.ratio:.2f}" for result in results], padding=2, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    axes.tick_params(labelsize=8)
    axes.set_xlabel(f"The fastest peer's time over the library's, on {device}", fontsize=9, parse_math=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(path, metadata={"Date": None})


def update(page: Path, run: Run) -> None:
    results = {name: [run.result(row) for row in rows] for name, rows in TABLES.items()}
    parts = {name: comparison(found) for name, found in results.items()}
    parts["device"] = f"The benchmark's figures are from {run.device}.\n"
    parts["analyses"] = analyses(run)
    parts["bandwidths"] = bandwidths(run)
    losses = [result for found in results.values() for result in found if result.ratio < 1]
    parts["losses"] = "".join(f"- {loss.label}, beside {loss.peer}: {loss.ratio:.2f}\n" for loss in losses)

    text = page.read_text(encoding="utf-8")
    if unmatched := parts.keys() ^ {match[2] for match in MARKED.finditer(text)}:
        raise ValueError(f"{page} and the script do not both have: {', '.join(sorted(unmatched))}")
    charted = [result for name, found in results.items() if name != "trees" for result in found]
    draw(charted, run.device, page.with_suffix(".svg"))
    page.write_text(MARKED.sub(lambda match: f"{match[1]}\n{parts[match[2]]}\n{match[3]}", text), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the benchmark's JSON")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[2] / "docs/performance/results.md")
    args = parser.parse_args()
    try:
        update(args.page, Run(args.run))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {args.run}: {error}")
    except (KeyError, TypeError) as error:
        sys.exit(f"error: {args.run} was not written by interblock-bench: {error!r}")


if __name__ == "__main__":
    main()
