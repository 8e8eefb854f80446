"""Checks that each layer of the library includes only those before it."""

import os
import re
import tempfile
import unittest
from pathlib import Path

LAYERS = ["platform", "core", "order", "resident", "cluster", "placement", "graph", "interblock.cuh"]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.*?)[>"]')


def violations(include):
    library = include / "interblock"
    for path in sorted(path for path in library.rglob("*") if path.is_file()):
        name = path.relative_to(library)
        if name.parts[0] not in LAYERS:
            yield f"{name} is in no layer"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (found := INCLUDE.match(line)):
                continue
            beside = found[1] == '"' and (path.parent / found[2]).exists()
            layer = Path(os.path.relpath((path.parent if beside else include) / found[2], library)).parts[0]
            # The simulator is the other side of the seam.
            if layer in LAYERS[LAYERS.index(name.parts[0]) + 1 :] or (
                layer in ("sim", "sim.hpp") and name.parts[0] != "platform"
            ):
                yield f"{name}:{number} includes {found[2]}"


class Layers(unittest.TestCase):
    def test_the_library_keeps_them(self):
        include = Path(__file__).resolve().parents[2] / "include"
        self.assertEqual(list(violations(include)), [])
        self.assertEqual({path.name for path in (include / "interblock").iterdir()}, set(LAYERS))

    def test_violations_are_found(self):
        files = {
            "core/a.cuh": "#include <interblock/platform/d.cuh>\n#include <interblock/order/b.cuh>",
            "core/e.cuh": '#include "a.cuh"\n#include "../order/b.cuh"\n#include <interblock/sim.hpp>',
            "graph/c.cuh": "#include <vector>\n#include <interblock/core/a.cuh>\n#include <interblock/interblock.cuh>",
            "misc/f.cuh": "",
            "order/b.cuh": '  #  include "interblock/graph/c.cuh"',
            "platform/d.cuh": "#include <interblock/sim/cuda.hpp>",
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                path = Path(folder, "interblock", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            found = list(violations(Path(folder)))
        expected = [
            "core/a.cuh:2 includes interblock/order/b.cuh",
            "core/e.cuh:2 includes ../order/b.cuh",
            "core/e.cuh:3 includes interblock/sim.hpp",
            "graph/c.cuh:3 includes interblock/interblock.cuh",
            "misc/f.cuh is in no layer",
            "order/b.cuh:1 includes interblock/graph/c.cuh",
        ]
        self.assertEqual(found, expected)


if __name__ == "__main__":
    unittest.main()
