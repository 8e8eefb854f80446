"""Makes a copy of the performance page from a made-up run. Its one argument is the Python that has matplotlib."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parent.parent
PYTHON = sys.argv.pop()
sys.path.insert(0, str(ROOT / "tools/page"))
from tables import MESSAGE_BYTES, TABLES  # noqa: E402

TIMES = {
    **{f"bandwidth/{size}/interblock{form}": 2 for size in MESSAGE_BYTES for form in ("", "_cluster")},
    **{f"{row.case}/{peer}": 6 for rows in TABLES.values() for row in rows for peer in row.peers},
    **{f"{row.case}/{row.variant}": 2 for rows in TABLES.values() for row in rows},
    **{f"{row.case}/interblock_quick": 3 for row in TABLES["solves"]},
    "tree/8/grid_sync": 5,
    "tree/8/interblock_ordered": 1234.5,
    "cg/interblock": 8,
}


class Page(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.page = Path(shutil.copy(ROOT / "docs/performance/results.md", folder.name))

    def make(self, times):
        entries = [
            {"run_name": f"{name}/iterations:10", "aggregate_name": "median", "real_time": time, "analysis_us": 70}
            for name, time in times.items()
        ]
        run = self.page.with_name("run.json")
        run.write_text(json.dumps({"context": {"device": "a <card>"}, "benchmarks": entries}))
        command = [PYTHON, ROOT / "tools/page/page.py", run, "--page", self.page]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def test_compares_with_the_fastest_peer_and_lists_the_losses(self):
        result = self.make(TIMES)
        self.assertEqual(result.returncode, 0, result.stderr)
        text = self.page.read_text(encoding="utf-8")
        self.assertIn("| binary tree, depth 8 | 2.00 | 5.00 | `grid.sync()` | 2.50 | 1,234 |", text)
        loss = "- a step of conjugate gradient, 512² rows, beside a CUDA graph with PDL: 0.75"
        self.assertIn(f"losses -->\n\n{loss}\n\n<!-- end", text)
        self.assertIn("| `channels`, GB/s | 0.0320 |", text)
        self.assertIn("a &lt;card&gt;", self.page.with_suffix(".svg").read_text(encoding="utf-8"))

    def test_leaves_the_page_alone_if_a_benchmark_is_missing(self):
        before = self.page.read_bytes()
        result = self.make({name: time for name, time in TIMES.items() if name != "bfs/grid_sync"})
        self.assertEqual(result.returncode, 1)
        self.assertIn("no median of bfs/grid_sync", result.stderr)
        self.assertEqual(self.page.read_bytes(), before)


unittest.main()
