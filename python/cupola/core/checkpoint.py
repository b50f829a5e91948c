"""Moving a process's GPU state into host memory and back."""

from cupola._system import Process

__all__ = ["Process"]
