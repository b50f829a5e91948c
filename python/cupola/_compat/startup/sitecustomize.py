"""Python runs this at start-up, because `cupola run` or `replace_cuda()` put its folder on PYTHONPATH."""

import os
import sys


def _start() -> None:
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    try:
        from cupola import replace_cuda
    except (ImportError, SyntaxError):
        # Another installation of Python, which has no Cupola to offer.
        pass
    else:
        replace_cuda()

    # This file hid any other of its name, which must still run.
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_start()
