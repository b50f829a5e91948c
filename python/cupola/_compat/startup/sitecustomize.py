"""Python runs this at start-up, because `cupola run` or `replace_cuda()` put its folder on PYTHONPATH."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES

_HERE = os.path.dirname(__file__)


def _opt_in() -> None:
    # The parent may have found Cupola in its working directory, or on a path that it added for itself.
    package = os.path.dirname(os.path.dirname(_HERE))
    built_for_this_python = os.path.exists(os.path.join(package, "_core" + EXTENSION_SUFFIXES[0]))
    before = sys.path[:]
    if built_for_this_python:
        sys.path.append(os.path.dirname(package))
    try:
        from cupola import replace_cuda
    except (ImportError, SyntaxError):
        # Another version of Python, which has no Cupola to offer.
        return
    finally:
        sys.path[:] = before

    try:
        replace_cuda()
    except RuntimeError:
        # Python would print an exception, and then run the program on NVIDIA's packages.
        os.write(2, b"cupola: cannot stand in for NVIDIA's packages, which a .pth file imports as Python starts\n")
        os._exit(1)


def _run_the_hidden_one() -> None:
    """This file hid any other of its name, which must still run."""
    this = sys.modules.pop(__name__)
    position = sys.path.index(_HERE) if _HERE in sys.path else 0
    sys.path[:] = [path for path in sys.path if path != _HERE]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        # Some programs make their children's PYTHONPATH from sys.path.
        sys.path.insert(position, _HERE)


_opt_in()
_run_the_hidden_one()
