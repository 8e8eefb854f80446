"""The command puts this folder first in Python's path, so that this runs before the user's program."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType


def _run(spec: ModuleSpec | None) -> ModuleType | None:
    if spec is None or spec.loader is None:
        return None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start() -> None:
    here = Path(__file__).parent
    _run(
        PathFinder.find_spec("sitecustomize", [one for one in sys.path if Path(one) != here])
    )  # the one that this hides
    _run(PathFinder.find_spec("interblock_check", [str(here.parents[1])]))
    from interblock_check import _engine, use_for_triton

    _engine.call("device")  # The library copies standard error now, before pytest captures it.
    if find_spec("torch"):
        from interblock_check import _torch

        _torch.install()
    if find_spec("triton"):
        use_for_triton()


_start()
