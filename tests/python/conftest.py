import pytest
from interblock import _keeper
from stand_ins import Cuda


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(_keeper, "_keepers", {})
    yield Cuda(monkeypatch)
    _keeper._stop_all()
