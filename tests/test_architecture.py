import ast
import inspect
from importlib.util import resolve_name

import pytest

import rpartpy

from .support import METHODS, ROOT

# Lowest first. A module may import from its own layer, and from those on earlier lines.
LAYERS = [
    ["base", "_jit", "datasets"],
    ["engine", "columns"],
    ["control", "formula", "methods"],
    ["methods.builtin"],
    ["fit"],
    ["survival"],
    ["model"],
    ["ensemble"],
    ["assessment", "explanation", "storage"],
    ["display"],
    ["fitted"],
    ["trees", "forests"],
    ["sklearn"],
    ["__init__"],
]
HEIGHTS = {layer: height for height, layers in enumerate(LAYERS) for layer in layers}
PACKAGE = ROOT / "rpartpy"
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports(module, source):
    """The dotted name of everything that a module imports."""
    package = f"rpartpy.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def layer_of(name):
    """The most specific layer that holds a name. Any other name is the package's own."""
    holders = [layer for layer in HEIGHTS if f"{name}.".startswith(f"{layer}.")]
    return max(holders, key=len, default="__init__")


def imports_that_point_up(module, source):
    own = layer_of(module)
    ours = [name.split(".", 1) for name in imports(module, source)]
    layers = {layer_of("".join(rest)) for first, *rest in ours if first == "rpartpy"}
    return sorted(layer for layer in layers - {own} if HEIGHTS[layer] >= HEIGHTS[own])


def test_every_module_is_in_a_listed_layer():
    assert [module for module in MODULES if layer_of(module) == "__init__"] == ["__init__"]


@pytest.mark.parametrize("module", MODULES)
def test_no_import_points_up(module):
    assert imports_that_point_up(module, MODULES[module]) == []


@pytest.mark.parametrize(
    ("module", "source", "layer"),
    [
        ("storage.state", "from ..display.text import words", "display"),
        ("display.sql.tree", "from ...fitted import Rpart", "fitted"),
        ("control", "def late():\n    from . import trees", "trees"),
        ("methods.protocol", "from .builtin.anova import anova", "methods.builtin"),
        ("engine.grower", "import rpartpy", "__init__"),
    ],
)
def test_an_import_that_points_up_is_found(module, source, layer):
    assert imports_that_point_up(module, source) == [layer]


@pytest.mark.parametrize("module", MODULES)
def test_each_library_is_used_where_it_belongs(module):
    libraries = {name.split(".")[0] for name in imports(module, MODULES[module])}
    assert "patsy" not in libraries or module.startswith("formula.")
    assert "pandas" not in libraries or not module.startswith("engine.")
    assert "sklearn" not in libraries or module.startswith("sklearn")
    assert "matplotlib" not in libraries or (
        module.startswith("display.plots.") and not module.endswith("layout")
    )


def numba_internals_in(module, source):
    """The private parts of numba and llvmlite that a module imports, or reaches as attributes."""
    names = list(imports(module, source))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            names.append(ast.unparse(node))
    private = ("llvmlite", "numba.core", "numba.cpython", "numba.extending", "numba.np")
    return [name for name in names if name.startswith(private)]


@pytest.mark.parametrize("module", [name for name in MODULES if not name.startswith("_jit.")])
def test_only_one_folder_touches_the_compilers_internals(module):
    assert numba_internals_in(module, MODULES[module]) == []


@pytest.mark.parametrize(
    "source", ["from numba.core import cgutils", "import llvmlite.ir", "numba.core.types"]
)
def test_a_use_of_the_compilers_internals_is_found(source):
    assert numba_internals_in("engine.grower", source)


@pytest.mark.parametrize("module", MODULES)
def test_the_package_starts_no_other_program(module):
    names = {name.split(".")[0] for name in imports(module, MODULES[module])}
    assert not names & {"subprocess", "multiprocessing"}


def test_the_engine_knows_no_method():
    words = " ".join(text.lower() for name, text in MODULES.items() if name.startswith("engine."))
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
