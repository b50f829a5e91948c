"""The emulator reports each seeded bug at its line, and has nothing to say once the bug is fixed."""

import re

import pytest

from cupola.core import CUDAError
from emulator.bugs.catalogue import BUGS, run
from harness import ON_GPU

pytestmark = pytest.mark.skipif(ON_GPU, reason="a GPU lets most of these pass, and hangs on some")

WORDS = {
    "bounds": "out-of-bounds",
    "alignment": "misaligned",
    "lifetime": "has been freed",
    "assertion": "assertion failed",
    "unwritten": "uninitialized",
    "race": "race on|not been waited for",
    "barrier": "barrier|warp intrinsic",
    "deadlock": "deadlock",
    "streams": "two streams",
}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_is_reported(bug):
    run(bug, fixed=True)
    with pytest.raises(CUDAError) as caught:
        run(bug)
    report = str(caught.value)
    assert re.search(WORDS[bug.kind], report.replace(bug.name, ""))
    assert bug.name in report and bug.variable in report.replace(bug.name, "")
    assert set(bug.lines) <= {int(line) for line in re.findall(r"bugs\.cu:(\d+)", report)}
    assert re.search(r"block \(\d+, 0, 0\)", report) and re.search(r"thread \(\d+, 0, 0\)", report)
