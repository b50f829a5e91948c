"""Shows what kernels print under the notebook cell that launched them."""

import sys


def _show_kernel_output() -> None:
    if core := sys.modules.get("cupola._core"):
        sys.stdout.write(core._take_kernel_output())


def install() -> None:
    """A GPU hands its text over only at a sync, and then to the process's own output, so each cell ends with both."""
    shell = sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        shell.events.register("post_execute", _show_kernel_output)
