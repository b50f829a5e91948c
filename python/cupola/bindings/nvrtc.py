"""NVRTC, which compiles CUDA C++. Each call returns (status, *outputs); those in `checked` raise instead."""

from . import _native
from ._native import sizeof as sizeof

_native.populate("nvrtc", globals())
