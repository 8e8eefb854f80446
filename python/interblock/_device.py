"""Chooses where kernels run: on the GPU, or under the checker. The two have a build each of the native module."""

import ctypes
import os
import sys

from interblock_check import _files


def _has_driver() -> bool:
    """Does not initialise CUDA, so the process may still fork."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _wants_checker() -> bool:
    if "INTERBLOCK_CHECK" in os.environ:  # the settings from interblock-check
        return True
    match os.environ.get("INTERBLOCK_ON", ""):
        case "sim":
            return True
        case "gpu":
            return False
        case "":
            return _files.LIBRARY.exists() and not _has_driver()
        case other:
            raise ImportError(f'INTERBLOCK_ON is "{other}", but it must be gpu, sim or empty')


USES_CHECKER = _wants_checker()
if USES_CHECKER:
    from interblock_check._engine import load_native

    sys.modules["interblock._native"] = load_native()
