import ast
from pathlib import Path

import stattree

LAYERS = [
    "version",
    "errors",
    "messages",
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


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *parts in ((prefix + alias.name).split(".") for alias in node.names):
                if package == "stattree" and parts and parts[0] in LAYERS:
                    yield parts[0]


def test_imports_point_only_to_earlier_layers():
    backward = [
        (str(path), layer)
        for path in SOURCE.rglob("*.py")
        if path != SOURCE / "__init__.py"
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
    ]
    assert backward == []


def test_every_public_name_loads():
    assert all(getattr(stattree, name) is not None for name in stattree.__all__)
