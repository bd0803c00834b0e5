import pytest

from tests.cases import Bench
from tests.devices.support import device, environment


def _bench(folder, monkeypatch, as_default):
    for name, value in environment(as_default).items():
        monkeypatch.setenv(name, value)
    bench = Bench(folder)
    yield bench
    bench.close()


@pytest.fixture
def beside_device(tmp_path, monkeypatch):
    """A bench whose programs can import `on_device`."""
    yield from _bench(tmp_path, monkeypatch, as_default=False)


@pytest.fixture
def on_device(tmp_path, monkeypatch):
    """A bench whose programs make every tensor on the device."""
    yield from _bench(tmp_path, monkeypatch, as_default=True)


@pytest.fixture
def standin():
    if device() != "standin":
        pytest.skip("only the stand-in can imitate this")
