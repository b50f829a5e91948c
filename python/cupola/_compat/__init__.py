"""Serves `cuda.core`, `cuda.bindings` and `cuda.pathfinder` from Cupola, to programs that were written for NVIDIA's.

All that exists only for their sake is in this package, and none of it is Cupola's own API.
"""

import os
import sys

from cupola._compat.finder import Finder, is_served

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def pass_on_to_children() -> None:
    """Have the Python processes that this one starts run the `sitecustomize` that opts them in."""
    # An empty entry stands for the working directory, but an empty variable has no entries.
    paths = text.split(os.pathsep) if (text := os.environ.get("PYTHONPATH")) else []
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *(path for path in paths if path != _STARTUP)])


def replace_cuda() -> None:
    """Serve `cuda.core`, `cuda.bindings` and `cuda.pathfinder` from Cupola, here and in child processes.

    Call it before anything imports them, as other libraries may. Calling it again does nothing.
    """
    if any(isinstance(finder, Finder) for finder in sys.meta_path):
        return
    if loaded := sorted({".".join(name.split(".")[:2]) for name in sys.modules if is_served(name)}):
        verb, pronoun = ("are", "them") if len(loaded) > 1 else ("is", "it")
        raise RuntimeError(
            f"NVIDIA's {' and '.join(loaded)} {verb} already imported, so Cupola cannot stand in for {pronoun}. Call "
            "cupola.replace_cuda() before other imports (in a notebook, restart the kernel first), or start the "
            "program with `cupola run`."
        )
    sys.meta_path.insert(0, Finder())
    pass_on_to_children()
