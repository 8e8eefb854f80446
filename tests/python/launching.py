"""What the tests of launches share."""

from functools import cache
from pathlib import Path

import interblock as ib

SOURCE = Path(__file__).with_name("kernels.cu").read_text()


@cache
def kernel(name):
    return ib.Kernel(SOURCE, name)


def relay_on(stream, blocks, memory=lambda size: None, **options):
    layout = ib.Layout()
    cells = layout.add(kernel("relay"), "cells", blocks, name="links")
    return ib.Workspace(layout, stream, memory(layout.bytes), **options), cells
