import os
import signal

import pytest

from tests.cases import Bench
from tests.servers import share_servers, stop_sharing

# The programs are tiny, and tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
share_servers()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start frameworks, launchers or new environments belong to scripts/test-setups."""
    for item in items:
        case = getattr(item, "callspec", None) and item.callspec.params.get("case")
        needs_more = bool(case and getattr(case, "spec", {}).get("needs"))
        if (
            needs_more
            or "[setup-" in item.name
            or item.path.name in ("test_setups.py", "test_ranks.py", "test_packaging.py")
        ):
            item.add_marker(pytest.mark.setups)


@pytest.fixture
def own_server(monkeypatch):
    """For a test of how the fork server starts or ends."""
    stop_sharing(monkeypatch)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("bench"))
    yield bench
    bench.close()
