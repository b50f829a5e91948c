"""The CPU's memory as a place for data."""

from __future__ import annotations

from functools import partial
from typing import ClassVar


class Host:
    """The CPU's memory, where a `Device` could also stand: any of it, one NUMA node, or the calling thread's node.

    Equal arguments give the same object.
    """

    __slots__ = ("__weakref__", "_place")
    _place: tuple[int | None, bool]
    _made: ClassVar[dict[tuple[int | None, bool], Host]] = {}

    def __new__(cls, numa_id: int | None = None, *, is_numa_current: bool = False) -> Host:
        if numa_id is not None:
            if is_numa_current:
                raise ValueError("numa_id and is_numa_current are mutually exclusive: give one")
            if not isinstance(numa_id, int) or isinstance(numa_id, bool) or numa_id < 0:
                raise ValueError(f"numa_id must be a non-negative int, not {numa_id!r}")
        host = super().__new__(cls)
        host._place = (numa_id, bool(is_numa_current))
        return cls._made.setdefault(host._place, host)

    @classmethod
    def numa_current(cls) -> Host:
        """The NUMA node of whichever thread uses it."""
        return cls(is_numa_current=True)

    @property
    def numa_id(self) -> int | None:
        """The node, if one was named."""
        return self._place[0]

    @property
    def is_numa_current(self) -> bool:
        """Whether it stands for the calling thread's node."""
        return self._place[1]

    def __reduce__(self) -> tuple[object, ...]:
        return partial(Host, is_numa_current=self.is_numa_current), (self.numa_id,)

    def __repr__(self) -> str:
        if self.numa_id is not None:
            return f"Host(numa_id={self.numa_id})"
        return "Host.numa_current()" if self.is_numa_current else "Host()"
