"""Runs kernels with no GPU, and reports their races, deadlocks and bad accesses. See docs/guides/checking.md."""

from ._engine import CannotCheck, Findings, configure, launch

__all__ = ["CannotCheck", "Findings", "configure", "launch", "use_for_triton"]


def use_for_triton() -> None:
    """From now on Triton's kernels run under the checker, on NumPy arrays and CPU tensors."""
    from ._triton import install

    install()
