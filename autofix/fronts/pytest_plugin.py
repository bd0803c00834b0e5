"""`pytest --autofix`. pytest imports this at every start, so it imports nothing that pytest has not."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import pytest

_IN_SANDBOX = "_AUTOFIX_RUN"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("autofix")
    group.addoption(
        "--autofix", action="store_true", help="Show the culprit and a checked repair under each gradient fault."
    )
    group.addoption(
        "--autofix-only", metavar="NODEID", help="Run only this test, whatever else the command and the settings name."
    )


def pytest_configure(config: pytest.Config) -> None:
    if only := config.getoption("autofix_only"):
        config.pluginmanager.register(_OneTest(config, only))
    elif config.getoption("autofix") and _IN_SANDBOX not in os.environ:
        config.pluginmanager.register(_Diagnoses(config))


class _OneTest:
    """So the user's own command can be repeated, with all its options, for one test."""

    def __init__(self, config: pytest.Config, wanted: str) -> None:
        file, _, self._name = wanted.partition("::")
        config.args, config.option.usepdb = [file], False

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if _name_of(item) == self._name]


def _name_of(item: pytest.Item) -> str:
    """Within its file. xdist may add to the node id itself."""
    chain = item.listchain()
    file = max((place for place, node in enumerate(chain) if isinstance(node, pytest.File)), default=0)
    return "::".join(node.name for node in chain[file + 1 :])


class _Diagnoses:
    """Tests are marked where they run, and diagnosed in the main process once all have finished."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._failed: dict[str, pytest.TestReport] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo and "torch" in sys.modules:
            from autofix.guest.tracer.errors import fault_behind

            if fault_behind(call.excinfo.value):
                report.autofix_test = (
                    f"{os.path.relpath(item.path, self._config.invocation_params.dir)}::{_name_of(item)}"
                )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "autofix_test") and not hasattr(self._config, "workerinput"):
            self._failed.setdefault(report.autofix_test, report)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:  # `-x` under xdist raises a subclass
            self._failed.clear()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, None]:
        apart = []
        for test, report in self._failed.items():
            terminalreporter.write_line(f"autofix: diagnosing {test}")
            terminalreporter.flush()
            text = self._diagnosis(test)
            if hasattr(report.longrepr, "addsection") and self._config.getoption("tbstyle") not in ("no", "line"):
                report.longrepr.addsection("autofix", text)  # type: ignore[union-attr]
            else:
                apart.append((test, text))
        yield
        for test, text in apart:
            terminalreporter.write_sep("-", f"autofix: {test}")
            terminalreporter.write_line(text)

    def _diagnosis(self, test: str) -> str:
        from autofix.fronts.report.escape import printable_lines

        config = self._config
        words = [str(word) for word in config.invocation_params.args if word != "--autofix"]
        # Workers would hide the test from the tracer, and coverage would take its trace function.
        ours = ["-n0"] * bool(config.getoption("numprocesses", None))
        ours += ["--no-cov"] * bool(config.getoption("cov_source", None))
        end = words.index("--") if "--" in words else len(words)
        command = ["-m", "pytest", *words[:end], *ours, f"--autofix-only={test}"]
        done = subprocess.run(
            [sys.executable, "-m", "autofix", "propose", "--python", sys.executable, "--format", "text", *command],
            cwd=config.invocation_params.dir,
            env={**os.environ, "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        return "\n".join(printable_lines((done.stderr + b"\n" + done.stdout).decode(errors="replace").strip()))
