"""The other CUDA toolkits that `make setup` installs, and how to run a script on one of them."""

import subprocess
import sys
from pathlib import Path

import pytest

import cupola
from harness import run_python

# None stands for the environment's own.
TOOLKITS = [None, "cuda12", "cuda13", "cuda-newest"]


def site_of(toolkit):
    site = Path(sys.prefix, toolkit)
    if not site.is_dir():
        pytest.skip(f"needs the {toolkit} wheels that `make setup` installs")
    return site


def run_on_toolkit(toolkit, script, *arguments, folder):
    """Runs `script` in `folder`, with a cache of its own, and returns what it prints."""
    code = f"""
        import runpy, sys
        sys.path[:0] = {[str(site_of(toolkit))] if toolkit else []!r}
        import cupola
        assert str(cupola.pathfinder.toolkit().root).startswith(sys.path[0]) or {toolkit is None}
        sys.path.append({str(Path(__file__).parent)!r})
        runpy.run_path({str(script)!r}, run_name="__main__")
    """
    # nvJitLink 12.4 asks any driver that it finds for private tables, which the fake one lacks.
    env = {"LD_LIBRARY_PATH": None, "CUPOLA_CACHE": folder / "cache", "PYTHONPATH": Path(cupola.__path__[0]).parent}
    return run_python(*arguments, code=code, env=env, cwd=folder).stdout


def nvcc(*arguments, folder):
    """What the newest nvcc prints. It must succeed."""
    command = [site_of("cuda-newest") / "nvidia/cu13/bin/nvcc", "-arch=sm_90", "-w", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout
