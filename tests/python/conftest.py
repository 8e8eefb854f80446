import pytest
from interblock import USES_CHECKER, _keeper
from stand_ins import Cuda


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(_keeper, "_keepers", {})
    yield Cuda(monkeypatch)
    _keeper._stop_all()


@pytest.fixture
def stream():
    if USES_CHECKER:
        yield 0
        return
    with pytest.importorskip("cupy").cuda.Stream() as own:
        yield own
