from memory.conftest import gpu, package, queue, stream, utils

__all__ = ["gpu", "package", "queue", "stream", "utils"]
