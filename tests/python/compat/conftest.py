import textwrap

import pytest

from harness import run_python

NOTHING_OF_NVIDIAS = """
import re, sys
files = [str(vars(module).get("__file__")) for module in list(sys.modules.values())]
files += open("/proc/self/maps").read().split()
loaded = [file for file in files if re.search("(?<!numba)/cuda/(core|bindings|pathfinder)/", file)]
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
