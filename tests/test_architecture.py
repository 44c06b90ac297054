import ast
import inspect
from importlib.util import resolve_name

import pytest

import rpartpy

from .support import METHODS, ROOT

BASE = {"checks", "rformat"}
MAY_IMPORT = {
    "engine": {"engine"},
    "formula": {"formula", *BASE},
    "methods": {"methods", "engine", *BASE},
}
OUTPUT = {"display", "storage"}
MODULES = sorted((ROOT / "rpartpy").rglob("*.py"))


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_imports_point_against_the_flow_of_data(path):
    layer, found = path.parent.name, list(imports(path))
    ours = {parts[1] for parts in found if parts[0] == "rpartpy"}
    others = {parts[0] for parts in found}
    assert ours <= MAY_IMPORT.get(layer, ours)
    assert (
        layer in OUTPUT or path.stem in ("__init__", "fitted", "method_check") or not ours & OUTPUT
    )
    assert "patsy" not in others or layer == "formula"
    assert "pandas" not in others or layer != "engine"
    assert "matplotlib" not in others or (layer == "display" and path.stem != "layout")


def test_the_engine_knows_no_method():
    words = " ".join(
        path.read_text(encoding="utf-8").lower() for path in MODULES if path.parent.name == "engine"
    )
    assert [name for name in METHODS if name in words and name not in ("class", "exp")] == []


@pytest.mark.parametrize("name", rpartpy.__all__)
def test_every_public_name_is_documented(name):
    public = getattr(rpartpy, name)
    assert "__doc__" in vars(public) or inspect.isfunction(public)
    assert len(public.__doc__) > 30
    if inspect.isfunction(public):
        assert [
            each for each in inspect.signature(public).parameters if each not in public.__doc__
        ] == []
