"""Every C++ or Python block of the docs must be a run of lines from a file that the tests compile or run."""

import re
import sys
from pathlib import Path

root = Path(__file__).parent.parent


def lines(text):
    return "\n" + "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip())


patterns = ["tests/**/docs_test.cu", "tests/objects/latch.cuh", "examples/**/*.cu*", "examples/**/*.py"]
sources = [lines(path.read_text()) for pattern in patterns for path in root.glob(pattern)]
blocks = [
    (page, block)
    for page in [root / "README.md", *root.glob("docs/**/*.md")]
    for block in re.findall(r"```(?:cpp|python)\n(.*?)```", page.read_text(), re.DOTALL)
]
loose = [f"{page}:\n{block}" for page, block in blocks if not any(lines(block) in source for source in sources)]
if loose or not blocks:
    sys.exit("not compiled anywhere:\n" + "\n".join(loose))
print(f"{len(blocks)} blocks are compiled")
