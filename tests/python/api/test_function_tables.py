"""Each row of the function tables in src/api, against the headers of the oldest CUDA that Cupola supports."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import ON_GPU, ROOT, run_python

OLDEST = 12040
OLD_SITES = [Path(sys.prefix, "cuda12"), Path(sys.prefix, "cuda12-headers")]
NEW_SITES = [Path(sysconfig.get_path("purelib"), "nvidia", "cu13")]
SOURCE = "".join(path.read_text() for path in (ROOT / "src").rglob("*.?pp"))

pytestmark = pytest.mark.skipif(ON_GPU and not OLD_SITES[0].exists(), reason="needs the wheels of `make setup`")


def code_of(header, sites):
    path = next(path for site in sites for path in site.rglob(header))
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(errors="replace"), flags=re.DOTALL)


def types_of(parameters):
    """Without the parameters' names, which change between releases."""
    return [re.sub(r"(?<=[\s*])\w+\s*$|\bconst\b|\s", "", part.strip()) for part in parameters.split(",")]


def driver_signatures(sites):
    code = code_of("cudaTypedefs.h", sites) + code_of("cudaGLTypedefs.h", sites)
    # 12.4 leaves the version off two typedefs, and has it only in the macro of the same name.
    versioned = dict(re.findall(r"#define PFN_(\w+)\s+PFN_(\w+)", code))
    return {versioned.get(name, name): types_of(rest) for name, rest in re.findall(r"\*PFN_(\w+)\)\s*\((.*?)\);", code)}


def test_driver_rows():
    old, new = driver_signatures(OLD_SITES), driver_signatures(NEW_SITES)
    rows = re.findall(r"CUPOLA_DRIVER_FUNCTION\((\w+), (\d+)\)", SOURCE)
    assert len(rows) > 150
    for name, version in rows:
        if int(version) <= OLDEST:
            assert old.get(f"{name}_v{version}") == new[f"{name}_v{version}"], name
        else:
            assert not any(re.fullmatch(rf"{name}_v\d+", known) for known in old), f"12.4 has an older {name}"


@pytest.mark.parametrize(
    ("library", "header", "release"),
    [
        ("nvrtc", "nvrtc.h", OLDEST),
        ("nvjitlink", "nvJitLink.h", OLDEST),
        ("nvvm", "nvvm.h", OLDEST),
        ("nvfatbin", "nvFatbin.h", OLDEST),
        ("nvml", "nvml.h", OLDEST),
        ("cufile", "cufile.h", 12060),  # Its oldest wheel.
    ],
)
def test_library_rows(library, header, release):
    old = code_of(header, OLD_SITES)
    rows = re.findall(rf"CUPOLA_LIBRARY_FUNCTION\({library}, (\w+), (\d+)\)", SOURCE)
    assert len(rows) > 5
    wrong = [name for name, version in rows if bool(re.search(rf"\b{name}\b", old)) != (int(version) <= release)]
    assert wrong == []


@pytest.mark.fake
def test_events_are_timed_on_the_oldest_driver():
    code = """
        from cupola.bindings import driver
        from cupola.core import Device
        Device(0).set_current()
        start, end = (Device(0).default_stream.record(options={"timing_enabled": True}) for _ in range(2))
        print(end - start, driver.checked.cuEventElapsedTime(int(start.handle), int(end.handle)))
    """
    assert run_python(code=code, env={"FAKE_CUDA_VERSION": OLDEST}).stdout == "1.0 1.0\n"
