"""Kernels in PyTorch's models: under torch.compile, autograd and torch.export.

Importing this registers the operator that traced launches become, which loading an exported program needs.
"""

from cupola.torch import _launch  # noqa: F401
from cupola.torch._op import op

__all__ = ["op"]
