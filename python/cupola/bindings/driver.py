"""The CUDA driver API. Each call returns (status, *outputs); those in `checked` raise instead."""

# ruff: noqa: F821 (populate() defines most names)
from collections.abc import Sequence as _Sequence

from . import _native
from ._native import sizeof as sizeof

_native.populate("driver", globals())


class cudaBindingsDriverGlobal:
    """Has no members. cuda-bindings exports its private state under this name, so imports of it still work."""


def _set_dsts_srcs(self: CUDA_MEMCPY_BATCH_NODE_PARAMS_V1_st, dsts: _Sequence[int], srcs: _Sequence[int]) -> None:
    """Sets both lists of addresses, and `count`."""
    if len(dsts) != len(srcs):
        raise ValueError(f"there are {len(dsts)} dsts and {len(srcs)} srcs")
    self.dsts, self.srcs, self.count = dsts, srcs, len(dsts)


CUDA_MEMCPY_BATCH_NODE_PARAMS_V1_st.set_dsts_srcs = _set_dsts_srcs  # type: ignore[attr-defined]
