"""Communication between CUDA thread blocks inside one launch, for kernels that NVRTC compiles."""

from importlib.metadata import version

from ._device import USES_CHECKER

# isort: split
from ._channels import HostEnd, HostReceiver, HostSender
from ._compiler import include_dir
from ._dataflow import Cancellation, Dataflow
from ._errors import CompileError, Error, ErrorCode, Fault, FaultKind, LaunchError, Report
from ._graph import Graph
from ._graph_arrays import Binding, GraphArray, Pieces
from ._kernel import Kernel
from ._layout import Handle, Layout, WhenFull
from ._plan import Plan
from ._workspace import Workspace

__version__ = version("interblock")
__all__ = [
    "USES_CHECKER",
    "Binding",
    "Cancellation",
    "CompileError",
    "Dataflow",
    "Error",
    "ErrorCode",
    "Fault",
    "FaultKind",
    "Graph",
    "GraphArray",
    "Handle",
    "HostEnd",
    "HostReceiver",
    "HostSender",
    "Kernel",
    "LaunchError",
    "Layout",
    "Pieces",
    "Plan",
    "Report",
    "WhenFull",
    "Workspace",
    "include_dir",
]
