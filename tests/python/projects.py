"""Building outside projects against Cupola, for tests/python/install and tests/install."""

import os
import subprocess

from harness import FAKE_DRIVER, ROOT

PROGRAM = ROOT / "tests" / "python" / "install" / "program"


def call(*command, env=None, check=True, **options):
    """Runs a command and returns its result, with both streams in `stdout`. In `env`, None removes a variable."""
    merged = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    result = subprocess.run(
        list(map(str, command)), env=merged, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert not check or result.returncode == 0, f"exit status {result.returncode}\n{result.stdout[-8000:]}"
    return result


def configure(source, build, env=None, check=True, **variables):
    definitions = (f"-D{name}={value}" for name, value in variables.items())
    return call("cmake", "-G", "Ninja", "-S", source, "-B", build, *definitions, env=env, check=check)


def build_and_run_program(build, env=None, **variables):
    """What PROGRAM prints on the test driver."""
    configure(PROGRAM, build, env, **variables)
    call("cmake", "--build", build, env=env)
    return call(build / "program", env={**(env or {}), "LD_LIBRARY_PATH": FAKE_DRIVER.parent}).stdout


def run_on_emulator(build):
    """What the built PROGRAM prints on the emulated GPU that came with its Cupola."""
    return call(build / "program", "emulate", env={"LD_LIBRARY_PATH": None}).stdout


def search_paths(binary):
    """The RPATH and RUNPATH of an ELF file."""
    lines = call("readelf", "--dynamic", binary, env={"LC_ALL": "C"}).stdout.splitlines()
    return [path for line in lines if "PATH)" in line for path in line[line.index("[") + 1 : -1].split(":")]
