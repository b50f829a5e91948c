"""nvFatbin, which builds fatbins. A failed call raises nvFatbinError."""

from . import _native
from ._errors import nvFatbinError as nvFatbinError

_native.populate("nvfatbin", globals())
