"""Keeps on the CPU what a program asks PyTorch to put on the GPU. PyTorch's own operations run there, unchecked."""

from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ._engine import call

_STREAM = SimpleNamespace(cuda_stream=0, __cuda_stream__=lambda: (0, 0), synchronize=lambda: None)


def _on_cpu(value: Any) -> Any:
    names_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if names_gpu else value


class OnCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function == torch.Tensor.is_cuda.__get__:
            return True
        if function is torch.Tensor.cuda:
            return args[0].clone()
        if function in (torch.Tensor.to, torch.device, torch._C._nn._parse_to):
            args = tuple(map(_on_cpu, args))
        if "device" in kwargs:
            kwargs["device"] = "cpu" if isinstance(kwargs["device"], int) else _on_cpu(kwargs["device"])
        return function(*args, **kwargs)


def _properties(device: Any = None) -> SimpleNamespace:
    return SimpleNamespace(name="interblock-check", major=8, minor=0, multi_processor_count=call("device")["blocks"])


def _uncompiled(model: Any = None, **_: Any) -> Any:
    """The compiler would ask a real GPU, and its kernels for the CPU would not be checked."""
    return _uncompiled if model is None else model


def install() -> None:
    OnCpu().__enter__()
    torch.compile = _uncompiled
    torch.cuda.is_available = lambda: True
    torch.cuda.device = nullcontext
    torch.cuda.device_count = lambda: 1
    torch.cuda.current_device = lambda: 0
    torch.cuda.current_stream = lambda device=None: _STREAM
    torch.cuda.get_device_properties = _properties
    torch.cuda.synchronize = lambda device=None: None
    torch.cuda.set_device = lambda device: None  # PyTorch refuses one function under two names
