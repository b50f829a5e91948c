"""tools/import_cycles.py, on small made-up packages."""

import itertools
import runpy

import pytest

from harness import ON_GPU, ROOT

pytestmark = pytest.mark.skipif(ON_GPU, reason="reads only the source")


def find_cycle(tmp_path, source_of_b):
    """The package imports `a`, which imports `b`."""
    (tmp_path / "pkg").mkdir()
    for name, text in {"__init__": "from pkg.a import x", "a": "from pkg import b", "b": source_of_b}.items():
        (tmp_path / "pkg" / f"{name}.py").write_text(text)
    return runpy.run_path(ROOT / "tools" / "import_cycles.py")["find_cycle"](tmp_path / "pkg")


def test_other_packages_and_native_modules_make_no_cycle(tmp_path):
    assert find_cycle(tmp_path, "import os\nfrom pkg import _core") == []


@pytest.mark.parametrize(
    "source",
    [
        "import pkg.a",
        "from pkg.a import x",
        "from . import a",
        "from .a import *",
        "def later():\n    from pkg import a",
        "if TYPE_CHECKING:\n    from pkg import a",
    ],
)
def test_every_form_of_import_counts(tmp_path, source):
    assert set(find_cycle(tmp_path, source)) == {"pkg.a", "pkg.b"}


def test_a_cycle_through_the_package_is_given_in_order(tmp_path):
    cycle = find_cycle(tmp_path, "from pkg import x")
    assert dict(itertools.pairwise(cycle)) == {"pkg": "pkg.a", "pkg.a": "pkg.b", "pkg.b": "pkg"}
