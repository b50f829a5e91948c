import os
import sys


def print_with_paths(text: str) -> None:
    """Print text with its paths byte for byte, as they are on disk, whether or not they are valid in the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode(text + "\n"))
    sys.stdout.buffer.flush()
