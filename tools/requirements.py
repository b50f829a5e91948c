"""Print what a development environment needs, one requirement a line, from pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
print(*project["build-system"]["requires"], *project["dependency-groups"]["dev"], sep="\n")
