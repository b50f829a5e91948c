import runpy
import shutil

import pytest

import cupola
from harness import ROOT

move = runpy.run_path(str(ROOT / "tools" / "new_release.py"))["move"]


def test_every_pin_moves_and_the_older_toolkits_stay(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for folder in "cmake", "python/cupola":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    minor = int(cupola.bindings.__version__.split(".")[1])
    move(tmp_path, {"bindings": "13.40.2", "core": "2.0.1"})
    project = (tmp_path / "pyproject.toml").read_text()
    assert f"==13.{minor}." not in project and "==13.0.*" in project and "==12.4.*" in project
    assert all(pin in project for pin in ("runtime==13.40.*", "cufile==1.55.*", "bindings==13.40.2", "core==2.0.1"))
    assert "LESS 13400" in (tmp_path / "cmake/Headers.cmake").read_text()
    assert "13390, 13400)" in (tmp_path / "python/cupola/bindings/utils.py").read_text()
    assert '__version__ = "2.0.1"' in (tmp_path / "python/cupola/core/__init__.py").read_text()
    with pytest.raises(SystemExit, match="CUDA 14 has other wheels"):
        move(tmp_path, {"bindings": "14.0.0"})
