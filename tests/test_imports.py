"""Holds every module to the layers of the architecture, by reading its source."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FRONT = {"records", "patch", "sandbox", "engine", "kinds", "report"}
MAY_IMPORT = {
    "records": set(),
    "kinds": {"records"},
    "tracer": {"torch"},
    "sandbox": {"records"},
    "sandbox.guest": set(),
    "transforms": {"libcst"},
    "flow": {"records"},
    "readings": {"records", "flow"},
    "judge": {"records"},
    "repair": {"records", "flow", "transforms", "libcst"},
    "patch": {"records", "filelock", "platformdirs", "unidiff", "webencodings"},
    "engine": {"records", "sandbox", "flow", "readings", "repair", "judge", "patch"},
    "report": FRONT | {"rich"},
    "cli": FRONT | {"lsp", "rich", "tomli", "typer"},
    "lsp": FRONT | {"lsprotocol", "pygls"},
    "magic": FRONT | {"IPython", "rich"},
    "demo": {"torch"},
    "__main__": {"cli"},
    "__init__": {"magic"},
}
# Python 3.10 does not list tomllib.
STANDARD = sys.stdlib_module_names | {"tomllib"}


def modules():
    for package in (ROOT / "autofix", ROOT / "transforms" / "autofix_transforms"):
        for file in sorted(package.rglob("*.py")):
            yield ".".join(file.relative_to(package.parent).with_suffix("").parts), file


def layer_of(module):
    top, *rest = module.split(".")
    if top == "autofix":
        return "sandbox.guest" if rest[:2] == ["sandbox", "guest"] else (rest or ["__init__"])[0]
    return "transforms" if top == "autofix_transforms" else top


def imports(module, source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def forbidden(module, source):
    layer = layer_of(module)
    allowed = MAY_IMPORT[layer] | {layer} | ({"sandbox.guest"} if layer == "sandbox" else set())
    foreign = (name for name in imports(module, source) if name.partition(".")[0] not in STANDARD)
    return [name for name in foreign if layer_of(name) not in allowed]


def test_every_module_imports_only_what_its_layer_may():
    found = {module: names for module, file in modules() if (names := forbidden(module, file.read_bytes()))}
    assert found == {}


@pytest.mark.parametrize(
    "source", ["import torch.nn", "def f():\n    from autofix import engine", "from ..cli.app import main"]
)
def test_the_check_sees_every_spelling(source):
    assert forbidden("autofix.judge.grading", source)


def test_what_runs_in_the_users_interpreter_parses_as_python_3_8():
    guests = [file for module, file in modules() if layer_of(module) in ("tracer", "sandbox.guest")]
    assert guests
    for file in guests:
        ast.parse(file.read_bytes(), str(file), feature_version=(3, 8))
