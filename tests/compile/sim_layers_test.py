"""Checks that each part of the simulator includes only earlier parts, and that only the last knows the library."""

import os
import re
import tempfile
import unittest
from pathlib import Path

PARTS = ["checker", "engine", "cuda", "ptx", "check", "adapter"]
# Headers from outside the simulator, each with the first part that may include them. The engine may use `dim3`.
OUTSIDE = {
    "boost/container/": "checker",
    "boost/": "engine",
    "vector_": "engine",
    "cuda": "cuda",
    "driver_": "cuda",
    "interblock/": "adapter",
}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.*?)[>"]')
LIBRARY_NAME = re.compile(r"\b(?:interblock::(?!sim\b|check\b)|ib::|platform::)\w+")


def first_user(sim, source, quote, header):
    """The first part that may include `header`."""
    if quote == '"':
        folder = Path(os.path.relpath(source.parent / header, sim)).parts[0]
        return folder if folder in PARTS and (source.parent / header).exists() else None
    for part in PARTS:
        if (sim / part / "include" / header).exists():
            return part
    return next((part for prefix, part in OUTSIDE.items() if header.startswith(prefix)), PARTS[0])


def violations(sim):
    for path in sorted(sim.rglob("*.[ch]*")):
        name = path.relative_to(sim)
        if name.parts[0] not in PARTS:
            yield f"{name} is in no part"
            continue
        allowed = PARTS[: PARTS.index(name.parts[0]) + 1]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (found := INCLUDE.match(line)) and first_user(sim, path, found[1], found[2]) not in allowed:
                yield f"{name}:{number} includes {found[2]}"
            if (found := LIBRARY_NAME.search(line)) and name.parts[0] != "adapter":
                yield f"{name}:{number} names {found[0]}"


class SimLayers(unittest.TestCase):
    def test_the_simulator_keeps_them(self):
        sim = Path(__file__).resolve().parents[2] / "sim"
        self.assertEqual(list(violations(sim)), [])
        self.assertEqual({path.name for path in sim.iterdir() if path.is_dir()}, set(PARTS))

    def test_violations_are_found(self):
        files = {
            "adapter/a.cpp": '#include <interblock/platform/base.cuh>\n#include "../engine/e.hpp"\nib::launch();',
            "checker/c.hpp": '#include <vector>\n#include "../engine/e.hpp"\n#include <boost/context/fiber.hpp>',
            "cuda/include/interblock/sim.hpp": "#include <cuda_runtime_api.h>\n#include <interblock/core/launch.cuh>",
            "cuda/r.cpp": "#include <interblock/sim.hpp>\nnamespace interblock::sim {}\ninterblock::launch();",
            "engine/e.hpp": '#include "../checker/c.hpp"\n#include <interblock/sim.hpp>\n#include <cuda_runtime_api.h>',
            "engine/f.cpp": '#include "e.hpp"\n#include "r.hpp"',
            "misc/m.hpp": "",
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            found = list(violations(Path(folder)))
        expected = [
            "checker/c.hpp:2 includes ../engine/e.hpp",
            "checker/c.hpp:3 includes boost/context/fiber.hpp",
            "cuda/include/interblock/sim.hpp:2 includes interblock/core/launch.cuh",
            "cuda/r.cpp:3 names interblock::launch",
            "engine/e.hpp:2 includes interblock/sim.hpp",
            "engine/e.hpp:3 includes cuda_runtime_api.h",
            "engine/f.cpp:2 includes r.hpp",
            "misc/m.hpp is in no part",
        ]
        self.assertEqual(found, expected)


if __name__ == "__main__":
    unittest.main()
