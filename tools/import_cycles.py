"""Check that no modules of the Python package import each other in a circle.

Imports inside functions and `if TYPE_CHECKING:` blocks count too.
"""

import ast
import graphlib
import sys
from collections.abc import Container, Iterator
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "python" / "cupola"
# These have no .py file, so `from cupola import _core` would pass for an import of the package itself.
NATIVE = {"_core", "_native", "_pathfinder", "_system", "_types"}


def imports(path: Path, package: str, modules: Container[str]) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                is_module = f"{source}.{alias.name}" in modules or alias.name in NATIVE
                yield f"{source}.{alias.name}" if is_module else source


def find_cycle(root: Path) -> list[str]:
    """The modules of one circle, each importing the next, or nothing."""
    packages = {path: ".".join(path.parent.relative_to(root.parent).parts) for path in sorted(root.rglob("*.py"))}
    names = {path: f"{package}.{path.stem}".removesuffix(".__init__") for path, package in packages.items()}
    graph = {name: set(imports(path, packages[path], names.values())) - {name} for path, name in names.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


if __name__ == "__main__":
    cycle = find_cycle(PACKAGE)
    sys.exit(f"import cycle: {' -> '.join(cycle)}" if cycle else 0)
