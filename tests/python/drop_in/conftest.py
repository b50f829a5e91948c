import textwrap

import pytest

from harness import run_python

NOTHING_OF_NVIDIAS = """
import re
loaded = re.findall(r"\\S*/cuda/(?:core|bindings|pathfinder)/\\S*", open("/proc/self/maps").read())
loaded += [file for module in list(__import__("sys").modules.values())
           if re.search("/cuda/(core|bindings|pathfinder)/", file := str(vars(module).get("__file__"))) and "numba" not in file]
assert not loaded, loaded
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program under `cupola run`, and checks that none of NVIDIA's three packages got loaded."""

    def run(code, *arguments, **options):
        script = tmp_path / "app.py"
        script.write_text(textwrap.dedent(code) + NOTHING_OF_NVIDIAS)
        return run_python("-m", "cupola", "run", script, *arguments, **options)

    return run
