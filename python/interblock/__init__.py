"""Communication between CUDA thread blocks inside one launch, for kernels that NVRTC compiles."""

from importlib.metadata import version

from ._device import USES_CHECKER

# isort: split
from ._compiler import include_dir
from ._dataflow import Dataflow
from ._errors import CompileError, Error, ErrorCode, Fault, FaultKind, LaunchError, Report
from ._graph import Graph, Plan
from ._kernel import Kernel
from ._layout import Handle, Layout, WhenFull
from ._workspace import Workspace

__version__ = version("interblock")
__all__ = [
    "USES_CHECKER",
    "CompileError",
    "Dataflow",
    "Error",
    "ErrorCode",
    "Fault",
    "FaultKind",
    "Graph",
    "Handle",
    "Kernel",
    "LaunchError",
    "Layout",
    "Plan",
    "Report",
    "WhenFull",
    "Workspace",
    "include_dir",
]
