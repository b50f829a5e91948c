"""Print what a development environment needs, one requirement a line, from pyproject.toml.

Given the name of a dependency group, print only that group.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
groups = project["dependency-groups"]
print(*(groups[sys.argv[1]] if sys.argv[1:] else project["build-system"]["requires"] + groups["dev"]), sep="\n")
