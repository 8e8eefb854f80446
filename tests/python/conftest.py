import pytest
from interblock import USES_CHECKER, _keeper
from stand_ins import Cuda


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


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
