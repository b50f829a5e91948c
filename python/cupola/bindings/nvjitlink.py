"""nvJitLink, which links device code. A failed call raises nvJitLinkError."""

from . import _native
from ._errors import nvJitLinkError as nvJitLinkError

_native.populate("nvjitlink", globals())
