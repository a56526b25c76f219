"""The package's shape: its layers, its imports and the names of its types."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import pytest

import stattree

LAYERS = [
    "version",
    "errors",
    "messages",
    "locale",
    "files",
    "progress",
    "data",
    "report",
    "stats",
    "tree",
    "cart",
    "interop",
    "analysis",
    "demos",
    "cli",
    "__main__",
]
SOURCE = Path(stattree.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def modules():
    paths = sorted(SOURCE.rglob("*.py"))
    return {module_name(path): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


@pytest.fixture(scope="module")
def imports(modules):
    """What each module imports of the package, inside functions and for type checking too."""
    found = {name: set() for name in modules}
    for name, syntax in modules.items():
        for node in ast.walk(syntax):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{name} has a relative import"
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {each if each in modules else node.module for each in inner}
    return {name: targets & modules.keys() for name, targets in found.items()}


def test_imports_point_only_to_earlier_layers(imports):
    def layer(name):
        return LAYERS.index(name.split(".")[1])

    backward = [
        (name, target)
        for name, targets in imports.items()
        for target in targets
        if "stattree" not in (name, target) and layer(target) > layer(name)
    ]
    assert backward == []


def test_no_imports_go_round_in_a_circle(imports):
    graphlib.TopologicalSorter(imports).prepare()


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for name, syntax in modules.items():
        for node in ast.walk(syntax):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}


def test_nothing_imports_py4j(modules):
    """Spark Connect's client has none."""
    nodes = (node for syntax in modules.values() for node in ast.walk(syntax))
    lines = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in lines if "py4j" in line] == []
