"""What import-linter cannot say: code for the user's interpreter finds nothing there but Python 3.8 and torch."""

import ast
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "autofix"


def imported(module):
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "version", "packages"),
    [
        ("guest/tracer", (3, 8), {"torch"}),
        ("guest/isolation", (3, 8), set()),
        ("guest/notebook", (3, 8), set()),
        ("model", (3, 10), {"autofix"}),
    ],
    ids=["tracer", "isolation", "notebook", "model"],
)
def test_it_needs_only_the_standard_library(folder, version, packages):
    files = sorted((PACKAGE / folder).rglob("*.py"))
    assert files
    for file in files:
        module = ast.parse(file.read_bytes(), str(file), feature_version=version)
        assert set(imported(module)) - sys.stdlib_module_names <= packages, file
