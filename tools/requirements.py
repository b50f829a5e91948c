"""Print what a development environment needs, one requirement a line, from pyproject.toml.

Given the names of dependency groups, print only those. The group `build` is what the build system requires.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
groups = {"build": project["build-system"]["requires"], **project["dependency-groups"]}
print(*(each for name in sys.argv[1:] or ["build", "demo", "dev"] for each in groups[name]), sep="\n")
